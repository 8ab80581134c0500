"""A first look at an LLM on the least sure rows, which stops paying as soon as the answer is clear."""

from collections.abc import Sequence
from dataclasses import dataclass

from shunter.errors import ShunterError
from shunter.evaluation.evaluation_set import EvaluationSet, Outcome
from shunter.layers.gate import Gate
from shunter.progress import progress

# Calls between two looks at the score.
_BATCH = 16
# A gate that leaves hardly a row unsure must still find out an LLM that guesses.
_LEAST_ROWS = 2 * _BATCH


@dataclass(frozen=True, slots=True)
class Screening:
    """Of the rows that the LLM was `asked` about, it sent `right` and `wrong` to a scene and garbled `invalid`."""

    asked: int
    right: int
    wrong: int
    invalid: int

    @property
    def promising(self) -> bool:
        return self.right > self.wrong


def screen(exam: EvaluationSet, gate: Gate) -> Screening:
    chances = {place: one.fuzzy.confidence or 0.0 for place, one in enumerate(exam.states) if gate.asks_llm(one.fuzzy)}
    count = max(sum(chance < gate.cutoff for chance in chances.values()), _LEAST_ROWS)
    # In an order that owes nothing to label or confidence, so that the first batches stand for the rest.
    places = sorted(sorted(chances, key=chances.__getitem__)[:count], key=exam.lot)
    outcomes: list[Outcome] = []
    found = Screening(0, 0, 0, 0)
    for start in progress(range(0, len(places), _BATCH), f"Asking the LLM about {len(places):,} rows"):
        outcomes += exam.ask_llm(gate, places[start : start + _BATCH])
        check_answers(outcomes)
        picks = [outcome.right for outcome in outcomes if outcome.decision.layer == "llm"]
        invalid = sum(outcome.decision.reason == "llm_invalid" for outcome in outcomes)
        found = Screening(len(outcomes), picks.count(True), picks.count(False), invalid)
        guesses = found.wrong > max(2 * found.right, gate.max_error * len(exam.rows))
        if found.asked >= _LEAST_ROWS and (guesses or (found.invalid and not found.right)):
            break
    return found


def check_answers(outcomes: Sequence[Outcome]) -> None:
    """An LLM that is down makes no mistakes, and must not be certified for it."""
    silent = [one.decision for one in outcomes if one.decision.reason in ("llm_unavailable", "deadline")]
    answered = sum(
        one.decision.layer == "llm" or one.decision.reason in ("llm_none", "llm_invalid") for one in outcomes
    )
    if len(silent) > answered:
        raise ShunterError(
            f"the LLM left {len(silent)} questions unanswered ({silent[0].detail}), so nothing was saved. Check "
            "SHUNTER_LLM_URL, raise SHUNTER_LLM_TIMEOUT, or unset the URL to calibrate without an LLM."
        )
