"""Notes gathered by request."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import resolve_labels, scene_of
from shunter.learning.inbox import request_key
from shunter.text import printable
from shunter.transport.sample import Note


@dataclass(frozen=True, slots=True)
class Sighting:
    """A request, how often it was seen, and its `label`: the last correction, or else the LLM's last verdict."""

    text: str
    count: int
    label: Row | None


def gather(notes: Iterable[Note], catalog: Catalog) -> list[Sighting]:
    """One sighting for each request of the notes, which come oldest first."""
    by_request = defaultdict(list)
    for note in notes:
        by_request[request_key(note.text)].append(note)
    last_words = {key: max(reversed(own), key=_authority) for key, own in by_request.items() if key}
    rows = [
        Row(text=printable(note.text), scene=scene_of(note.scene), source=note.source) for note in last_words.values()
    ]
    return [
        Sighting(row.text, len(by_request[key]), None if row.source == "fallback" else row)
        for key, row in zip(last_words, resolve_labels(rows, catalog), strict=True)
    ]


def _authority(note: Note) -> int:
    return ("fallback", "llm", "correction").index(note.source)
