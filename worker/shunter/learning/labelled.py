"""`shunter learn FILE`: learns from labelled traffic, and sets the gate from out-of-fold scores of the same rows."""

import logging
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from shunter.catalog.files import locked, write_together
from shunter.catalog.loader import LEARNED, load_catalog
from shunter.catalog.model import CODE_SCENE, Catalog, Row
from shunter.catalog.rows import json_lines, resolve_labels
from shunter.catalog.writer import set_option
from shunter.compile.build import compile_catalog
from shunter.compile.saved_calibration import CALIBRATION_FILE, calibration_json, saved_traffic_confidences
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import CatalogError
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.figures import Figures, summarise
from shunter.evaluation.forecast import Forecast
from shunter.evaluation.learned_gate import fit_learned_gate
from shunter.evaluation.summary import error_sources, percent
from shunter.evaluation.traffic import check_unknown_labels, labelled_traffic, load_traffic, read_labelled, wording
from shunter.evaluation.units import turns_by_conversation
from shunter.labels.names import likely_mistake
from shunter.labels.provenance import FOLLOW_UP, PICKED, TRAFFIC
from shunter.layers.gate import Gate
from shunter.learning.learned_rows import example_labels
from shunter.learning.picking import PickPool
from shunter.learning.review_queue import ReviewQueue, request_key
from shunter.learning.sheet import AUDITED, SCENE_SEPARATOR, unmarked
from shunter.learning.traffic_estimate import FEWEST_UNLABELLED, TrafficEstimate, advise
from shunter.router.cascade import load_gate
from shunter.settings import Settings
from shunter.text import counted, quoted
from shunter.training.catalog_rows import traffic_rows

log = logging.getLogger(__name__)

# Rows from these sources were chosen by the router's own doubts or mistakes, so they teach but do not set the gate.
_BIASED_SOURCES = ("fallback", "llm", "correction", "feedback")
# The sources in the sheets that Shunter exports, whose CSV cells may be marked as text.
_SHEET_SOURCES = (PICKED, AUDITED, *_BIASED_SOURCES)
_MISTAKES_SHOWN = 10
_ONLY_NONE = (
    "Every row is labelled `none`, so the gate assumes that your traffic belongs to no scene, and routes very little. "
    "Before you publish, learn a random sample of all requests too."
)


@dataclass(frozen=True, slots=True)
class LabelsLearned:
    """What learning the labels does. Nothing changes until `save`.

    Args:
        original: The catalogue as it is.
        catalog: The catalogue with the labels learned.
        gate: Its gate.
        calibration: The text of its calibration.json, or None if the labels are too few to set the gate.
        new_rows: How many of the labels are new or changed.
        before: The figures of the router in force on all labelled rows.
        after: The out-of-fold figures on the same rows.
        notes: Sentences on rows that were left out and on how far the figures hold.
    """

    original: Catalog
    catalog: Catalog
    gate: Gate
    calibration: str | None
    new_rows: int
    before: TrafficEstimate
    after: TrafficEstimate
    notes: list[str]

    def save(self, with_max_error: bool = False) -> None:
        """Write the learned rows and the gate into the catalogue's folder, both or neither, then any `max_error`."""
        save_learning(self.original, self.catalog, self.calibration)
        if with_max_error:
            set_option(self.catalog.folder, "max_error", self.catalog.config.max_error)


def read_labels(paths: Sequence[Path], catalog: Catalog, text_column: str, scene_column: str) -> list[Row]:
    """Return the files' labelled rows. A label that names no scene means out of scope, unless it looks like a slip."""
    rows = read_labelled(paths, text_column, scene_column)
    rows = resolve_labels([unmarked(row) if row.source in _SHEET_SOURCES else row for row in rows], catalog)
    if left_out := sum(_only_measures(row, catalog) for row in rows):
        log.warning(f"left out {counted(left_out, 'audited row')}: follow-ups, code and several scenes do not train")
        rows = [row for row in rows if not _only_measures(row, catalog)]
    unknown = dict.fromkeys(row.scene for row in rows if row.scene is not None and row.scene not in catalog.by_name)
    if mistakes := [f"  {mistake}" for label in unknown if (mistake := likely_mistake(label, catalog.by_name))]:
        advice = "Correct them, or leave a cell blank if you cannot tell."
        raise CatalogError("\n".join(["nothing was learned, because:", *mistakes[:_MISTAKES_SHOWN], advice]))
    check_unknown_labels(rows, catalog)
    return [row if row.scene in catalog.by_name else row.model_copy(update={"scene": None}) for row in rows]


