"""Reading the error in an LLM's response, in the forms that the different providers give it.

Error messages never quote a response, since servers echo keys and prompts.
"""

import re
from dataclasses import dataclass
from typing import Any

import httpx
import orjson

from shunter.errors import LlmFailure
from shunter.llm.chat import TransientFailure
from shunter.retry_after import retry_after_seconds

# Providers disagree on the status for these causes, so they are told by the error's wording.
_BAD_KEY = re.compile(r"api[ _-]?key|authorization header|authentication")
_NO_CREDIT = re.compile(
    r"insufficient[ _](?:quota|credits?|balance)|credit balance|any credits|hard[ _]limit|api usage limit|arrearage"
)
_BAD_MODEL = re.compile(r"(?:invalid|unknown|not a valid)[ _]model|model[ _](?:not[ _](?:found|exist)|decommissioned)")
_BAD_REGION = re.compile(r"location is not supported|unsupported[ _]country")
_MODERATED = re.compile(r"moderat|flagged|guardrail|request blocked|content[ _](?:filter|policy)|safety|violat")
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)")
# Where servers put an error in a body that has no choices, other than in `error`.
_ERROR_FIELDS = {"errors": list, "base_resp": dict, "message": str, "detail": str}


@dataclass(frozen=True, slots=True)
class ServerError:
    """An error that the server reported, by its HTTP status or in the body of a 200.

    Attributes:
        status: The HTTP status, or the one that the body gives in its place.
        wording: The error's message and codes in lower case, without any phrase copied from the question.
        retry_after: The seconds that the server asks callers to wait.
    """

    status: int
    wording: str
    retry_after: float = 0

    def failure(self) -> LlmFailure:
        """Return the failure to raise. `rejected` concerns this request alone, and the other kinds every request."""
        status, message = self.status, f"the LLM answered HTTP {self.status}"
        if status == 402 and self.retry_after:
            return TransientFailure("busy", message, self.retry_after)
        if status == 402 or _NO_CREDIT.search(self.wording):
            return LlmFailure("misconfigured", f"{message}; the account of SHUNTER_LLM_API_KEY has no credit left")
        if status in (408, 429) or status >= 500:
            return TransientFailure("busy", message, self.retry_after)
        if status in (400, 403) and _MODERATED.search(self.wording):
            return LlmFailure("rejected", f"{message}; its moderation refused this request")
        if _BAD_REGION.search(self.wording):
            return LlmFailure("misconfigured", f"{message}; it does not serve callers in this country")
        if status in (401, 403) or _BAD_KEY.search(self.wording):
            return LlmFailure("misconfigured", f"{message}; check SHUNTER_LLM_API_KEY")
        if status in (404, 405) or status < 400 or _BAD_MODEL.search(self.wording):
            return LlmFailure(
                "misconfigured", f"{message}; check SHUNTER_LLM_MODEL and SHUNTER_LLM_URL, often ending in /v1"
            )
        return LlmFailure("rejected", message)


def read_response(response: httpx.Response, content: bytes, question: str) -> object:
    """Return the ServerError in a response to `question`, or else its body, which is None unless it is JSON."""
    try:
        body = orjson.loads(content)
    except ValueError:
        body = None
    error = _error_in(body)
    if response.is_success and not error:
        return body
    wording = _wording(error or content.decode(errors="replace"), question)
    status = _status_of(error, wording) if response.is_success else response.status_code
    return ServerError(status, wording, retry_after_seconds(response.headers.get("Retry-After", "")))


def _error_in(body: Any) -> Any:
    """Return the error in a body, if any. Gemini wraps the body in a list, and OpenRouter may put it in a choice."""
    if not isinstance(body := _first(body), dict):
        return None
    if body.get("error"):
        return body["error"]
    if not isinstance(choice := _first(body.get("choices")), dict):
        return body if any(isinstance(body.get(key), kind) for key, kind in _ERROR_FIELDS.items()) else None
    return choice.get("error") or ("the model failed" if choice.get("finish_reason") == "error" else None)


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else value


def _status_of(error: Any, wording: str) -> int:
    """Return the status that an error in a 200 body gives itself, else 400 for a known cause and 502 for any other."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if re.fullmatch("[45][0-9][0-9]", code):
        return int(code)
    return 400 if any(cause.search(wording) for cause in (_BAD_KEY, _BAD_MODEL, _MODERATED, _TOO_LONG)) else 502


def _wording(error: Any, question: str) -> str:
    """Return an error as lower-case text. A customer who writes "my API key" must not look like a bad key."""
    wording = str(error).lower()
    for cause in (_BAD_KEY, _NO_CREDIT, _BAD_MODEL, _BAD_REGION):
        for phrase in set(cause.findall(question.lower())):
            wording = wording.replace(phrase, "")
    return wording
