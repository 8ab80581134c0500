"""Traffic under review: the notes taken out of Redis, until someone decides them or they expire."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from shunter.bundle.parts import digest
from shunter.catalog.files import write_together
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import resolve_labels, scene_of
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import from_json, to_json
from shunter.settings import Settings
from shunter.text import fold, printable
from shunter.transport.traffic_sample import SampledRequest, TrafficSample


@dataclass(frozen=True, slots=True, kw_only=True)
class _Saved:
    format: Literal[1] = 1
    notes: list[SampledRequest]


def request_key(text: str) -> str:
    """The same for every spelling of a request, and for the one line that a review shows of it."""
    return fold(printable(text))


class ReviewQueue:
    """Chroma keeps vectors by encoder, so the notes are in a file that outlives a change of encoder.

    It is under SHUNTER_HOME: raw traffic does not belong in a catalogue's folder, which people commit.
    """

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._path = settings.home / "review" / f"{digest(bytes(folder.resolve()))[:16]}.json"

    def read(self) -> list[SampledRequest]:
        if not self._path.exists():
            return []
        try:
            saved = from_json(_Saved, self._path.read_bytes(), str(self._path))
        except InvalidMessage as error:
            raise ShunterError(f"{error}. Upgrade Shunter, or delete the file to drop the traffic in it.") from None
        return [note for note in saved.notes if not note.expired]

    def collect(self, sample: TrafficSample) -> list[SampledRequest]:
        """Move the sample here, and give all that waits. Redis forgets a note only once it is on disk."""
        arrived = sample.read()
        self._update(lambda notes: list({note.id: note for note in (*notes, *arrived)}.values()))
        sample.forget(arrived)
        return self.read()

    def drop(self, keys: Collection[str]) -> None:
        self._update(lambda notes: [note for note in notes if request_key(note.text) not in keys])

    def _update(self, change: Callable[[Sequence[SampledRequest]], list[SampledRequest]]) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):
            write_together({self._path: to_json(_Saved(notes=change(self.read()))).decode()})


@dataclass(frozen=True, slots=True)
class DistinctRequest:
    """A request, how often it was seen, and its `label`: the last correction, or else the LLM's last verdict."""

    text: str
    count: int
    label: Row | None


def gather(notes: Iterable[SampledRequest], catalog: Catalog) -> list[DistinctRequest]:
    """One sighting for each request of the notes, which come oldest first."""
    by_request = defaultdict(list)
    for note in notes:
        by_request[request_key(note.text)].append(note)
    last_words = {key: max(reversed(own), key=_authority) for key, own in by_request.items() if key}
    rows = [
        Row(text=printable(note.text), scene=scene_of(note.scene), source=note.source) for note in last_words.values()
    ]
    return [
        DistinctRequest(row.text, len(by_request[key]), None if row.source == "fallback" else row)
        for key, row in zip(last_words, resolve_labels(rows, catalog), strict=True)
    ]


def _authority(note: SampledRequest) -> int:
    return ("fallback", "llm", "correction").index(note.source)
