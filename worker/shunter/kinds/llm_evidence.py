"""Asking an LLM what kind of sentence a request is, and weighing its answer against the classifier's."""

from importlib import resources

import orjson

from shunter.errors import LlmFailure
from shunter.kinds.classifier import Probabilities
from shunter.kinds.examples import description_of
from shunter.llm.chat import AskLlm, strict_object

_PROMPT = (resources.files(__package__) / "prompt.txt").read_text(encoding="utf-8")
# What the odds of the LLM's choice are multiplied by, if it is sure and if not. They are round numbers, not measured.
_SURE_ODDS, _UNSURE_ODDS = 20, 3


def with_llm_evidence(probabilities: Probabilities, ask_llm: AskLlm, request: str, sentence: str) -> Probabilities:
    """Return the probabilities for a `sentence` of a request after the LLM's answer, or unchanged if there is none.

    The question has the form of the one about scenes, so any server that answers that one answers this.
    """
    candidates = [{"scene": kind, "description": description_of(kind), "examples": []} for kind in probabilities]
    question = orjson.dumps({"candidates": candidates, "request": request, "sentence": sentence}).decode()
    schema = strict_object(scene={"type": "string", "enum": list(probabilities)}, sure={"type": "boolean"})
    try:
        answer = ask_llm(_PROMPT, question, schema)
    except LlmFailure:
        return probabilities
    factor = _SURE_ODDS if answer["sure"] is True else _UNSURE_ODDS
    odds = {kind: value * factor if kind == answer["scene"] else value for kind, value in probabilities.items()}
    return {kind: value / sum(odds.values()) for kind, value in odds.items()}
