"""Several catalogues on one fleet. Each test has the unnamed one, and `acme`, whose queues are its own."""

import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from prometheus_client import REGISTRY

from shunter import Agent, Client, Request
from shunter.bundle.parts import Bundle
from shunter.errors import DeadLettered, InvalidMessage
from shunter.serving.catalog_watcher import CatalogWatcher
from shunter.serving.consumer_loop import ConsumerLoop
from shunter.serving.dispatcher import Dispatcher
from shunter.serving.gauges import Gauges
from shunter.serving.supervisor import Supervisor
from shunter.transport.audit_sample import AuditSample
from shunter.transport.bundle_registry import KEPT, BundleRegistry, catalog_names
from shunter.transport.conversation_store import ConversationStore
from shunter.transport.dead_letters import DeadLetters
from shunter.transport.keys import Keys
from shunter.transport.reply_writer import AnswerStore, ReplyWriter
from shunter.transport.stream_reader import StreamReader
from shunter.transport.traffic_sample import TrafficSample
from tests.deliveries.catalogs import with_destinations
from tests.deliveries.endpoint import SECRET, Endpoint
from tests.serving.inline import FLIGHT, QUOTE, STREAM, dead_letters, delivered
from tests.serving.supervising import answer, settled, take
from tests.workers import eventually

UNSURE = "give me a good recipe for pancakes"


def registry(redis, name=None):
    return BundleRegistry(redis, Keys("shunter", name))


@pytest.fixture
def acme(bundle, logistics):
    scenes = {name: {"queue": f"acme.{name}"} for name in logistics.by_name}
    return with_destinations(bundle, **scenes | {"flight_status": {"queue": "acme.flight_status", "reports": True}})


@pytest.fixture
def catalogs(redis, settings, bundle, acme):
    registry(redis).publish(bundle)
    registry(redis, "acme").publish(acme)
    return CatalogWatcher(redis, settings.model_copy(update={"audit_size": 0}))


@contextmanager
def serving(catalogs, redis, settings):
    stop = threading.Event()
    handlers = {
        STREAM: Dispatcher(redis, settings, "me", catalogs.router),
        "shunter:results": Supervisor(redis, settings, catalogs.router),
    }
    loops = [ConsumerLoop(stream, handler, "me", settings, stop) for stream, handler in handlers.items()]
    for loop in loops:
        loop.start()
    try:
        yield
    finally:
        stop.set()
        for loop in loops:
            loop.join()


@pytest.fixture
def client(catalogs, redis, settings):
    with serving(catalogs, redis, settings), Client() as client:
        yield client


def test_each_request_of_a_batch_is_decided_by_its_own_catalogue(client, bundle, acme):
    ids = client.submit_many(
        [Request("a", QUOTE, catalog="acme"), Request("b", QUOTE), Request("c", QUOTE, catalog="")]
    )
    assert [(d.queue, d.catalog, d.catalog_name) for d in map(client.wait, ids)] == [
        ("acme.quoting", acme.version, "acme"),
        *[("agents.quoting", bundle.version, None)] * 2,
    ]


def test_one_id_under_two_catalogues_is_a_conflict_and_not_a_repeat(client):
    client.wait(client.submit(QUOTE, id="r"))
    with pytest.raises(DeadLettered, match="id_conflict"):
        client.wait(client.submit(QUOTE, id="r", catalog="acme"))


def test_catalogues_share_the_encoder_in_memory_and_in_redis(catalogs, redis, bundle, acme):
    one, other = (next(x for x in catalogs.router(name).layers if x.name == "fuzzy") for name in (None, "acme"))
    assert one.encoder is other.encoder
    assert one.matcher._features.table is other.matcher._features.table
    assert len(redis.keys("shunter:bundle:part:*")) == len({*bundle.digests.values(), *acme.digests.values()})


