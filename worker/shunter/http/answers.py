"""The routes that bring an agent's answer back, whole or as server-sent events, and that take an agent's reply."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi import Request as HttpRequest
from fastapi.responses import StreamingResponse
from redis import RedisError

from shunter.answer_stream import AsyncAnswerStream
from shunter.errors import InvalidMessage, ShunterError, UnknownRequest, WaitTimeout
from shunter.http import metrics
from shunter.http.bodies import Submission, TooLarge, read_body, read_submission
from shunter.http.calls import (
    caller_traceparent,
    client_of,
    idempotency_key,
    intake_of,
    json_response,
    time_limit,
    wait_seconds,
)
from shunter.http.openapi import IDEMPOTENCY_KEY, WAIT, describe
from shunter.http.problems import explain
from shunter.messages import Answer, Request, to_json
from shunter.transport.answer_assembly import MAX_DETAIL, MAX_REPLY_CHARACTERS, TOO_LONG
from shunter.transport.answer_reader import Update

router = APIRouter(prefix="/v1")

# A quiet stream gets a comment this often, so that proxies keep it open.
KEEP_ALIVE_SECONDS = 15
_ANSWER = {200: ("The answer or, with `Accept: text/event-stream`, its pieces as server-sent events.", Answer)}


@dataclass(frozen=True, slots=True)
class AgentReply:
    """An agent's reply to one message, or with the status `progress` its next piece.

    An agent that may get a message twice gives each run its own `attempt`, so that their pieces are not joined.
    With `catalog`, the reply never joins the answer to another catalogue's request.
    """

    delivery_id: str
    text: str = ""
    status: Literal["done", "failed", "progress"] = "done"
    detail: str = ""
    attempt: str = ""
    catalog: str | None = None


@router.post("/answers", **describe(Request, _ANSWER, [WAIT, IDEMPOTENCY_KEY]))
async def ask(http: HttpRequest) -> Response:
    """Store a request, and give its agent's answer."""
    submission = read_submission(await http.body(), idempotency_key(http), caller_traceparent(http), wants_answer=True)
    if submission.is_list:
        raise InvalidMessage("ask one request at a time; /v1/requests takes a list, each with `wants_answer`")
    [request] = submission.requests
    stream = follow(http, request.id, request.catalog)
    async with time_limit():
        await intake_of(http).submit(submission)
    return await _respond(http, stream, submission)


@router.get("/answers/{id:path}", **describe(answers=_ANSWER, parameters=[WAIT]))
async def get_answer(http: HttpRequest, id: str, catalog: str | None = None) -> Response:
    """Get the answer to a request that wants one. Events resume after the header `Last-Event-ID`."""
    return await _respond(http, follow(http, id, catalog))


@router.post("/replies", **describe(AgentReply, {202: ("It is stored.", dict)}))
async def take_reply(http: HttpRequest) -> Response:
    """Store an agent's reply for the producer. 404 means that no producer waits for it."""
    reply = read_body(AgentReply, await http.body())
    if len(reply.text) > MAX_REPLY_CHARACTERS:
        raise TooLarge(TOO_LONG)
    entry = {
        "delivery_id": reply.delivery_id,
        "attempt": reply.attempt,
        "text": reply.text,
        "status": reply.status,
        "detail": reply.detail[:MAX_DETAIL],
    }
    if reply.catalog is not None:
        entry["catalog"] = reply.catalog
    async with time_limit():
        if not await intake_of(http).add_reply(entry):
            raise UnknownRequest(f"no answer is kept for {reply.delivery_id[:300]!r}: none was wanted, or it expired")
    return json_response({}, 202)


def follow(http: HttpRequest, id: str, catalog: str | None) -> AsyncAnswerStream:
    """Return the stream of a request's answer, from where the caller was and for as long as it will wait."""
    timeout = wait_seconds(http, http.app.state.settings.http_answer_timeout)
    return client_of(http).follow(id, after=http.headers.get("last-event-id"), timeout=timeout, catalog=catalog)


async def checked_updates(
    http: HttpRequest, stream: AsyncAnswerStream, submission: Submission | None
) -> AsyncGenerator[list[Update], None]:
    """Yield a stream's updates and count how it ends. Raises IdConflict if another request has the submitted id."""
    result = "abandoned"
    try:
        with metrics.WAITING.track_inprogress():
            async with aclosing(stream.updates()) as batches:
                async for updates in batches:
                    if submission and stream.decision:
                        await intake_of(http).check_ids(submission)
                        submission = None
                    metrics.RESTARTS.inc(sum(update.restarts for update in updates))
                    yield updates
        result = "answered" if (await stream.answer()).text else "no_reply"
    except (ShunterError, RedisError) as error:
        result = "timeout" if isinstance(error, WaitTimeout) else "failed"
        raise
    finally:
        metrics.ANSWERS.labels(result).inc()


async def whole_answer(http: HttpRequest, stream: AsyncAnswerStream, submission: Submission | None) -> Answer:
    """Wait for the end of a stream, and return its answer."""
    async with aclosing(checked_updates(http, stream, submission)) as batches:
        async for _ in batches:
            pass
    return await stream.answer()


def event_response(events: AsyncGenerator[bytes, None], headers: dict[str, str]) -> Response:
    """Return a response of server-sent events. `events` yields nothing but b"" while there is no news."""

    async def kept_alive() -> AsyncGenerator[bytes, None]:
        last_sent = time.monotonic()
        async with aclosing(events):
            async for data in events:
                if data or time.monotonic() - last_sent > KEEP_ALIVE_SECONDS:
                    yield data or b": waiting\n\n"
                    last_sent = time.monotonic()

    # The second header keeps nginx from holding events back.
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no", **headers}
    return StreamingResponse(kept_alive(), headers=headers, media_type="text/event-stream")


async def _respond(http: HttpRequest, stream: AsyncAnswerStream, submission: Submission | None = None) -> Response:
    if "text/event-stream" not in http.headers.get("accept", ""):
        return json_response(await whole_answer(http, stream, submission))
    location = f"/v1/answers/{quote(stream.id, safe='')}"
    if submission and submission.requests[0].catalog:
        location += f"?catalog={submission.requests[0].catalog}"
    return event_response(_events(http, stream, submission), {"Location": location})


async def _events(
    http: HttpRequest, stream: AsyncAnswerStream, submission: Submission | None
) -> AsyncGenerator[bytes, None]:
    try:
        async with aclosing(checked_updates(http, stream, submission)) as batches:
            async for updates in batches:
                yield b"".join(map(_events_of, updates))
        yield _event("done", await stream.answer())
    except (ShunterError, RedisError) as error:
        status, detail = explain(error)
        yield _event("failed", {"status": status, "detail": detail})


def _events_of(update: Update) -> bytes:
    """Return an update's events. Only the last has an id, so that a reader who missed that gets them all again."""
    events = []
    if update.decision:
        events.append(_event("decision", update.decision))
    if update.restarts:
        events.append(_event("restart", {}))
    if update.text:
        events.append(_event("piece", {"text": update.text}))
    events[-1] = b"id: %b\n%b" % (update.position.encode(), events[-1])
    return b"".join(events)


def _event(name: str, data: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), event_json(data))


def event_json(data: object) -> bytes:
    """Return JSON for one line of an event. Some clients also end a line at these three characters."""
    line = to_json(data).decode()
    for character in "\x85\u2028\u2029":
        line = line.replace(character, f"\\u{ord(character):04x}")
    return line.encode()
