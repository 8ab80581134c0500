"""`shunter import`: turning labelled rows and other routers' files into a catalogue."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shunter.catalog.holdout import HOLDOUT, hold_out
from shunter.catalog.labels import label_key, scene_names
from shunter.catalog.loader import enclosing_catalog
from shunter.catalog.model import Row
from shunter.catalog.other_routers import holds_routes, read_routes
from shunter.catalog.rows import json_lines, read_rows, resolve_labels, scene_of
from shunter.catalog.writer import CatalogDraft
from shunter.errors import CatalogError
from shunter.text import clean, counted, fold

# Label keys that often mean "no scene". Each could also be a real scene, so they get a note and are not converted.
_CATCH_ALL_LABELS = {
    "outofscope",
    "out-of-scope",
    "oos",
    "other",
    "unknown",
    "fallback",
    "nlufallback",
    "null",
    "n/a",
    "-",
}


@dataclass
class ImportedRows:
    """The rows and scene descriptions read from some files, with notes for the user on what was skipped."""

    rows: list[Row] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class PendingImport:
    """An import that has been computed but not yet written, with the counts to report."""

    draft: CatalogDraft
    other_files: Mapping[Path, str]
    added: int
    repeated: int
    held: int
    new_scenes: Sequence[str]
    notes: Sequence[str]

    def save(self) -> None:
        self.draft.save(self.other_files)


def read_files(paths: Sequence[Path], text_column: str, scene_column: str) -> ImportedRows:
    """Read row files and other routers' files. Raise `CatalogError` if they hold no labelled row."""
    imported = ImportedRows()
    for path in paths:
        if holds_routes(path):
            _add_routes(imported, path)
        else:
            _add_rows(imported, path, text_column, scene_column)
    if not imported.rows:
        raise CatalogError(
            "\n".join(["there is nothing to import: no row has both a text and a label", *imported.notes])
        )
    return imported


def prepare_import(
    imported: ImportedRows, folder: Path, encoder: str | None = None, holdout: float = 0
) -> PendingImport:
    """Work out how the imported rows change the catalogue in `folder`, which need not exist. Nothing is written."""
    if parent := enclosing_catalog(folder):
        raise CatalogError(f"{folder} is part of a catalogue; give --into its folder, {parent}")
    if folder.exists() and not folder.is_dir():
        raise CatalogError(f"{folder} is a file; give --into a folder")
    if not 0 <= holdout < 1:
        raise CatalogError(f"--holdout is a fraction below 1, such as 0.2, not {holdout:g}")
    draft = CatalogDraft(folder)
    before = draft.catalog()
    names = scene_names((row.scene for row in imported.rows if row.scene is not None), before.by_name)
    if not (names or before.scenes or before.config.repos):
        raise CatalogError("every row is out of scope (null or 'none'), so there is no scene to make")
    rows = resolve_labels(imported.rows, before)
    held = hold_out(rows, holdout, before.rows(), _saved_holdout(folder)) if holdout else []
    held_texts = {fold(row.text) for row in held}
    kept = [row for row in rows if fold(row.text) not in held_texts]
    added = draft.add(kept, {names[label]: text for label, text in imported.descriptions.items()})
    if encoder is not None:
        # The user's path is relative to the working directory, but catalog.yaml's would be relative to the catalogue.
        draft.set_option("encoder", str(Path(encoder).resolve()) if encoder and Path(encoder).is_dir() else encoder)
    other_files = {folder / HOLDOUT: json_lines(held)} if holdout else {}
    new = sorted({row.scene for row in kept if row.scene is not None} - before.by_name.keys())
    notes = [*imported.notes, *_spelling_notes(names), *_catch_all_notes(new)]
    return PendingImport(draft, other_files, added, len(kept) - added, len(held), new, notes)


def _add_rows(imported: ImportedRows, path: Path, text_column: str, scene_column: str) -> None:
    file = read_rows(path, text_column, scene_column)
    imported.rows += file.rows
    if file.unlabelled:
        skipped = counted(file.unlabelled, "row")
        imported.notes.append(f"{path}: skipped {skipped} with a blank label (out of scope is the label 'none')")
    if file.textless:
        imported.notes.append(f"{path}: skipped {counted(file.textless, 'row')} with a blank text")


def _add_routes(imported: ImportedRows, path: Path) -> None:
    for route in read_routes(path):
        texts = list(filter(clean, route.examples))
        if not clean(route.name) or not (texts or clean(route.description)):
            imported.notes.append(f"{path}: skipped {route.name!r}, which lacks a name or examples")
            continue
        if not texts:
            imported.notes.append(f"{path}: {route.name!r} has no examples, so its description stands in for one")
        scene = scene_of(route.name)
        imported.rows += [Row(text=text, scene=scene) for text in texts or [route.description]]
        if scene is not None and route.description:
            imported.descriptions.setdefault(scene, route.description)


def _saved_holdout(folder: Path) -> Sequence[Row]:
    return read_rows(folder / HOLDOUT).rows if (folder / HOLDOUT).exists() else ()


def _catch_all_notes(names: Sequence[str]) -> list[str]:
    return [
        f"{name!r} became a scene with its own queue. If it means that no agent owns these texts, "
        "move them to rejects.yaml and delete its file; in a row file that label is 'none'"
        for name in names
        if label_key(name) in _CATCH_ALL_LABELS
    ]


def _spelling_notes(names: Mapping[str, str]) -> list[str]:
    merged = defaultdict(list)
    for label, name in names.items():
        if label != name:
            merged[name].append(repr(label))
    return [
        f"took {', '.join(labels)} to mean {name!r}: they differ only in case, spacing or a full stop"
        for name, labels in merged.items()
    ]
