"""OpenAI's chat completions and models, so that any of its clients can talk to the agents."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from fastapi import APIRouter, HTTPException, Response
from fastapi import Request as HttpRequest
from redis import RedisError

from shunter.errors import AnswerFailed, ShunterError
from shunter.http.answers import KEEP_ALIVE_SECONDS, checked_updates, event_json, event_response, follow, whole_answer
from shunter.http.bodies import Submission
from shunter.http.calls import caller_traceparent, idempotency_key, intake_of, json_response, time_limit
from shunter.http.chat_errors import openai_error
from shunter.http.chat_request import UNNAMED_MODEL, ChatRequest, for_routing
from shunter.http.openapi import IDEMPOTENCY_KEY, describe
from shunter.http.problems import explain
from shunter.messages import Answer, EarlierTurn, Request, from_json
from shunter.text import quoted
from shunter.transport.chat_histories import ChatHistories
from shunter.transport.wire import as_received

router = APIRouter(prefix="/v1")

_CONVERSATION = {"name": "X-Conversation-Id", "in": "header", "schema": {"type": "string"}}
_COMPLETION = {200: ("A chat completion or its chunks. The field `shunter` says which scene answered.", dict)}


@router.get("/models", **describe(answers={200: ("The published catalogues, as OpenAI lists models.", dict)}))
async def list_models(http: HttpRequest) -> Response:
    """List the catalogues that a chat completion can name as its `model`."""
    async with time_limit():
        names = await intake_of(http).catalogs()
    return json_response({"object": "list", "data": [_model(name or UNNAMED_MODEL) for name in names]})


@router.get("/models/{model}", **describe(answers={200: ("The catalogue, as OpenAI describes a model.", dict)}))
async def get_model(http: HttpRequest, model: str) -> Response:
    """Say whether a chat completion can name this `model`."""
    async with time_limit():
        await _require_model(http, model)
    return json_response(_model(model))


@router.post("/chat/completions", **describe(ChatRequest, _COMPLETION, [_CONVERSATION, IDEMPOTENCY_KEY]))
async def complete_chat(http: HttpRequest) -> Response:
    """Route the last user message, and give its agent's answer."""
    completion = _Completion(http, from_json(ChatRequest, await http.body(), "body"))
    async with time_limit():
        await completion.submit()
    return await (completion.streamed() if completion.chat.stream else completion.whole())


