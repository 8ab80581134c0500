"""The client of the LLM server that the settings name.

This is plain HTTP: the OpenAI SDK would add the account and headers of `OPENAI_*` variables to calls to any server.
"""

from contextlib import suppress
from typing import Any

import httpx
import orjson

from shunter.errors import LlmFailure, ShunterError
from shunter.llm.chat import Chat, Completion, RetryingChat, Schema
from shunter.llm.chat_completions import ChatCompletions
from shunter.llm.connection import Connection
from shunter.llm.responses import ServerError, read_response
from shunter.llm.system_one import SystemOne
from shunter.settings import Settings


def open_chat(settings: Settings) -> Chat | None:
    """Return the LLM that the settings name, with retries but no shared cache. None if they name no server."""
    if not settings.llm_url:
        return None
    client = LlmClient(settings)
    return RetryingChat(client.model, client.complete)


class LlmClient:
    """Makes single calls to the server that the settings name. Threads may share it.

    Attributes:
        model: The model's name.
        api_name: The API that the server speaks, as `SHUNTER_LLM_API` names it.
        host: The server's host.
        port: The server's port.
        own_fields: The fields of `SHUNTER_LLM_BODY`. One that is None is left out of the body.
    """

    def __init__(self, settings: Settings) -> None:
        if not settings.llm_model:
            raise ShunterError("SHUNTER_LLM_URL is set but SHUNTER_LLM_MODEL is not; name the model to ask")
        self.model = settings.llm_model
        self.api_name = settings.llm_api
        self.own_fields = _own_fields(settings.llm_body)
        self._api = SystemOne() if settings.llm_api == "systemone" else ChatCompletions(settings.llm_max_tokens)
        base = _base_url(settings.llm_url or "")
        self.host = base.host
        self.port = base.port or {"http": 80, "https": 443}[base.scheme]
        url = base.copy_with(path=self._api.path(base.path.rstrip("/")))
        self._connection = Connection(url, _headers(settings), settings.llm_timeout)
        self._refused: frozenset[str] = frozenset()

    def require_answerable(self, schema: Schema) -> None:
        """Raise LlmFailure if this kind of model cannot give an answer with that schema."""
        if not self._api.can_answer(schema):
            raise LlmFailure("rejected", "a decision model only chooses scenes; this needs SHUNTER_LLM_API=openai")

    def complete(self, system: str, user: str, schema: Schema, deadline: float) -> Completion:
        """Ask once, and again without any field or schema keyword that the server refuses by name."""
        self.require_answerable(schema)
        refused = self._refused
        while True:
            response, content = self._connection.post(self._body(system, user, schema, refused), deadline)
            reply = read_response(response, content, user)
            if not isinstance(reply, ServerError):
                self._refused = refused
                return self._api.completion(reply)
            refused |= self._to_leave_out(reply, refused)

    def _body(self, system: str, user: str, schema: Schema, refused: frozenset[str]) -> bytes:
        body = {"model": self.model, **self._api.body(system, user, schema, refused), **self.own_fields}
        return orjson.dumps({name: value for name, value in body.items() if value is not None})

    def _to_leave_out(self, error: ServerError, refused: frozenset[str]) -> set[str]:
        """Return what the next call should do without. Raises the error's LlmFailure if nothing would help."""
        if error.status not in (400, 422):
            raise error.failure()
        blamed = self._api.blamed(error, refused) - self.own_fields.keys()
        if blamed:
            return blamed
        for name, value in self.own_fields.items():
            if value is not None and name.lower() in error.wording:
                raise LlmFailure(
                    "misconfigured", f"the LLM answered HTTP {error.status}; check {name} in SHUNTER_LLM_BODY"
                )
        raise error.failure()


def _own_fields(setting: str) -> dict[str, Any]:
    with suppress(ValueError):
        fields = orjson.loads(setting)
        if isinstance(fields, dict):
            return fields
    raise ShunterError('SHUNTER_LLM_BODY must be a JSON object, such as {"top_p": 0.8, "temperature": null}')


def _base_url(setting: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(setting)
        if url.scheme in ("http", "https") and url.host:
            return url
    raise ShunterError("SHUNTER_LLM_URL must be an http or https address, such as http://127.0.0.1:11434/v1")


def _headers(settings: Settings) -> dict[str, str]:
    key = settings.llm_api_key.get_secret_value().strip() if settings.llm_api_key else ""
    if not (key.isascii() and key.isprintable()):
        raise ShunterError("SHUNTER_LLM_API_KEY holds a character that no key has; paste it again")
    headers = {"Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    return headers
