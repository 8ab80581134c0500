"""Reading a chat completions response, in the forms that the different providers give it.

Error messages never quote a response, since servers echo keys and prompts.
"""

import re
from dataclasses import dataclass
from typing import Any

import httpx
import orjson

from shunter.errors import LlmFailure
from shunter.llm.chat import Completion, TransientFailure
from shunter.retry_after import retry_after_seconds

# Providers disagree on the status for these causes, so they are told by the error's wording.
_BAD_KEY = re.compile(r"api[ _-]?key|authorization header")
_NO_CREDIT = re.compile(r"insufficient[ _](?:quota|credits?|balance)|credit balance")
_BAD_MODEL = re.compile(r"(?:invalid|unknown|not a valid)[ _]model|model[ _]not[ _]found")
_MODERATED = re.compile(r"moderat|flagged|guardrail|request blocked|content[ _](?:filter|policy)|safety")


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
        if status in (401, 403) or _BAD_KEY.search(self.wording):
            return LlmFailure("misconfigured", f"{message}; check SHUNTER_LLM_API_KEY")
        if status in (404, 405) or status < 400 or _BAD_MODEL.search(self.wording):
            return LlmFailure(
                "misconfigured", f"{message}; check SHUNTER_LLM_MODEL and SHUNTER_LLM_URL, often ending in /v1"
            )
        return LlmFailure("rejected", message)


def read_response(response: httpx.Response, content: bytes, question: str) -> Completion | ServerError:
    """Return the reply or the error in a response to `question`. Raises LlmFailure if it holds neither."""
    try:
        body = orjson.loads(content)
    except ValueError:
        body = None
    error = _error_in(body)
    if response.is_success and not error:
        return _completion(body)
    status = _status_of(error) if response.is_success else response.status_code
    wording = _wording(error or content.decode(errors="replace"), question)
    return ServerError(status, wording, retry_after_seconds(response.headers.get("Retry-After", "")))


def _error_in(body: Any) -> Any:
    """Return the error in a body, if any. Gemini wraps the body in a list, and OpenRouter may put it in a choice."""
    body = body[0] if isinstance(body, list) and body else body
    if not isinstance(body, dict):
        return None
    if body.get("finish_reason") == "error":
        return body.get("error") or "the model failed"
    return body.get("error") or _error_in(body.get("choices"))


def _status_of(error: Any) -> int:
    """Return the status that an error in a 200 body gives itself. Without one, the model behind the server failed."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if re.fullmatch("[45][0-9][0-9]", code) else 502


def _wording(error: Any, question: str) -> str:
    """Return an error as lower-case text. A customer who writes "my API key" must not look like a bad key."""
    wording = str(error).lower()
    for cause in (_BAD_KEY, _NO_CREDIT, _BAD_MODEL):
        for phrase in set(cause.findall(question.lower())):
            wording = wording.replace(phrase, "")
    return wording


def _completion(body: Any) -> Completion:
    try:
        choice, usage = body["choices"][0], body.get("usage") or {}
        prompt, completion = (max(int(usage.get(name) or 0), 0) for name in ("prompt_tokens", "completion_tokens"))
        text = _text(choice["message"].get("content"))
        refused = choice.get("finish_reason") == "content_filter" or choice["message"].get("refusal")
    except (ValueError, LookupError, TypeError, AttributeError):
        raise LlmFailure("invalid", "the response is not a chat completion; check SHUNTER_LLM_URL") from None
    if refused:
        raise LlmFailure("rejected", "the LLM or its moderation refused this request")
    return Completion(text, prompt, completion, cut_off=choice.get("finish_reason") in ("length", "model_length"))


def _text(content: Any) -> str:
    """Return the text of a message. Where it is a list of parts, the thinking parts are left out."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") in ("text", "output_text"))
    return str(content or "")
