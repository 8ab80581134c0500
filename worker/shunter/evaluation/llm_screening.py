"""Tests an LLM on the least sure rows, and stops early if it is clearly no use."""

from collections.abc import Sequence
from dataclasses import dataclass

from shunter.errors import ShunterError
from shunter.evaluation.evaluation_set import EvaluationSet, Outcome
from shunter.layers.gate import Gate
from shunter.progress import progress

# Whether to stop is checked after each batch of this many calls.
_BATCH = 16
# At least this many rows are asked about, so that a guessing LLM shows even if few rows are unsure.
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


def screen(evaluation: EvaluationSet, gate: Gate) -> Screening:
    """Ask the LLM about the rows below the gate's cut-off, and count its right and wrong choices."""
    confidences = {
        index: one.fuzzy.confidence or 0.0 for index, one in enumerate(evaluation.states) if gate.asks_llm(one.fuzzy)
    }
    count = max(sum(confidence < gate.cutoff for confidence in confidences.values()), _LEAST_ROWS)
    # Shuffled, so that the first batches are a fair sample.
    indices = sorted(sorted(confidences, key=confidences.__getitem__)[:count], key=evaluation.random_key)
    outcomes: list[Outcome] = []
    found = Screening(0, 0, 0, 0)
    for start in progress(range(0, len(indices), _BATCH), f"Asking the LLM about {len(indices):,} rows"):
        outcomes += evaluation.ask_llm(gate, indices[start : start + _BATCH])
        check_answers(outcomes)
        picks = [outcome.right for outcome in outcomes if outcome.decision.layer == "llm"]
        invalid = sum(outcome.decision.reason == "llm_invalid" for outcome in outcomes)
        found = Screening(len(outcomes), picks.count(True), picks.count(False), invalid)
        guesses = found.wrong > max(2 * found.right, gate.max_error * len(evaluation.rows))
        if found.asked >= _LEAST_ROWS and (guesses or (found.invalid and not found.right)):
            break
    return found


def check_answers(outcomes: Sequence[Outcome]) -> None:
    """Raise ShunterError if most questions went unanswered. An LLM that is down must not pass as error-free."""
    silent = [one.decision for one in outcomes if one.decision.reason in ("llm_unavailable", "deadline")]
    answered = sum(
        one.decision.layer == "llm" or one.decision.reason in ("llm_none", "llm_invalid") for one in outcomes
    )
    if len(silent) > answered:
        raise ShunterError(
            f"the LLM left {len(silent)} questions unanswered ({silent[0].detail}), so nothing was saved. Check "
            "SHUNTER_LLM_URL, raise SHUNTER_LLM_TIMEOUT, or unset the URL to calibrate without an LLM."
        )
