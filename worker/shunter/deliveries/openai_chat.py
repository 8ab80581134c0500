"""`deliver: openai`: a streamed chat completion, with the turns that this agent has had of the conversation."""

import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import httpx
import orjson

from shunter.deliveries.http_calls import (
    STREAMING_TIMEOUTS,
    bearer_headers,
    message_text,
    named_http_errors,
    status_failure,
    too_slow,
    url_problems,
)
from shunter.deliveries.protocol import Delivery, Problem, Reply, SendFailed, Session, SessionTurn, StreamingSender
from shunter.messages import Decision
from shunter.origin import origin_of
from shunter.settings import Settings
from shunter.tls import https_context
from shunter.tracing import trace_headers

if TYPE_CHECKING:
    from shunter.catalog.section import Destination

_PATH = "/chat/completions"
# The most of a conversation that is kept and sent again: about 8,000 tokens. The oldest turns go first.
_HISTORY_TURNS = 20
_HISTORY_CHARACTERS = 32_000
# These say that the request itself is refused, as when it is too long for the model.
_NOT_WORTH_RETRYING = (400, 413, 422)


class OpenAiDelivery(Delivery):
    keys = ("url", "secret_env", "model")

    def problems(self, destination: "Destination") -> Iterator[Problem]:
        return url_problems(destination)

    def endpoint(self, destination: "Destination") -> str:
        return destination.url or ""

    def connect(self, destination: "Destination", settings: Settings) -> StreamingSender:
        return OpenAiSender(settings)


class OpenAiSender:
    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.delivery_timeout
        self._http = httpx.Client(
            headers={"user-agent": "shunter"},
            timeout=self._timeout,
            limits=httpx.Limits(max_connections=None),
            verify=https_context(),
        )

    def converse(self, destination: "Destination", decision: Decision, reply: Reply) -> Mapping[str, Any]:
        model = destination.model or decision.scene or "default"
        agent = f"{destination.url} {model}"
        origin = origin_of(decision.id, meta=decision.meta)
        brought = [SessionTurn("", turn.text, turn.reply or "", origin) for turn in decision.earlier_turns]
        earlier = [turn for turn in reply.session(agent).turns or brought if turn.delivery_id != decision.delivery_id]
        text = message_text(decision)
        body = {"model": model, "messages": _messages(earlier, text), "stream": True}
        headers = bearer_headers(destination) | trace_headers(decision.traceparent)
        with (
            named_http_errors(self._timeout),
            self._http.stream("POST", _url(destination), json=body, headers=headers) as response,
        ):
            if response.status_code in _NOT_WORTH_RETRYING:
                raise SendFailed(str(status_failure(response)), retry=False)
            response.raise_for_status()
            self._read(response, reply)
        turn = SessionTurn(decision.delivery_id, text, reply.text, origin)
        reply.keep_session(agent, Session(turns=_newest([*earlier, turn])))
        return {"status": "done"}

    def _read(self, response: httpx.Response, reply: Reply) -> None:
        """Pass the completion on. A server that cannot stream may send it whole."""
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            text, _ = _choice(response.read(), "message")
            reply.stream(text)
            return
        give_up = time.monotonic() + STREAMING_TIMEOUTS * self._timeout
        is_finished = False
        for data in _event_data(response):
            if data == b"[DONE]":
                return
            if time.monotonic() > give_up:
                raise too_slow(self._timeout)
            if data:
                text, finishes = _choice(data, "delta")
                reply.stream(text)
                is_finished = is_finished or finishes
        if not is_finished:
            raise SendFailed("the agent's stream ended before its reply did")


def _url(destination: "Destination") -> httpx.URL:
    url = httpx.URL(destination.url or "")
    return url.copy_with(path=url.path.rstrip("/").removesuffix(_PATH) + _PATH)


def _messages(earlier: list[SessionTurn], text: str) -> list[dict[str, str]]:
    messages = []
    for turn in earlier:
        messages.append({"role": "user", "content": turn.text})
        messages.append({"role": "assistant", "content": turn.reply})
    return [*messages, {"role": "user", "content": text}]


def _newest(turns: list[SessionTurn]) -> tuple[SessionTurn, ...]:
    """Return the latest turns that fit the limits of a history."""
    turns = turns[-_HISTORY_TURNS:]
    while sum(len(turn.text) + len(turn.reply) for turn in turns) > _HISTORY_CHARACTERS:
        turns = turns[1:]
    return tuple(turns)


def _event_data(response: httpx.Response) -> Iterator[bytes]:
    """Yield the data on each line of an event stream, which is empty for other lines.

    httpx's `iter_lines` would also split at U+2028, which JSON may hold unescaped.
    """
    unfinished = b""
    for chunk in response.iter_bytes():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            yield line[5:].strip() if line.startswith(b"data:") else b""


def _choice(data: bytes, field: str) -> tuple[str, bool]:
    """Return the text of a completion or a chunk, and whether it finishes the reply. Raises SendFailed."""
    try:
        content = orjson.loads(data)
        if content.get("error"):
            raise SendFailed("the agent answered with an error; its own log has the cause", retry=False)
        # A chunk that only gives the usage has no choice.
        choice = (content["choices"] or [{}])[0]
        message = choice.get(field) or {}
        if message.get("tool_calls"):
            raise SendFailed("the agent asked for a tool call, but it must run its tools itself", retry=False)
        return str(message.get("content") or message.get("refusal") or ""), bool(choice.get("finish_reason"))
    except (ValueError, LookupError, AttributeError, TypeError):
        raise SendFailed("the response is not a chat completion; check 'url'", retry=False) from None
