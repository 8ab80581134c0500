"""A review: what waits in a catalogue's inbox, and people's choices written into the catalogue."""

import logging
from collections.abc import Sequence

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import resolve_labels
from shunter.catalog.writer import add_rows, save_learned
from shunter.compile.saved_gate import lapse_warning
from shunter.encoders.prepare import prepare_encoder
from shunter.learning.clusters import Cluster, cluster
from shunter.learning.learned_rows import written_labels
from shunter.learning.review_queue import ReviewQueue, gather, request_key
from shunter.settings import Settings
from shunter.text import counted, quoted
from shunter.transport.traffic_sample import TrafficSample

log = logging.getLogger(__name__)


class Review:
    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self.catalog = catalog
        self.added = 0
        self._settings = settings
        self._inbox = ReviewQueue(catalog.folder, settings)

    def clusters(self, sample: TrafficSample, similarity: float) -> list[Cluster]:
        """Move the sample out of Redis, and group all that waits and is not an example by now."""
        written = written_labels(self.catalog)
        notes = [one for one in self._inbox.collect(sample) if request_key(one.text) not in written]
        return cluster(gather(notes, self.catalog), self.catalog, self._settings, similarity)

    def lapse_warning(self) -> str | None:
        """What the added examples did to the catalogue's calibration."""
        return lapse_warning(self.catalog, prepare_encoder(self.catalog, self._settings).id) if self.added else None

    def settle(self, rows: Sequence[Row]) -> None:
        """Make each row an example, or a reject. The inbox lets go of it only once the catalogue has it."""
        before = self.catalog
        chosen = {request_key(row.text): row for row in resolve_labels(rows, before)}
        written = written_labels(before)
        for key, row in chosen.items():
            if written.get(key, row.scene) != row.scene:
                log.warning(
                    f"{quoted(row.text)} is already an example of {written[key] or 'what to reject'}; it stays there"
                )
        added = add_rows(before.folder, [row for key, row in chosen.items() if key not in written])
        standing = [row for row in before.learned if chosen.get(request_key(row.text), row).scene == row.scene]
        if len(standing) < len(before.learned):
            save_learned(before.folder, standing)
        self._inbox.drop(chosen)
        self.catalog = load_catalog(before.folder)
        self.added += added
        for name in sorted(self.catalog.by_name.keys() - before.by_name.keys()):
            scene = self.catalog.by_name[name]
            log.info(f"New scene {name}, with {counted(len(scene.examples), 'example')}. Its queue is {scene.queue}.")
