"""Replies from webhooks, A2A servers and chat completions URLs, through the outbox."""

import asyncio
import json
import threading
from itertools import count

import pytest
from a2a.types import Part, TaskState
from a2a.utils.errors import TaskNotFoundError
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from shunter import AnswerFailed, Restart
from shunter.forgetting.erasure import forget
from shunter.forgetting.selection import Selection
from shunter.web.server import listen, serving
from tests.answers.a2a_agent import a2a_server, said
from tests.answers.handlers import LEGAL, QUOTE, saying
from tests.deliveries.endpoint import SECRET, Endpoint, Reply
from tests.serving.inline import dead_letters
from tests.workers import eventually


def test_a_webhooks_response_is_the_reply(deploy, running, monkeypatch, http):
    monkeypatch.setenv("SHUNTER_WEBHOOK_SECRET", SECRET)
    endpoint = running.enter_context(Endpoint(lambda call: Reply(*call.decision["meta"])))
    hook = {"deliver": "http", "url": endpoint.url}
    client = deploy(legal=hook, quoting=hook)
    for body, text in [("Yes", "Yes"), ({"reply": "Yes"}, "Yes"), ({"total": 4}, '{"total": 4}'), (None, "")]:
        assert client.ask(LEGAL, meta=[200, body]).text == text
    assert client.ask(QUOTE, meta=[200, {"status": "done", "reply": "USD 9"}]).text == "USD 9"
    failures = {
        "answered 500": [500],
        "no stock": [200, {"status": "failed", "detail": "no stock"}],
        "needs 'deliver: a2a'": [200, {"jsonrpc": "2.0", "error": {"code": -32600}}],
    }
    for cause, response in failures.items():
        with pytest.raises(AnswerFailed, match=cause):
            client.ask(LEGAL, meta=response)

    later = client.stream(LEGAL, meta=[202])
    client.wait(later.id)
    for body in ({"text": "La", "status": "progress"}, {"text": "ter"}):
        assert http.post("/v1/replies", json={"delivery_id": later.id, **body}).status_code == 202
    assert list(later) == ["La", "ter"]
    assert http.post("/v1/replies", json={"delivery_id": "other"}).status_code == 404


async def booking(text, task):
    if "reject" in text:
        await task.reject(said(task, "Not for me"))
    elif "fail" in text:
        await task.failed(said(task, text))
    elif "raise" in text:
        raise ValueError(text)
    elif "book" in text:
        await task.add_artifact([Part(text="Sure.")])
        await task.requires_input(said(task, "Where to?"))
    else:
        for index, piece in enumerate(["Done: ", text]):
            await task.add_artifact([Part(text=piece)], "answer", append=index > 0)
        await task.complete(said(task, f"Done: {text}"))


@pytest.mark.parametrize(("path", "streaming"), [("", True), ("/rpc", True), ("/.well-known/agent-card.json", False)])
def test_an_a2a_agent_keeps_its_context_and_holds_the_conversation_for_input(deploy, running, path, streaming):
    agent = running.enter_context(a2a_server(booking, streaming))
    client = deploy(legal={"deliver": "a2a", "url": agent.url + path})
    assert client.ask("book a contract", conversation="c").text == "Sure.\n\nWhere to?"
    held = client.stream("revenue street", conversation="c")
    assert list(held) == (["Done: ", "revenue street"] if streaming else ["Done: revenue street"])
    assert client.wait(client.submit("revenue", conversation="c")).scene == "finance"
    client.ask(LEGAL, conversation="c")
    client.ask(LEGAL, conversation="other")
    first, second, third, other = agent.contexts
    assert first.task_id == second.task_id != third.task_id
    assert first.context_id == second.context_id == third.context_id != other.context_id


def test_an_a2a_agent_that_rejects_passes_the_request_on_and_one_that_fails_leaves_a_dead_letter(
    deploy, running, agents, redis
):
    agent = running.enter_context(a2a_server(booking))
    client = deploy(legal={"deliver": "a2a", "url": agent.url}, quoting={"deliver": "a2a", "url": agent.url})
    agents(general=saying("A person will help."))
    assert list(client.stream("reject this contract")) == ["A person will help."]
    assert client.ask(QUOTE).text == f"Done: {QUOTE}"
    for text in ("fail this contract", "raise this contract"):
        with pytest.raises(AnswerFailed, match=r"TASK_STATE_FAILED|InternalError") as failure:
            client.ask(text)
        assert "contract" not in str(failure.value)
    eventually(lambda: [letter.cause for letter in dead_letters(redis)] == ["undeliverable"] * 2)


