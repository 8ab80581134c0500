"""Asking the LLM to analyse a request and choose its scene: the question, the schema and reading the answer."""

import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, get_args

import orjson

from shunter.catalog.model import Catalog
from shunter.layers.findings import LlmChoice, RequestState
from shunter.layers.keyword.analysis import complexity_of
from shunter.layers.keyword.score import SceneScorer
from shunter.layers.llm.candidates import EXAMPLE_CHARACTERS, EXAMPLES_SHOWN, MAX_BYTES, Candidates
from shunter.llm.chat import Chat, Schema, asking_about, strict_object
from shunter.llm.reply import Answer
from shunter.messages import Analysis, Intent
from shunter.origin import joined, origin_of
from shunter.text import printable

NONE = "none"
INTENTS = get_args(Intent)
# Enough to tell a complex request. Without a limit, a small model lists words until its reply is cut off.
MAX_WORDS = 5
MAX_WORD_LENGTH = 60


def answer_schema(offered: Sequence[str]) -> Schema:
    """Return the JSON schema of an answer. Complexity is not asked for, since it follows from the domains."""
    words = _array({"type": "string"})
    return strict_object(
        scene={"type": "string", "enum": [*offered, NONE]},
        sure={"type": "boolean"},
        tied=_array({"type": "string", "enum": list(offered)}),
        intent={"type": "string", "enum": INTENTS},
        entities=words,
        domains=words,
        keywords=_array(strict_object(word={"type": "string"}, weight={"type": "number"})),
    )


def chosen_scenes(answer: Answer, offered: Sequence[str]) -> list[str] | None:
    """Return the chosen scene and those tied with it: [] for "none", and None if the choice was not offered."""
    spellings = {name.casefold(): name for name in offered} | {name: name for name in offered}

    def resolve(pick: Any) -> str | None:
        return spellings.get(pick) or spellings.get(pick.strip().casefold()) if isinstance(pick, str) else None

    pick = answer.get("scene", "")
    if scene := resolve(pick):
        return list(dict.fromkeys([scene, *filter(None, map(resolve, _listed(answer.get("tied"))))]))
    return [] if str(pick).strip().casefold() == NONE else None


def read_analysis(answer: Answer, fallback: Analysis) -> Analysis:
    """Return the analysis in an answer. A missing or malformed field takes its value from `fallback`."""
    intent: Any = str(answer.get("intent")).strip().lower()
    domains = _words(answer.get("domains")) or fallback.domains
    return Analysis(
        intent=intent if intent in INTENTS else fallback.intent,
        entities=_words(answer.get("entities")) or fallback.entities,
        domains=domains,
        complexity=complexity_of(domains),
        keywords=_weights(answer.get("keywords")) or fallback.keywords,
    )


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items, "maxItems": MAX_WORDS}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _word(value: Any) -> str:
    """Return a short, printable word in lower case. Lone surrogates, which JSON allows and UTF-8 does not, go."""
    return printable(value.encode(errors="ignore").decode().lower(), MAX_WORD_LENGTH) if isinstance(value, str) else ""


def _words(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(_word, _listed(value)))))[:MAX_WORDS]


def _weights(value: Any) -> dict[str, float]:
    """Return keyword weights from the schema's list, or from the map that models write if they ignore the schema."""
    listed = [(item.get("word"), item.get("weight")) for item in _listed(value) if isinstance(item, dict)]
    pairs = list(value.items()) if isinstance(value, dict) else listed
    return {
        _word(word): float(min(weight, 1))
        for word, weight in pairs[:MAX_WORDS]
        if _word(word) and isinstance(weight, int | float) and weight >= 0
    }


PROMPT = files(__package__).joinpath("prompt.txt").read_text(encoding="utf-8")
# Added for a request that has earlier turns. It is not in the fingerprint, so certificates without conversations hold.
CONVERSATION_PROMPT = files(__package__).joinpath("conversation_prompt.txt").read_text(encoding="utf-8")
TURNS_SHOWN = 4


def llm_fingerprint(chat: Chat | None) -> str | None:
    """Return a hash of the model and the prompt, by which a calibration knows the LLM that it measured."""
    if chat is None:
        return None
    setup = orjson.dumps([chat.model, PROMPT, answer_schema([]), MAX_BYTES, EXAMPLES_SHOWN, EXAMPLE_CHARACTERS])
    return hashlib.sha256(setup).hexdigest()[:12]


class SceneChooser:
    """Asks the LLM which scene a request belongs to, and whether it is sure."""

    def __init__(self, catalog: Catalog, chat: Chat) -> None:
        self._redact = catalog.redactor
        self._chat = chat
        self._candidates = Candidates(catalog)
        self._scorer = SceneScorer(catalog)

    def ask(self, state: RequestState, deadline: float) -> LlmChoice:
        """Return the LLM's choice. Raises LlmFailure unless it names an offered scene, or none, by `deadline`."""
        candidates = self._candidates.offered(state)
        offered = [candidate.scene for candidate in candidates]
        if not offered:
            return LlmChoice(None, state.analysis)
        turns = state.conversation.turns[-TURNS_SHOWN:] if state.conversation else ()
        # The candidates come first, since they are the same in every question.
        question: dict[str, object] = {"candidates": candidates}
        if turns:
            masked = (turn.masked(self._redact) for turn in turns)
            question["earlier_turns"] = [{"text": one.text, "scene": one.scene, "reply": one.reply} for one in masked]
        # As a JSON string, the request cannot close its own quotes and pose as part of the prompt.
        question["request"] = state.masked_text(self._redact)
        request = state.request
        origin = origin_of(request.id, request.conversation, request.meta)
        with asking_about(joined(origin, *(turn.origin for turn in turns)), request.traceparent):
            answer = self._chat.ask(
                PROMPT + CONVERSATION_PROMPT if turns else PROMPT,
                orjson.dumps(question).decode(),
                answer_schema(offered),
                deadline,
                lambda answer: chosen_scenes(answer, offered) is not None,
            )
        analysis = read_analysis(answer, state.analysis)
        chosen = chosen_scenes(answer, offered) or []
        if len(chosen) > 1:
            return LlmChoice(self._scorer.best(analysis, among=chosen).scene, analysis, tied=True)
        sure = str(answer.get("sure")).lower() == "true"
        return LlmChoice(chosen[0] if chosen else None, analysis, sure=sure)