def test_an_unknown_name_is_a_dead_letter_that_can_be_replayed_once_it_is_published(client, redis, acme):
    for text in (QUOTE, "yes please"):
        last = client.submit(text, catalog="zenith", conversation="c")
    with pytest.raises(DeadLettered, match="unknown_catalog: unknown catalogue 'zenith'"):
        client.wait(last)
    registry(redis, "zenith").publish(acme)
    assert DeadLetters(redis, Keys("shunter")).replay(dead_letters(redis)) == 2
    assert (client.wait(last).queue, client.wait(last).catalog_name) == ("acme.quoting", "zenith")


@pytest.mark.parametrize("name", [b"a:b", b"*", b" acme", b"\xff", b"x" * 65, b"acme\x1fc"])
def test_a_malformed_name_is_refused(client, redis, name):
    with pytest.raises(InvalidMessage, match="catalog"):
        client.submit(QUOTE, catalog=name.decode(errors="replace"))
    redis.xadd(STREAM, {"text": QUOTE, "catalog": name, "conversation": "c"})
    [letter] = eventually(lambda: dead_letters(redis))
    assert (letter.cause, "not a catalogue's name" in letter.error) == ("invalid", True)
    assert not redis.keys("shunter:conversation:*")


def test_a_task_names_its_catalogue_too(catalogs, redis, settings):
    dispatcher = Dispatcher(redis, settings, "me", catalogs.router)
    turn = Request("a", QUOTE, conversation="c", catalog="acme")
    assert dispatcher.route(turn, "task-1").queue == "acme.quoting"
    assert dispatcher.route(Request("b", "yes please", conversation="c", catalog="acme"), "task-2").scene == "quoting"
    with pytest.raises(DeadLettered, match="unknown catalogue 'zenith'"):
        dispatcher.route(Request("c", QUOTE, catalog="zenith"), "task-3")
    assert [letter.entry.catalog for letter in dead_letters(redis)] == ["zenith"]


def test_named_catalogues_are_served_without_an_unnamed_one(redis, settings, acme):
    catalogs = CatalogWatcher(redis, settings)
    catalogs.poll()
    assert not catalogs.can_serve
    registry(redis, "acme").publish(acme)
    catalogs.poll()
    catalogs.join()
    assert catalogs.can_serve
    with pytest.raises(InvalidMessage, match="no catalogue is published without a name"):
        catalogs.router(None)


def test_one_conversation_id_is_a_different_conversation_in_each_catalogue(catalogs, redis, settings):
    slow, fast = (Dispatcher(redis, settings, name, catalogs.router) for name in ("slow", "fast"))
    lookalike = {"conversation": "acme\x1fc"}
    for text, fields in [(QUOTE, {"catalog": "acme"}), (FLIGHT, {}), (FLIGHT, lookalike)]:
        redis.xadd(STREAM, {"text": text, "conversation": "c", **fields})
    for fields in ({"catalog": "acme"}, {}, lookalike):
        redis.xadd(STREAM, {"text": "yes please", "conversation": "c", **fields})
    first = StreamReader(redis, STREAM, "slow").read(1, wait=False)
    fast.handle(StreamReader(redis, STREAM, "fast").read(10, wait=False), overdue=False)
    assert (len(delivered(redis, "agents.flight_status")), delivered(redis, "acme.quoting")) == (4, [])
    slow.handle(first, overdue=False)
    assert [decision["text"] for decision in delivered(redis, "acme.quoting")] == [QUOTE, "yes please"]


def test_holds_and_replies_belong_to_one_catalogue(client, redis):
    client.hold("c", "finance", catalog="acme")
    ids = client.submit_many([Request("", QUOTE, conversation="c", catalog=name) for name in ("acme", None)])
    assert [client.wait(id).queue for id in ids] == ["acme.finance", "agents.quoting"]
    agent = Agent("acme.finance", lambda job: (job.reply("Which month?"), job.release(), agent.stop()))
    thread = threading.Thread(target=agent.run)
    thread.start()
    thread.join()
    own, unnamed = (ConversationStore(redis, Keys("shunter", name)).load("c") for name in ("acme", None))
    assert (own.reply, own.hold, unnamed.reply) == (b"Which month?", None, None)