class _Completion:
    """One chat completion, from its request to its answer."""

    def __init__(self, http: HttpRequest, chat: ChatRequest) -> None:
        self.chat = chat
        self._http = http
        self._histories: ChatHistories = http.app.state.chat_histories
        self._key = idempotency_key(http)
        self._named = chat.conversation or http.headers.get("x-conversation-id")
        self._created = int(time.time())
        *self._earlier, last = chat.turns()
        self._request = Request(
            id=self._key or uuid4().hex,
            text=last.text,
            meta=chat.meta,
            conversation=self._named,
            catalog=chat.catalog,
            wants_answer=True,
            traceparent=caller_traceparent(http),
            earlier_turns=for_routing(self._earlier),
        )

    async def submit(self) -> None:
        """Check the request, find its conversation and store it."""
        if self.chat.catalog is not None:
            await _require_model(self._http, self.chat.model)
        request = as_received(self._request)
        if not self._named:
            request = replace(request, conversation=uuid4().hex)
            if self._earlier or self._key:
                history = self.chat.history_hash(self._earlier)
                request = await asyncio.to_thread(self._histories.claim, request, history)
        self._request = request
        self._submission = Submission([request], False, [request] if self._key else [])
        self._stream = follow(self._http, request.id, request.catalog)
        await intake_of(self._http).submit(self._submission)

    async def whole(self) -> Response:
        try:
            answer = await whole_answer(self._http, self._stream, self._submission)
        except AnswerFailed as error:
            raise _for_the_user(error) from None
        await self._conclude(answer)
        message = {"role": "assistant", "content": answer.text, "refusal": None}
        body = self._body("chat.completion", {"message": message, "finish_reason": "stop"})
        return json_response(body, headers=self._headers())

    async def streamed(self) -> Response:
        """Answer with chunks. The response waits a while for the first, so that an early error gets its status."""
        chunks = self._chunks()
        give_up = time.monotonic() + KEEP_ALIVE_SECONDS
        first = b""
        while not first and time.monotonic() < give_up:
            first = await anext(chunks)
        return event_response(_with_error_event(first, chunks), self._headers())

    async def _chunks(self) -> AsyncGenerator[bytes, None]:
        """Yield the events of each batch of updates. The protocol cannot take text back, so a restart is an error."""
        has_sent = False
        try:
            async with aclosing(checked_updates(self._http, self._stream, self._submission)) as batches:
                async for updates in batches:
                    texts: list[str] = []
                    for update in updates:
                        if update.restarts and has_sent:
                            raise self._restarted()
                        if update.restarts:
                            texts.clear()
                        if update.text:
                            texts.append(update.text)
                    deltas = [{"content": text} for text in texts]
                    if deltas and not has_sent:
                        deltas[0]["role"] = "assistant"
                        has_sent = True
                    yield b"".join(map(self._chunk, deltas))
        except AnswerFailed as error:
            raise _for_the_user(error) from None
        await self._conclude(await self._stream.answer())
        yield self._chunk({}, "stop") + b"data: [DONE]\n\n"

    async def _conclude(self, answer: Answer) -> None:
        """Record the chat's new history, by which its next turn will be known. Raises AnswerFailed without a reply."""
        if not answer.text:
            raise AnswerFailed(f"the agent took request {self._request.id!r}, and finished without a reply")
        if not self._named:
            history = self.chat.history_hash([*self._earlier, EarlierTurn(self._request.text, answer.text)])
            # Without the record, the next turn is still routed by the history that it brings.
            with suppress(RedisError):
                await asyncio.to_thread(self._histories.offer, self._request, history, answer.decision.scene)

    def _restarted(self) -> ShunterError:
        return AnswerFailed(
            "the answer restarts, since its agent died or passed the request on: discard what was sent. "
            f"/v1/answers/{quote(self._request.id, safe='')} has the new answer"
        )

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None) -> bytes:
        body = self._body("chat.completion.chunk", {"delta": delta, "finish_reason": finish_reason})
        return b"data: %b\n\n" % event_json(body)

    def _body(self, kind: str, choice: dict[str, Any]) -> dict[str, Any]:
        decision = self._stream.decision
        assert decision
        routing: dict[str, Any] = {"id": decision.id, "scene": decision.scene, "layer": decision.layer}
        if decision.layer == "composite" and decision.plan:
            routing["scenes"] = [step.scene for step in decision.plan.steps]
        if decision.question:
            routing["choices"] = decision.question.scenes
        return {
            "id": f"chatcmpl-{decision.id}",
            "object": kind,
            "created": self._created,
            "model": self.chat.model,
            "choices": [{"index": 0, "logprobs": None, **choice}],
            "shunter": routing,
        }

    def _headers(self) -> dict[str, str]:
        headers = {"X-Request-Id": quote(self._request.id)}
        decision = self._stream.decision
        if decision and decision.scene:
            headers["X-Shunter-Scene"] = quote(decision.scene)
        return headers


async def _with_error_event(first: bytes, chunks: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
    """Yield the chunks, and an error as the event that OpenAI's clients raise."""
    try:
        async with aclosing(chunks):
            yield first
            async for data in chunks:
                yield data
    except (ShunterError, RedisError) as error:
        yield b"data: %b\n\n" % event_json(openai_error(*explain(error)))


def _for_the_user(error: AnswerFailed) -> AnswerFailed:
    """Return the error without the agent's own words, which a chat would show to its user."""
    return AnswerFailed(error.summary)


async def _require_model(http: HttpRequest, model: str) -> None:
    if model not in [name or UNNAMED_MODEL for name in await intake_of(http).catalogs()]:
        raise HTTPException(404, f"the model {quoted(model)} does not exist; GET /v1/models lists the catalogues")


def _model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "shunter"}
