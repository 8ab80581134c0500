"""What labels change in a catalogue, and writing that to its folder. No other code adds learned rows."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shunter.catalog.files import locked, write_together
from shunter.catalog.loader import LEARNED, load_catalog
from shunter.catalog.model import CODE_SCENE, Catalog, Row
from shunter.catalog.rows import json_lines, read_rows, resolve_labels, scene_of
from shunter.catalog.writer import CatalogDraft
from shunter.compile.saved_calibration import CALIBRATION_FILE
from shunter.errors import CatalogError
from shunter.evaluation.traffic import load_traffic
from shunter.labels.key import example_scenes, key_of, request_key
from shunter.labels.label import Label
from shunter.labels.provenance import LLM, OFFERED, PICKED, TRAFFIC, UNPICKED
from shunter.labels.store import LabelStore, open_store
from shunter.learning.learned_rows import with_labels, without_rivals
from shunter.origin import joined
from shunter.settings import Settings
from shunter.text import counted, quoted

_NAMES_SHOWN = 5


class ChangedMeanwhile(CatalogError):
    """The catalogue or its waiting labels changed after a revision was worked out, so it was not saved."""

    def __init__(self) -> None:
        super().__init__("the catalogue or its labels changed meanwhile, so nothing was saved; try again")


@dataclass(frozen=True, slots=True)
class Revision:
    """A catalogue with labels learned. Nothing changes until `save`.

    Args:
        original: The catalogue as it is in its folder.
        catalog: The catalogue as it will be.
        added: The learned rows that are new or changed.
        examples: The requests that become examples or rejects.
        settled: The labels that no longer wait once it is saved: those learned, and those that they outdate.
        notes: Sentences on labels that were left out.
    """

    original: Catalog
    catalog: Catalog
    added: list[Row]
    examples: list[Label]
    settled: list[Label]
    notes: list[str]
    _draft: CatalogDraft | None
    _rows_before: Sequence[Row]
    _rows_after: Sequence[Row]
    _store: LabelStore
    _stored_answers: set[str]

    @property
    def changes_nothing(self) -> bool:
        return self.catalog == self.original

    def save(self, calibration: str | None = None) -> None:
        """Write the examples, the learned rows and any text for calibration.json, all or none.

        Raises:
            ChangedMeanwhile: Someone has since edited the catalogue, learned, or undone or forgotten an answer.
        """
        folder = self.original.folder
        files: dict[Path, str] = {}
        if self._rows_after != self._rows_before:
            files[folder / LEARNED] = json_lines(self._rows_after)
        if calibration:
            files[folder / CALIBRATION_FILE] = calibration
        with locked(folder), self._store.transaction():
            gone = self._stored_answers - {label.id for label in self._store.waiting()}
            if gone or _read_learned(folder) != self._rows_before or load_catalog(folder) != self.original:
                raise ChangedMeanwhile
            if self._draft:
                self._draft.save(files)
            else:
                write_together(files)
            self._store.mark_learned(self.settled)


def revise(folder: Path, labels: Sequence[Label], settings: Settings, max_error: float | None = None) -> Revision:
    """Return the catalogue in `folder` with the labels learned, each as its provenance allows, and any new budget."""
    store = open_store(folder, settings)
    with locked(folder):
        original = load_catalog(folder)
        rows_before = _read_learned(folder)
    waiting = original.masked(store.waiting())
    given = _completed(prepared(labels, original), waiting)
    current = _current(given, store)

    known = example_scenes(original)
    repeated = [label for label in current if request_key(label) in known]
    fresh = [label for label in current if request_key(label) not in known]
    examples = [label for label in fresh if _becomes_example(label, original)]
    draft = _draft(original, examples, _described_scenes(current, original), max_error)
    edited = draft.catalog() if draft else original
    homeless = [label for label in current if not _has_scenes(label, edited)]
    unusable = [label for label in fresh if _has_scenes(label, edited) and _only_measures(label, edited)]
    left_out = {label.id for label in (*examples, *homeless, *unusable)}
    teaching = [label for label in fresh if label.id not in left_out]

    rows = with_labels(rows_before, teaching, original.redactor)
    rows = without_rivals(rows, examples, load_traffic(folder))
    usable = tuple(row for row in rows if row.scene is None or row.scene in edited.by_name)
    settled = _settled(given, waiting, homeless)
    stored = {label.id for label in waiting} | {label.id for label in given if label.reviewer}
    return Revision(
        original=original,
        catalog=edited.model_copy(update={"learned": usable}),
        added=_added(rows_before, rows),
        examples=examples,
        settled=settled,
        notes=[*_on_examples(repeated, known), *_on_left_out(homeless, unusable, edited)],
        _draft=draft,
        _rows_before=rows_before,
        _rows_after=rows,
        _store=store,
        _stored_answers={label.id for label in settled if label.uses.is_answer and label.id in stored},
    )


def newest_verdict(catalog: Catalog) -> str:
    """Return the key of the LLM's verdict that was learned last, or "" if none was."""
    return next((request_key(row) for row in reversed(catalog.learned) if row.source == LLM), "")


