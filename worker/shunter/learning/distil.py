"""`shunter learn`: train on the LLM's verdicts and users' corrections, unless that makes routing worse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shunter.catalog.model import Catalog, Row
from shunter.catalog.writer import save_learned
from shunter.evaluation.calibration import calibrate
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.traffic import labelled_traffic
from shunter.learning.baseline import Baseline, BaselineScores
from shunter.learning.labelled import save_learning, set_gate, with_saved_llm_policy
from shunter.learning.learned_rows import rows_to_learn, with_learned
from shunter.learning.review_queue import ReviewQueue, distinct_requests, masked_requests, request_key
from shunter.settings import Settings
from shunter.training.catalog_rows import traffic_rows
from shunter.transport.traffic_sample import TrafficSample

UNCERTIFIED = (
    "`shunter learn` changed the catalogue since calibration, so the gate is only estimated. "
    "Run `shunter calibrate` to certify it, best on rows that had no say in what was learned."
)


@dataclass(frozen=True, slots=True)
class Attempt:
    """Rows that were tried as training data, the scores with them, and whether they were kept."""

    rows: Sequence[Row]
    scores: BaselineScores
    kept: bool


@dataclass(frozen=True, slots=True)
class LearningResult:
    """The scores before learning, and each attempt. Only the last attempt can have been kept."""

    on_traffic: bool
    before: BaselineScores
    attempts: Sequence[Attempt]


def distil(catalog: Catalog, sample: TrafficSample, settings: Settings) -> LearningResult | None:
    """Learn the waiting labels, or return None if none is new. Requests that are not learned keep waiting."""
    queue, traffic = ReviewQueue(catalog.folder, settings), labelled_traffic(catalog)
    sampled = masked_requests([*queue.read(), *sample.read()], catalog)
    labels = [request.label for request in distinct_requests(sampled, catalog) if request.label]
    new_rows = rows_to_learn(labels, catalog, traffic)
    result = _try(catalog, new_rows, Baseline(catalog, traffic, settings)) if new_rows else None
    updated = catalog
    if result and result.attempts[-1].kept:
        updated = with_learned(catalog, result.attempts[-1].rows)
        _save(catalog, updated, traffic, settings)
    known = {(request_key(row.text), row.scene) for row in updated.rows()}
    learned_keys = {key for row in labels if (key := request_key(row.text), row.scene) in known}
    sample.forget(request for request in sampled if request_key(request.text) in learned_keys)
    queue.drop(learned_keys, catalog.redactor)
    return result


def _try(catalog: Catalog, new_rows: list[Row], baseline: Baseline) -> LearningResult:
    """Try all the rows, and then the corrections alone, so that a poor LLM cannot block people's corrections."""
    before = baseline.score(catalog)
    corrections = [row for row in new_rows if row.source == "correction"]
    attempts = []
    for tried in [new_rows, corrections] if 0 < len(corrections) < len(new_rows) else [new_rows]:
        scores = baseline.score(with_learned(catalog, tried))
        attempts.append(Attempt(tried, scores, kept=not baseline.is_worse(scores, before)))
        if attempts[-1].kept:
            break
    return LearningResult(baseline.is_traffic, before, attempts)


def _save(catalog: Catalog, updated: Catalog, traffic: Sequence[Row], settings: Settings) -> None:
    """Save the learned rows, and a cut-off fitted on the labelled traffic.

    That traffic was also used to accept the rows, so the gate is marked as estimated and not certified.
    """
    if not traffic or catalog.config.gate != "calibrated":
        save_learned(catalog.folder, updated.learned)
        return
    if traffic_rows(updated):
        evaluation = EvaluationSet(updated, labelled_traffic(updated), settings, saved=False)
        save_learning(catalog, updated, set_gate(catalog, evaluation, settings)[1])
        return
    calibration = calibrate(updated, traffic, settings)
    gate = with_saved_llm_policy(calibration.gate, catalog, settings)
    save_learned(catalog.folder, updated.learned)
    replace(calibration, gate=replace(gate, status="estimated", warning=UNCERTIFIED)).save()
