"""The HTTP client of an OpenAI-compatible chat completions server.

This is plain HTTP: the OpenAI SDK would add the account and headers of `OPENAI_*` variables to calls to any server.
Error messages never quote a response, since servers echo keys and prompts.
"""

import logging
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

import httpx
import orjson

from shunter.errors import LlmFailure, ShunterError
from shunter.llm.chat import Chat, RetryingChat, Schema, TransientFailure
from shunter.settings import Settings

# OpenAI's reasoning models refuse the first two; some small servers refuse the third.
OPTIONAL_PARAMETERS = ("max_tokens", "temperature", "response_format")
# Far above a reply of any sensible token limit.
MAX_RESPONSE_BYTES = 1 << 20

# At INFO, httpx logs every call with its URL, which may hold a key.
logging.getLogger("httpx").setLevel(logging.WARNING)


@dataclass(frozen=True, slots=True)
class Completion:
    """The text of a reply, and the tokens that the server counted for it."""

    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0


def open_chat(settings: Settings) -> Chat | None:
    """Return the LLM that the settings name, with retries but no shared cache. None if they name no server."""
    if not settings.llm_url:
        return None
    client = LlmClient(settings)
    return RetryingChat(client.model, lambda *question: client.complete(*question).text)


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
        """Ask once, and again without any parameter that the server refuses by name."""
        deadline = min(deadline, time.time() + self._settings.llm_timeout)
        refused = self._refused
        while True:
            response, content = self._post(self._body(system, user, schema, refused), deadline)
            if response.is_success:
                self._refused = refused
                return _completion(content)
            named = {name for name in OPTIONAL_PARAMETERS if name.encode() in content}
            if response.status_code not in (400, 422) or named <= refused:
                raise _failure(response)
            refused |= named

    def _body(self, system: str, user: str, schema: Schema, refused: frozenset[str]) -> bytes:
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


def _completion(content: bytes) -> Completion:
    try:
        body = orjson.loads(content)
        usage = body.get("usage") or {}
        tokens = (max(int(usage.get(name) or 0), 0) for name in ("prompt_tokens", "completion_tokens"))
        return Completion(str(body["choices"][0]["message"].get("content") or ""), *tokens)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise LlmFailure("invalid", "the response is not a chat completion; check SHUNTER_LLM_URL") from None


def _failure(response: httpx.Response) -> LlmFailure:
    status = response.status_code
    message = f"the LLM answered HTTP {status}"
    if status in (408, 429) or status >= 500:
        return TransientFailure("busy", message, _retry_after(response.headers.get("Retry-After", "")))
    if status in (401, 403):
        return LlmFailure("misconfigured", f"{message}; check SHUNTER_LLM_API_KEY")
    if status in (404, 405) or status < 400:
        return LlmFailure(
            "misconfigured", f"{message}; check SHUNTER_LLM_MODEL and SHUNTER_LLM_URL, often ending in /v1"
        )
    return LlmFailure("rejected", message)


def _retry_after(header: str) -> float:
    """Return the seconds to wait for a Retry-After header, which gives either seconds or a date."""
    try:
        date = parsedate_tz(header)
        return max(0.0, mktime_tz(date) - time.time() if date else float(header))
    except (ValueError, OverflowError):
        return 0.0
