"""From labelled traffic to a gate: certified if the rows allow it, else a better estimate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shunter.analysis.chat import Chat
from shunter.bundle.parts import digest
from shunter.catalog.files import write_together
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import json_lines
from shunter.compile.encoder import prepare_encoder
from shunter.compile.gate import CALIBRATION_FILE, calibration_json
from shunter.errors import CatalogError
from shunter.evaluation import choices
from shunter.evaluation.bounds import CUTOFFS, RISK, certified_steps, rows_to_certify, tightest_budget
from shunter.evaluation.exam import Exam
from shunter.evaluation.llm_trial import Screening, screen
from shunter.evaluation.sweep import Sweep, sweep
from shunter.evaluation.traffic import TRAFFIC_FILE
from shunter.routing.gate import Gate, LlmTrial
from shunter.settings import Settings

# One row in this many is set aside to choose, when there is something to choose.
SET_ASIDE = 5


@dataclass(frozen=True, slots=True)
class Shortfall:
    """What rows too few for `max_error` certify now, and about how many more would do. None: nothing, or no number."""

    max_error: float | None
    more_rows: int | None


@dataclass(frozen=True, slots=True)
class Calibration:
    exam: Exam
    rows: Sequence[Row]
    encoder_id: str
    gate: Gate
    certifying: int
    set_aside: int
    shortfall: Shortfall | None
    screening: Screening | None

    def save(self) -> None:
        catalog = self.exam.catalog
        gate = calibration_json(catalog, self.encoder_id, self.gate)
        write_together({catalog.folder / TRAFFIC_FILE: json_lines(self.rows), catalog.folder / CALIBRATION_FILE: gate})


def calibrate(catalog: Catalog, rows: Sequence[Row], settings: Settings, chat: Chat | None = None) -> Calibration:
    """Fit the gate for the catalogue's `max_error`. Nothing is saved."""
    if catalog.config.gate != "calibrated":
        raise CatalogError("catalog.yaml sets a fixed gate, which has nothing to fit; change it to `gate: calibrated`")
    exam = Exam(catalog, rows, settings, chat, saved=False)
    certifying, set_aside = divide(exam, range(len(rows)))
    # With an LLM there are two claims, with it and without it for outages, and they share the risk.
    risk = RISK / 2 if chat else RISK
    gate = _with_rules(exam, [*exam.cross_validated, *set_aside])
    cheap = sweep(exam, exam.without_llm(gate))

    def certified(swept: Sweep) -> list[int]:
        passed = certified_steps(swept.tally(certifying), gate.max_error, risk, cheap.tally(certifying))
        return [step for step in _within_budget(swept, gate.max_error) if step in passed]

    if steps := [step for step in certified(cheap) if step <= _furthest_step(exam)]:
        shortfall = None
        gate, screening = _settle(exam, replace(gate, status="certified"), steps, certified)
    else:
        shortfall = _shortfall(cheap, certifying, gate.max_error, risk)
        gate, screening = _estimate(exam, cheap, gate)
    encoder_id = prepare_encoder(catalog, settings).id
    return Calibration(exam, rows, encoder_id, gate, len(certifying), len(set_aside), shortfall, screening)


def divide(exam: Exam, places: Sequence[int]) -> tuple[list[int], list[int]]:
    """The places that certify, and those set aside to choose the keyword layer's score and the LLM's floor.

    Examples have fitted the scoring, and a repeat is no new evidence, so neither certifies.
    """
    unseen = (place for place in places if place not in exam.cross_validated)
    fresh = list({(exam.wordings[place], exam.rows[place].scene): place for place in unseen}.values())
    aside = [place for place in fresh if int(digest(exam.wordings[place].encode()), 16) % SET_ASIDE == 0]
    for_keywords = len(choices.keyword_cases(exam, aside)) * exam.gate.max_error >= 1
    for_floor = exam.llm_fingerprint is not None and len(aside) >= 2 * choices.FLOOR_ROWS
    return (sorted({*fresh} - {*aside}), aside) if for_keywords or for_floor else (fresh, [])


def _with_rules(exam: Exam, choosing: Sequence[int]) -> Gate:
    llm = LlmTrial(exam.llm_fingerprint, True, choices.llm_floor(exam, choosing)) if exam.llm_fingerprint else None
    score = choices.keyword_score(exam, choosing)
    return replace(exam.gate, keyword_score=score, agreement=None, correction=choices.correction(exam), llm=llm)


def _within_budget(swept: Sweep, max_error: float) -> list[int]:
    """Repeats and examples cannot speak for a cut-off, but they can speak against it."""
    tally = swept.tally()
    return list(map(int, np.flatnonzero(tally.wrong <= max_error * tally.routed)))


def _furthest_step(exam: Exam) -> int:
    """Rows with nothing out of scope would allow any cut-off, even for a scene that is more likely wrong than right."""
    has_strays = any(row.scene is None for row in exam.rows)
    return len(CUTOFFS) if has_strays else choices.step_of(min(0.5, exam.gate.cutoff))


def _shortfall(cheap: Sweep, certifying: list[int], max_error: float, risk: float) -> Shortfall:
    needed = rows_to_certify(cheap.tally(), max_error, risk)
    more = None if needed is None else max(needed - len(certifying), len(certifying) // 10, 1)
    return Shortfall(tightest_budget(cheap.tally(certifying), risk), more)


def _estimate(exam: Exam, cheap: Sweep, tried: Gate) -> tuple[Gate, Screening | None]:
    """With nothing to certify, every row may choose."""
    gate = _with_rules(exam, range(len(exam.rows)))
    if gate.keyword_score != tried.keyword_score:
        cheap = sweep(exam, exam.without_llm(gate))
    step = choices.estimated_step(exam, cheap, choices.correction(exam))
    if all(row.scene for row in exam.rows):  # they cannot show that the allowance for stray requests is too large
        step = min(step, choices.step_of(exam.gate.cutoff))
    return _settle(exam, gate, range(step + 1), lambda swept: _within_budget(swept, gate.max_error))


def _settle(
    exam: Exam, gate: Gate, steps: Sequence[int], fitting: Callable[[Sweep], list[int]]
) -> tuple[Gate, Screening | None]:
    """The lowest of the cut-offs that fit without the LLM, or with it if it then routes more rows rightly."""
    gate = replace(gate, cutoff=float(CUTOFFS[steps[-1]]))
    screening = screen(exam, gate) if gate.llm else None
    if screening and screening.promising:
        right_without = sum(outcome.right for outcome in exam.outcomes(exam.without_llm(gate)))
        swept = sweep(exam, gate)
        better = [step for step in fitting(swept) if step in steps and (swept.fates[step] > 0).sum() >= right_without]
        gate = replace(gate, cutoff=float(CUTOFFS[better[-1]])) if better else exam.without_llm(gate)
    else:
        gate = exam.without_llm(gate)
    llm = replace(gate.llm, fallback_rate=_fallback_rate(exam, gate)) if gate.llm else None
    return replace(gate, fallback_rate=_fallback_rate(exam, exam.without_llm(gate)), llm=llm), screening


def _fallback_rate(exam: Exam, gate: Gate) -> float:
    return round(sum(not outcome.routed for outcome in exam.outcomes(gate)) / len(exam.rows), 4)
