"""Which of the LLM's verdicts may teach: those that are sure, from an LLM that agrees with the catalogue.

A verdict's probability assumes a capable LLM. One that is often wrong gives itself away on the requests for which the
fuzzy layer has a clear favourite, so each verdict is judged by how the LLM answered those at about the same time.
"""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from shunter.labels.key import key_of
from shunter.labels.label import Label
from shunter.labels.provenance import FALLBACK, LLM
from shunter.text import counted
from shunter.transport.audit_sample import SampledDecision

# On live chat, picks of at least this probability are right 70 to 90% of the time, and "none" 98%.
SURE = 0.8
# A scene with this share of the ranking is a clear favourite.
_CLEAR_SHARE = 0.5
# On live chat a capable LLM picks that scene about three times in four, and one that is half right at most every
# second time. The first figure counts as this many answers, so that a single one decides nothing.
_USUAL_AGREEMENT = 0.75
_USUAL_ANSWERS = 4
_LEAST_AGREEMENT = 0.6
# The catalogue often has a favourite for a request that no scene owns, so "none" counts this much against the LLM.
_NONE_WEIGHT = 0.5
# A verdict is judged by this many answers, which give the agreement to within about ten points.
_NEAREST_ANSWERS = 100


@dataclass(frozen=True, slots=True)
class Screened:
    """The labels, in which a verdict that may not teach is only a request that fell back, and sentences on those."""

    labels: list[Label]
    notes: list[str]


class Agreement:
    """How often the LLM picked the fuzzy layer's clear favourite, in a uniform sample of decisions."""

    def __init__(self, sample: Sequence[SampledDecision]) -> None:
        self._times: list[float] = []
        self._agreed = [0.0]
        self._answered = [0.0]
        for decision in sorted(sample, key=lambda decision: decision.time):
            answer = decision.llm
            if answer and decision.favourite and decision.favourite_share >= _CLEAR_SHARE:
                self._times.append(decision.time)
                self._agreed.append(self._agreed[-1] + (answer.scene == decision.favourite))
                self._answered.append(self._answered[-1] + (1 if answer.scene else _NONE_WEIGHT))

    def around(self, time: float) -> float:
        """Return the agreement among the answers nearest to a Unix time."""
        end = min(max(bisect(self._times, time) + _NEAREST_ANSWERS // 2, _NEAREST_ANSWERS), len(self._times))
        start = max(end - _NEAREST_ANSWERS, 0)
        agreed = self._agreed[end] - self._agreed[start]
        answered = self._answered[end] - self._answered[start]
        return (agreed + _USUAL_AGREEMENT * _USUAL_ANSWERS) / (answered + _USUAL_ANSWERS)


def screen_verdicts(labels: Sequence[Label], sample: Sequence[SampledDecision]) -> Screened:
    """Set aside the verdicts that are unsure, that an agent refused, or that an unreliable LLM gave."""
    agreement = Agreement(sample)
    refused = {(key_of(label), label.llm.scene) for label in labels if label.source == FALLBACK and label.llm}
    verdicts = [label for label in labels if label.source == LLM]
    unsure = {label.id for label in verdicts if not _is_sure(label) or (key_of(label), label.scene) in refused}
    doubted = {label.id for label in verdicts if agreement.around(label.time) < _LEAST_AGREEMENT}
    notes = []
    if doubted:
        notes.append(
            f"Left out {counted(len(doubted), 'LLM verdict')}: the LLM too often contradicts the catalogue where that "
            "has a clear favourite. Check it with `shunter eval`."
        )
    if unsure - doubted:
        notes.append(f"Left out {counted(len(unsure - doubted), 'LLM verdict')} that may well be wrong.")
    left_out = unsure | doubted
    return Screened([_unanswered(label) if label.id in left_out else label for label in labels], notes)


def _is_sure(verdict: Label) -> bool:
    """Return whether a verdict is likely enough. A fixed gate, and a worker of an earlier release, give no figure."""
    if verdict.llm is None:
        return True
    if verdict.llm.confidence is None:
        return verdict.llm.sure
    return verdict.llm.confidence >= SURE


def _unanswered(verdict: Label) -> Label:
    return verdict.model_copy(update={"source": FALLBACK, "scene": None})