def unlearn_verdicts(folder: Path, after: str) -> None:
    """Delete the LLM's verdicts that were learned after the one with this key. If that one is gone, delete them all."""
    with locked(folder):
        rows = _read_learned(folder)
        places = [place for place, row in enumerate(rows) if row.source == LLM and request_key(row) == after]
        last_kept = max(places, default=-1)
        kept = [row for place, row in enumerate(rows) if row.source != LLM or place <= last_kept]
        if kept != rows:
            write_together({folder / LEARNED: json_lines(kept)})


def _described_scenes(labels: Sequence[Label], catalog: Catalog) -> dict[str, str]:
    """Return the description of each scene that the labels make, if they give one."""
    described = (pair for label in labels for pair in label.new_scenes.items())
    return {name: description for name, description in described if description and name not in catalog.by_name}


def _draft(
    catalog: Catalog, examples: Sequence[Label], descriptions: dict[str, str], max_error: float | None
) -> CatalogDraft | None:
    """Return the edits to the catalogue's YAML files, or None if they stay as they are."""
    if not examples and not descriptions and max_error is None:
        return None
    draft = CatalogDraft(catalog.folder)
    for name, description in descriptions.items():
        draft.set_scene(name, description=description)
    draft.add(examples)
    if max_error is not None:
        draft.set_option("max_error", max_error)
    return draft


def prepared(labels: Sequence[Label], catalog: Catalog) -> list[Label]:
    """Return the labels masked, since they may be older than `redact`, and with scenes spelt as in the catalogue."""
    named = [label.model_copy(update={"scene": scene_of(label.scene)}) for label in catalog.masked(labels)]
    return resolve_labels(named, catalog)


def _read_learned(folder: Path) -> list[Row]:
    """Return all the learned rows. Those of a scene that is gone stay in the file, in case it comes back."""
    path = folder / LEARNED
    return list(read_rows(path).rows) if path.exists() else []


def _completed(labels: Sequence[Label], waiting: Sequence[Label]) -> list[Label]:
    """Return the labels with what is known of their requests: origins, the LLM's answer, and that they were picked."""
    by_key = defaultdict(list)
    for label in {label.id: label for label in (*waiting, *labels)}.values():
        by_key[key_of(label)].append(label)
    known: dict[str, dict[str, object]] = {}
    for key, same in by_key.items():
        answers = [label.llm for label in same if label.llm]
        known[key] = {"origin": joined(*(label.origin for label in same)), "llm": answers[-1] if answers else None}
    picked = {key_of(label) for label in waiting if label.source == OFFERED}
    completed = []
    for label in labels:
        key = key_of(label)
        source = PICKED if label.source == TRAFFIC and key in picked else label.source
        completed.append(label.model_copy(update={**known[key], "source": source}))
    return completed


