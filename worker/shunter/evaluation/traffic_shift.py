"""What can be said of requests without their labels: how workers would tighten the gate, and how many are routed."""

import random
from dataclasses import dataclass, replace
from pathlib import Path

from shunter.catalog.model import Row
from shunter.catalog.rows import read_unlabelled
from shunter.errors import CatalogError
from shunter.evaluation.comparison import compare
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.figures import Figures, describe_gate, summarise
from shunter.evaluation.units import without_follow_ups
from shunter.layers.fuzzy.shift import FEWEST_REQUESTS, FOREIGN_WARNING, ShiftDetector, TrafficShift
from shunter.layers.gate import StrictCause
from shunter.layers.tightening import Tightening, llm_agrees, llm_guesses
from shunter.settings import Settings
from shunter.text import is_blank


@dataclass(frozen=True, slots=True, kw_only=True)
class UnlabelledFigures:
    """The figures of a file without labels, as `shunter eval --json` prints them."""

    v: int = 1
    catalog: str
    gate: str
    max_error: float
    rows: int
    routed: int
    shift: TrafficShift | None
    strict: StrictCause | None
    tightened: str | None
    language_warning: str | None


@dataclass(frozen=True, slots=True)
class TrafficCheck:
    """How unlike the rows are to the catalogue's own, and a warning if the encoder cannot read their language."""

    shift: TrafficShift | None
    language_warning: str | None


def check_traffic(evaluation: EvaluationSet, settings: Settings) -> TrafficCheck:
    """Check the rows as workers check their traffic, and tighten the evaluation's gate as they would."""
    texts = sorted(row.full_text for row in without_follow_ups(evaluation.rows))
    random.Random(0).shuffle(texts)
    gate = evaluation.gate
    detector = ShiftDetector.of(evaluation.router.layers, gate)
    shift = detector.measure(texts)
    if settings.auto_tighten:
        tightening = Tightening(unlike_traffic=bool(shift and shift.unlike))
        if evaluation.llm_fingerprint:
            picks = (llm_agrees(outcome.decision) for outcome in evaluation.outcomes(tightening.apply(gate)))
            guesses = llm_guesses([agrees for agrees in picks if agrees is not None], len(evaluation.catalog.scenes))
            tightening = replace(tightening, llm_guesses=bool(guesses))
        if tightening.apply(gate) != gate:
            evaluation.use_gate(tightening.apply(gate))
    return TrafficCheck(shift, FOREIGN_WARNING if detector.is_foreign(texts) else None)


def summarise_as_served(
    evaluation: EvaluationSet, settings: Settings, baseline: EvaluationSet | None = None
) -> Figures:
    """Return the figures under the gate that workers would use for traffic like the rows, against any baseline."""
    check = check_traffic(evaluation, settings)
    figures = replace(summarise(evaluation), shift=check.shift, language_warning=check.language_warning)
    if baseline is None:
        return figures
    check_traffic(baseline, settings)
    return replace(figures, baseline=compare(evaluation, baseline))


def enough_unlabelled(path: Path, text_column: str) -> list[Row]:
    """Return the file's requests if it can be read and has enough to measure a shift, and otherwise none."""
    try:
        rows = [row for row in read_unlabelled(path, text_column) if not is_blank(row.full_text)]
    except CatalogError:
        return []
    return rows if len(rows) >= FEWEST_REQUESTS else []


def summarise_unlabelled(evaluation: EvaluationSet, settings: Settings) -> UnlabelledFigures:
    """Tighten the evaluation's gate as workers would, and return what can be said of its rows without their labels."""
    check = check_traffic(evaluation, settings)
    outcomes = evaluation.outcomes()
    return UnlabelledFigures(
        catalog=evaluation.version,
        gate=evaluation.gate.status,
        max_error=evaluation.gate.max_error,
        rows=len(outcomes),
        routed=sum(outcome.routed for outcome in outcomes),
        shift=check.shift,
        strict=evaluation.gate.strict,
        tightened=describe_gate(evaluation.gate, outcomes),
        language_warning=check.language_warning,
    )
