"""Requests that went to the wrong scene, as agents and producers report them."""

import pytest

from shunter import Client, InvalidMessage, NotMine, UnknownRequest
from shunter.catalog.model import Row
from shunter.labels.key import request_key
from shunter.serving.feedback import FeedbackHandler
from shunter.transport.traffic_sample import TrafficSample
from tests.agents.running import running
from tests.serving.inline import dead_letters
from tests.serving.supervising import answer, settled, supervising, take
from tests.workers import eventually


@pytest.fixture
def client(settings):
    with supervising(settings) as client:
        yield client


@pytest.fixture
def kept(redis, settings):
    return lambda: [(row.text, row.scene, row.source) for row in TrafficSample(redis, settings).read()]


def refuse(scene):
    def handler(job):
        raise NotMine(scene)

    return handler


def test_a_producer_sends_a_request_to_another_scene_once_and_it_is_kept_to_learn_from(client, redis, kept):
    request = client.submit("show our revenue", meta={"user": 7})
    client.feedback(request, "legal")
    client.feedback(request, "legal")
    settled(redis)
    again = take(redis, "agents.legal")
    assert (again.id, again.meta, again.rerouted_from) == (request, {"user": 7}, ("finance",))
    assert again.delivery_id != take(redis, "agents.finance").delivery_id
    assert (client.decision(request), redis.keys("agents.*")) == (again, [])
    eventually(lambda: set(kept()) == {("show our revenue", "legal", "correction")})


@pytest.mark.parametrize("text", ["show our revenue", "freight to Lima"])
def test_a_correction_is_kept_even_if_the_worker_gets_no_further_than_rerouting(client, redis, kept, monkeypatch, text):
    monkeypatch.setattr(FeedbackHandler, "_record", lambda *_: None)
    client.feedback(client.submit(text), "legal")
    assert take(redis, "agents.legal").text == text
    assert kept() == [(text, "legal", "correction")]


def test_the_correction_of_a_long_ticket_has_the_key_of_the_whole_ticket(client, redis, settings):
    ticket = {"subject": "Quarterly figures", "text": "show our revenue " + "and then some more " * 200}
    request = client.submit(**ticket)
    client.wait(request)
    client.feedback(request, "legal")
    [kept] = eventually(lambda: [one for one in TrafficSample(redis, settings).read() if one.source == "correction"])
    assert (kept.subject, kept.key) == (ticket["subject"], request_key(Row(scene=None, **ticket)))


def test_feedback_with_an_unknown_id_or_scene_is_refused(client):
    with pytest.raises(UnknownRequest, match="correct"):
        client.feedback("never-sent", "legal")
    with pytest.raises(InvalidMessage, match="did you mean 'legal'"):
        client.feedback(client.submit("show our revenue"), "legl")


@pytest.mark.parametrize("text", ["show our revenue", "freight to Lima"])
def test_a_request_is_rerouted_twice_and_then_falls_back_and_repeats_change_nothing(client, redis, kept, text):
    client.submit(text)
    queues = ["agents.finance" if "revenue" in text else "agents.quoting", "agents.legal", "agents.customs"]
    messages = []
    for queue, scene in zip(queues, ["legal", "customs", "claims"], strict=True):
        messages.append(take(redis, queue))
        for message in messages * 2:
            answer(redis, message, "not_mine", scene=scene)
    last = take(redis, "agents.general")
    assert (last.text, last.scene, last.reason, len(last.rerouted_from)) == (text, None, "not_mine", 3)
    assert len({message.delivery_id for message in [*messages, last]}) == 4
    assert (redis.keys("agents.*"), dead_letters(redis)) == ([], [])
    assert kept() == [(text, "claims", "correction")]


@pytest.mark.parametrize("scene", [None, "finance", "no-such-scene"])
def test_a_refusal_that_names_no_other_scene_is_routed_again_and_kept_for_review(client, redis, kept, scene):
    with running("agents.finance", refuse(scene)):
        client.submit("show our revenue")
        assert take(redis, "agents.general").reason == "not_mine"
    assert eventually(kept) == [("show our revenue", None, "fallback")]
    assert redis.keys("agents.*") == []


def test_an_agent_can_refuse_a_message_whose_decision_is_no_longer_kept(settings, redis):
    with supervising(settings, decision_ttl=0) as client, running("agents.finance", refuse("quoting")):
        request = client.submit("show our revenue", budget={"tokens": 700})
        step = take(redis, "agents.quoting")
        answer(redis, step)
        assert (step.step.contract.budget.tokens, client.plan(request).status) == (700, "done")


