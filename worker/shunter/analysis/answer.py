"""The answer that the LLM is asked for, and how to read it when the server did not enforce the schema."""

from collections.abc import Sequence
from typing import Any, get_args

from shunter.analysis.chat import Schema
from shunter.analysis.keywords import complexity_of
from shunter.analysis.reply import Answer
from shunter.messages import Analysis, Intent
from shunter.text import printable

NONE = "none"
INTENTS = get_args(Intent)
# Enough to tell a complex request. Without a limit, a small model lists words until its reply is cut off.
MAX_WORDS = 5
MAX_WORD_LENGTH = 60


def answer_schema(offered: Sequence[str]) -> Schema:
    """Complexity is not asked for, since it follows from the domains."""
    words = _array({"type": "string"})
    return _strict(
        scene={"type": "string", "enum": [*offered, NONE]},
        tied=_array({"type": "string", "enum": list(offered)}),
        intent={"type": "string", "enum": INTENTS},
        entities=words,
        domains=words,
        keywords=_array(_strict(word={"type": "string"}, weight={"type": "number"})),
    )


def chosen_scenes(answer: Answer, offered: Sequence[str]) -> list[str] | None:
    """The scene picked and any tied with it: empty for "none", and None if the pick was not on offer."""
    spellings = {name.casefold(): name for name in offered} | {name: name for name in offered}

    def resolve(pick: Any) -> str | None:
        return spellings.get(pick) or spellings.get(pick.strip().casefold()) if isinstance(pick, str) else None

    pick = answer.get("scene", "")
    if scene := resolve(pick):
        return list(dict.fromkeys([scene, *filter(None, map(resolve, _listed(answer.get("tied"))))]))
    return [] if str(pick).strip().casefold() == NONE else None


def read_analysis(answer: Answer, fallback: Analysis) -> Analysis:
    """A field that is missing or malformed keeps its value from `fallback`, the keyword analysis."""
    intent: Any = str(answer.get("intent")).strip().lower()
    domains = _words(answer.get("domains")) or fallback.domains
    return Analysis(
        intent=intent if intent in INTENTS else fallback.intent,
        entities=_words(answer.get("entities")) or fallback.entities,
        domains=domains,
        complexity=complexity_of(domains),
        keywords=_weights(answer.get("keywords")) or fallback.keywords,
    )


def _strict(**properties: Schema) -> Schema:
    """Strict servers want every field required and no others allowed, which rules out a free-form map."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items, "maxItems": MAX_WORDS}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _word(value: Any) -> str:
    """JSON can spell half a surrogate pair, which no decision could be encoded with."""
    return printable(value.encode(errors="ignore").decode().lower(), MAX_WORD_LENGTH) if isinstance(value, str) else ""


def _words(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(_word, _listed(value)))))[:MAX_WORDS]


def _weights(value: Any) -> dict[str, float]:
    """Models that ignore the schema tend to write a map from word to weight."""
    listed = [(item.get("word"), item.get("weight")) for item in _listed(value) if isinstance(item, dict)]
    pairs = list(value.items()) if isinstance(value, dict) else listed
    return {
        _word(word): float(min(weight, 1))
        for word, weight in pairs[:MAX_WORDS]
        if _word(word) and isinstance(weight, int | float) and weight >= 0
    }
