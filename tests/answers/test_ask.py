"""Answers through a real Redis, worker loops and agents."""

import asyncio
import json
import threading
from functools import partial

import pytest
from redis import ConnectionError as RedisConnectionError

from shunter import (
    AnswerFailed,
    AsyncAgent,
    AsyncClient,
    DeadLettered,
    Job,
    NotMine,
    Restart,
    UnknownRequest,
    WaitTimeout,
    celery_agent,
)
from shunter.agents.leased_queue import LeasedQueue
from shunter.forgetting.erasure import forget
from shunter.forgetting.selection import Selection
from shunter.messages import Decision, from_json
from shunter.transport.conversation_store import ConversationStore
from shunter.transport.keys import Keys
from shunter.transport.reply_writer import AnswerStore, ReplyWriter
from tests.answers.handlers import LEGAL, QUOTE, saying
from tests.serving.supervising import answer, take
from tests.workers import eventually

KEYS = Keys("shunter")


def writer(redis, message):
    return ReplyWriter(message, answers=AnswerStore(redis, KEYS))


def test_a_reply_comes_back_with_or_without_reports_and_from_the_fallback(client, agents, redis):
    def echo(job):
        job.reply("draft")
        job.reply(f"{job.decision.scene}: 海运")

    agents(legal=echo, quoting=echo, general=echo)
    for text, scene in ((LEGAL, "legal"), (QUOTE, "quoting"), ("sing", None)):
        found = client.ask(text, id=text)
        assert (found.text, found.decision.scene) == (f"{scene}: 海运", scene)
        assert client.ask(text, id=text) == found
        assert 0 < redis.ttl(KEYS.answer(text)) <= 3600
    with pytest.raises(DeadLettered, match="id_conflict"):
        client.ask("another contract", id=LEGAL)
    with pytest.raises(DeadLettered, match="id_conflict"):
        client.follow(QUOTE, catalog="acme").answer()


def test_pieces_come_while_the_agent_works_and_a_reader_resumes_where_it_was(client, agents, redis):
    go_on = threading.Event()

    def handle(job):
        job.stream("One, ")
        go_on.wait(60)
        job.stream("two.")
        job.reply("One, two.")

    agents(legal=handle)
    stream = client.stream(LEGAL, conversation="c")
    assert (next(stream), stream.decision.scene) == ("One, ", "legal")
    stream.close()
    go_on.set()
    resumed = client.follow(stream.id, after=stream.position)
    assert (list(resumed), resumed.answer().text) == (["two."], "One, two.")
    assert list(client.follow(stream.id, after="1-1")) == [Restart(), "One, two."]
    assert ConversationStore(redis, KEYS).load("c").reply == b"One, two."


def test_nothing_is_kept_unless_the_producer_asked(client, agents, redis):
    agents(legal=saying("Fine."))
    id = client.submit(LEGAL, conversation="c")
    eventually(lambda: ConversationStore(redis, KEYS).load("c").reply == b"Fine.")
    assert not redis.exists(KEYS.answer(id))
    with pytest.raises(UnknownRequest, match="without `wants_answer`"):
        client.follow(id).answer()


def test_a_failure_and_a_missing_reply_are_no_timeouts(client, agents):
    broken = saying("So", then=OSError("disk"))
    too_long = saying(*["x" * 400_000] * 3)
    agents(legal=broken, quoting=broken, finance=saying(), claims=too_long, general=saying(then=NotMine()))
    assert client.ask("revenue").text == ""
    causes = {LEGAL: "agent failed: OSError: disk", QUOTE: "ended as failed.*disk", "damage": "at most 1,000,000"}
    for text, cause in (causes | {"sing": "no agent took"}).items():
        with pytest.raises(AnswerFailed, match=cause):
            client.ask(text)
    with pytest.raises(WaitTimeout, match=r"went to agents\.customs"):
        client.follow(client.wait(client.submit("duty", wants_answer=True)).id, timeout=0.1).answer()


def test_the_answer_restarts_when_an_agent_refuses_or_is_retried(client, agents):
    def flaky(job):
        saying(f"Try {job.step.attempt}", then=OSError() if job.step.attempt == 1 else None)(job)

    refusing = saying("Wrong", then=NotMine("finance"))
    agents(legal=refusing, customs=refusing, finance=saying("Right"), quoting=flaky)
    for text in (LEGAL, "duty"):
        stream = client.stream(text)
        assert list(stream) == ["Wrong", Restart(), "Right"]
        assert stream.answer().decision.scene == "finance"
    assert list(client.stream(QUOTE)) == ["Try 1", Restart(), "Try 2"]


