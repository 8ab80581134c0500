import logging
import time
from email.utils import formatdate

import pytest

from shunter.errors import LlmFailure, ShunterError
from shunter.llm.http_client import open_chat
from shunter.settings import Settings
from tests.scripted_llm import HANG, Response, ScriptedLlm, in_turn, refusing_url

ANSWER = {"files": ["a.py"]}


@pytest.fixture
def llm():
    with ScriptedLlm(lambda call: ANSWER) as server:
        yield server


def connect(url, **options):
    return open_chat(Settings(llm_url=url, llm_model="scripted", **options))


def ask(chat, seconds=30):
    return chat.ask("system", "private text", {"required": ["files"]}, time.time() + seconds)


def failure_of(chat, seconds=30):
    with pytest.raises(LlmFailure) as caught:
        ask(chat, seconds)
    return caught.value


def test_there_is_no_llm_unless_its_url_is_set(monkeypatch, llm):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    assert open_chat(Settings(llm_model="scripted")) is None


@pytest.mark.parametrize(
    ("options", "variable"),
    [
        ({"llm_model": None}, "SHUNTER_LLM_MODEL"),
        ({"llm_url": "127.0.0.1/v1"}, "SHUNTER_LLM_URL"),
        ({"llm_url": "http://127.0.0.1:port"}, "SHUNTER_LLM_URL"),
        ({"llm_api_key": "“key”"}, "SHUNTER_LLM_API_KEY"),
    ],
)
def test_a_wrong_setting_is_named(llm, options, variable):
    with pytest.raises(ShunterError, match=variable):
        open_chat(Settings(**{"llm_url": llm.url, "llm_model": "scripted", **options}))


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_the_url_may_end_in_any_usual_way(llm, ending):
    assert ask(connect(llm.url + ending)) == ANSWER
    assert llm.calls[0].path == "/v1/chat/completions"


def test_only_shunters_own_key_is_ever_sent(monkeypatch, llm):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-another-service")
    monkeypatch.setenv("OPENAI_ORG_ID", "made-up-account")
    ask(connect(llm.url))
    ask(connect(llm.url, llm_api_key="ours\n"))
    assert [call.headers["Authorization"] for call in llm.calls] == [None, "Bearer ours"]
    assert "made-up" not in str(llm.calls[0].headers)


def test_neither_key_nor_text_reaches_an_error_or_the_log(llm, caplog):
    llm.script = lambda call: Response(f"bad {call.headers['Authorization']} for {call.user}", status=401)
    with caplog.at_level(logging.DEBUG):
        failure = failure_of(connect(f"{llm.url}?key=secret", llm_api_key="secret"))
    assert str(failure) == "the LLM answered HTTP 401; check SHUNTER_LLM_API_KEY"
    assert "secret" not in caplog.text
    assert "private" not in caplog.text


def test_parameters_that_a_server_refuses_are_dropped_for_good(llm):
    def reasoning_model(call):
        refused = [name for name in ("max_tokens", "temperature", "response_format") if name in call.body]
        return Response(f"Unsupported parameter: '{refused[0]}'", status=400) if refused else ANSWER

    llm.script = reasoning_model
    chat = connect(llm.url, llm_max_tokens=99)
    assert ask(chat) == ask(chat) == ANSWER
    assert len(llm.calls) == 5
    assert llm.calls[0].body["max_tokens"] == llm.calls[-1].body["max_completion_tokens"] == 99


def test_a_parameter_stays_if_dropping_it_did_not_help(llm):
    llm.script = in_turn(*[Response("too long: what is the temperature", status=400)] * 2, ANSWER)
    chat = connect(llm.url)
    assert failure_of(chat).kind == "rejected"
    assert ask(chat) == ANSWER
    assert "temperature" in llm.calls[-1].body


@pytest.mark.parametrize(
    ("reply", "kind", "calls"),
    [
        (Response(status=400), "rejected", 1),
        (Response(status=404), "misconfigured", 1),
        (Response(status=503), "busy", 3),
        ({"other": 1}, "invalid", 1),
        (HANG, "timeout", 1),
        (Response(ANSWER, drip=0.1), "timeout", 1),
    ],
)
def test_only_a_failure_that_may_pass_is_tried_again(llm, reply, kind, calls):
    llm.script = lambda call: reply
    assert failure_of(connect(llm.url, llm_timeout=1)).kind == kind
    assert len(llm.calls) == calls


def test_a_refused_connection_names_the_setting():
    assert "SHUNTER_LLM_URL" in str(failure_of(connect(refusing_url())))


def test_the_deadline_cuts_a_longer_timeout_short(llm):
    llm.script = lambda call: Response(ANSWER, delay=5)
    assert failure_of(connect(llm.url, llm_timeout=60), seconds=0.5).kind == "timeout"


def test_no_call_is_made_after_the_deadline(llm):
    assert failure_of(connect(llm.url), seconds=0).kind == "deadline"
    assert not llm.calls


def test_a_retry_waits_as_long_as_the_server_asks(llm):
    llm.script = in_turn(Response(status=429, headers={"Retry-After": "1"}), ANSWER)
    assert ask(connect(llm.url)) == ANSWER
    assert llm.calls[1].time - llm.calls[0].time >= 1


@pytest.mark.parametrize(
    "when", ["120", "inf", formatdate(time.time() + 86400, usegmt=True)], ids=["120", "inf", "date"]
)
def test_a_retry_after_past_the_deadline_ends_the_question(llm, when):
    llm.script = in_turn(Response(status=429, headers={"Retry-After": when}), ANSWER)
    assert failure_of(connect(llm.url)).kind == "busy"


@pytest.mark.parametrize("when", ["soon", "-5", "nan"])
def test_a_senseless_retry_after_is_ignored(llm, when):
    llm.script = in_turn(Response(status=503, headers={"Retry-After": when}), ANSWER)
    assert ask(connect(llm.url)) == ANSWER
