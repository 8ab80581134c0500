"""A first look at an LLM on the unsure rows, which stops paying as soon as the answer is clear."""

from dataclasses import dataclass

from shunter.console import progress
from shunter.errors import ShunterError
from shunter.evaluation.exam import Exam, Outcome
from shunter.routing.gate import Gate

# Calls between two looks at the score.
_BATCH = 16


@dataclass(frozen=True, slots=True)
class Screening:
    """Of the unsure rows that the LLM was `asked` about, it sent `right` and `wrong` to a scene."""

    asked: int
    right: int
    wrong: int

    @property
    def promising(self) -> bool:
        return self.right > self.wrong or not self.asked


def screen(exam: Exam, gate: Gate) -> Screening:
    unsure = [
        place
        for place, outcome in enumerate(exam.outcomes(exam.without_llm(gate)))
        if not outcome.routed and gate.asks_llm(exam.readings[place])
    ]
    # By wording, not as filed: a file sorted by label would show the LLM its out-of-scope rows all at once.
    unsure.sort(key=lambda place: exam.wordings[place][::-1])
    outcomes: list[Outcome] = []
    found = Screening(0, 0, 0)
    for start in progress(range(0, len(unsure), _BATCH), f"Asking the LLM about {len(unsure):,} unsure rows"):
        outcomes += exam.decide(gate, unsure[start : start + _BATCH])
        check_answers(outcomes)
        found = Screening(len(outcomes), sum(one.right for one in outcomes), sum(one.wrong for one in outcomes))
        if found.wrong > gate.max_error * len(exam.rows) and not found.promising:
            break
    return found


def check_answers(outcomes: list[Outcome]) -> None:
    """An LLM that is down makes no mistakes, and must not be certified for it."""
    silent = [one.decision for one in outcomes if one.decision.reason in ("llm_unavailable", "deadline")]
    if len(silent) > len(outcomes) / 2:
        raise ShunterError(
            f"the LLM left {len(silent)} of {len(outcomes)} questions unanswered ({silent[0].detail}), so nothing was "
            "saved. Mend SHUNTER_LLM_URL or raise SHUNTER_LLM_TIMEOUT, or unset the URL to calibrate without an LLM."
        )
