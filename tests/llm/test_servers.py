"""Ollama on its defaults, a decision model, and the fields that users add to a call."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client import REGISTRY
from typesafe_sdk._schemas.models import SystemOneRequest, SystemOneResponse

from shunter.errors import LlmFailure, ShunterError
from shunter.llm.http_client import open_chat
from shunter.router import Router
from shunter.serving.shared_llm import open_shared_chat
from shunter.settings import Settings
from tests.llm.ollama import Ollama
from tests.scripted_llm import HANG, Response, ScriptedLlm, choose, in_turn
from tests.workers import eventually

ANSWER = choose("billing")
SCHEMA = {"required": ["scene"]}
QUESTION = {
    "candidates": [
        {"scene": "billing", "description": "Invoices", "examples": ["my bill"]},
        {"scene": "support", "description": "", "examples": []},
    ],
    "request": "my invoice",
}


@pytest.fixture
def llm():
    with ScriptedLlm(lambda call: ANSWER) as server:
        yield server


def connect(url, **options):
    return open_chat(Settings(llm_url=url, llm_model="model", **options))


def ask(chat, seconds=30):
    """The answer, or the kind of failure."""
    try:
        return chat.ask("system", json.dumps(QUESTION), SCHEMA, time.time() + seconds)
    except LlmFailure as failure:
        return failure.kind


def test_ollama_is_told_not_to_think(llm):
    llm.script = Ollama(ANSWER)
    assert ask(connect(llm.url)) == ANSWER


def test_a_reply_that_thinking_used_up_is_not_counted_as_ok(llm, redis, settings):
    def count(outcome):
        samples = (sample for metric in REGISTRY.collect() for sample in metric.samples)
        return sum(s.value for s in samples if s.name == "shunter_llm_calls_total" and s.labels["outcome"] == outcome)

    llm.script = Ollama(ANSWER)
    thinking = {"llm_url": llm.url, "llm_model": "model", "llm_body": '{"reasoning_effort": "high"}'}
    ok, cut_off = count("ok"), count("cut_off")
    assert ask(open_shared_chat(redis, settings.model_copy(update=thinking), "v")) == "invalid"
    assert (count("ok"), count("cut_off")) == (ok, cut_off + 1)


@pytest.mark.parametrize(
    "refusal",
    ["Unrecognized request argument supplied: reasoning_effort", "This model only works in thinking mode"],
)
def test_a_server_that_refuses_the_reasoning_effort_is_asked_without_it(llm, refusal):
    llm.script = lambda call: Response(refusal, status=400) if "reasoning_effort" in call.body else ANSWER
    chat = connect(llm.url)
    assert ask(chat) == ask(chat) == ANSWER
    assert len(llm.calls) == 3


def test_a_model_that_loads_for_longer_than_the_timeout_still_gets_loaded(llm):
    llm.script = ollama = Ollama(ANSWER, load_seconds=3)
    chat = connect(llm.url, llm_timeout=1)
    assert ask(chat) == "timeout"
    eventually(lambda: ollama.loaded)
    assert ollama.aborted_loads == 0
    eventually(lambda: ask(chat) == ANSWER)


def test_all_but_one_of_the_calls_that_time_out_are_hung_up_on(llm):
    llm.script = lambda call: HANG
    chat = connect(llm.url, llm_timeout=1)
    assert [ask(chat), ask(chat)] == ["timeout"] * 2
    eventually(lambda: len(llm.calls) == 2)
    llm.calls[1].socket.settimeout(30)
    assert llm.calls[1].socket.recv(1) == b""


def test_calls_that_queue_for_one_slot_do_not_time_out_while_the_server_is_answering(llm):
    llm.script = Ollama(ANSWER, answer_seconds=0.5)
    chat = connect(llm.url, llm_timeout=2.5)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, [chat] * 8)) == [ANSWER] * 8


def test_a_deadline_that_passes_in_a_working_servers_queue_is_no_outage(llm):
    llm.script = in_turn(HANG, ANSWER)
    chat = connect(llm.url)
    with ThreadPoolExecutor() as pool:
        queued = pool.submit(ask, chat, 3)
        eventually(lambda: llm.calls)
        assert ask(chat) == ANSWER
        assert queued.result() == "deadline"


def test_fields_can_be_added_replaced_and_removed(llm):
    ask(connect(llm.url, llm_body='{"top_k": 20, "reasoning_effort": "low", "temperature": null}'))
    body = llm.calls[0].body
    assert (body["top_k"], body["reasoning_effort"], "temperature" in body) == (20, "low", False)


def test_a_users_field_that_the_server_refuses_is_not_dropped_in_silence(llm):
    llm.script = lambda call: Response("Unsupported value of 'temperature'", status=400)
    assert ask(connect(llm.url, llm_body='{"temperature": 3}')) == "misconfigured"
    assert len(llm.calls) == 1


@pytest.mark.parametrize("body", ["top_k=20", "[1]"])
def test_fields_that_are_no_json_object_are_refused_at_the_start(llm, body):
    with pytest.raises(ShunterError, match="SHUNTER_LLM_BODY"):
        connect(llm.url, llm_body=body)


def decision_model(scene, probability):
    """A script that checks each call and its own answer against the schema of the service's SDK."""

    def answer(call):
        [(name, question)] = SystemOneRequest.model_validate(call.body, extra="forbid").questions.items()
        choices = question.root.criteria
        probabilities = dict.fromkeys(choices, (1 - probability) / (len(choices) - 1)) | {scene: probability}
        choice = {"type": "choice", "choice": scene, "confidence": 0.5, "probabilities": probabilities}
        reply = SystemOneResponse(model="model", answers={name: choice}, usage={"input_tokens": 9, "output_tokens": 1})
        return Response(body=reply.model_dump_json())

    return answer


