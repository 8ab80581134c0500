"""Fits the score from which the keyword layer decides to labelled traffic."""

from collections.abc import Sequence
from dataclasses import replace

from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.layers.gate import Gate


def with_keyword_score(evaluation: EvaluationSet, indices: Sequence[int]) -> Gate:
    """Return the evaluation's gate with the lowest keyword score that fits `max_error`, allowing for one more error."""
    gate = replace(evaluation.gate, keyword_score=None, agreement=None)
    cases = keyword_cases(evaluation, indices)
    scored = [(evaluation.states[index].keyword, evaluation.rows[index].scene) for index in cases]
    for score in sorted({keyword.score for keyword, _ in scored}):
        errors = [keyword.scene != label for keyword, label in scored if keyword.score >= score]
        if sum(errors) + 1 <= gate.max_error * len(errors):
            return replace(gate, keyword_score=score)
    return gate


def keyword_cases(evaluation: EvaluationSet, indices: Sequence[int]) -> list[int]:
    """Return the rows that the fuzzy layer leaves undecided and for which keywords name a scene. Uses no label."""
    states = evaluation.states
    unsure = (index for index in indices if states[index].verdict.layer not in ("exact", "fuzzy"))
    return [index for index in unsure if states[index].keyword.scene and not states[index].in_context]
