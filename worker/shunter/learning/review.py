"""Reviewing traffic: clustering the waiting requests, and writing a reviewer's labels into the catalogue."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from shunter.catalog.files import locked
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import resolve_labels
from shunter.catalog.writer import add_rows, save_learned
from shunter.compile.saved_calibration import lapse_warning
from shunter.errors import CatalogError
from shunter.labels.names import check_labels
from shunter.labels.provenance import FOLLOW_UP
from shunter.learning.clusters import Cluster, cluster
from shunter.learning.learned_rows import example_labels
from shunter.learning.review_queue import ReviewQueue, distinct_requests, request_key
from shunter.learning.sheet import AUDITED, read_sheet
from shunter.settings import Settings
from shunter.text import counted, quoted
from shunter.transport.traffic_sample import TrafficSample

log = logging.getLogger(__name__)


class Review:
    """One review of a catalogue's traffic. `added` counts the examples and rejects that it has added."""

    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self.catalog = catalog
        self.added = 0
        self._settings = settings
        self._queue = ReviewQueue(catalog.folder, settings)

    def clusters(self, sample: TrafficSample, similarity: float) -> list[Cluster]:
        """Move the sample from Redis to the review queue, and cluster the queued requests that are not examples."""
        examples = example_labels(self.catalog)
        waiting = [one for one in self._queue.collect(sample) if request_key(one.text) not in examples]
        return cluster(distinct_requests(waiting, self.catalog), self.catalog, self._settings, similarity)

    def lapse_warning(self) -> str | None:
        """Return a warning if the added examples invalidated the catalogue's calibration."""
        return lapse_warning(self.catalog, self._settings) if self.added else None

    def apply_sheet(self, path: Path, new_scenes: Collection[str] = ()) -> None:
        """Apply a filled-in sheet, unless one of its labels looks like a mistake and is not among `new_scenes`."""
        rows = read_sheet(path)
        if any(row.source in (AUDITED, FOLLOW_UP) for row in rows):
            raise CatalogError(
                f"{path} is an audit sheet, whose requests should not become examples; "
                "give it to `shunter audit --apply` to measure, or to `shunter learn` to train"
            )
        check_labels((row.scene for row in rows), self.catalog.by_name, new_scenes)
        self.apply(rows)

    def apply(self, rows: Sequence[Row]) -> None:
        """Add each row to the catalogue as an example or a reject, and only then remove it from the review queue."""
        before = self.catalog
        rows = self._queue.with_origins(rows, before)
        chosen = {request_key(row.text): row for row in resolve_labels(rows, before)}
        examples = example_labels(before)
        for key, row in chosen.items():
            if examples.get(key, row.scene) != row.scene:
                log.warning(
                    f"{quoted(row.text)} is already an example of {examples[key] or 'what to reject'}; it stays there"
                )
        with locked(before.folder):
            added = add_rows(before.folder, [row for key, row in chosen.items() if key not in examples])
            # Read again, since `learn` may have added rows while a person was labelling.
            learned = load_catalog(before.folder).learned
            still_valid = [row for row in learned if chosen.get(request_key(row.text), row).scene == row.scene]
            if len(still_valid) < len(learned):
                save_learned(before.folder, still_valid)
        self._queue.drop(chosen, before.redactor)
        self.catalog = load_catalog(before.folder)
        self.added += added
        for name in sorted(self.catalog.by_name.keys() - before.by_name.keys()):
            scene = self.catalog.by_name[name]
            log.info(f"New scene {name}, with {counted(len(scene.examples), 'example')}. Its queue is {scene.queue}.")
