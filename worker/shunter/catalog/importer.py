"""`shunter import`: turning labelled rows and other routers' files into a catalogue."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shunter.catalog.files import locked
from shunter.catalog.holdout import HOLDOUT, hold_out
from shunter.catalog.labels import label_key, scene_names
from shunter.catalog.loader import enclosing_catalog
from shunter.catalog.model import Catalog, Row
from shunter.catalog.other_routers import holds_routes, rasa_files, read_routes
from shunter.catalog.rows import json_lines, read_rows, resolve_labels, scene_of
from shunter.catalog.writer import CatalogDraft
from shunter.errors import CatalogError
from shunter.text import clean, counted, fold

# Labels that often mean "no scene", as `label_key` gives them and without hyphens. Each could also be a real scene, so
# they get a note and are not converted.
_CATCH_ALL_LABELS = {
    *("outofscope", "oos", "outofdomain", "ood", "offtopic", "other", "others", "misc", "unknown"),
    *("fallback", "nlufallback", "defaultfallbackintent", "nomatch", "nointent", "none", "null", "n/a", ""),
}


@dataclass
class ImportedRows:
    """The rows and scene descriptions read from some files, with notes for the user on what was skipped."""

    rows: list[Row] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class ImportResult:
    """What an import did: how many rows it added, skipped as repeats and held out, and notes for the user."""

    added: int
    repeated: int
    held: int
    new_scenes: Sequence[str]
    notes: Sequence[str]


def read_files(paths: Sequence[Path], text_column: str, scene_column: str) -> ImportedRows:
    """Read row files, other routers' files and Rasa folders. Raise `CatalogError` if they hold no labelled row."""
    imported = ImportedRows()
    for path in [file for given in paths for file in (given.is_dir() and rasa_files(given)) or [given]]:
        if holds_routes(path):
            _add_routes(imported, path, in_folder=path not in paths)
        else:
            _add_rows(imported, path, text_column, scene_column)
    if not imported.rows:
        raise CatalogError(
            "\n".join(["there is nothing to import: no row has both a text and a label", *imported.notes])
        )
    return imported


def import_rows(
    imported: ImportedRows,
    folder: Path,
    encoder: str | None = None,
    holdout: float = 0,
    check: Callable[[Catalog], object] = lambda catalog: None,
) -> ImportResult:
    """Add the imported rows to the catalogue in `folder`, which need not exist.

    Args:
        imported: The rows.
        folder: The catalogue's folder.
        encoder: The encoder to set in catalog.yaml, if any.
        holdout: The share of each scene's rows to keep out of the catalogue.
        check: Is called with the resulting catalogue before anything is written, and may raise to stop the import.

    Raises:
        CatalogError: An argument or the resulting catalogue is not valid.
    """
    if parent := enclosing_catalog(folder):
        raise CatalogError(f"{folder} is part of a catalogue; give --into its folder, {parent}")
    if folder.exists() and not folder.is_dir():
        raise CatalogError(f"{folder} is a file; give --into a folder")
    if not 0 <= holdout < 1:
        raise CatalogError(f"--holdout is a fraction below 1, such as 0.2, not {holdout:g}")
    check(_draft_import(imported, folder, encoder, holdout)[0].catalog())
    # The check may take minutes to fetch an encoder, so it runs without the lock and the files are then read again.
    with locked(folder):
        draft, other_files, result = _draft_import(imported, folder, encoder, holdout)
        draft.save(other_files)
    return result


def _draft_import(
    imported: ImportedRows, folder: Path, encoder: str | None, holdout: float
) -> tuple[CatalogDraft, dict[Path, str], ImportResult]:
    """Return the edited catalogue, the other files to write with it, and the result. Nothing is written."""
    draft = CatalogDraft(folder)
    before = draft.catalog()
    names = scene_names((row.scene for row in imported.rows if row.scene is not None), before.by_name)
    if not (names or before.scenes or before.config.repos):
        raise CatalogError("every row is out of scope (null or 'none'), so there is no scene to make")
    rows = resolve_labels(before.masked(imported.rows), before)
    held = hold_out(rows, holdout, before.rows(), _saved_holdout(folder)) if holdout else []
    held_texts = {fold(row.full_text) for row in held}
    kept = [row for row in rows if fold(row.full_text) not in held_texts]
    added = draft.add(kept, {names[label]: text for label, text in imported.descriptions.items()})
    if encoder is not None:
        # The user's path is relative to the working directory, but catalog.yaml's would be relative to the catalogue.
        draft.set_option("encoder", str(Path(encoder).resolve()) if encoder and Path(encoder).is_dir() else encoder)
    other_files = {folder / HOLDOUT: json_lines(held)} if holdout else {}
    new = sorted({row.scene for row in kept if row.scene is not None} - before.by_name.keys())
    notes = [*imported.notes, *_spelling_notes(names), *_catch_all_notes(new)]
    return draft, other_files, ImportResult(added, len(kept) - added, len(held), new, notes)


def _add_rows(imported: ImportedRows, path: Path, text_column: str, scene_column: str) -> None:
    file = read_rows(path, text_column, scene_column)
    imported.rows += file.rows
    if file.unlabelled:
        skipped = counted(file.unlabelled, "row")
        imported.notes.append(f"{path}: skipped {skipped} with a blank label (out of scope is the label 'none')")
    if file.textless:
        imported.notes.append(f"{path}: skipped {counted(file.textless, 'row')} with a blank text")


def _add_routes(imported: ImportedRows, path: Path, in_folder: bool) -> None:
    routes = read_routes(path, in_folder)
    if not routes:
        imported.notes.append(f"{path}: skipped, since it has no intents with examples")
    for route in routes:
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
        if _is_catch_all(name)
    ]


def _is_catch_all(name: str) -> bool:
    # Rasa writes a retrieval intent as `out_of_scope/other`, where the first part says what kind it is.
    keys = {label_key(part).replace("-", "") for part in (name, name.strip("/").partition("/")[0])}
    return any(key in _CATCH_ALL_LABELS or "outofscope" in key for key in keys)


def _spelling_notes(names: Mapping[str, str]) -> list[str]:
    merged = defaultdict(list)
    for label, name in names.items():
        if label != name:
            merged[name].append(repr(label))
    return [
        f"took {', '.join(labels)} to mean {name!r}: they differ only in case, spacing or a full stop"
        for name, labels in merged.items()
    ]