def test_one_part_of_a_composite_is_rerouted_and_the_next_part_waits_for_it(client, redis, kept):
    request = client.submit("quote freight to Oslo and then show our revenue")
    first = take(redis, "agents.quoting")
    with pytest.raises(InvalidMessage, match="several parts"):
        client.feedback(request, "customs")
    answer(redis, first, "not_mine", scene="customs", usage='{"tokens": 5}')
    again = take(redis, "agents.customs")
    assert (again.text, again.scene, redis.exists("agents.finance")) == (first.text, "customs", 0)
    answer(redis, again)
    run = client.wait_plan(request)
    assert (run.status, run.spent.tokens, run.spent.retries) == ("done", 5, 0)

    # The plan has ended, since the last agent does not report, but that agent can still refuse its part.
    with running("agents.finance", refuse("legal")):
        assert take(redis, "agents.legal").text == "show our revenue"
    eventually(lambda: [row[:2] for row in kept()] == [(first.text, "customs"), ("show our revenue", "legal")])


def test_feedback_takes_a_step_from_its_agent_and_reopens_a_plan_that_is_done(client, redis):
    request = client.submit("freight to Lima")
    client.feedback(request, "customs")
    answer(redis, take(redis, "agents.quoting"))
    assert (client.plan(request).status, client.decision(request).scene) == ("running", "customs")
    answer(redis, take(redis, "agents.customs"))
    client.feedback(request, "none")
    assert take(redis, "agents.general").rerouted_from == ("quoting", "customs")


def test_the_fallback_agent_can_name_the_scene_and_what_it_refuses_is_kept(client, redis):
    client.submit_many(["water the plants", "sing a song"])
    answer(redis, take(redis, "agents.general"), "not_mine", scene="claims")
    refused = take(redis, "agents.general")
    for _ in range(2):
        answer(redis, refused, "not_mine")
    assert take(redis, "agents.claims").text == "water the plants"
    assert take(redis, "agents.general:failed") == refused
    assert redis.keys("agents.*") == []


def test_a_shadow_deployment_learns_from_feedback_but_delivers_nothing(settings, redis, kept):
    with supervising(settings, shadow=True) as client:
        client.feedback(client.submit("show our revenue"), "legal")
        assert eventually(kept) == [("show our revenue", "legal", "correction")]
    assert redis.keys("agents.*") == []


def test_a_conversation_follows_a_turn_that_was_sent_elsewhere_and_no_follow_up_is_kept_as_an_example(
    client, redis, kept
):
    def say(text):
        return client.wait(client.submit(text, conversation="c"))

    say("show our revenue")
    client.hold("c", "finance")
    client.feedback(say("yes please").id, "legal")
    eventually(lambda: not redis.exists("shunter:conversation:hold:c"))
    assert (say("ok").scene, kept()) == ("legal", [])


def test_a_follow_up_is_no_example_when_it_is_moved_again_but_a_request_after_a_greeting_is(client, redis, kept):
    def move_last(conversation, texts, *scenes):
        *_, last = [client.wait(client.submit(text, conversation=conversation)) for text in texts]
        for scene in scenes:
            client.feedback(last.id, scene)
            take(redis, f"agents.{scene}")

    move_last("a", ["show our revenue", "yes please"], "legal", "quoting")
    move_last("b", ["hello", "my cat is unwell"], "legal")
    corrections = eventually(lambda: [row for row in kept() if row[2] == "correction"])
    assert corrections == [("my cat is unwell", "legal", "correction")]


@pytest.mark.parametrize("text", ["show our revenue", "freight to Lima"])
def test_a_kept_decision_is_rerouted_once_after_redis_has_forgotten_it(client, redis, text):
    decision = client.wait(client.submit(text, meta={"user": 7}))
    redis.delete(*redis.keys(f"*{decision.id}"), "shunter:plans:due")
    with pytest.raises(UnknownRequest, match="whole decision"):
        Client().feedback(decision.id, "legal")
    client.feedback(decision, "legal")
    client.feedback(decision, "legal")
    settled(redis)
    again = take(redis, "agents.legal")
    assert (again.id, again.text, again.meta, again.plan) == (decision.id, text, {"user": 7}, None)
    assert (redis.exists("agents.legal"), dead_letters(redis)) == (0, [])
