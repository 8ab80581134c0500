"""Telling whether two labels are about the same request."""

from functools import lru_cache

from shunter.bundle.parts import digest
from shunter.catalog.model import Catalog, Row
from shunter.labels.label import Label
from shunter.reading.message import read_message
from shunter.text import fold, printable


def request_key(row: Row, turn: int | None = None) -> str:
    """Return a digest of what the router reads of a request: its subject, its sender's words and what they refer to.

    Case, accents, spacing, markup and signatures make no difference. A turn of a conversation has another key than
    the same words elsewhere, and `turn` also tells it from a repeat in its own conversation.
    """
    words = _words(row.full_text)
    if row.conversation:
        words = f"{row.conversation}\0{turn}\0{words}"
    return digest(words.encode(errors="replace"))[:24]


def key_of(label: Label) -> str:
    """Return the key of the request that a label was given for."""
    return label.key or request_key(label)


def example_scenes(catalog: Catalog) -> dict[str, str | None]:
    """Return the scene of each example and reject of the catalogue, by the key of its masked text."""
    written = catalog.model_copy(update={"learned": ()})
    return {request_key(row): row.scene for row in catalog.masked(written.rows())}


@lru_cache(maxsize=20_000)
def _words(text: str) -> str:
    message = read_message(text)
    return fold(printable(" ".join([message.thread_subject, message.text, *message.earlier])))