def test_a_turn_for_a_task_that_the_agent_has_lost_begins_a_new_one(deploy, running, redis):
    agent = running.enter_context(a2a_server(booking))
    client = deploy(legal={"deliver": "a2a", "url": agent.url})
    client.ask("book a contract", conversation="c")
    key = "shunter:conversation:sessions:c"
    redis.set(key, redis.get(key).replace(agent.contexts[0].task_id.encode(), b"lost"), keepttl=True)
    assert client.ask("Lima", conversation="c").text == "Done: Lima"


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_task_whose_stream_falls_silent_is_followed_and_only_a_lost_one_is_begun_again(deploy, running, is_lost):
    polled = threading.Event()

    async def script(text, task):
        await task.add_artifact([Part(text="One, ")], "answer")
        await asyncio.to_thread(polled.wait, 60)
        await task.add_artifact([Part(text="two")], "answer", append=True)
        await task.complete()

    agent = running.enter_context(a2a_server(script))
    get_task = agent.handler.on_get_task

    async def on_get_task(*arguments):
        polled.set()
        if is_lost:
            raise TaskNotFoundError
        return await get_task(*arguments)

    agent.handler.on_get_task = on_get_task
    client = deploy(legal={"deliver": "a2a", "url": agent.url}, delivery_timeout=2)
    assert list(client.stream(LEGAL)) == ["One, ", *[Restart(), "One, "] * is_lost, "two"]
    assert len(agent.contexts) == 1 + is_lost


def test_streamed_updates_are_the_reply_and_an_artifact_that_repeats_them_adds_nothing(deploy, running):
    async def script(text, task):
        for piece in ("Looking…", "Os", "lo is", " far"):
            await task.update_status(TaskState.TASK_STATE_WORKING, said(task, piece))
        await task.add_artifact([Part(text="Oslo is far")])
        await task.complete()

    agent = running.enter_context(a2a_server(script))
    client = deploy(legal={"deliver": "a2a", "url": agent.url})
    assert list(client.stream(LEGAL)) == ["Looking…", "\n\nOs", "lo is", " far"]


def chunks(*deltas, finished=True):
    events = [{"choices": [{"delta": {"content": text}}]} for text in deltas]
    events += [{"choices": [{"delta": {}, "finish_reason": "stop"}]}, {"choices": []}] if finished else []
    body = "".join(f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events)
    return Response(body, media_type="text/event-stream")


def test_a_chat_completions_agent_gets_its_turns_and_streams_its_reply(deploy, running, monkeypatch, settings, redis):
    monkeypatch.setenv("AGENT_TOKEN", "secret")
    calls = []
    attempts = count()

    async def complete(request):
        calls.append((request.headers["authorization"], await request.json()))
        text = calls[-1][1]["messages"][-1]["content"]
        if "whole" in text:
            return JSONResponse({"choices": [{"message": {"content": "At once"}}]})
        if "error" in text:
            return JSONResponse({"error": {"message": text}})
        if "twice" in text and next(attempts) == 0:
            return chunks("Half", finished=False)
        return chunks("One\u2028", "two")

    app = Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"])])
    url = running.enter_context(serving(app, listen("127.0.0.1", 0, None, "")))
    client = deploy(legal={"deliver": "openai", "url": f"{url}/v1/", "model": "counsel", "secret_env": "AGENT_TOKEN"})
    assert list(client.stream(LEGAL, id="first", conversation="c")) == ["One\u2028", "two"]
    assert client.ask("the whole contract", conversation="c").text == "At once"
    token, body = calls[-1]
    assert (token, body["model"]) == ("Bearer secret", "counsel")
    assert [message["content"] for message in body["messages"]] == [LEGAL, "One\u2028two", "the whole contract"]
    assert list(client.stream("read the contract twice")) == ["Half", Restart(), "One\u2028", "two"]
    with pytest.raises(AnswerFailed, match="answered with an error"):
        client.ask("check the contract for an error")

    for _ in range(6):
        client.wait(client.submit("revenue", conversation="c"))
    assert redis.ttl("shunter:conversation:sessions:c") > 0
    forget(Selection(["first"]), settings)
    assert not redis.exists("shunter:conversation:sessions:c")
