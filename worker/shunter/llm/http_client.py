"""The HTTP client of an OpenAI-compatible chat completions server.

This is plain HTTP: the OpenAI SDK would add the account and headers of `OPENAI_*` variables to calls to any server.
"""

import logging
import time
from typing import Any

import httpx
import orjson

from shunter.errors import LlmFailure, ShunterError
from shunter.llm.chat import Chat, Completion, RetryingChat, Schema, TransientFailure
from shunter.llm.responses import ServerError, read_response
from shunter.settings import Settings

# OpenAI's reasoning models refuse the first two; some small servers refuse the third.
OPTIONAL_PARAMETERS = ("max_tokens", "temperature", "response_format")
# Far above a reply of any sensible token limit.
MAX_RESPONSE_BYTES = 1 << 20

# At INFO, httpx logs every call with its URL, which may hold a key.
logging.getLogger("httpx").setLevel(logging.WARNING)


def open_chat(settings: Settings) -> Chat | None:
    """Return the LLM that the settings name, with retries but no shared cache. None if they name no server."""
    if not settings.llm_url:
        return None
    client = LlmClient(settings)
    return RetryingChat(client.model, client.complete)


class LlmClient:
    """Makes single calls to the server that the settings name. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        if not settings.llm_model:
            raise ShunterError("SHUNTER_LLM_URL is set but SHUNTER_LLM_MODEL is not; name the model to ask")
        self.model = settings.llm_model
        self._settings = settings
        self._url = _endpoint(settings.llm_url or "")
        self._http = httpx.Client(headers=_headers(settings))
        self._refused: frozenset[str] = frozenset()

    def complete(self, system: str, user: str, schema: Schema, deadline: float) -> Completion:
        """Ask once, and again without any parameter or schema keyword that the server refuses by name."""
        deadline = min(deadline, time.time() + self._settings.llm_timeout)
        refused = self._refused
        while True:
            response, content = self._post(self._body(system, user, schema, refused), deadline)
            reply = read_response(response, content, user)
            if isinstance(reply, Completion):
                self._refused = refused
                return reply
            if not (blamed := _refusals(reply, refused)):
                raise reply.failure()
            refused |= blamed

    def _body(self, system: str, user: str, schema: Schema, refused: frozenset[str]) -> bytes:
        schema = _without_max_items(schema) if "maxItems" in refused else schema
        body = {
            "model": self.model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
            "max_completion_tokens" if "max_tokens" in refused else "max_tokens": self._settings.llm_max_tokens,
            "temperature": 0,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            },
        }
        return orjson.dumps({name: value for name, value in body.items() if name not in refused})

    def _post(self, body: bytes, deadline: float) -> tuple[httpx.Response, bytes]:
        late = LlmFailure("timeout", "the LLM did not answer in time; see SHUNTER_LLM_TIMEOUT")
        content = b""
        try:
            with self._http.stream(
                "POST", self._url, content=body, timeout=max(deadline - time.time(), 0.001)
            ) as response:
                # httpx times each read, not the call, so a server that trickles bytes would never time out.
                for chunk in response.iter_bytes():
                    content += chunk
                    if time.time() > deadline:
                        raise late
                    if len(content) > MAX_RESPONSE_BYTES:
                        raise LlmFailure("invalid", "the LLM's response is over 1 MiB")
        except httpx.TimeoutException:
            raise late from None
        except httpx.HTTPError as error:
            raise TransientFailure(
                "connection", f"cannot reach the LLM ({type(error).__name__}); check SHUNTER_LLM_URL"
            ) from None
        return response, content


def _endpoint(base: str) -> httpx.URL:
    invalid = ShunterError("SHUNTER_LLM_URL must be an http or https address, such as http://127.0.0.1:11434/v1")
    try:
        url = httpx.URL(base)
    except httpx.InvalidURL:
        raise invalid from None
    if url.scheme not in ("http", "https") or not url.host:
        raise invalid
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")


def _headers(settings: Settings) -> dict[str, str]:
    key = settings.llm_api_key.get_secret_value().strip() if settings.llm_api_key else ""
    if not (key.isascii() and key.isprintable()):
        raise ShunterError("SHUNTER_LLM_API_KEY holds a character that no key has; paste it again")
    return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})


def _refusals(error: ServerError, refused: frozenset[str]) -> set[str]:
    """Return the optional parts of a request that the error blames, other than those left out already."""
    if error.status not in (400, 422):
        return set()
    if "schema" in error.wording or "maxitems" in error.wording:
        # Anthropic refuses a limit on a list's length, and calls the parameter by another name.
        blamed = {"maxItems"} if "maxItems" not in refused else {"response_format"}
        return blamed - refused
    return {name for name in OPTIONAL_PARAMETERS if name in error.wording} - refused


def _without_max_items(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _without_max_items(value) for key, value in schema.items() if key != "maxItems"}
