"""`shunter calibrate`: fits the gate to labelled traffic, and certifies it if there are enough rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from shunter.catalog.files import locked, write_together
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import json_lines
from shunter.catalog.writer import set_option
from shunter.compile.saved_calibration import CALIBRATION_FILE, calibration_json, saved_context_weights
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import CatalogError
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import sweep
from shunter.evaluation.traffic import TRAFFIC_FILE
from shunter.layers.context.belief import shipped_weights
from shunter.layers.gate import Gate
from shunter.learning.certify import Certification, certify
from shunter.learning.fit_correction import fit_correction
from shunter.learning.fit_keyword_score import with_keyword_score
from shunter.learning.fit_llm_weights import ask_llm, with_fusion
from shunter.learning.fixed_sequence import rows_to_certify, smoothed, tightest_budget
from shunter.learning.set_gate import fallback_rate, score_rows, scored_rows, with_cutoffs
from shunter.llm.chat import Chat
from shunter.settings import Settings
from shunter.training.catalog_rows import FEWEST_TRAFFIC_ROWS


@dataclass(frozen=True, slots=True)
class CalibrationResult:
    """A fitted gate, the rows that it was fitted on, and the outcome of certification."""

    evaluation: EvaluationSet
    rows: Sequence[Row]
    encoder_id: str
    gate: Gate
    attempt: Certification

    def tightest_budget(self) -> float | None:
        """Return the smallest `max_error` that the rows certify, if they certify any."""
        return tightest_budget(self.attempt.without_llm.tally(self.attempt.certifying), self.attempt.risk)

    def rows_lacking(self) -> int | None:
        """Return roughly how many more rows would certify `max_error`, or None if that is over MOST_ROWS."""
        tally = smoothed(self.attempt.without_llm.tally(), fit_correction(self.evaluation))
        needed = rows_to_certify(tally, self.gate.max_error, self.attempt.risk)
        if needed is None:
            return None
        # The other rows may have fared so much better than the certifying ones that none seems to be lacking.
        certifying = len(self.attempt.certifying)
        lacking = max(needed - certifying, certifying // 10, 1)
        step: int = 10 ** (len(str(lacking)) - 1)
        return -(-lacking // step) * step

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
    strict = evaluation.gate.strict
    if strict:
        evaluation.use_gate(evaluation.gate.made_usual())
    if evaluation.conversations:
        evaluation.use_context_weights(shipped_weights() | (saved_context_weights(catalog) or {}))
    attempt = certify(evaluation, range(len(rows)), partial(sweep, evaluation))
    if attempt.gate:
        gate = _with_llm_measured(evaluation, replace(attempt.gate, correction=fit_correction(evaluation)))
    else:
        gate = _estimate(evaluation, len(attempt.certifying) + len(attempt.set_aside))
    gate = replace(gate, fallback_rate=fallback_rate(evaluation, gate.without_llm()))
    if strict and gate.correction is None:
        gate = gate.made_strict(strict)
    return CalibrationResult(evaluation, rows, prepare_encoder(catalog, settings).id, gate, attempt)


def _estimate(evaluation: EvaluationSet, new_rows: int) -> Gate:
    """Return an estimated gate. No certificate is at stake, so all rows are used to fit all of it.

    `new_rows` of them are distinct requests that the catalogue was not fitted on. A few of those, or the catalogue's
    own examples, say nothing of the traffic: the gate then gets no correction, so workers go on checking the traffic.
    """
    gate = with_keyword_score(evaluation, range(len(evaluation.rows)))
    is_traffic = new_rows >= FEWEST_TRAFFIC_ROWS
    if is_traffic:
        gate = replace(gate, correction=fit_correction(evaluation))
    caution = float(is_traffic)
    evidence = scored_rows(evaluation, score_rows(evaluation, gate))
    gate = with_cutoffs(evaluation, gate, evidence, caution)
    # Without rows that are out of scope, nothing shows that a looser cut-off than the examples' is safe.
    if not is_traffic or all(row.scene for row in evaluation.rows):
        gate = replace(gate, cutoff=max(gate.cutoff, evaluation.gate.cutoff))
    return with_fusion(evaluation, gate, evidence, caution)


def _with_llm_measured(evaluation: EvaluationSet, gate: Gate) -> Gate:
    """Return a certified gate with its fallback rate under the LLM. Raises LlmSilent if that stopped answering."""
    if evaluation.llm_fingerprint is None:
        return gate
    if gate.llm_cutoff < 1:
        outcomes = evaluation.outcomes(gate.without_llm())
        ask_llm(evaluation, gate, [index for index, outcome in enumerate(outcomes) if not outcome.routed])
    return replace(gate, fusion=replace(gate.fusion, fallback_rate=fallback_rate(evaluation, gate)))
