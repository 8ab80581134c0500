import json
import time
from dataclasses import replace
from functools import cache

import pytest

from shunter.catalog.model import Catalog, Config
from shunter.catalog.redaction import Redactor
from shunter.compile.build import compile_catalog
from shunter.messages import Clarification, Decision, Question, Request
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.history import History
from shunter.transport.history_query import START, parse_time
from shunter.transport.history_record import decision_record
from shunter.transport.keys import Keys
from tests.serving.supervising import SCENES, answer, settled, supervising, take

KEYS = Keys("shunter")
CARD, ADDRESS = "4111 1111 1111 1111", "ann@example.com"
DECISION = Decision(id="1", delivery_id="1", text="x" * 300, scene="a", queue="q", layer="exact", catalog="v")


@cache
def masking_bundle():
    config = Config(redact=["card", "email"], plans={"retry_seconds": 0.2})
    return compile_catalog(Catalog(config=config, scenes=SCENES), Settings())


@pytest.fixture
def client(settings):
    with supervising(settings, masking_bundle()) as client:
        yield client


@pytest.fixture
def history(cli):
    def run(*arguments):
        done = cli("history", "--json", *arguments)
        assert done.code == 0, done.err
        return [json.loads(line) for line in done.out.splitlines()]

    return run


def ids(records):
    return [record["id"] for record in records]


def fill(redis, count):
    pipeline = redis.pipeline()
    for number in range(count):
        record = decision_record(replace(DECISION, id=str(number)), Redactor())
        pipeline.xadd(KEYS.history, {"record": record})
    pipeline.execute()


def test_each_filter_finds_its_requests_after_their_decisions_have_expired(client, redis, history, cli):
    before = time.time()
    client.wait(client.submit("revenue in May", id="a", meta={"customer": {"id": 42}, "big": 2**70}))
    client.wait(client.submit("read this Contract", id="b", conversation="chat", meta={"customer": {"id": 7}}))
    decision = client.wait(client.submit("purple elephants", id="c"))
    assert before - 0.001 <= decision.time <= time.time() + 0.001
    redis.delete(*redis.keys("shunter:outcome:*"))

    assert ids(history()) == ["a", "b", "c"]
    assert ids(history("--limit", 2)) == ["b", "c"]
    assert history("a")[0]["meta"] == {"customer": {"id": 42}, "big": 2**70}
    for arguments, found in [
        (["--id", "b"], ["b"]),
        (["--conversation", "chat"], ["b"]),
        (["--meta", "Customer.id=42"], ["a"]),
        (["--meta", "customer.id=42", "--scene", "legal"], []),
        (["--scene", "finance"], ["a"]),
        (["--reason", decision.reason], ["c"]),
        (["--text", "CONTRACT"], ["b"]),
        (["--since", "1h"], ["a", "b", "c"]),
        (["--until", "1h"], []),
        (["--since", history("c")[0]["time"]], ["c"]),
        (["--name", "other"], []),
    ]:
        assert ids(history(*arguments)) == found, arguments
    assert "agents.finance  revenue in May" in cli("history", "a").out
    assert "History goes back to" in cli("history", "unknown").err
    assert "is not a time" in cli("history", "--since", "lately").err


def test_a_request_is_found_with_its_reroutes_and_the_end_of_its_plan(client, redis, history, cli):
    client.wait(client.submit("revenue in May", id="whole"))
    client.feedback("whole", "legal")
    client.submit("quote freight to Oslo and then email it to Bob", id="parts")
    answer(redis, take(redis, "agents.quoting"), "not_mine", scene="customs")
    client.cancel("parts")

    whole = history("--scene", "finance")
    assert [(one["event"], one["scene"]) for one in whole] == [("decided", "finance"), ("rerouted", "legal")]
    decided, rerouted, ended = history("--queue", "agents.email")
    assert [step["scene"] for step in decided["steps"]] == ["quoting", "email"]
    assert (rerouted["step"], rerouted["rerouted_from"]) == (decided["steps"][0]["id"], ["quoting"])
    assert (rerouted["scene"], ended["status"], ended["cause"]) == ("customs", "cancelled", "cancelled on request")
    assert "rerouted from quoting to agents.customs" in cli("history", "parts").out
    assert history("--scene", "legal") == whole
    assert history("--status", "cancelled") == history("--limit", 1) == [decided, rerouted, ended]


def test_an_id_that_was_used_again_is_another_request_and_a_reroute_outlasts_its_decision(redis, history):
    rerouted = replace(DECISION, scene="b", rerouted_from=("a",))
    for decision in (rerouted, DECISION, replace(rerouted, scene="c"), replace(DECISION, scene="d")):
        redis.xadd(KEYS.history, {"record": decision_record(decision, Redactor())})
    for scene, found in {"a": "ac", "b": "b", "c": "ac", "d": "d"}.items():
        assert [record["scene"] for record in history("--scene", scene)] == list(found)


def test_a_record_has_the_question_that_was_asked_and_names_the_request_that_an_answer_clarifies(redis, history, cli):
    asked = replace(DECISION, question=Question("Quote or invoice?", ("a", "b"), 0))
    answered = replace(DECISION, id="2", clarification=Clarification("1", "the first"))
    for decision in (asked, answered):
        redis.xadd(KEYS.history, {"record": decision_record(decision, Redactor())})
    assert [(one["question"], one["clarifies"]) for one in history()] == [("Quote or invoice?", None), (None, "1")]
    assert "Quote or invoice?" in cli("history", "1").out


