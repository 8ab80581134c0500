"""Labelled traffic: read from a user's files, kept in the catalogue's folder."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import read_rows, resolve_labels
from shunter.errors import CatalogError
from shunter.text import counted, fold, quoted
from shunter.training.catalog_rows import labelled_rows

log = logging.getLogger(__name__)

TRAFFIC_FILE = "traffic.jsonl"
_WORD = re.compile(r"\w+")


def load_traffic(folder: Path) -> list[Row]:
    """Return the rows that `calibrate` last saved, if any."""
    path = folder / TRAFFIC_FILE
    rows = read_rows(path).rows if path.exists() else ()
    # The rows come from users' own files, where a column named `source` is no provenance.
    return [row.model_copy(update={"source": None}) for row in rows]


def labelled_traffic(catalog: Catalog) -> list[Row]:
    """Return the traffic that people labelled: the rows that `calibrate` saved, and then those that `learn` did."""
    learned = labelled_rows(catalog)
    keys = {(row.conversation, wording(row.full_text)) for row in learned}
    saved = (row for row in load_traffic(catalog.folder) if (row.conversation, wording(row.full_text)) not in keys)
    return [*saved, *learned]


def saved_traffic(catalog: Catalog) -> list[Row]:
    """Return the rows for `calibrate` when it is given none: those that it saved, or else those that `learn` did."""
    path = catalog.folder / TRAFFIC_FILE
    if path.exists():
        return read_traffic([path], catalog, "text", "scene")
    if rows := labelled_rows(catalog):
        return rows
    raise CatalogError("the catalogue has no saved traffic yet; give a file of labelled rows, with text and scene")


def read_traffic(paths: Sequence[Path], catalog: Catalog, text_column: str, scene_column: str) -> list[Row]:
    """Return the files' labelled rows, with labels spelt as in the catalogue. Warns of skipped and unknown ones."""
    rows = resolve_labels(read_labelled(paths, text_column, scene_column), catalog)
    check_unknown_labels(rows, catalog)
    return rows


def read_labelled(paths: Sequence[Path], text_column: str, scene_column: str) -> list[Row]:
    """Return the files' labelled rows as they are written. Warns of skipped ones."""
    files = [read_rows(path, text_column, scene_column) for path in paths]
    rows = [row for file in files for row in file.rows]
    if skipped := sum(file.unlabelled + file.textless for file in files):
        log.warning(f"skipped {counted(skipped, 'row')} with a blank label or text")
    if not rows:
        raise CatalogError(f"{paths[0]} has no labelled rows; give each text its scene, or `none` if out of scope")
    return rows


def check_unknown_labels(rows: Sequence[Row], catalog: Catalog) -> None:
    """Warn that labels which name no scene count as out of scope. Raise `CatalogError` if no label names one."""
    unknown = Counter(row.scene for row in rows if row.scene is not None and row.scene not in catalog.by_name)
    names = ", ".join(quoted(label) for label, _ in unknown.most_common(5)) + ", ..." * (len(unknown) > 5)
    if unknown and not any(row.scene in catalog.by_name for row in rows):
        raise CatalogError(f"no label names a scene of the catalogue ({names}); check --catalog and --scene-column")
    if unknown:
        log.warning(
            f"counting {counted(unknown.total(), 'row')} as out of scope, since the catalogue has no scene {names}"
        )


def wording(text: str) -> str:
    """Return the text without case, accents or punctuation. Rows with the same wording count as one request."""
    return " ".join(_WORD.findall(fold(text))) or fold(text)