def test_feedback_reroutes_within_the_catalogue_with_or_without_a_plan(client, redis, settings):
    client.submit(FLIGHT, catalog="acme")
    answer(redis, take(redis, "acme.flight_status"), "not_mine", scene="finance")
    assert take(redis, "acme.finance").catalog_name == "acme"
    client.feedback(client.submit(QUOTE, catalog="acme"), "email")
    settled(redis)
    assert take(redis, "acme.email").catalog_name == "acme"
    assert not redis.keys("agents.*")
    assert [row.scene for row in TrafficSample(redis, settings.for_catalog("acme")).read()] == ["finance", "email"]
    assert TrafficSample(redis, settings).read() == []


def test_samples_and_corrections_are_kept_apart(client, redis, settings):
    client.wait(client.submit(UNSURE, catalog="acme"))
    client.wait(client.submit(QUOTE))
    client.correct("bill me", "finance", catalog="acme")
    own = settings.for_catalog("acme")
    assert [one.text for one in eventually(AuditSample(redis, settings).read)] == [QUOTE]
    assert [one.text for one in AuditSample(redis, own).read()] == [UNSURE]
    assert [row.text for row in TrafficSample(redis, own).read()] == [UNSURE, "bill me"]
    assert TrafficSample(redis, settings).read() == []
    with pytest.raises(InvalidMessage, match="unknown catalogue 'acne'"):
        client.correct("bill me", "finance", catalog="acne")


def test_review_keeps_the_traffic_of_each_name_apart_even_for_one_folder(client, cli, logistics):
    client.correct("bill me for the pallets", "finance", catalog="acme")
    review = ("review", "--catalog", logistics.folder, "--list")
    assert "bill me for the pallets" in cli(*review, "--name", "acme").out
    assert "bill me for the pallets" not in cli(*review).out


def test_only_a_named_catalogues_series_have_the_label(client, catalogs, redis, bundle, acme):
    def fallbacks():
        labels = [{"layer": "fallback", "scene": ""} | extra for extra in ({}, {"catalog": "acme"})]
        return [REGISTRY.get_sample_value("shunter_decisions_total", each) or 0 for each in labels]

    unnamed, own = fallbacks()
    client.submit_many([UNSURE, *[Request("", UNSURE, catalog="acme")] * 2])
    eventually(lambda: fallbacks() == [unnamed + 1, own + 2])
    gauges = Gauges(redis, Keys("shunter"), lambda: catalogs.watchers.values(), lambda: True).collect()
    [info] = (gauge for gauge in gauges if gauge.name == "shunter_bundle_info")
    assert {sample.labels["version"]: sample.labels.get("catalog") for sample in info.samples} == {
        bundle.version: None,
        acme.version: "acme",
    }


def test_a_part_stays_while_any_catalogue_keeps_a_bundle_with_it(redis):
    def publish(name, own, shared):
        registry(redis, name).publish(bundle := Bundle.of({"own": own.encode(), "shared": shared}))
        return [f"shunter:bundle:part:{key}" for key in (bundle.digests["own"], bundle.digests["shared"])]

    own, shared = publish("acme", "acme", b"encoder")
    publish(None, "first", b"encoder")
    for number in range(KEPT):
        publish(None, str(number), b"another encoder")
    assert (redis.ttl(own), redis.ttl(shared)) == (-1, -1)
    publish("zenith", "zenith", b"encoder")
    registry(redis, "acme").remove()
    assert (redis.ttl(own) > 0, redis.ttl(shared)) == (True, -1)


def test_workers_restore_catalogues_that_redis_lost_but_not_one_that_was_removed(catalogs, redis, acme):
    catalogs.poll()
    redis.flushall()
    catalogs.poll()
    assert (catalog_names(redis, Keys("shunter")), registry(redis, "acme").current()) == (["acme"], acme.version)
    registry(redis, "acme").remove()
    registry(redis, "acme").restore(acme)
    catalogs.poll()
    catalogs.join()
    assert (catalog_names(redis, Keys("shunter")), list(catalogs.watchers)) == ([], [None])