def test_a_repeated_request_has_one_record(client, redis, history):
    client.submit_many([Request("same", "revenue in May")] * 2)
    client.wait(client.submit("the last contract", id="last"))
    assert ids(history()) == ["same", "last"]


def test_nothing_that_the_catalogue_masks_is_kept_and_forget_finds_every_record(client, redis, history, cli):
    long = f"freight for {ADDRESS} " + "and so on " * 100
    client.submit(f"revenue on card {CARD}", id="a", subject=f"From {ADDRESS}", meta={"from": ADDRESS})
    client.submit(long, id="b", budget={"retries": 0})
    client.wait(client.submit("a contract", id="c", conversation="chat"))
    client.wait(client.submit("some damage", id="stays"))
    answer(redis, take(redis, "agents.quoting"), "failed", detail=f"{ADDRESS} bounced")
    client.feedback("a", "legal")
    settled(redis)
    stored = repr(redis.xrange(KEYS.history))
    assert "[email] bounced" in stored
    assert "[card]" in stored
    assert ADDRESS not in stored
    assert "4111" not in stored
    assert ids(history("--meta", f"from={ADDRESS}")) == ["a", "a"]

    redis.delete(*(key for key in redis.keys("*") if b"history" not in key and b"bundle" not in key))
    for arguments in (["--meta", f"from={ADDRESS}"], ["--text", long.upper()], ["--conversation", "chat"]):
        assert json.loads(cli("forget", "--json", *arguments).out)["removed"]["history"]
    assert ids(history()) == ["stays"]


def test_without_a_sample_history_keeps_no_text(settings, history):
    with supervising(settings, sample_size=0) as client:
        client.wait(client.submit("revenue in May", meta={"customer": 42}))
    [record] = history("--meta", "customer=42")
    assert (record["scene"], record["text"], record["meta"]) == ("finance", "", None)


def test_a_named_reader_resumes_repeats_a_page_that_it_did_not_finish_and_is_told_of_a_gap(redis, history, cli):
    fill(redis, 1500)
    pages = History(redis, KEYS).pages_for("warehouse", START, endless=True)
    assert [len(next(pages)), len(next(pages))] == [1000, 500]
    assert ids(history("--as", "warehouse")) == [str(number) for number in range(1000, 1500)]
    assert history("--as", "warehouse") == []
    fill(redis, 2)
    assert cli("history", "--as", "warehouse").err == ""
    fill(redis, 3)
    redis.xtrim(KEYS.history, maxlen=1, approximate=False)
    assert "were dropped before 'warehouse' read them" in cli("history", "--as", "warehouse").err
    assert ids(history("--as", "another")) == ["2"]
    assert "needs the reader's name" in cli("history", "--as", "").err


def test_reading_one_catalogue_under_a_name_does_not_skip_the_records_of_another(redis, history):
    fill(redis, 2)
    assert history("--as", "warehouse", "--name", "acme") == []
    assert ids(history("--as", "warehouse")) == ["0", "1"]


def test_a_search_of_one_catalogue_leaves_out_anothers_request_with_the_same_id(redis, history):
    for name in ("acme", None, "zeta"):
        record = decision_record(replace(DECISION, catalog_name=name, text="acme"), Redactor())
        redis.xadd(KEYS.history, {"record": record})
    assert [record["catalog_name"] for record in history("1", "--name", "acme")] == ["acme"]


@pytest.mark.parametrize(("megabytes", "maxmemory"), [(1, 0), (200, 10_000_000)])
def test_trimming_keeps_the_newest_records_that_fit(megabytes, maxmemory):
    settings = Settings(history_mb=megabytes)
    with PrivateRedis() as server, connect(Settings(redis_url=server.url)) as redis:
        redis.config_set("maxmemory", maxmemory)
        redis.xadd(KEYS.history, {"record": "{}"}, id="1000-0")
        fill(redis, 5000)
        History(redis, KEYS).trim(settings)
        assert 0.9e6 < redis.memory_usage(KEYS.history, samples=0) < 1.05e6
        assert b'"id":"4999"' in redis.xrevrange(KEYS.history, count=1)[0][1][b"record"]


def test_trimming_drops_old_records_and_the_rest_expire_without_a_worker(redis, settings):
    redis.xadd(KEYS.history, {"record": "{}"}, id=f"{int(parse_time('8d') * 1000)}-0")
    fill(redis, 1)
    History(redis, KEYS).trim(settings)
    assert redis.xlen(KEYS.history) == 1
    assert 0 < redis.ttl(KEYS.history) <= settings.history_ttl


def test_watching_gives_whole_decisions_while_they_are_kept_and_then_their_records(client, redis):
    pages = History(redis, KEYS).new_decisions()
    assert next(pages) == []
    first = client.wait(client.submit(f"revenue of {ADDRESS}"))
    second = client.wait(client.submit(f"contract of {ADDRESS}"))
    redis.delete(KEYS.outcome(second.id))
    whole, compact = next(pages)
    assert whole == first
    assert (compact.id, compact.scene, compact.text) == (second.id, "legal", "contract of [email]")
