from dataclasses import replace

import pytest

from shunter import Client, InvalidMessage, Job
from shunter.transport.conversation_store import ConversationStore
from shunter.transport.keys import Keys
from tests.agents.running import running
from tests.plans.samples import decision
from tests.serving.inline import FLIGHT, QUOTE, consuming
from tests.workers import eventually


def test_an_agent_holds_a_conversation_for_an_answer_and_then_releases_it(router, settings, redis):
    handled = []

    def quote(job):
        if job.text == QUOTE:
            job.hold(60)
            job.reply("Which flight should it go on?")
        else:
            job.release()
        handled.append(job.text)

    with consuming(router, settings), running("agents.quoting", quote), Client() as client:
        for count, text in enumerate([QUOTE, FLIGHT], 1):
            client.submit(text, conversation="c")
            eventually(lambda count=count: len(handled) == count)
        assert client.wait(client.submit("flight status of LH400", conversation="c")).scene == "flight_status"
    assert ConversationStore(redis, Keys("shunter")).load("c").parse().turns[0].reply == "Which flight should it go on?"


def test_an_agent_cannot_release_the_hold_of_another(redis, settings):
    store = ConversationStore(redis, Keys("shunter"))
    store.hold("c", "finance", 60)
    Job(replace(decision("mute"), conversation="c"), conversations=store).release()
    assert store.load("c").parse().held_by == "finance"


def test_outside_a_conversation_the_same_handler_writes_nothing_but_a_bad_limit_is_still_refused(redis, settings):
    job = Job(decision("mute"), conversations=ConversationStore(redis, Keys("shunter")))
    job.reply("Hello")
    job.hold()
    assert redis.keys() == []
    with pytest.raises(InvalidMessage, match="time limit"):
        job.hold(-1)
