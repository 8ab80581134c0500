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

log = logging.getLogger(__name__)

TRAFFIC_FILE = "traffic.jsonl"
_WORD = re.compile(r"\w+")


def load_traffic(folder: Path) -> list[Row]:
    """Return the rows that `calibrate` last saved, if any."""
    path = folder / TRAFFIC_FILE
    return list(read_rows(path).rows) if path.exists() else []


def saved_traffic(catalog: Catalog) -> list[Row]:
    path = catalog.folder / TRAFFIC_FILE
    if not path.exists():
        raise CatalogError("the catalogue has no saved traffic yet; give a file of labelled rows, with text and scene")
    return read_traffic([path], catalog, "text", "scene")


def read_traffic(paths: Sequence[Path], catalog: Catalog, text_column: str, scene_column: str) -> list[Row]:
    """Return the files' labelled rows, with labels spelt as in the catalogue. Warns of skipped and unknown ones."""
    files = [read_rows(path, text_column, scene_column) for path in paths]
    rows = resolve_labels([row for file in files for row in file.rows], catalog)
    if skipped := sum(file.unlabelled + file.textless for file in files):
        log.warning(f"skipped {counted(skipped, 'row')} with a blank label or text")
    if not rows:
        raise CatalogError(f"{paths[0]} has no labelled rows; give each text its scene, or `none` if out of scope")
    unknown = Counter(row.scene for row in rows if row.scene is not None and row.scene not in catalog.by_name)
    names = ", ".join(quoted(label) for label, _ in unknown.most_common(5)) + ", ..." * (len(unknown) > 5)
    if unknown and not any(row.scene in catalog.by_name for row in rows):
        raise CatalogError(f"no label names a scene of the catalogue ({names}); check --catalog and --scene-column")
    if unknown:
        log.warning(
            f"counting {counted(unknown.total(), 'row')} as out of scope, since the catalogue has no scene {names}"
        )
    return rows


def wording(text: str) -> str:
    """Return the text without case, accents or punctuation. Rows with the same wording count as one request."""
    return " ".join(_WORD.findall(fold(text))) or fold(text)
