"""`shunter learn`: teach the local model what the LLM and people said, unless that does harm."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shunter.catalog.model import Catalog, Row
from shunter.catalog.writer import save_learned
from shunter.compile.build import compile_catalog
from shunter.evaluation.calibration import calibrate
from shunter.evaluation.traffic import load_traffic
from shunter.layers.gate import Gate
from shunter.learning.baseline import Baseline, BaselineScores
from shunter.learning.learned_rows import new_lessons, with_lessons
from shunter.learning.review_queue import ReviewQueue, gather, request_key
from shunter.messages import from_json
from shunter.router import GATE
from shunter.settings import Settings
from shunter.transport.traffic_sample import TrafficSample

UNCERTIFIED = (
    "`shunter learn` changed the catalogue since calibration, so the gate is only estimated. "
    "Run `shunter calibrate` to certify it, best on rows that had no say in what was learned."
)


@dataclass(frozen=True, slots=True)
class Attempt:
    lessons: Sequence[Row]
    marks: BaselineScores
    kept: bool


@dataclass(frozen=True, slots=True)
class Distillation:
    """Only the last attempt can have been kept."""

    on_traffic: bool
    before: BaselineScores
    attempts: Sequence[Attempt]


def distil(catalog: Catalog, sample: TrafficSample, settings: Settings) -> Distillation | None:
    """None if there is nothing new to learn. What is not learned stays where it was."""
    inbox, traffic = ReviewQueue(catalog.folder, settings), load_traffic(catalog.folder)
    notes = [*inbox.read(), *sample.read()]
    labels = [seen.label for seen in gather(notes, catalog) if seen.label]
    lessons = new_lessons(labels, catalog, traffic)
    result = _try(catalog, lessons, Baseline(catalog, traffic, settings)) if lessons else None
    taught = catalog
    if result and result.attempts[-1].kept:
        taught = with_lessons(catalog, result.attempts[-1].lessons)
        _save(catalog, taught, traffic, settings)
    known = {(request_key(row.text), row.scene) for row in taught.rows()}
    spent = {key for row in labels if (key := request_key(row.text), row.scene) in known}
    sample.forget(note for note in notes if request_key(note.text) in spent)
    inbox.drop(spent)
    return result


def _try(catalog: Catalog, lessons: list[Row], yardstick: Baseline) -> Distillation:
    """All the lessons, and then the corrections alone, so that a poor LLM does not hold people's work back."""
    before = yardstick.mark(catalog)
    corrections = [row for row in lessons if row.source == "correction"]
    attempts = []
    for tried in [lessons, corrections] if 0 < len(corrections) < len(lessons) else [lessons]:
        marks = yardstick.mark(with_lessons(catalog, tried))
        attempts.append(Attempt(tried, marks, kept=not yardstick.is_worse(marks, before)))
        if attempts[-1].kept:
            break
    return Distillation(yardstick.is_traffic, before, attempts)


def _save(catalog: Catalog, taught: Catalog, traffic: Sequence[Row], settings: Settings) -> None:
    """A new fit needs a new cut-off. The traffic gives one, but it chose to keep this fit, so it does not certify."""
    if not traffic or catalog.config.gate != "calibrated":
        save_learned(catalog.folder, taught.learned)
        return
    # The LLM is not paid to be measured again: a ban on it stands, and so does the floor under which it is not asked.
    llm = from_json(Gate, compile_catalog(catalog, settings).parts[GATE]).llm
    calibration = calibrate(taught, traffic, settings)
    llm = llm and replace(llm, fallback_rate=llm.fallback_rate if llm.decides else calibration.gate.fallback_rate)
    save_learned(catalog.folder, taught.learned)
    replace(calibration, gate=replace(calibration.gate, status="estimated", llm=llm, warning=UNCERTIFIED)).save()
