"""`shunter calibrate`: fits the gate to labelled traffic, and certifies it if there are enough rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from shunter.catalog.files import locked, write_together
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import json_lines
from shunter.catalog.writer import set_option
from shunter.compile.saved_calibration import CALIBRATION_FILE, calibration_json, saved_context_weights
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import CatalogError
from shunter.evaluation import gate_fitting
from shunter.evaluation.bounds import CUTOFFS
from shunter.evaluation.certification import Certification
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.llm_screening import Screening, check_answers, screen
from shunter.evaluation.sweep import Sweep, sweep
from shunter.evaluation.traffic import TRAFFIC_FILE
from shunter.layers.context.belief import shipped_weights
from shunter.layers.gate import Gate
from shunter.llm.chat import Chat
from shunter.settings import Settings


@dataclass(frozen=True, slots=True)
class CalibrationResult:
    """A fitted gate, the rows that it was fitted on, and the outcome of certification and of screening the LLM."""

    evaluation: EvaluationSet
    rows: Sequence[Row]
    encoder_id: str
    gate: Gate
    attempt: Certification
    screening: Screening | None

    def save(self, with_max_error: bool = False) -> None:
        """Write the gate and the rows into the catalogue's folder, and if asked its `max_error`, all or none."""
        catalog = self.evaluation.catalog
        gate = calibration_json(catalog, self.encoder_id, self.gate)
        files = {
            catalog.folder / TRAFFIC_FILE: json_lines(catalog.masked(self.rows)),
            catalog.folder / CALIBRATION_FILE: gate,
        }
        with locked(catalog.folder):
            if with_max_error:
                set_option(catalog.folder, "max_error", catalog.config.max_error, files)
            else:
                write_together(files)


def calibrate(catalog: Catalog, rows: Sequence[Row], settings: Settings, chat: Chat | None = None) -> CalibrationResult:
    """Fit the gate for the catalogue's `max_error`. Nothing is saved."""
    if catalog.config.gate != "calibrated":
        raise CatalogError("catalog.yaml sets a fixed gate, which has nothing to fit; change it to `gate: calibrated`")
    evaluation = EvaluationSet(catalog, rows, settings, chat, saved=False)
    if evaluation.conversations:
        evaluation.use_context_weights(shipped_weights() | (saved_context_weights(catalog) or {}))
    sweep_of = cache(partial(sweep, evaluation))
    attempt = Certification(evaluation, range(len(rows)), sweep_of)
    if attempt.steps:
        gate, screening = _choose_cutoff(
            evaluation, replace(attempt.gate, status="certified"), attempt.steps, attempt.passing
        )
    else:
        gate, screening = _estimate(evaluation, sweep_of)
    gate = _with_measurements(evaluation, gate)
    return CalibrationResult(evaluation, rows, prepare_encoder(catalog, settings).id, gate, attempt, screening)


def _estimate(evaluation: EvaluationSet, sweep_of: Callable[[Gate], Sweep]) -> tuple[Gate, Screening | None]:
    """Return an estimated gate. No certificate is at stake, so all rows are used to choose its settings."""
    gate = gate_fitting.with_rules(evaluation, range(len(evaluation.rows)))
    step = gate_fitting.estimated_step(evaluation, sweep_of(evaluation.without_llm(gate)))
    # Without out-of-scope rows, nothing shows that a looser cut-off than the examples' is safe.
    if all(row.scene for row in evaluation.rows):
        step = min(step, gate_fitting.step_of(evaluation.gate.cutoff))
    return _choose_cutoff(evaluation, gate, range(step + 1), lambda swept: swept.tally().within(gate.max_error))


def _choose_cutoff(
    evaluation: EvaluationSet, gate: Gate, steps: Sequence[int], fitting: Callable[[Sweep], list[int]]
) -> tuple[Gate, Screening | None]:
    """Return the gate at the loosest of `steps`, with the LLM if that fits the budget and costs no coverage."""
    gate = replace(gate, cutoff=float(CUTOFFS[steps[-1]]))
    screening = screen(evaluation, gate) if gate.llm else None
    if screening and screening.promising:
        right_without = sum(outcome.right for outcome in evaluation.outcomes(evaluation.without_llm(gate)))
        swept = sweep(evaluation, gate)
        for step in reversed(fitting(swept)):
            if step in steps and (swept.results[step] > 0).sum() >= right_without:
                return replace(gate, cutoff=float(CUTOFFS[step])), screening
    return evaluation.without_llm(gate), screening


def _with_measurements(evaluation: EvaluationSet, gate: Gate) -> Gate:
    """Return the gate with its Platt scaling and with the fallback rates against which drift is judged."""

    def fallback_rate(gate: Gate) -> float:
        outcomes = evaluation.outcomes(gate)
        check_answers(outcomes)
        return round(sum(not outcome.routed for outcome in outcomes) / len(outcomes), 4)

    llm = replace(gate.llm, fallback_rate=fallback_rate(gate)) if gate.llm else None
    without_llm = fallback_rate(evaluation.without_llm(gate))
    return replace(gate, correction=gate_fitting.correction(evaluation), fallback_rate=without_llm, llm=llm)
