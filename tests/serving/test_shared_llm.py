"""Each `worker()` is a chat of its own, as in another process: all that they share is Redis."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client import REGISTRY

from shunter.errors import LlmFailure
from shunter.forgetting.in_redis import RedisSweep
from shunter.forgetting.selection import Selection
from shunter.llm.chat import asking_about
from shunter.origin import origin_of
from shunter.serving.shared_llm import open_shared_chat
from shunter.transport import llm_breaker, llm_cache
from tests.scripted_llm import Response, ScriptedLlm, in_turn

ANSWER = {"scene": "email"}
DOWN = Response(status=401)


@pytest.fixture
def llm():
    with ScriptedLlm(lambda call: ANSWER) as server:
        yield server


@pytest.fixture
def worker(redis, settings, llm):
    def open_one(version="v1", **changes):
        changed = settings.model_copy(update={"llm_url": llm.url, "llm_model": "scripted", **changes})
        return open_shared_chat(redis, changed, version)

    return open_one


def ask(chat, text="hello", system="prompt", seconds=30):
    """The answer, or the kind of failure."""
    try:
        return chat.ask(system, text, {"required": ["scene"]}, time.time() + seconds)
    except LlmFailure as failure:
        return failure.kind


def at_once(chats, texts):
    with ThreadPoolExecutor(len(texts)) as pool:
        return list(pool.map(ask, chats, texts))


def test_without_a_url_there_is_no_chat(redis, settings):
    assert open_shared_chat(redis, settings, "v1") is None


def test_an_answer_serves_every_worker_and_every_spelling(worker, llm):
    assert ask(worker(), "Olá  mundo") == ask(worker(), "ola MUNDO") == ANSWER
    assert len(llm.calls) == 1


def test_another_bundle_model_or_prompt_asks_again(worker, llm):
    ask(worker())
    ask(worker("v2"))
    ask(worker(llm_model="other"))
    ask(worker(), system="other")
    assert len(llm.calls) == 4


@pytest.mark.parametrize(("reply", "result"), [(ANSWER, ANSWER), ("nonsense", "invalid")])
def test_identical_questions_in_flight_share_one_call(worker, llm, reply, result):
    llm.script = lambda call: Response(reply, delay=0.5)
    assert at_once([worker(), worker()] * 3, ["hello"] * 6) == [result] * 6
    assert len(llm.calls) == 1


def test_an_invalid_answer_is_not_cached(worker, llm):
    llm.script = in_turn({"other": 1}, ANSWER)
    chat = worker()
    assert ask(chat) == "invalid"
    time.sleep(llm_cache.FAILURE_SECONDS + 0.05)
    assert ask(chat) == ANSWER


def test_the_claim_of_a_dead_worker_lapses(redis, settings):
    cache = llm_cache.AnswerCache(redis, settings)

    def die():
        raise SystemExit

    with pytest.raises(SystemExit):
        cache.answer(b"question", time.time() + 0.3, die)
    assert cache.answer(b"question", time.time() + 30, lambda: ANSWER) == (ANSWER, "llm")


def test_the_cap_holds_for_the_fleet_and_spares_cached_answers(worker, llm):
    chats = [worker(llm_calls_per_minute=3), worker(llm_calls_per_minute=3)]
    assert ask(chats[0]) == ANSWER
    assert at_once(chats * 4, list("abcdefgh")).count("capped") == 6
    assert ask(chats[1]) == ANSWER
    assert len(llm.calls) == 3


def test_an_outage_opens_the_breaker_and_one_probe_closes_it(worker, llm, monkeypatch):
    monkeypatch.setattr(llm_breaker, "COOL_DOWN_SECONDS", 1)
    llm.script = lambda call: DOWN
    first, second = worker(), worker()
    assert [ask(first, text) for text in "abcde"] == ["misconfigured"] * 5
    assert ask(second) == "breaker_open"
    llm.script = lambda call: Response(ANSWER, delay=0.5)
    time.sleep(1)
    assert at_once([first, second] * 2, list("fghi")).count("breaker_open") == 3
    assert at_once([first, second], list("jk")) == [ANSWER] * 2


@pytest.mark.parametrize("replies", [[Response(status=400)] * 9, ["nonsense"] * 9, [*[DOWN] * 4, ANSWER, *[DOWN] * 4]])
def test_bad_requests_bad_answers_and_scattered_failures_leave_the_breaker_closed(worker, llm, replies):
    llm.script = in_turn(*replies, ANSWER)
    chat = worker()
    assert [ask(chat, str(number)) for number in range(10)][-1] == ANSWER


def test_retry_after_pauses_every_worker(worker, llm):
    llm.script = in_turn(Response(status=429, headers={"Retry-After": "1"}), ANSWER)
    first, second = worker(), worker()
    assert ask(first, "a", seconds=0.9) == "busy"
    assert ask(second, "b") == ANSWER
    assert llm.calls[1].time - llm.calls[0].time >= 1


def test_every_key_expires_and_none_holds_the_request(worker, llm, redis):
    llm.script = in_turn(ANSWER, DOWN, Response(status=429, headers={"Retry-After": "inf"}))
    chat = worker()
    for text in ("private a", "private b", "private c"):
        ask(chat, text)
    assert {key.split(b":")[-1] for key in redis.scan_iter()} > {b"pause", b"breaker", b"calls"}
    assert all(redis.pttl(key) != -1 and b"private" not in key + (redis.dump(key) or b"") for key in redis.scan_iter())


def test_a_full_redis_is_a_failure_like_any_other(worker, llm, redis):
    redis.config_set("maxmemory", 1)
    try:
        assert ask(worker()) == "redis"
    finally:
        redis.config_set("maxmemory", 0)
    assert not llm.calls


def test_calls_tokens_latency_hits_and_failures_are_counted(worker, llm):
    expected = {
        ("calls_total", "outcome", "ok"): 1,
        ("calls_total", "outcome", "rejected"): 1,
        ("failures_total", "kind", "rejected"): 1,
        ("tokens_total", "direction", "prompt"): 100,
        ("tokens_total", "direction", "completion"): 20,
        ("cache_hits_total", "source", "cache"): 1,
        ("seconds_bucket", "le", "+Inf"): 2,
    }

    def read(name, label, value):
        return REGISTRY.get_sample_value(f"shunter_llm_{name}", {label: value}) or 0

    before = {series: read(*series) for series in expected}
    llm.script = in_turn(ANSWER, Response(status=400))
    chat = worker()
    for text in "aab":
        ask(chat, text)
    assert {series: read(*series) - before[series] for series in expected} == expected


@pytest.mark.parametrize("named", [{"ids": ["r"]}, {"conversations": ["c"]}, {"meta": ["user=7"]}], ids=str)
def test_an_answer_that_comes_after_its_request_was_forgotten_is_not_cached(worker, llm, redis, settings, named):
    def forget_and_answer(call):
        RedisSweep(redis, settings, Selection(**named), [], delete=True).run()
        return ANSWER

    llm.script = forget_and_answer
    with asking_about(origin_of("r", "c", {"user": 7})):
        assert ask(worker()) == ANSWER
    assert redis.keys("*:answer:*") == []
    with asking_about(origin_of("another", "d", {"user": 8})):
        ask(worker())
    assert len(redis.keys("*:answer:*")) == 1