@pytest.mark.parametrize(
    ("ending", "scene", "probability", "sure"),
    [("", "billing", 0.95, True), ("/v1/", "support", 0.6, False), ("/v1/systemone", "none", 0.9, True)],
)
def test_a_decision_model_chooses_among_the_scenes_and_none(llm, ending, scene, probability, sure):
    llm.script = decision_model(scene, probability)
    chat = connect(llm.url.removesuffix("/v1") + ending, llm_api="systemone", llm_api_key="made-up")
    assert ask(chat) == {"scene": scene, "sure": sure}
    [call] = llm.calls
    assert (call.path, call.headers["Authorization"]) == ("/v1/systemone", "Bearer made-up")
    criteria = call.body["questions"]["scene"]["criteria"]
    assert (list(criteria), criteria["billing"]) == (["billing", "support", "none"], "Invoices\nExample: my bill")


def test_a_router_asks_a_decision_model_with_the_earlier_turns(llm, bundle):
    llm.script = decision_model("none", 0.99)
    router = Router(bundle, connect(llm.url, llm_api="systemone"))
    router.route("flight status of LH400", conversation="c")
    decision = router.route("give me a good recipe for pancakes", conversation="c")
    assert decision.reason == "llm_none"
    assert llm.calls[-1].body["state"]["earlier_turns"][0]["scene"] == "flight_status"


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Response(ANSWER), "invalid"),
        (Response(status=422, body='{"detail": [{"loc": ["body"], "msg": "too long", "type": "x"}]}'), "rejected"),
        (Response(status=401, body='{"detail": "no"}'), "misconfigured"),
    ],
)
def test_a_decision_models_failures_have_the_usual_kinds(llm, reply, kind):
    llm.script = lambda call: reply
    assert ask(connect(llm.url, llm_api="systemone")) == kind


def test_a_decision_model_is_not_asked_to_write(llm):
    with pytest.raises(LlmFailure, match="only chooses scenes"):
        connect(llm.url, llm_api="systemone").ask("system", "{}", {"required": ["examples"]}, time.time() + 30)
    assert not llm.calls