def _current(labels: Sequence[Label], store: LabelStore) -> list[Label]:
    """Return the answers that count: a person's before the LLM's, and a later one before an earlier one.

    The repeats in a file of traffic all count, since they show how common a request is.
    """
    answers = [label for label in labels if label.uses.is_answer]
    best = {key_of(label): label for label in sorted(answers, key=_authority)}
    learned = store.learned_times()
    current = []
    for label in answers:
        key = key_of(label)
        is_repeat = label.uses.sets_gate and _authority(label) == _authority(best[key])
        if (label is best[key] or is_repeat) and label.time >= learned.get(key, 0):
            current.append(label)
    return current


def _authority(label: Label) -> tuple[bool, float]:
    return label.uses.by_person, label.time


def _becomes_example(label: Label, catalog: Catalog) -> bool:
    """Return whether a label is written into a scene's file. A new scene needs examples, so its labels are."""
    makes_scene = label.scene in label.new_scenes and label.scene not in catalog.by_name and not label.other_scenes
    return label.uses.quoted or (makes_scene and label.uses.teaches)


def _has_scenes(label: Label, catalog: Catalog) -> bool:
    return all(scene in catalog.by_name or scene == CODE_SCENE for scene in label.scenes)


def _only_measures(label: Label, catalog: Catalog) -> bool:
    """Return whether an answer cannot train: it has several scenes, is about code, or lacks its conversation."""
    about_code = label.scene is not None and label.scene not in catalog.by_name
    return about_code or bool(label.other_scenes) or not (label.uses.teaches or label.uses.sets_gate)


def _settled(given: Sequence[Label], waiting: Sequence[Label], homeless: Sequence[Label]) -> list[Label]:
    """Return the labels that are done with, oldest first.

    Picks stay until they expire, since the gate is set for the traffic that they came from.
    """
    answers = sorted((label for label in given if label.uses.is_answer), key=_authority)
    decided = {key_of(label): _authority(label) for label in answers}
    for label in homeless:
        decided.pop(key_of(label), None)
    settled = []
    for label in {label.id: label for label in (*waiting, *given)}.values():
        deciding = decided.get(key_of(label))
        if deciding is None or label.source in (OFFERED, UNPICKED):
            continue
        if not label.uses.by_person or _authority(label) <= deciding:
            settled.append(label)
    return sorted(settled, key=lambda label: label.time)


def _added(before: Sequence[Row], after: Sequence[Row]) -> list[Row]:
    old = Counter((request_key(row), row.scene, row.source) for row in before)
    added = []
    for row in after:
        identity = (request_key(row), row.scene, row.source)
        old[identity] -= 1
        if old[identity] < 0:
            added.append(row)
    return added


def _on_examples(repeated: Sequence[Label], scenes: dict[str, str | None]) -> Iterator[str]:
    by_people = [label for label in repeated if label.uses.by_person]
    disputed = [label for label in by_people if label.scene != scenes[request_key(label)]]
    if by_people:
        yield f"Left out {counted(len(by_people), 'row')} that the catalogue has as examples."
    if disputed:
        yield (
            f"{len(disputed):,} of those have another label there, such as {quoted(disputed[0].full_text)}; "
            "move them to correct it."
        )


def _on_left_out(homeless: Sequence[Label], unusable: Collection[Label], catalog: Catalog) -> Iterator[str]:
    if homeless:
        missing = dict.fromkeys(scene for label in homeless for scene in label.scenes if scene not in catalog.by_name)
        names = ", ".join(map(quoted, list(missing)[:_NAMES_SHOWN]))
        yield f"{counted(len(homeless), 'label')} will keep waiting, since the catalogue has no scene {names}."
    if unusable:
        yield (
            f"{counted(len(unusable), 'label')} will not train: those with several scenes or about code, and "
            "follow-ups without their conversation."
        )
