"""The live error and coverage that follow from audited decisions, with their anytime-valid bounds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby

import numpy as np

from shunter.evaluation.summary import budget, percent
from shunter.learning.confidence_sequence import RARE, UNIFORM, anytime_interval
from shunter.text import counted
from shunter.training.cutoff import Routes, ScoredRows, choose_cutoff
from shunter.transport.audit_labels import AuditRecord, AuditStatus, BundleAudit, Proportion, SceneAudit

# Label counts at which the advice looks for a verdict. Past the last, labelling is not the way to get one.
_LABEL_STEPS = (25, 50, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2000)


@dataclass(frozen=True, slots=True)
class GroupFigures:
    """The figures of one scene, one week (named by its Monday, in UTC) or all audited decisions."""

    name: str
    labelled: int
    error: Proportion
    coverage: Proportion


@dataclass(frozen=True, slots=True)
class Confusion:
    """How many requests with the scenes `label` were wrongly routed to the scenes `routed`."""

    label: tuple[str, ...]
    routed: tuple[str, ...]
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditReport:
    """What `shunter audit` shows.

    `status`, `verdict` and `live` are about the bundle `bundle`, of which `sampled` decisions are in the sample now.
    The other figures pool the labels of all `bundles`. A scene's error is among the requests that it received.
    """

    v: int = 1
    bundle: str | None
    status: AuditStatus
    verdict: str
    sampled: int
    live: BundleAudit | None
    overall: GroupFigures
    scenes: list[GroupFigures]
    weeks: list[GroupFigures]
    bundles: list[BundleAudit]
    confusions: list[Confusion]


def summarise(records: Sequence[AuditRecord]) -> BundleAudit:
    """Return the figures and the status of the one bundle that made these decisions."""
    counting, max_error = _independent(records), records[0].max_error
    figures = _figures("", counting)
    status = _status(figures.error, max_error) if figures.labelled else "unmeasured"
    budgets = {scene: own for record in counting for scene, own in record.scene_budgets.items()}
    return BundleAudit(
        bundle=records[0].bundle,
        status=status,
        max_error=max_error,
        labelled=figures.labelled,
        skipped=len(counting) - figures.labelled,
        error=figures.error,
        coverage=figures.coverage,
        least_confidence=_least_confidence(counting, max_error) if status == "over_budget" else 0.0,
        scene_budgets={scene: _scene_audit(counting, scene, own) for scene, own in sorted(budgets.items())},
    )


def audit_report(records: Sequence[AuditRecord], bundle: str | None, sampled: int) -> AuditReport:
    """Return the report on `bundle` and on all the records, which must be grouped by bundle."""
    summaries = [summarise(list(own)) for _, own in groupby(records, lambda record: record.bundle)]
    summaries = [summary for summary in summaries if summary.labelled]
    live = next((summary for summary in summaries if summary.bundle == bundle), None)
    counting = _independent(records)
    by_week, by_scene = defaultdict(list), defaultdict(list)
    for record in counting:
        day = datetime.fromtimestamp(record.time, UTC).date()
        by_week[str(day - timedelta(days=day.weekday()))].append(record)
        for scene in {*record.scenes, *record.label}:
            by_scene[scene].append(record)
    scenes = [_figures(scene, own, scene) for scene, own in by_scene.items()]
    confusions = Counter((r.label, r.scenes) for r in counting if r.state == "labelled" and r.wrong)
    verdict = _verdict(live, sampled) if bundle else "Not measured: no bundle is published."
    return AuditReport(
        bundle=bundle,
        status=live.status if live else "unmeasured",
        verdict=" ".join([verdict, *_scene_verdicts(live)]),
        sampled=sampled,
        live=live,
        overall=_figures("overall", counting),
        scenes=sorted(scenes, key=lambda scene: (-scene.error.count, -scene.labelled, scene.name)),
        weeks=[_figures(week, by_week[week]) for week in sorted(by_week)],
        bundles=summaries,
        confusions=[Confusion(*pair, count) for pair, count in confusions.most_common()],
    )


def _independent(records: Iterable[AuditRecord]) -> list[AuditRecord]:
    """Return the answered records, one for each conversation. Ids are random, so the choice is too."""
    ordered = sorted(records, key=lambda record: record.id)
    return list({record.unit: record for record in ordered if record.state != "waiting"}.values())


def _figures(name: str, records: Sequence[AuditRecord], scene: str | None = None) -> GroupFigures:
    def names(scenes: tuple[str, ...]) -> bool:
        return bool(scenes) if scene is None else scene in scenes

    labelled = [record for record in records if record.state == "labelled"]
    routed = [record for record in labelled if names(record.scenes)]
    wrong = sum(record.wrong if scene is None else scene not in record.label for record in routed)
    skipped = sum(record.state == "skipped" and names(record.scenes) for record in records)
    in_scope = [record for record in labelled if names(record.label)]
    right = sum(names(record.scenes) and not record.wrong for record in in_scope)
    error, coverage = _proportion(wrong, len(routed), RARE, skipped), _proportion(right, len(in_scope), UNIFORM)
    return GroupFigures(name, len(labelled), error, coverage)


def _proportion(count: int, total: int, prior: tuple[float, float], unknown: int = 0) -> Proportion:
    """Return the proportion with bounds that hold whichever way `unknown` further trials went.

    People skip the hard requests, so leaving those out would understate the error.
    """
    low, _ = anytime_interval(count, total + unknown, prior)
    _, high = anytime_interval(count + unknown, total + unknown, prior)
    return Proportion(count, total, round(count / total, 6) if total else None, round(low, 6), round(high, 6))


def _status(error: Proportion, max_error: float) -> AuditStatus:
    return "over_budget" if error.low > max_error else "certified" if error.high <= max_error else "undecided"


def _scene_audit(records: Sequence[AuditRecord], scene: str, max_error: float) -> SceneAudit:
    received = [record for record in records if scene in record.scenes]
    error = _figures(scene, received, scene).error
    status = _status(error, max_error) if error.total else "unmeasured"
    least = _least_confidence(received, max_error) if status == "over_budget" else 0.0
    return SceneAudit(status, max_error, error, least)


def _least_confidence(records: Sequence[AuditRecord], max_error: float) -> float:
    """Return the confidence from which the routed records keep the budget.

    The stated confidences have proved too high, so only the errors seen count.
    """
    routed = [record for record in records if record.state == "labelled" and record.scenes]
    scored = [record for record in routed if record.score is not None]
    by_rule = [record.wrong for record in routed if record.layer == "exact"]
    rows = ScoredRows(
        np.array([record.score for record in scored], float),
        np.array([not record.wrong for record in scored], bool),
        prediction_rows=0,
        routed_anyway=Routes(len(by_rule), sum(by_rule)),
    )
    return choose_cutoff(rows, max_error)


def _scene_verdicts(live: BundleAudit | None) -> list[str]:
    """Return a sentence for each scene that has a budget of its own and labelled routes."""
    words = {"certified": "is within", "over_budget": "is over", "undecided": "may or may not be within"}
    return [
        f"The scene {name} {words[scene.status]} its own budget of {budget(scene.max_error)}: its error is between "
        f"{percent(scene.error.low)} and {percent(scene.error.high)}."
        for name, scene in (live.scene_budgets if live else {}).items()
        if scene.status in words
    ]


def _verdict(live: BundleAudit | None, sampled: int) -> str:
    if live is None:
        if not sampled:
            return "Not measured: the workers have sampled no decision of this bundle yet."
        return f"Not measured: {counted(sampled, 'sampled decision')} of this bundle can be labelled."
    error, allowed = live.error, f"the budget of {budget(live.max_error)}"
    if live.status == "certified":
        return f"Certified: at most {percent(error.high)} of routed requests go wrong, within {allowed}."
    if live.status == "over_budget":
        return (
            f"Over budget: at least {percent(error.low)} of routed requests go wrong, against {allowed}. "
            "Learn from the labels (Learn on the page, or `shunter learn SHEET`), and publish."
        )
    return f"Undecided: the error is between {percent(error.low)} and {percent(error.high)}, against {allowed}. " + (
        _labels_needed(live) + " The upper bound counts skipped requests as wrong." * bool(live.skipped)
    )


def _labels_needed(live: BundleAudit) -> str:
    """Say how many more labels would give a verdict if the error rate stayed as it is."""
    if live.error.rate is None:
        return "No labelled request was routed."
    for more in _LABEL_STEPS:
        routed = round(live.error.total * (1 + more / live.labelled))
        status = _status(_proportion(round(live.error.rate * routed), routed, RARE), live.max_error)
        if status != "undecided":
            outcome = "certify it" if status == "certified" else "show that it is over budget"
            return f"At this rate, about {more:,} more labels would {outcome}."
    return "It is so close to the budget that it would take thousands of labels to settle."
