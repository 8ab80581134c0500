"""The review queue: sampled requests moved from Redis to disk, until someone labels them or they expire."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from filelock import FileLock

from shunter.bundle.parts import digest
from shunter.catalog.files import write_together
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import resolve_labels, scene_of
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import from_json, to_json
from shunter.origin import Origin, joined
from shunter.settings import Settings
from shunter.text import fold, printable
from shunter.transport.traffic_sample import SampledRequest, TrafficSample


@dataclass(frozen=True, slots=True, kw_only=True)
class _QueueFile:
    format: Literal[1] = 1
    notes: list[SampledRequest]


def request_key(text: str) -> str:
    """Return a key that is equal for all spellings of a request, including the one-line form that a review shows."""
    return fold(printable(text))


def review_path(folder: Path, settings: Settings, suffix: str) -> Path:
    """Return the path of a file that holds traffic under review for the catalogue in `folder`.

    If the folder is published under several names, each has its own files.
    """
    return settings.home / "review" / f"{digest(bytes(folder.resolve()))[:16]}{_name_part(settings)}{suffix}"


def review_files(settings: Settings) -> list[Path]:
    """Return the files that `review_path` has given to the catalogue that the settings name, for any folder."""
    return sorted((settings.home / "review").glob(f"{'?' * 16}{_name_part(settings)}.*"))


def _name_part(settings: Settings) -> str:
    return f"-{digest(settings.catalog_name.encode())[:16]}" if settings.catalog_name else ""


class ReviewQueue:
    """The requests that wait for review for one catalogue, in a file that does not depend on the encoder.

    The file is under SHUNTER_HOME: raw traffic does not belong in a catalogue's folder, which people commit.
    """

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._path = review_path(folder, settings, ".json")

    def read(self) -> list[SampledRequest]:
        return [request for request in _read(self._path) if not request.expired]

    def collect(self, sample: TrafficSample) -> list[SampledRequest]:
        """Move the sample into the queue and return the whole queue. Redis deletes a request once it is on disk."""
        arrived = sample.read()
        self._update(lambda sampled: list({request.id: request for request in (*sampled, *arrived)}.values()))
        sample.forget(arrived)
        return self.read()

    def drop(self, keys: Collection[str], redact: Callable[[str], str] = str) -> None:
        """Remove the requests whose `request_key`, once they are masked, is among `keys`."""
        self._update(lambda sampled: [one for one in sampled if request_key(redact(one.text)) not in keys])

    def with_origins(self, rows: Sequence[Row], catalog: Catalog) -> list[Row]:
        """Return the rows masked, each with the origins of the queued requests that have its text."""
        origins = defaultdict(list)
        for request in masked_requests(self.read(), catalog):
            origins[request_key(request.text)].append(request.origin)
        return [
            row.model_copy(update={"origin": joined(row.origin, *origins[request_key(row.full_text)])})
            for row in catalog.masked(rows)
        ]

    def _update(self, change: Callable[[Sequence[SampledRequest]], list[SampledRequest]]) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):
            write_together({self._path: to_json(_QueueFile(notes=change(self.read()))).decode()})


def forget_queued(path: Path, matches: Callable[[str, Origin], bool], delete: bool = True) -> int:
    """Return how many requests in a queue's file match by text and origin, and with `delete` remove them."""
    with FileLock(path.with_suffix(".lock")):
        requests = _read(path)
        kept = [request for request in requests if not matches(request.text, request.origin)]
        if delete and len(kept) < len(requests):
            write_together({path: to_json(_QueueFile(notes=kept))})
    return len(requests) - len(kept)


def _read(path: Path) -> list[SampledRequest]:
    """Return all the requests in a queue's file, expired ones too."""
    try:
        return from_json(_QueueFile, path.read_bytes(), str(path)).notes if path.exists() else []
    except InvalidMessage as error:
        raise ShunterError(f"{error}. Upgrade Shunter, or delete the file to drop the traffic in it.") from None


@dataclass(frozen=True, slots=True)
class DistinctRequest:
    """A request, how often it was seen, and its `label`: the last correction, or else the LLM's last verdict."""

    text: str
    count: int
    label: Row | None


def masked_requests(sampled: Iterable[SampledRequest], catalog: Catalog) -> list[SampledRequest]:
    """Return the requests masked, since they may have been sampled before `redact` was set."""
    return [replace(request, text=catalog.redactor(request.text)) for request in sampled]


def distinct_requests(sampled: Iterable[SampledRequest], catalog: Catalog) -> list[DistinctRequest]:
    """Merge repeats of a request into one, with their count and label. `sampled` must be oldest first."""
    by_request = defaultdict(list)
    for request in masked_requests(sampled, catalog):
        by_request[request_key(request.text)].append(request)
    deciding = {key: max(reversed(repeats), key=_authority) for key, repeats in by_request.items() if key}
    rows = [
        Row(
            text=printable(request.text),
            scene=scene_of(request.scene),
            source=request.source,
            origin=joined(*(repeat.origin for repeat in by_request[key])),
        )
        for key, request in deciding.items()
    ]
    return [
        DistinctRequest(row.text, len(by_request[key]), None if row.source == "fallback" else row)
        for key, row in zip(deciding, resolve_labels(rows, catalog), strict=True)
    ]


def _authority(request: SampledRequest) -> int:
    """Return the rank of a label's source. The highest wins."""
    return ("fallback", "llm", "correction").index(request.source)