def test_an_agent_that_was_given_up_for_dead_is_not_spliced_with_its_successor(client, agents, redis):
    stream = client.stream(LEGAL)
    lease = eventually(LeasedQueue(redis, KEYS, "agents.legal", "list", lease=0.05).take)
    stalled = writer(redis, from_json(Decision, lease.message))
    stalled.stream("Old ")

    def handle(job):
        job.stream("New ")
        stalled.stream("news")
        stalled.end("failed")
        job.stream("answer")

    agents(legal=handle)
    assert list(stream) == ["Old ", Restart(), "New ", "answer"]


def test_a_composite_request_gives_its_replies_in_order(client, redis):
    stream = client.stream("check this contract. Also, what was our revenue?")
    second = writer(redis, take(redis, "agents.finance"))
    second.stream("Second")
    second.end("done")
    first = writer(redis, take(redis, "agents.legal"))
    first.stream("First")
    assert next(stream) == "First"
    first.end("done")
    assert (list(stream), stream.answer().decision.layer) == (["\n\nSecond"], "composite")


def test_any_redis_client_can_ask_and_reply(client, redis):
    redis.xadd("shunter:requests", {"id": "r", "text": LEGAL, "wants_answer": "true"})
    message = json.loads(eventually(lambda: redis.rpop("agents.legal")))
    assert message["wants_answer"]
    redis.xadd("shunter:answer:r", {"delivery_id": "r", "text": "Hi", "status": "done"}, nomkstream=True)
    assert client.follow("r").answer().text == "Hi"

    stream = client.stream(QUOTE)
    answer(redis, take(redis, "agents.quoting"))
    assert stream.answer().text == ""


def test_an_outage_neither_drops_nor_repeats_a_piece_and_a_loss_is_an_error(client, redis):
    class LosingReplies(AnswerStore):
        def add(self, request_id, entry):
            super().add(request_id, entry)
            if "status" not in entry:
                raise RedisConnectionError

    stream = client.stream(LEGAL)
    unsure = ReplyWriter(take(redis, "agents.legal"), answers=LosingReplies(redis, KEYS))
    unsure.stream("a")
    unsure.stream("b")
    unsure.end("done")
    assert stream.answer().text == "ab"

    stream = client.stream(LEGAL)
    reply = writer(redis, take(redis, "agents.legal"))
    reply.stream("a")
    redis.xdel(KEYS.answer(stream.id), redis.xrevrange(KEYS.answer(stream.id))[0][0])
    reply.stream("b")
    reply.end("done")
    with pytest.raises(AnswerFailed, match="lost some of the reply"):
        stream.answer()


def test_a_forgotten_answer_does_not_come_back(client, redis, settings):
    stream = client.stream(LEGAL, meta={"customer": 42})
    reply = writer(redis, take(redis, "agents.legal"))
    reply.stream("Dear Ana")
    assert next(stream) == "Dear Ana"
    redis.delete(KEYS.outcome(stream.id))
    assert forget(Selection(meta=["customer=42"]), settings).removed["answers"] == 1
    reply.end("done")
    assert not redis.exists(KEYS.answer(stream.id))
    with pytest.raises(UnknownRequest):
        stream.answer()


def test_asyncio_has_the_same_calls(client):
    async def handle(job: Job):
        for word in job.text.split():
            job.stream(word)
            await asyncio.sleep(0)

    async def main():
        agent = AsyncAgent("agents.legal", handle)
        running = asyncio.create_task(agent.run())
        async with AsyncClient() as producer:
            pieces = [piece async for piece in producer.stream(LEGAL)]
            answers = await asyncio.gather(*(producer.ask(f"contract {number}") for number in range(30)))
        agent.stop()
        await running
        return pieces, [one.text for one in answers]

    assert asyncio.run(main()) == (LEGAL.split(), [f"contract{number}" for number in range(30)])


def test_a_celery_task_replies_or_fails_like_any_agent(client, redis):
    def run(handler):
        celery_agent(handler)(json.loads(eventually(partial(redis.rpop, "agents.legal"))))

    stream = client.stream(LEGAL)
    run(saying("Signed."))
    assert stream.answer().text == "Signed."
    stream = client.stream(LEGAL)
    with pytest.raises(KeyError):
        run(saying(then=KeyError("clause")))
    with pytest.raises(AnswerFailed, match="clause"):
        stream.answer()


def test_send_prints_only_the_final_answer_and_no_control_characters(client, agents, cli):
    agents(legal=saying("Wrong", then=NotMine("finance")), finance=saying("One\n", "\x1b[2Jtwo"))
    sent = cli("send", LEGAL, "--answer")
    assert (sent.out, sent.err) == ("One\n[2Jtwo\n", "Answered by agents.finance.\n")
    assert json.loads(cli("send", "revenue", "--answer", "--json").out)["decision"]["scene"] == "finance"
