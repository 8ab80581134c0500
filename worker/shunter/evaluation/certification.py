"""Which rows may certify a gate, and which cut-offs they certify."""

from collections.abc import Callable, Sequence

from shunter.evaluation import gate_fitting
from shunter.evaluation.bounds import CUTOFFS, RISK, certified_steps, rows_to_certify, tightest_budget
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import Sweep
from shunter.layers.gate import Gate

# One row in this many is set aside to choose, when there is something to choose.
SET_ASIDE = 5


class Certification:
    """An attempt on some `places` of an exam. `steps` are the places in CUTOFFS that it certifies without the LLM."""

    def __init__(self, exam: EvaluationSet, places: Sequence[int], sweep: Callable[[Gate], Sweep]) -> None:
        self._places = places
        self.certifying, self.set_aside = _divide(exam, places)
        self.gate = gate_fitting.with_rules(exam, [*exam.cross_validated.intersection(places), *self.set_aside])
        # With an LLM there are two claims, with it and without it for outages, and they share the risk.
        self.risk = RISK / 2 if exam.llm_fingerprint else RISK
        self.cheap = sweep(exam.without_llm(self.gate))
        # Rows with nothing out of scope would allow any cut-off, even for a scene more likely wrong than right.
        has_strays = any(exam.rows[place].scene is None for place in places)
        furthest = len(CUTOFFS) if has_strays else gate_fitting.step_of(min(0.5, exam.gate.cutoff))
        self.steps = [step for step in self.passing(self.cheap) if step <= furthest]

    def passing(self, swept: Sweep) -> list[int]:
        """Rows that may not speak for a cut-off may still speak against it."""
        max_error, pace = self.gate.max_error, self.cheap.tally(self.certifying)
        passed = certified_steps(swept.tally(self.certifying), max_error, self.risk, pace)
        return [step for step in swept.tally(self._places).within(max_error) if step in passed]

    def tightest_budget(self) -> float | None:
        return tightest_budget(self.cheap.tally(self.certifying), self.risk)

    def rows_lacking(self) -> int | None:
        """About how many more rows would certify `max_error`. None if no number would."""
        needed = rows_to_certify(self.cheap.tally(self._places), self.gate.max_error, self.risk)
        # The other rows may have fared so much better than the certifying ones that none seems to be lacking.
        return None if needed is None else max(needed - len(self.certifying), len(self.certifying) // 10, 1)


def _divide(exam: EvaluationSet, places: Sequence[int]) -> tuple[list[int], list[int]]:
    """The places that certify, and those set aside to choose the keyword layer's score and the LLM's floor.

    Examples have fitted the scoring, and a repeat is no new evidence, so neither certifies.
    """
    unseen = (place for place in places if place not in exam.cross_validated)
    fresh = list({(exam.wordings[place], exam.rows[place].scene): place for place in unseen}.values())
    aside = [place for place in fresh if exam.lot(place) % SET_ASIDE == 0]
    for_keywords = len(gate_fitting.keyword_cases(exam, aside)) * exam.gate.max_error >= 1
    for_floor = exam.llm_fingerprint is not None and len(aside) >= 2 * gate_fitting.FLOOR_ROWS
    return (sorted({*fresh} - {*aside}), aside) if for_keywords or for_floor else (fresh, [])