def learn_labels(
    catalog: Catalog, labels: Sequence[Row], settings: Settings, unlabelled: Sequence[Row] | None = None
) -> LabelsLearned:
    """Learn the labels on top of those that the catalogue has, and return the result without saving it.

    Args:
        catalog: The catalogue.
        labels: Requests with their scenes. The source `picked` marks those that were not drawn at random.
        settings: The settings.
        unlabelled: The traffic that rows were picked from. By default it is that of the last `review --pick`.

    Raises:
        CatalogError: The gate is fixed, or every label is an example already.
    """
    if catalog.config.gate != "calibrated":
        raise CatalogError("catalog.yaml sets a fixed gate, which cannot learn; change it to `gate: calibrated`")
    labels = ReviewQueue(catalog.folder, settings).with_origins(labels, catalog)
    fresh, notes = _without_examples(PickPool(catalog.folder, settings).mark_picked(labels), catalog)
    updated = _with_labels(catalog, fresh)
    rows = labelled_traffic(updated) or fresh
    if not rows:
        raise CatalogError("every row is an example of the catalogue already; label real requests instead")
    before = EvaluationSet(catalog, rows, settings)
    # Too few labels set no gate. A saved one then lapses, but may still be in force.
    after = EvaluationSet(updated, rows, settings, saved=not traffic_rows(updated))
    gate, calibration, forecast = after.gate, None, None
    if traffic_rows(updated):
        gate, calibration, forecast = set_gate(catalog, after, settings, unlabelled)
    figures = summarise(after, gate)
    notes = [*_on_picked_rows(updated, forecast), *notes, *error_sources(figures)]
    if gate.context_weights and calibration:
        notes.append(f"The context layer was fitted to {counted(figures.conversations, 'conversation')}.")
    if figures.in_scope == figures.rows:
        notes.append("No row is labelled `none`, so the gate assumes that every request belongs to a scene.")
    elif calibration and not figures.in_scope:
        notes.append(_ONLY_NONE)
    new_rows = (Counter(map(_label_key, updated.learned)) - Counter(map(_label_key, catalog.learned))).total()
    estimates = _estimate(summarise(before)), _estimate(figures, forecast)
    if (estimates[1].coverage or 0) < (estimates[0].coverage or 0) and (estimates[0].error or 0) <= gate.max_error:
        notes.append("Coverage fell, since the gate leaves a margin for how few the labels are. More labels narrow it.")
    return LabelsLearned(catalog, updated, gate, calibration, new_rows, *estimates, notes)


def set_gate(
    original: Catalog, evaluation: EvaluationSet, settings: Settings, unlabelled: Sequence[Row] | None = None
) -> tuple[Gate, str, Forecast | None]:
    """Return the gate for the evaluation's catalogue, the text of its calibration.json, and any forecast."""
    catalog, labelled = evaluation.catalog, set(evaluation.wordings)
    encoder_id = prepare_encoder(catalog, settings).id
    others: list[Row] = []
    earlier: tuple[float, ...] = ()
    if _has_picked_rows(catalog):
        pool = PickPool(catalog.folder, settings).others() if unlabelled is None else unlabelled
        others = [row for row in pool if wording(row.full_text) not in labelled]
        earlier = () if pool else saved_traffic_confidences(catalog, encoder_id)
    fitted = fit_learned_gate(evaluation, others if len(others) >= FEWEST_UNLABELLED else (), earlier)
    gate = with_saved_llm_policy(fitted.gate, original, settings)
    return gate, calibration_json(catalog, encoder_id, gate, fitted.confidences), fitted.forecast


def with_saved_llm_policy(gate: Gate, original: Catalog, settings: Settings) -> Gate:
    """Return the gate with the original's policy on whether and when to ask the LLM. Measuring it again costs calls."""
    llm = load_gate(compile_catalog(original, settings), None).llm
    return replace(gate, llm=llm if not llm or llm.decides else replace(llm, fallback_rate=gate.fallback_rate))


def _has_picked_rows(catalog: Catalog) -> bool:
    """Return whether some of the rows that set the gate were picked as useful, and not drawn at random."""
    return any(row.source == PICKED for row in traffic_rows(catalog))


