"""Reading labels from users' own files and from the sheets that Shunter exported."""

import logging
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from shunter.catalog.labels import label_key
from shunter.catalog.loader import LEARNED
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import read_records, read_rows, resolve_labels
from shunter.errors import CatalogError
from shunter.evaluation.traffic import check_unknown_labels
from shunter.labels.label import Label, given_now
from shunter.labels.names import check_labels
from shunter.labels.provenance import (
    AUDIT,
    AUDITED_FOLLOW_UP,
    CLARIFIED,
    CORRECTION,
    FALLBACK,
    FOLLOW_UP,
    LLM,
    PICKED,
    REVIEWED,
    TRAFFIC,
)
from shunter.learning.audit import label_choices
from shunter.review.sheets.writing import SCENE_SEPARATOR, unmarked
from shunter.text import counted

log = logging.getLogger(__name__)

_DECISION_ID = re.compile(r".+-[0-9a-f]{12}")
# A sheet of clusters shows what was said of each request so far. A person's answer to it is none of those.
_HINTS = (FALLBACK, LLM, CLARIFIED, CORRECTION)
_OWN_COLUMNS = ("suggested", "cluster")
# The provenance of an answer in the other sheets, by its `source` there.
_PROVENANCE = {AUDIT: AUDIT, FOLLOW_UP: AUDITED_FOLLOW_UP, PICKED: PICKED}


def read_labels(paths: Sequence[Path], text_column: str = "text", scene_column: str = "scene") -> list[Label]:
    """Return the labels in files. Those in a user's own file are traffic, whatever its `source` column says."""
    labels = []
    skipped = 0
    for path in paths:
        file = read_rows(path, text_column, scene_column)
        labels += _with_provenance(file.rows, path)
        skipped += file.unlabelled + file.textless
    if skipped:
        log.warning(f"skipped {counted(skipped, 'row')} with a blank label or text")
    if not labels:
        raise CatalogError(f"{paths[0]} has no labelled rows; give each text its scene, or `none` if out of scope")
    return given_now(labels)


def read_sheet(path: Path) -> list[Label]:
    """Return the answers in a sheet that Shunter exported, whichever of its columns are left. There may be none."""
    return given_now(_sheet_answers(read_rows(path).rows, path))


def for_catalog(labels: Sequence[Label], catalog: Catalog, new_scenes: Collection[str] = ()) -> list[Label]:
    """Return the labels with the catalogue's scenes. Any other name means out of scope, unless it is in `new_scenes`.

    Raises:
        CatalogError: A label looks like a typo or a non-answer, or none of them names a scene.
    """
    labels = resolve_labels([_split(label, catalog) for label in labels], catalog)
    known = label_choices(catalog)
    check_labels((scene for label in labels for scene in label.scenes), known, new_scenes)
    made = set(map(label_key, new_scenes))
    checked = []
    unknown = []
    for label in labels:
        if label.scene is None or label.scene in known:
            checked.append(label)
        elif label_key(label.scene) in made:
            checked.append(label.model_copy(update={"new_scenes": {label.scene: ""}}))
        else:
            checked.append(label.model_copy(update={"scene": None, "other_scenes": ()}))
            unknown.append(label)
    check_unknown_labels([*unknown, *(label for label in labels if label.scene in catalog.by_name)], catalog)
    return checked


def _with_provenance(rows: Sequence[Row], path: Path) -> list[Label]:
    if path.name == LEARNED:
        return [Label.of(row, row.source or REVIEWED) for row in rows]
    if any(row.source for row in rows) and _is_sheet(path):
        return _sheet_answers(rows, path)
    return [Label.of(row, TRAFFIC) for row in rows]


def _sheet_answers(rows: Sequence[Row], path: Path) -> list[Label]:
    if path.suffix.lower() == ".csv":
        rows = [unmarked(row) for row in rows]
    labels = []
    for row in rows:
        label = Label.of(row, _PROVENANCE.get(row.source or "", REVIEWED))
        if label.source == AUDITED_FOLLOW_UP:
            # It says nothing about another request with the same words.
            label = label.model_copy(update={"key": label.id})
        labels.append(label)
    return labels


def _is_sheet(path: Path) -> bool:
    """Return whether Shunter exported the file: it has the sources of a sheet, and its suggestions or decisions."""
    sources = set(_column(path, "source")) - {""}
    if sources and sources <= {AUDIT, FOLLOW_UP}:
        return any(map(_DECISION_ID.fullmatch, _column(path, "id")))
    return bool(sources) and sources <= {PICKED, *_HINTS} and any(_column(path, name) for name in _OWN_COLUMNS)


def _column(path: Path, name: str) -> list[str]:
    """Return the cells of a column, or nothing if the file has no such column."""
    try:
        return [str(record.values.get(name) or "") for record in read_records(path, (name,))]
    except CatalogError:
        return []


def _split(label: Label, catalog: Catalog) -> Label:
    """Return an audited label such as `billing + support` with each of its scenes apart."""
    if not label.uses.certifies or label.scene is None or label.scene in catalog.by_name:
        return label
    parts = [Row(text="", scene=part.strip()) for part in label.scene.split(SCENE_SEPARATOR)]
    first, *others = (row.scene for row in resolve_labels(parts, catalog))
    return label.model_copy(update={"scene": first, "other_scenes": tuple(others)})
