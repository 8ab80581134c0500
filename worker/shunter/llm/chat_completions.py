"""`SHUNTER_LLM_API=openai`: asking a chat model through OpenAI's chat completions API, which many servers have."""

from typing import Any

from shunter.errors import LlmFailure
from shunter.llm.chat import Completion, Schema
from shunter.llm.responses import ServerError

# OpenAI's reasoning models refuse the first two; some small servers refuse the third.
OPTIONAL_FIELDS = ("max_tokens", "temperature", "response_format")
_CUT_OFF = ("length", "model_length", "max_tokens")


class ChatCompletions:
    """Builds the body of a call, and reads its reply."""

    def __init__(self, max_tokens: int) -> None:
        self._max_tokens = max_tokens

    def path(self, base: str) -> str:
        return base.removesuffix("/chat/completions") + "/chat/completions"

    def can_answer(self, schema: Schema) -> bool:
        return True

    def body(self, system: str, user: str, schema: Schema, refused: frozenset[str]) -> dict[str, Any]:
        """Return the body, without the fields and schema keywords that the server has `refused`."""
        if "maxItems" in refused:
            schema = _without_max_items(schema)
        limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        body = {
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
            limit: self._max_tokens,
            "temperature": 0,
            # Otherwise Ollama's models think first, which can use up the tokens and the time.
            "reasoning_effort": "none",
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            },
        }
        return {name: value for name, value in body.items() if name not in refused}

    def blamed(self, error: ServerError, refused: frozenset[str]) -> set[str]:
        """Return the optional parts of the body that an error blames, other than those left out already."""
        if "schema" in error.wording or "maxitems" in error.wording:
            # Anthropic refuses a limit on a list's length, and calls the parameter by another name.
            named = {"response_format"} if "maxItems" in refused else {"maxItems"}
        else:
            named = {name for name in OPTIONAL_FIELDS if name in error.wording}
        if named <= refused and ("reasoning" in error.wording or "think" in error.wording):
            named = {"reasoning_effort"}
        return named - refused

    def completion(self, body: Any) -> Completion:
        """Return the reply in a response's body. Raises LlmFailure if it holds none."""
        try:
            choice = body["choices"][0]
            usage = body.get("usage") or {}
            tokens = [max(int(usage.get(name) or 0), 0) for name in ("prompt_tokens", "completion_tokens")]
            finish = str(choice.get("finish_reason")).lower()
            filtered = finish.startswith("content_filter")
            cut_off = finish in _CUT_OFF
            # Gemini leaves the message out if it was filtered, or if thinking used up the tokens.
            message = (choice.get("message") or {}) if filtered or cut_off else choice["message"]
            text = _text(message.get("content"))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise LlmFailure("invalid", "the response is not a chat completion; check SHUNTER_LLM_URL") from None
        if filtered or message.get("refusal"):
            raise LlmFailure("rejected", "the LLM or its moderation refused this request")
        return Completion(text, tokens[0], tokens[1], cut_off)


def _text(content: Any) -> str:
    """Return the text of a message. Where it is a list of parts, the thinking parts are left out."""
    if isinstance(content, list):
        spoken = (part for part in content if part.get("type") in ("text", "output_text") and not part.get("thought"))
        return "".join(part["text"] for part in spoken)
    return str(content or "")


def _without_max_items(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _without_max_items(value) for key, value in schema.items() if key != "maxItems"}