def rests_on_picked_rows(catalog: Catalog) -> bool:
    """Return whether only `learn_labels` can renew the gate: it has picked rows, and none that `calibrate` saved."""
    return _has_picked_rows(catalog) and not load_traffic(catalog.folder)


def save_learning(original: Catalog, updated: Catalog, calibration: str | None) -> None:
    """Write the updated catalogue's learned rows and any calibration, unless someone else has learned meanwhile."""
    folder = updated.folder
    with locked(folder):
        if load_catalog(folder).learned != original.learned:
            raise CatalogError(f"{folder / LEARNED} changed meanwhile, so nothing was saved; run `shunter learn` again")
        gate = {folder / CALIBRATION_FILE: calibration} if calibration else {}
        write_together({folder / LEARNED: json_lines(updated.learned), **gate})


def _on_picked_rows(catalog: Catalog, forecast: Forecast | None) -> Iterator[str]:
    """Yield the notes that say how to read figures from picked rows."""
    if _has_picked_rows(catalog):
        yield "Picked rows are harder than most traffic, so their error rate can be over the budget."
    if forecast:
        yield (
            f"On traffic like the {counted(forecast.rows, 'request')} that they were picked from, expect "
            f"a coverage of {percent(forecast.coverage)} and an error rate of {percent(forecast.error)}."
        )


def _only_measures(row: Row, catalog: Catalog) -> bool:
    """Return whether a row of an audit sheet is no example of one scene, or of what to reject."""
    if row.source == AUDITED and row.scene is not None and row.scene not in catalog.by_name:
        return SCENE_SEPARATOR in row.scene or row.scene == CODE_SCENE
    return row.source == FOLLOW_UP and not row.conversation


def _without_examples(labels: Sequence[Row], catalog: Catalog) -> tuple[list[Row], list[str]]:
    """Return the labels that are not examples or rejects of the catalogue, and notes on the others."""
    examples = example_labels(catalog)
    fresh: list[Row] = []
    repeated: list[Row] = []
    for row in labels:
        is_example = not row.conversation and request_key(row.full_text) in examples
        (repeated if is_example else fresh).append(row)
    notes = [f"Left out {counted(len(repeated), 'row')} that the catalogue has as examples."] if repeated else []
    if disputed := [row for row in repeated if examples[request_key(row.full_text)] != row.scene]:
        example = quoted(disputed[0].full_text)
        notes.append(
            f"{len(disputed):,} of those have another label there, such as {example}; move them to correct it."
        )
    return fresh, notes


def _with_labels(catalog: Catalog, labels: Sequence[Row]) -> Catalog:
    """Return the catalogue with the labels learned. They replace all that was learned of the same requests.

    Repeats among the labels are kept, since they show how common a request is. Of a conversation, only the turns
    that open a topic train the fuzzy layer.
    """
    follow_ups = _follow_ups(labels)

    def source(index: int, row: Row) -> str:
        if index in follow_ups:
            return FOLLOW_UP
        return PICKED if row.source == PICKED else "correction" if row.source in _BIASED_SOURCES else TRAFFIC

    replaced = set(map(_request_key, labels))
    kept = (row for row in catalog.learned if _request_key(row) not in replaced)
    learned = (*kept, *(row.model_copy(update={"source": source(index, row)}) for index, row in enumerate(labels)))
    return catalog.model_copy(update={"learned": learned})


def _follow_ups(labels: Sequence[Row]) -> set[int]:
    """Return the indices of the turns that go on with the topic of the turn before.

    `none` after `none` may be a greeting and then a request that no scene owns, which must train. So it counts only
    if the same words follow up on a scene in another conversation.
    """
    same_label = {
        index: labels[index]
        for turns in turns_by_conversation(labels).values()
        for before, index in pairwise(turns)
        if labels[before].scene == labels[index].scene
    }
    in_scope = {wording(row.full_text) for row in same_label.values() if row.scene}
    return {index for index, row in same_label.items() if wording(row.full_text) in in_scope}


def _request_key(row: Row) -> Hashable:
    return row.conversation, request_key(row.full_text)


def _label_key(row: Row) -> Hashable:
    return _request_key(row), row.scene


def _estimate(figures: Figures, forecast: Forecast | None = None) -> TrafficEstimate:
    advice = advise(figures.rows, figures.coverage, forecast)
    return TrafficEstimate(figures.rows, figures.coverage, figures.error_rate, figures.error_interval, forecast, advice)
