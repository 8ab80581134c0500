"""Replies in the forms that the providers document, from a scripted server."""

import json
import time

import pytest

from shunter.errors import LlmFailure
from shunter.layers.llm.scene_choice import answer_schema
from shunter.llm.http_client import open_chat
from shunter.serving.shared_llm import open_shared_chat
from shunter.settings import Settings
from shunter.transport.llm_breaker import FAILURES_TO_OPEN
from tests.scripted_llm import Response, ScriptedLlm, choose, in_turn

ANSWER, DRAFT = json.dumps(choose("billing")), json.dumps(choose("support"))


@pytest.fixture
def llm():
    with ScriptedLlm() as server:
        yield server


@pytest.fixture
def chat(llm):
    return open_chat(Settings(llm_url=llm.url, llm_model="scripted"))


def ask(chat, text="my invoice"):
    return chat.ask("system", text, answer_schema(["billing", "support"]), time.time() + 30)


def failure_of(chat, text="my invoice"):
    with pytest.raises(LlmFailure) as caught:
        ask(chat, text)
    return caught.value


def completion(content, **choice):
    return Response(body=json.dumps({"choices": [{"message": {"content": content}, **choice}]}))


def error(status, message, **fields):
    return Response(status=status, body=json.dumps({"error": {"message": message, **fields}}))


def test_a_server_that_refuses_max_items_still_gets_the_rest_of_the_schema(llm, chat):
    refusal = error(400, "output_format.schema: For 'array' type, property 'maxItems' is not supported")
    llm.script = lambda call: refusal if "maxItems" in json.dumps(call.body) else ANSWER
    assert ask(chat)["scene"] == ask(chat)["scene"] == "billing"
    assert len(llm.calls) == 3
    assert "billing" in llm.calls[-1].body["response_format"]["json_schema"]["schema"]["properties"]["scene"]["enum"]


def test_a_server_that_refuses_any_schema_gets_none(llm, chat):
    llm.script = lambda call: error(400, "json_schema is unavailable") if "response_format" in call.body else ANSWER
    assert ask(chat)["scene"] == "billing"


@pytest.mark.parametrize(
    "reply",
    [
        completion(
            [{"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]}, {"type": "text", "text": ANSWER}]
        ),
        completion([{"type": "text", "text": DRAFT, "thought": True}, {"type": "text", "text": ANSWER}]),
        completion(f"<reasoning>{DRAFT}</reasoning>{ANSWER}"),
        completion(f"<think>hm</think>\n<think>{DRAFT}</think>{ANSWER}"),
        completion(f"<|channel|>analysis<|message|>{DRAFT}<|end|><|channel|>final<|message|>{ANSWER}"),
        completion(f"[THINK]{DRAFT}[/THINK]{ANSWER}"),
        completion(f"<thought>{DRAFT}</thought>{ANSWER}"),
        completion(f"```json\n{ANSWER}\n``` That is because the", finish_reason="length"),
    ],
)
def test_the_answer_wins_over_a_draft(llm, chat, reply):
    llm.script = in_turn(reply)
    assert ask(chat)["scene"] == "billing"


@pytest.mark.parametrize("content", [None, "", ANSWER[:30], f"Perhaps {DRAFT}, but", [{"type": "thinking"}]])
def test_a_reply_cut_off_by_length_names_the_setting(llm, chat, content):
    llm.script = in_turn(completion(content, finish_reason="length"))
    assert "cut off at its length limit; raise SHUNTER_LLM_MAX_TOKENS" in str(failure_of(chat))


@pytest.mark.parametrize("finish", ["length", "MAX_TOKENS"])
def test_a_reply_cut_off_before_it_has_a_message_names_the_setting(llm, chat, finish):
    llm.script = in_turn(Response(body=json.dumps({"choices": [{"finish_reason": finish}]})))
    assert "raise SHUNTER_LLM_MAX_TOKENS" in str(failure_of(chat))


MODERATED = error(403, "Your input was flagged", code=403, metadata={"reasons": ["harassment"]})
GEMINI_KEY = [{"error": {"code": 400, "message": "Please pass a valid API key", "status": "INVALID_ARGUMENT"}}]


@pytest.mark.parametrize(
    ("reply", "kind", "hint"),
    [
        (error(200, "Provider returned error", code=502), "busy", "502"),
        (error(200, "overloaded", code="server_error"), "busy", "502"),
        (completion("{", finish_reason="error", error={"code": 429, "message": "slow down"}), "busy", "429"),
        (error(200, "No auth credentials found", code=401), "misconfigured", "SHUNTER_LLM_API_KEY"),
        (error(402, "Add more credits", code=402), "misconfigured", "no credit"),
        (error(400, "Your credit balance is too low"), "misconfigured", "no credit"),
        (error(429, "You exceeded your current quota", code="insufficient_quota"), "misconfigured", "no credit"),
        (Response(status=400, body=json.dumps(GEMINI_KEY)), "misconfigured", "SHUNTER_LLM_API_KEY"),
        (error(400, "acme/x is not a valid model ID"), "misconfigured", "SHUNTER_LLM_MODEL"),
        (error(403, "Forbidden"), "misconfigured", "SHUNTER_LLM_API_KEY"),
        (Response(body='{"object": "error", "message": "the engine is dead", "code": 500}'), "busy", "500"),
        (Response(body='{"base_resp": {"status_msg": "insufficient balance"}}'), "misconfigured", "no credit"),
        (error(200, "Incorrect key", code="invalid_api_key"), "misconfigured", "SHUNTER_LLM_API_KEY"),
        (error(400, "Invalid authentication token"), "misconfigured", "SHUNTER_LLM_API_KEY"),
        (error(400, "Billing hard limit has been reached"), "misconfigured", "no credit"),
        (error(400, "It is gone", code="model_decommissioned"), "misconfigured", "SHUNTER_LLM_MODEL"),
        (error(400, "User location is not supported for the API use."), "misconfigured", "country"),
        (error(200, "It was filtered", code="content_filter"), "rejected", "moderation"),
        (error(200, "Too many tokens", code="context_length_exceeded"), "rejected", "400"),
        (error(403, "This is a violation of the provider's terms"), "rejected", "moderation"),
        (MODERATED, "rejected", "moderation"),
        (completion(None, finish_reason="content_filter"), "rejected", "moderation"),
    ],
    ids=lambda value: getattr(value, "body", value)[:40],
)
def test_the_breaker_opens_for_what_would_fail_every_request_and_nothing_else(
    llm, redis, settings, monkeypatch, reply, kind, hint
):
    llm.script = in_turn(reply)
    chat = open_shared_chat(redis, settings.model_copy(update={"llm_url": llm.url, "llm_model": "scripted"}), "bundle")
    monkeypatch.setattr("shunter.llm.chat.BACKOFF_SECONDS", ())
    failures = [failure_of(chat, f"invoice {number}") for number in range(FAILURES_TO_OPEN + 1)]
    assert (failures[0].kind, failures[-1].kind) == (kind, kind if kind == "rejected" else "breaker_open")
    assert hint in str(failures[0])


def test_a_customers_words_that_the_server_echoes_are_not_taken_for_a_bad_key(llm, chat):
    llm.script = lambda call: error(400, f"too long: {call.user}")
    assert failure_of(chat, "my API key has an insufficient balance").kind == "rejected"
