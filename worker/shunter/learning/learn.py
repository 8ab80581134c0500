"""Learning labels: revise the catalogue, try what needs a trial, set the gate, and estimate the result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from redis import Redis

from shunter.catalog.model import Catalog, Row
from shunter.compile.saved_calibration import calibration_json, saved_fusion, saved_traffic_confidences
from shunter.encoders.prepare import prepare_encoder
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.figures import Figures, summarise
from shunter.evaluation.remembering_chat import RememberingChat, open_remembering_chat
from shunter.evaluation.summary import error_sources, percent
from shunter.evaluation.traffic import labelled_traffic, load_traffic, wording
from shunter.evaluation.traffic_shift import summarise_as_served
from shunter.labels.label import Label
from shunter.labels.provenance import LLM, PICKED, UNPICKED
from shunter.labels.store import open_store
from shunter.learning.audit import Audit
from shunter.learning.calibrate import calibrate
from shunter.learning.forecast import Estimate, on_all_traffic, on_labelled_rows
from shunter.learning.judge import Judge
from shunter.learning.llm_verdicts import screen_verdicts
from shunter.learning.picking import POOL_ROWS
from shunter.learning.revision import ChangedMeanwhile, Revision, revise
from shunter.learning.set_gate import LearnedGate, set_gate
from shunter.learning.trial import Trial, try_labels
from shunter.llm.chat import Chat
from shunter.settings import Settings
from shunter.text import counted
from shunter.training.catalog_rows import traffic_rows
from shunter.transport.traffic_sample import TrafficSample

T = TypeVar("T")

# Fewer unlabelled requests than this say less about the traffic than the picked ones do.
_FEWEST_UNLABELLED = 50
# How often a command starts again when someone else changes the catalogue while it learns.
_RETRIES = 3
_UNCERTIFIED = (
    "`shunter learn` changed the catalogue since calibration, so the gate is only estimated. "
    "Run `shunter calibrate` to certify it, best on rows that had no say in what was learned."
)


@dataclass(frozen=True, slots=True)
class Lesson:
    """What learning some labels does. Nothing changes until `save`.

    Args:
        revision: The change to the catalogue.
        trial: How corrections and the LLM's verdicts fared, if any were new.
        notes: Sentences on labels that were left out, and on how far the figures hold.
        calibration: The text of calibration.json, or None if no labelled traffic sets the gate.
        before: The figures of the router in force on the labelled traffic, if there is any.
        after: The figures on the same rows, each scored by a router that had not learned it.
        expected: What to expect on all traffic. It differs from `after` if rows were picked, since those are harder.
        screening: Sentences on the LLM's verdicts that were not even tried.
    """

    revision: Revision
    trial: Trial | None
    notes: list[str]
    calibration: str | None = None
    before: Estimate | None = None
    after: Estimate | None = None
    expected: Estimate | None = None
    screening: Sequence[str] = ()

    def save(self) -> None:
        """Write it to the catalogue's folder. Raise `ChangedMeanwhile` if it is out of date."""
        self.revision.save(self.calibration)


def learn(
    folder: Path,
    labels: Sequence[Label],
    settings: Settings,
    unlabelled: Sequence[Row] = (),
    max_error: float | None = None,
    chat: RememberingChat | None = None,
) -> Lesson:
    """Learn labels on top of those that the catalogue has, and return the result without saving it.

    Args:
        folder: The catalogue's folder.
        labels: Labels of any provenance. With none, the gate is set again.
        settings: The settings. If they name an LLM, it is asked about the labelled traffic to fit its weights.
        unlabelled: A uniform sample of the traffic that rows were picked from. By default, the last `review --pick`'s.
        max_error: A new budget for the catalogue.
        chat: That LLM, with what it answered when the caller last learned.
    """
    unlabelled = unlabelled or open_store(folder, settings).with_source(UNPICKED)
    revision, trial = try_labels(
        labels,
        lambda some: revise(folder, some, settings, max_error),
        lambda catalog, traffic: judge_of(catalog, traffic, unlabelled, settings),
    )
    catalog = revision.catalog
    rows = labelled_traffic(catalog)
    if not rows or (trial and revision.changes_nothing):
        return Lesson(revision, trial, revision.notes)
    chat = chat or open_remembering_chat(settings)
    if chat:
        chat.forget_failures()
    before = summarise_as_served(EvaluationSet(revision.original, rows, settings, chat), settings)
    evaluation, fitted = _gate_for(revision, rows, unlabelled, settings, chat)
    if fitted:
        after = summarise(evaluation, fitted.gate.with_llm(evaluation.llm_fingerprint))
    else:
        after = summarise_as_served(evaluation, settings)
    lesson = Lesson(revision, trial, revision.notes, before=on_labelled_rows(before), after=on_labelled_rows(after))
    expected = on_all_traffic(after, fitted.forecast) if fitted and fitted.forecast else lesson.after
    calibration = None
    if fitted:
        calibration = calibration_json(catalog, prepare_encoder(catalog, settings).id, fitted.gate, fitted.confidences)
    notes = [*revision.notes, *_on_figures(before, after, fitted)]
    return replace(lesson, notes=notes, calibration=calibration, expected=expected)


def learn_and_save(folder: Path, labels: Sequence[Label], settings: Settings, max_error: float | None = None) -> Lesson:
    """Learn labels and save the result. If someone else changes the catalogue meanwhile, learn on top of that."""

    def learn_once() -> Lesson:
        lesson = learn(folder, labels, settings, max_error=max_error)
        lesson.save()
        return lesson

    return _retrying(learn_once)


