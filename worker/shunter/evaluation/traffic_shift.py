"""What `shunter eval` can say of requests without reading their labels: how many are routed, and their shift."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import read_unlabelled
from shunter.errors import CatalogError
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.units import without_follow_ups
from shunter.layers.fuzzy.shift import FEWEST_REQUESTS, ShiftDetector, TrafficShift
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


def measure_shift(evaluation: EvaluationSet) -> TrafficShift | None:
    """Compare a random sample of the rows with the catalogue's own. Follow-ups in conversations do not count."""
    texts = sorted(row.full_text for row in without_follow_ups(evaluation.rows))
    return ShiftDetector.of(evaluation.router.layers, evaluation.gate).measure(
        random.Random(0).sample(texts, len(texts))
    )


def enough_unlabelled(path: Path, text_column: str) -> list[Row]:
    """Return the file's requests if it can be read and has enough to measure a shift, and otherwise none."""
    try:
        rows = [row for row in read_unlabelled(path, text_column) if not is_blank(row.full_text)]
    except CatalogError:
        return []
    return rows if len(rows) >= FEWEST_REQUESTS else []


def summarise_unlabelled(catalog: Catalog, rows: Sequence[Row], settings: Settings) -> UnlabelledFigures:
    """Route the rows without the LLM, and return what can be said of them."""
    evaluation = EvaluationSet(catalog, rows, settings)
    return UnlabelledFigures(
        catalog=evaluation.version,
        gate=evaluation.gate.status,
        max_error=evaluation.gate.max_error,
        rows=len(rows),
        routed=sum(outcome.routed for outcome in evaluation.outcomes()),
        shift=measure_shift(evaluation),
    )
