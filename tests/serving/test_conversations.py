"""The turns of a conversation reach agents in order, and as one process would decide them."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from shunter import Client
from shunter.compile.build import compile_catalog
from shunter.llm.http_client import open_chat
from shunter.messages import Request
from shunter.router import Router
from shunter.serving.dispatcher import Dispatcher
from shunter.settings import Settings
from shunter.transport.conversation_store import ConversationStore
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import StreamReader, find_entry
from tests.scripted_llm import ScriptedLlm, choose
from tests.serving.inline import FLIGHT, QUOTE, STREAM, consuming, dead_letters, delivered, drain
from tests.workers import eventually

UNSURE = "give me a good recipe for pancakes"


class ManualWorker:
    """A worker that reads and decides only when the test says so."""

    def __init__(self, name, router, redis, settings):
        self.dispatcher = Dispatcher(redis, settings, name, lambda name: router)
        self._reader = StreamReader(redis, STREAM, name)

    def read(self, count=100):
        return self._reader.read(count, wait=False)

    def handle(self, entries=None):
        self.dispatcher.handle(self.read() if entries is None else entries, overdue=False)


@pytest.fixture
def worker(router, redis, settings):
    return lambda name="a", router=router: ManualWorker(name, router, redis, settings)


@pytest.fixture
def client(settings):
    with Client() as client:
        yield client


def say(redis, *texts, conversation="c", **fields):
    return [redis.xadd(STREAM, {"text": text, "conversation": conversation, **fields}).decode() for text in texts]


def texts_in(redis, scene):
    return [decision["text"] for decision in delivered(redis, f"agents.{scene}")]


def scene_of(redis, entry_id):
    return json.loads(redis.get(f"shunter:outcome:{entry_id}"))["scene"]


def test_a_turn_waits_for_the_one_that_a_slower_worker_has_and_is_not_encoded_again(worker, bundle, redis):
    timed = []
    slow, fast = worker("slow", Router(bundle, stopwatch=lambda layer, _: timed.append(layer))), worker("fast")
    say(redis, QUOTE, "yes please")
    say(redis, FLIGHT, conversation="other")
    first = slow.read(1)
    fast.handle()
    assert (texts_in(redis, "quoting"), texts_in(redis, "flight_status")) == ([], [FLIGHT])
    slow.handle(first)
    assert texts_in(redis, "quoting") == [QUOTE, "yes please"]
    assert (timed.count("exact"), timed.count("context")) == (1, 2)
    assert sorted(redis.keys("shunter:conversation:*")) == [
        b"shunter:conversation:state:" + x for x in (b"c", b"other")
    ]


@pytest.mark.parametrize("seed", range(5))
def test_any_schedule_of_three_workers_gives_the_decisions_of_one_process(worker, bundle, redis, seed):
    draw, workers, batches = random.Random(seed), [worker(name) for name in "abc"], []
    texts = [QUOTE, FLIGHT, "yes", "123456", "hello", UNSURE]
    requests = [Request(str(n), draw.choice(texts), conversation=draw.choice("wxyz")) for n in range(120)]
    for request in requests:
        say(redis, request.text, conversation=request.conversation, id=request.id)
    while batch := (reader := draw.choice(workers)).read(draw.randint(1, 12)):
        batches.append((reader, batch))
    # Some batches are handled twice, as after a lost connection.
    for reader, batch in draw.sample(batches + batches[::4], len(batches + batches[::4])):
        reader.handle(batch)
    records = [json.loads(fields[b"record"]) for _, fields in redis.xrange("shunter:history:1")]
    client = Client()
    found = [client.decision(record["id"]) for record in records if "event" not in record]
    expected = Router(bundle).decide(requests)
    for name in "wxyz":
        assert [(one.id, one.scene, one.confidence) for one in found if one.conversation == name] == [
            (one.id, one.scene, one.confidence) for one in expected if one.conversation == name
        ]
    assert redis.xlen(STREAM) == 0


def test_turns_wait_for_the_llm_and_follow_its_choice_while_other_conversations_go_on(worker, bundle, redis):
    with ScriptedLlm(lambda call: choose("finance")) as llm:
        trusting = Router(bundle, open_chat(Settings(llm_url=llm.url, llm_model="scripted")))
        trusting.use_gate(replace(trusting.gate, fusion=replace(trusting.gate.fusion, cutoff=0.1)))
        one = worker(router=trusting)
        _, unsure, _ = say(redis, QUOTE, UNSURE, "yes")
        one.handle()
        say(redis, "thanks")
        say(redis, FLIGHT, conversation="other")
        one.handle()
        assert (redis.xlen(STREAM), redis.llen("shunter:tasks:analysis")) == (3, 1)
        assert texts_in(redis, "flight_status") == [FLIGHT]
        one.dispatcher.finish(unsure, time.time() + 30)
    assert texts_in(redis, "finance") == [UNSURE, "yes", "thanks"]


def test_the_turns_of_a_dead_worker_are_reclaimed_and_still_come_first(worker, router, redis, settings):
    say(redis, QUOTE, "yes", "123456", "thanks")
    worker("dead").read(2)
    drain(router, settings, deadline=0.3)
    assert texts_in(redis, "quoting") == [QUOTE, "yes", "123456", "thanks"]


@pytest.mark.parametrize("bad", [{"text": " "}, {"text": "yes", "meta": "{"}, {"text": "yes", "id": "used"}])
def test_a_dead_letter_does_not_block_its_conversation(worker, redis, bad):
    first, second = worker("first"), worker("second")
    say(redis, QUOTE, id="used")
    first.handle()
    redis.xadd(STREAM, bad | {"conversation": "c"})
    held_up = first.read()
    say(redis, "thanks")
    second.handle()
    first.handle(held_up)
    second.dispatcher.tick()
    assert (texts_in(redis, "quoting"), len(dead_letters(redis))) == ([QUOTE, "thanks"], 1)


def test_a_turn_that_is_refused_or_repeated_leaves_no_trace_in_the_conversation(worker, redis):
    redis.set("agents.flight_status", "not a list")
    say(redis, QUOTE, QUOTE, id="once")
    say(redis, FLIGHT, "yes")
    worker().handle()
    assert texts_in(redis, "quoting") == [QUOTE, "yes"]
    assert len(json.loads(redis.get("shunter:conversation:state:c"))["turns"]) == 2


def test_a_turn_that_was_deleted_from_the_stream_is_not_waited_for(worker, redis):
    first, *_ = say(redis, FLIGHT, QUOTE)
    worker("stuck").read(1)
    other = worker()
    other.handle()
    redis.xdel(STREAM, first)
    say(redis, "yes")
    other.handle()
    assert texts_in(redis, "quoting") == [QUOTE, "yes"]


def test_a_turn_that_makes_a_layer_raise_is_the_only_dead_letter(bundle, redis, settings):
    def raise_on_boom(states, options):
        if any(state.text == "boom" for state in states):
            raise ValueError
        run(states, options)

    router = Router(bundle)
    [keyword] = (layer for layer in router.layers if layer.name == "keyword")
    run, keyword.run = keyword.run, raise_on_boom
    say(redis, QUOTE, "yes", "boom", "thanks")
    drain(router, settings, deadline=0.3)
    assert [letter.entry.fields[b"text"] for letter in dead_letters(redis)] == [b"boom"]
    assert texts_in(redis, "quoting") == [QUOTE, "yes", "thanks"]


def test_turns_that_come_as_celery_tasks_share_the_state_and_none_is_dropped_from_it(worker, redis):
    say(redis, QUOTE)
    (one := worker()).handle()
    with ThreadPoolExecutor(4) as pool:
        routed = pool.map(lambda n: one.dispatcher.route(Request(n, f"yes {n}", conversation="c"), n), "1234")
    assert {decision.scene for decision in routed} == {"quoting"}
    assert len(json.loads(redis.get("shunter:conversation:state:c"))["turns"]) == 5


def test_a_reply_joins_the_last_turn_once(worker, client, redis, settings):
    one = worker()
    for text, reply in [(QUOTE, "By air or by sea?"), ("by air", None), ("thanks", None)]:
        say(redis, text)
        one.handle()
        if reply:
            client.reply("c", reply)
    turns = ConversationStore(redis, Keys("shunter")).load("c").parse().turns
    assert [turn.reply for turn in turns] == ["By air or by sea?", None, None]


def test_a_reply_expires_with_its_conversation_and_starts_none(worker, client, redis):
    say(redis, QUOTE)
    worker().handle()
    redis.expire("shunter:conversation:state:c", 20)
    for name in ("c", "unknown"):
        client.reply(name, "x" * 100_000)
    [key] = redis.keys("shunter:conversation:reply:*")
    assert (redis.ttl(key) <= 20, len(redis.get(key).decode())) == (True, 500)


def test_a_hold_lasts_until_it_is_released_or_expires(router, client, redis, settings):
    def scene():
        return client.wait(client.submit(FLIGHT, conversation="c")).scene

    with consuming(router, settings):
        client.hold("c", "email")
        assert (scene(), scene()) == ("email", "email")
        client.release("c")
        assert scene() == "flight_status"
        redis.set("shunter:conversation:hold:c", "finance", ex=60)
        assert scene() == "finance"
        client.hold("c", "finance", seconds=0.01)
        eventually(lambda: not redis.exists("shunter:conversation:hold:c"))
        assert scene() == "flight_status"


def test_the_state_expires_and_one_that_cannot_be_read_starts_afresh(worker, redis):
    redis.set("shunter:conversation:state:c", '{"v": 2, "belief": {"current": {"email": 1}, "earlier": {"email": 1}}}')
    unknown, _, known = say(redis, "yes", QUOTE, "yes")
    worker().handle()
    assert (scene_of(redis, unknown), scene_of(redis, known)) == (None, "quoting")
    assert 1700 < redis.ttl("shunter:conversation:state:c") <= 1800


def test_conversations_survive_a_catalogue_that_loses_a_scene(worker, logistics, redis, settings):
    say(redis, QUOTE, conversation="kept")
    say(redis, FLIGHT, conversation="lost")
    worker().handle()
    scenes = tuple(scene for scene in logistics.scenes if scene.name != "flight_status")
    smaller = type(logistics)(folder=logistics.folder / "smaller", config=logistics.config, scenes=scenes)
    [kept], [lost] = (say(redis, "yes", conversation=name) for name in ("kept", "lost"))
    worker(router=Router(compile_catalog(smaller, settings))).handle()
    assert (scene_of(redis, kept), scene_of(redis, lost)) == ("quoting", None)


def test_an_urgent_turn_passes_a_backlog_but_not_its_own_conversation(worker, redis):
    say(redis, FLIGHT, conversation="behind")
    backlog = redis.pipeline()
    for _ in range(2500):
        backlog.xadd(STREAM, {"text": "hello"})
    backlog.execute()
    urgent = [*say(redis, "yes", conversation="behind", priority="high"), *say(redis, QUOTE, priority="high")]
    redis.xgroup_create(STREAM, "workers", "0")
    worker().handle([find_entry(redis, STREAM, entry_id) for entry_id in urgent])
    assert (texts_in(redis, "quoting"), redis.xlen(STREAM)) == ([QUOTE], 2500)
    assert texts_in(redis, "flight_status") == [FLIGHT, "yes"]
