"""From labelled traffic to a gate: certified if the rows allow it, else a better estimate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from shunter.catalog.files import write_together
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import json_lines
from shunter.compile.saved_gate import CALIBRATION_FILE, calibration_json
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import CatalogError
from shunter.evaluation import gate_fitting
from shunter.evaluation.bounds import CUTOFFS
from shunter.evaluation.certification import Certification
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.llm_screening import Screening, check_answers, screen
from shunter.evaluation.sweep import Sweep, sweep
from shunter.evaluation.traffic import TRAFFIC_FILE
from shunter.layers.gate import Gate
from shunter.llm.chat import Chat
from shunter.settings import Settings


@dataclass(frozen=True, slots=True)
class CalibrationResult:
    exam: EvaluationSet
    rows: Sequence[Row]
    encoder_id: str
    gate: Gate
    attempt: Certification
    screening: Screening | None

    def save(self) -> None:
        catalog = self.exam.catalog
        gate = calibration_json(catalog, self.encoder_id, self.gate)
        write_together({catalog.folder / TRAFFIC_FILE: json_lines(self.rows), catalog.folder / CALIBRATION_FILE: gate})


def calibrate(catalog: Catalog, rows: Sequence[Row], settings: Settings, chat: Chat | None = None) -> CalibrationResult:
    """Fit the gate for the catalogue's `max_error`. Nothing is saved."""
    if catalog.config.gate != "calibrated":
        raise CatalogError("catalog.yaml sets a fixed gate, which has nothing to fit; change it to `gate: calibrated`")
    exam = EvaluationSet(catalog, rows, settings, chat, saved=False)
    sweep_of = cache(partial(sweep, exam))
    attempt = Certification(exam, range(len(rows)), sweep_of)
    if attempt.steps:
        gate, screening = _settle(exam, replace(attempt.gate, status="certified"), attempt.steps, attempt.passing)
    else:
        gate, screening = _estimate(exam, sweep_of)
    gate = _measured(exam, gate)
    return CalibrationResult(exam, rows, prepare_encoder(catalog, settings).id, gate, attempt, screening)


def _estimate(exam: EvaluationSet, sweep_of: Callable[[Gate], Sweep]) -> tuple[Gate, Screening | None]:
    """With nothing to certify, every row may choose."""
    gate = gate_fitting.with_rules(exam, range(len(exam.rows)))
    step = gate_fitting.estimated_step(exam, sweep_of(exam.without_llm(gate)))
    if all(row.scene for row in exam.rows):  # they cannot show that the allowance for stray requests is too large
        step = min(step, gate_fitting.step_of(exam.gate.cutoff))
    return _settle(exam, gate, range(step + 1), lambda swept: swept.tally().within(gate.max_error))


def _settle(
    exam: EvaluationSet, gate: Gate, steps: Sequence[int], fitting: Callable[[Sweep], list[int]]
) -> tuple[Gate, Screening | None]:
    """The loosest of `steps` at which the LLM fits too and costs no coverage, else the loosest without it."""
    gate = replace(gate, cutoff=float(CUTOFFS[steps[-1]]))
    screening = screen(exam, gate) if gate.llm else None
    if screening and screening.promising:
        right_without = sum(outcome.right for outcome in exam.outcomes(exam.without_llm(gate)))
        swept = sweep(exam, gate)
        for step in reversed(fitting(swept)):
            if step in steps and (swept.fates[step] > 0).sum() >= right_without:
                return replace(gate, cutoff=float(CUTOFFS[step])), screening
    return exam.without_llm(gate), screening


def _measured(exam: EvaluationSet, gate: Gate) -> Gate:
    """The gate with what it reports: true probabilities, and the fallback rates against which drift is judged."""

    def fallback_rate(gate: Gate) -> float:
        outcomes = exam.outcomes(gate)
        check_answers(outcomes)
        return round(sum(not outcome.routed for outcome in outcomes) / len(outcomes), 4)

    llm = replace(gate.llm, fallback_rate=fallback_rate(gate)) if gate.llm else None
    without_llm = fallback_rate(exam.without_llm(gate))
    return replace(gate, correction=gate_fitting.correction(exam), fallback_rate=without_llm, llm=llm)
