"""Finds and deletes selected requests in a catalogue's folder and under SHUNTER_HOME."""

import shutil
from collections import Counter
from pathlib import Path

from shunter.catalog.example_origins import example_hash, read_origins
from shunter.catalog.files import locked
from shunter.catalog.holdout import HOLDOUT
from shunter.catalog.loader import LEARNED
from shunter.catalog.model import Row
from shunter.catalog.rows import json_lines, read_rows
from shunter.catalog.writer import CatalogDraft
from shunter.encoders.vector_store import VectorStore
from shunter.evaluation.traffic import TRAFFIC_FILE
from shunter.forgetting.selection import Selection, text_key
from shunter.labels.key import request_key
from shunter.labels.store import all_stores
from shunter.settings import Settings

_ROW_FILES = {LEARNED: "learned rows", TRAFFIC_FILE: "saved traffic", HOLDOUT: "held-out rows"}
# The stores that a bundle is fitted on.
TRAINING_DATA = ("examples", "learned rows")
# Chroma has only an excerpt of a long text. One that starts or ends with this many of its characters counts as it.
_EXCERPT_END = 40


class DiskSweep:
    """One pass over the files on this machine. It only counts, unless `delete` is set.

    Args:
        folder: The catalogue's folder, if there is one.
        settings: The settings.
        selection: The requests to find.
        delete: Whether to delete what is found.

    Attributes:
        found: The number of records found in each store.
        alike: The number of examples that have a selected text but are not known to come from a selected request.
        emptied: The files of the scenes that are switched off, because they lose all of their examples.
    """

    def __init__(self, folder: Path | None, settings: Settings, selection: Selection, delete: bool) -> None:
        self._folder, self._settings, self._selection, self._delete = folder, settings, selection, delete
        origins = read_origins(folder) if folder else {}
        self._examples = {example for example, origin in origins.items() if selection.has_origin(origin)}
        self.found: Counter[str] = Counter()
        self.alike = 0
        self.emptied: list[Path] = []

    def has_example(self, text: str) -> bool:
        """Return whether an example came from a selected request, or was named by its text."""
        if found := self._selection.names_text(text) or (bool(self._examples) and example_hash(text) in self._examples):
            self._selection.add_text(text)
        return found

    def sources(self) -> "DiskSweep":
        """Sweep the catalogue and the labels that wait."""
        if self._folder:
            with locked(self._folder):
                self._catalog(self._folder)
        self._waiting_labels()
        return self

    def caches(self, sources_found: Counter[str]) -> "DiskSweep":
        """Sweep Chroma and the fits. They keep texts after the sources have lost them, and only texts lead to them."""
        texts = self._selection.found_texts
        joined = "\0".join(texts)

        def matches(document: str) -> bool:
            key = text_key(document)
            is_excerpt = len(key) >= _EXCERPT_END and (key[:_EXCERPT_END] in joined or key[-_EXCERPT_END:] in joined)
            return key in texts or is_excerpt or self._selection.names_text(document)

        store = VectorStore(self._settings)
        self.found["Chroma"] = store.forget(matches, self._delete) if texts or self._selection.names_any_text else 0
        was_here = self.found["Chroma"] or any(sources_found.values())
        if was_here and self._delete:
            store.compact()
        if self.found["Chroma"] or any(sources_found[name] for name in TRAINING_DATA):
            fits = self._settings.home / "fits"
            self.found["cached fits"] = len(list(fits.glob("label-*")))
            if self._delete and fits.exists():
                shutil.rmtree(fits)
        return self

    def _catalog(self, folder: Path) -> None:
        files: dict[Path, str | bytes] = {}
        for name, store in _ROW_FILES.items():
            rows = read_rows(folder / name).rows if (folder / name).exists() else ()
            kept = [row for row in rows if not self._selection.has_row(row)]
            self.found[store] = len(rows) - len(kept)
            if self.found[store]:
                files[folder / name] = json_lines(kept)
        draft = CatalogDraft(folder)
        self.found["examples"], self.emptied = draft.remove(self.has_example)
        self.alike = sum(self._selection.has_text(row.text) for row in draft.catalog().rows())
        if self._delete and (files or self.found["examples"]):
            draft.save(files)

    def _waiting_labels(self) -> None:
        """Sweep the stores of this catalogue alone, since another's conversations and `meta` may look alike."""
        # A label that is learned or edited has only the key of its request's text.
        keys = {request_key(Row(text=text, scene=None)) for text in self._selection.found_texts}
        for store in all_stores(self._settings):
            with store.transaction():
                labels = [label for label in store.all() if self._selection.has_row(label) or label.key in keys]
                store.delete(labels if self._delete else ())
            self.found["review files"] += len(labels)
