"""From labelled rows and other routers' files to a catalogue."""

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

# What other tools and people write for "no scene", as label keys. Each could also be a real scene, so none is guessed.
_LIKE_NONE = {"outofscope", "out-of-scope", "oos", "other", "unknown", "fallback", "nlufallback", "null", "n/a", "-"}


@dataclass
class ImportedRows:
    """What a set of files holds, and what the user should know about how it was read."""

    rows: list[Row] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Import:
    """An import that is ready to be written."""

    draft: CatalogDraft
    others: Mapping[Path, str]
    added: int
    repeated: int
    held: int
    new_scenes: Sequence[str]
    remarks: Sequence[str]

    def save(self) -> None:
        self.draft.save(self.others)


def read_files(paths: Sequence[Path], text_column: str, scene_column: str) -> ImportedRows:
    intake = ImportedRows()
    for path in paths:
        if holds_routes(path):
            _take_routes(intake, path)
        else:
            _take_rows(intake, path, text_column, scene_column)
    if not intake.rows:
        raise CatalogError(
            "\n".join(["there is nothing to import: no row has both a text and a label", *intake.remarks])
        )
    return intake


def prepare_import(intake: ImportedRows, folder: Path, encoder: str | None = None, holdout: float = 0) -> Import:
    if around := enclosing_catalog(folder):
        raise CatalogError(f"{folder} is part of a catalogue; give --into its folder, {around}")
    if folder.exists() and not folder.is_dir():
        raise CatalogError(f"{folder} is a file; give --into a folder")
    if not 0 <= holdout < 1:
        raise CatalogError(f"--holdout is a fraction below 1, such as 0.2, not {holdout:g}")
    draft = CatalogDraft(folder)
    before = draft.catalog()
    names = scene_names((row.scene for row in intake.rows if row.scene is not None), before.by_name)
    if not (names or before.scenes or before.config.repos):
        raise CatalogError("every row is out of scope (null or 'none'), so there is no scene to make")
    rows = resolve_labels(intake.rows, before)
    held = hold_out(rows, holdout, before.rows(), _held_so_far(folder)) if holdout else []
    aside = {fold(row.text) for row in held}
    kept = [row for row in rows if fold(row.text) not in aside]
    added = draft.add(kept, {names[label]: text for label, text in intake.descriptions.items()})
    if encoder is not None:
        # In catalog.yaml a relative path would start from the catalogue, and not from where the user stands.
        draft.set_option("encoder", str(Path(encoder).resolve()) if encoder and Path(encoder).is_dir() else encoder)
    others = {folder / HOLDOUT: json_lines(held)} if holdout else {}
    new = sorted({row.scene for row in kept if row.scene is not None} - before.by_name.keys())
    remarks = [*intake.remarks, *_respellings(names), *_catch_alls(new)]
    return Import(draft, others, added, len(kept) - added, len(held), new, remarks)


def _take_rows(intake: ImportedRows, path: Path, text_column: str, scene_column: str) -> None:
    file = read_rows(path, text_column, scene_column)
    intake.rows += file.rows
    if file.unlabelled:
        skipped = counted(file.unlabelled, "row")
        intake.remarks.append(f"{path}: skipped {skipped} with a blank label (out of scope is the label 'none')")
    if file.textless:
        intake.remarks.append(f"{path}: skipped {counted(file.textless, 'row')} with a blank text")


def _take_routes(intake: ImportedRows, path: Path) -> None:
    for route in read_routes(path):
        texts = list(filter(clean, route.examples))
        if not clean(route.name) or not (texts or clean(route.description)):
            intake.remarks.append(f"{path}: skipped {route.name!r}, which lacks a name or examples")
            continue
        if not texts:
            intake.remarks.append(f"{path}: {route.name!r} has no examples, so its description stands in for one")
        scene = scene_of(route.name)
        intake.rows += [Row(text=text, scene=scene) for text in texts or [route.description]]
        if scene is not None and route.description:
            intake.descriptions.setdefault(scene, route.description)


def _held_so_far(folder: Path) -> Sequence[Row]:
    return read_rows(folder / HOLDOUT).rows if (folder / HOLDOUT).exists() else ()


def _catch_alls(names: Sequence[str]) -> list[str]:
    return [
        f"{name!r} became a scene with its own queue. If it means that no agent owns these texts, "
        "move them to rejects.yaml and delete its file; in a row file that label is 'none'"
        for name in names
        if label_key(name) in _LIKE_NONE
    ]


def _respellings(names: Mapping[str, str]) -> list[str]:
    merged = defaultdict(list)
    for label, name in names.items():
        if label != name:
            merged[name].append(repr(label))
    return [
        f"took {', '.join(labels)} to mean {name!r}: they differ only in case, spacing or a full stop"
        for name, labels in merged.items()
    ]
