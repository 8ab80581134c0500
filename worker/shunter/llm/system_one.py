"""`SHUNTER_LLM_API=systemone`: asking a decision model, which writes no text but gives each choice a probability."""

from typing import Any

import orjson

from shunter.errors import LlmFailure
from shunter.llm.chat import Completion, Schema
from shunter.llm.responses import ServerError

# The answer is `sure` from this probability on: the choice is then four times as likely as all others together.
SURE_PROBABILITY = 0.8

_INSTRUCTIONS = (
    "Which scene should handle this request? An answer or a follow-up belongs to the scene of the topic that it "
    "continues. A wrong scene is worse than none."
)
# The model cannot abstain, so that is offered as a choice.
_NONE = {"none": "No other choice handles the request."}


class SystemOne:
    """Turns the LLM layer's question into a `choice` question, and its answer into the JSON that a chat model gives."""

    def path(self, base: str) -> str:
        return base.removesuffix("/systemone").removesuffix("/v1") + "/v1/systemone"

    def can_answer(self, schema: Schema) -> bool:
        return "scene" in schema.get("required", ())

    def body(self, system: str, user: str, schema: Schema, refused: frozenset[str]) -> dict[str, Any]:
        state = orjson.loads(user)
        criteria = {candidate["scene"]: _criterion(candidate) for candidate in state.pop("candidates")}
        return {
            "state": state if "earlier_turns" in state else state["request"],
            "questions": {"scene": {"type": "choice", "instructions": _INSTRUCTIONS, "criteria": criteria | _NONE}},
        }

    def blamed(self, error: ServerError, refused: frozenset[str]) -> set[str]:
        return set()

    def completion(self, body: Any) -> Completion:
        try:
            answer = body["answers"]["scene"]
            scene = answer["choice"]
            sure = answer["probabilities"][scene] >= SURE_PROBABILITY
            usage = body.get("usage") or {}
            tokens = [max(int(usage.get(name) or 0), 0) for name in ("input_tokens", "output_tokens")]
        except (ValueError, LookupError, TypeError, AttributeError):
            problem = "the response is not a decision model's answer; check SHUNTER_LLM_URL and SHUNTER_LLM_API"
            raise LlmFailure("invalid", problem) from None
        return Completion(orjson.dumps({"scene": scene, "sure": sure}).decode(), tokens[0], tokens[1])


def _criterion(candidate: dict[str, Any]) -> str | None:
    """Return a scene's description and examples as one text. Without either, the model goes by its name."""
    lines = [candidate.get("description"), *(f"Example: {text}" for text in candidate.get("examples", ()))]
    return "\n".join(filter(None, lines)) or None