def test_a_worker_follows_the_commands_and_sends_to_each_catalogues_own_url(
    start_worker, cli, redis, bundle, logistics, monkeypatch
):
    monkeypatch.setenv("SHUNTER_WEBHOOK_SECRET", SECRET)
    with Endpoint() as unnamed, Endpoint() as own, Client() as client:
        for name, endpoint in ((None, unnamed), ("acme", own)):
            registry(redis, name).publish(with_destinations(bundle, quoting={"deliver": "http", "url": endpoint.url}))
        before = registry(redis).current(), registry(redis, "acme").current()
        start_worker()
        assert "1 of 1 workers serve it" in cli("publish", "--catalog", logistics.folder, "--name", "acme").err
        assert f"acme: bundle {bundle.version} on 1 worker" in cli("status").out
        assert cli("rollback", "--name", "acme").code == 0
        assert (registry(redis).current(), registry(redis, "acme").current()) == before
        assert cli("send", QUOTE, "--catalog", "acme", "--id", "own").code == 0
        client.submit(QUOTE, id="unnamed")
        eventually(lambda: unnamed.accepted and own.accepted)
        assert [decision["id"] for decision in (*unnamed.accepted, *own.accepted)] == ["unnamed", "own"]

    assert cli("unpublish", "--name", "acme").code == 0
    assert redis.keys("shunter:catalog:*") == []
    for command in (("send", QUOTE), ("rollback",), ("audit",), ("learn", "--catalog", logistics.folder)):
        refused = cli(*command, "--name", "acme")
        assert (refused.code, "unknown catalogue 'acme'" in refused.err) == (2, True)


def test_one_catalogues_id_finds_neither_the_decision_nor_the_plan_of_another(catalogs, redis, settings):
    catalogs.poll()
    with serving(catalogs, redis, settings), Client() as acme, Client() as unnamed, Client() as reader:
        acme.wait(acme.submit(FLIGHT, id="1", catalog="acme"))
        unnamed.submit(FLIGHT, id="1")
        for look in (unnamed.wait, unnamed.plan, unnamed.wait_plan, unnamed.cancel):
            with pytest.raises(DeadLettered, match="id_conflict"):
                look("1")
        for look in (reader.wait, reader.decision, reader.plan, reader.wait_plan):
            with pytest.raises(DeadLettered, match="id_conflict"):
                look("1", catalog="")
        assert reader.wait("1", catalog="acme").catalog_name == "acme"
        assert reader.plan("1", catalog="acme").status == "running"


def test_one_catalogues_id_changes_nothing_of_anothers_request(client, redis):
    client.wait(client.submit(FLIGHT, id="1", catalog="acme"))
    kept = client.wait(client.submit(QUOTE, id="2", catalog="acme"))
    with Client() as other:
        changes = [
            lambda: other.cancel("1", catalog=""),
            lambda: other.approve("1", catalog=""),
            lambda: other.feedback("1", "email", catalog=""),
            lambda: other.feedback("2", "email", catalog=""),
            lambda: other.feedback(replace(kept, catalog_name=None), "email"),
            lambda: other.outcome("2", ["a.py"], catalog=""),
        ]
        for change in changes:
            with pytest.raises(DeadLettered, match="id_conflict"):
                change()
        assert other.cancel("1", catalog="acme").status == "cancelled"
        other.feedback("2", "finance", catalog="acme")
    settled(redis)
    assert (redis.llen("acme.finance"), redis.llen("acme.email")) == (1, 0)


def test_a_client_that_sent_one_id_to_two_catalogues_still_finds_the_first_request(client):
    client.wait(client.submit(QUOTE, id="1", catalog="acme"))
    client.submit(QUOTE, id="1")
    assert client.wait("1", catalog="acme").catalog_name == "acme"


def test_a_late_reply_to_another_catalogues_request_is_no_part_of_the_answer(client, redis):
    stream = client.stream(QUOTE, id="1", catalog="acme")
    decision = client.wait("1")
    for message, text in ((replace(decision, catalog_name=None), "not for acme"), (decision, "USD 9")):
        writer = ReplyWriter(message, answers=AnswerStore(redis, Keys("shunter")))
        writer.replace(text)
        writer.end("done")
    assert list(stream) == ["USD 9"]