def learn_waiting(
    folder: Path, settings: Settings, redis: Redis, chat: RememberingChat | None = None, verdicts: bool = True
) -> Lesson | None:
    """Learn and save all that waits in Redis and on this machine. Return None if none of it is an answer.

    What is not learned keeps waiting where it is. Without `verdicts`, only people's labels are learned.
    """
    return _retrying(lambda: _learn_waiting(folder, settings, redis, chat, verdicts))


def judge_of(catalog: Catalog, traffic: Sequence[Row], unlabelled: Sequence[Row], settings: Settings) -> Judge:
    """Return the judge of changes to a catalogue, given its labelled traffic and a uniform sample of the rest."""
    return Judge(catalog, traffic, unlabelled, settings, lambda rows: _fit_gate(rows, unlabelled, settings).gate)


def rests_on_picked_rows(catalog: Catalog) -> bool:
    """Return whether only `learn` can renew the gate: it has picked rows, and none that `calibrate` saved."""
    return _has_picked_rows(catalog) and not load_traffic(catalog.folder)


def _retrying(work: Callable[[], T]) -> T:
    for _ in range(_RETRIES):
        with suppress(ChangedMeanwhile):
            return work()
    return work()


def _learn_waiting(
    folder: Path, settings: Settings, redis: Redis, chat: RememberingChat | None, verdicts: bool
) -> Lesson | None:
    store = open_store(folder, settings)
    inbox = TrafficSample(redis, settings)
    audit = Audit(redis, settings)
    audit.send(store)
    arrived = inbox.read()
    waiting = [label for label in (*store.waiting(), *arrived) if verdicts or label.source != LLM]
    if not any(label.uses.is_answer for label in waiting):
        return None
    screened = screen_verdicts(waiting, audit.sample.read())
    revision = revise(folder, screened.labels, settings)
    if revision.changes_nothing:
        lesson = Lesson(revision, None, revision.notes)
    else:
        unlabelled = store.with_source(UNPICKED) or audit.sample.openings()[:POOL_ROWS]
        lesson = learn(folder, screened.labels, settings, unlabelled, chat=chat)
    if inbox.any_deleted(label for label in arrived if label.uses.is_answer):
        raise ChangedMeanwhile
    lesson.save()
    inbox.forget(lesson.revision.settled)
    return replace(lesson, screening=screened.notes)


def _gate_for(
    revision: Revision, rows: Sequence[Row], unlabelled: Sequence[Row], settings: Settings, chat: Chat | None
) -> tuple[EvaluationSet, LearnedGate | None]:
    """Return the revised catalogue's evaluation on the labelled rows, and its gate unless those set none."""
    catalog = revision.catalog
    is_fitted = catalog.config.gate == "calibrated"
    if is_fitted and traffic_rows(catalog):
        evaluation = EvaluationSet(catalog, rows, settings, chat, saved=False)
        return evaluation, _fit_gate(evaluation, unlabelled, settings)
    if is_fitted and load_traffic(catalog.folder) and not revision.changes_nothing:
        calibration = calibrate(catalog, rows, settings)
        gate = replace(calibration.gate, fusion=saved_fusion(catalog) or calibration.gate.fusion)
        return calibration.evaluation, LearnedGate(replace(gate, status="estimated", warning=_UNCERTIFIED), None, ())
    return EvaluationSet(catalog, rows, settings, chat), None


def _fit_gate(evaluation: EvaluationSet, unlabelled: Sequence[Row], settings: Settings) -> LearnedGate:
    """Return the gate that learned traffic sets. If rows were picked, it is for the traffic that they came from."""
    catalog = evaluation.catalog
    if not _has_picked_rows(catalog):
        return set_gate(evaluation, (), ())
    labelled = set(evaluation.wordings)
    others = [row for row in unlabelled if wording(row.full_text) not in labelled]
    if len(others) >= _FEWEST_UNLABELLED:
        return set_gate(evaluation, others, ())
    earlier = () if unlabelled else saved_traffic_confidences(catalog, prepare_encoder(catalog, settings).id)
    return set_gate(evaluation, (), earlier)


def _has_picked_rows(catalog: Catalog) -> bool:
    """Return whether some of the rows that set the gate were picked as useful, and not drawn at random."""
    return any(row.source == PICKED for row in traffic_rows(catalog))


def _on_figures(before: Figures, after: Figures, fitted: LearnedGate | None) -> Iterator[str]:
    """Yield the notes that say how to read the figures."""
    yield from error_sources(after)
    if fitted and fitted.gate.context_weights and after.conversations:
        yield f"The context layer was fitted to {counted(after.conversations, 'conversation')}."
    if fitted and fitted.gate.fusion.fingerprint and after.llm:
        yield f"The LLM's weights were fitted. Without it, coverage would be {percent(after.llm.coverage_without)}."
    if after.in_scope == after.rows:
        yield 'No row is labelled "none", so the gate assumes that every request belongs to a scene.'
    elif fitted and not after.in_scope:
        yield (
            'Every row is labelled "none", so the gate assumes that your traffic belongs to no scene, and routes very '
            "little. Before you publish, learn a random sample of all requests too."
        )
    if (after.coverage or 0) < (before.coverage or 0) and (before.error_rate or 0) <= after.max_error:
        yield "Coverage fell, since the gate leaves a margin for how few the labels are. More labels narrow it."
