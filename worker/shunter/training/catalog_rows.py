"""Sorts a catalogue's rows by the part that they play in fitting, and tells which fitting methods they call for."""

from collections.abc import Hashable, Sequence
from functools import lru_cache

from shunter.catalog.model import Catalog, Row
from shunter.encoders.protocol import Encoder
from shunter.encoders.readable import readable_part
from shunter.labels.provenance import uses
from shunter.layers.excerpt import choose_excerpt
from shunter.layers.fuzzy.long_text import LongTextFeatures
from shunter.reading.message import read_message
from shunter.text import clean, fold
from shunter.training.near_duplicates import connect, near_duplicate_keys, template_groups

# With fewer labelled rows, or fewer groups of near-duplicates, they only train the head and the examples set the gate.
FEWEST_TRAFFIC_ROWS, _FEWEST_GROUPS = 30, 10
# Fitting takes cubic time in these rows, and each adds to the cost of a request. Older ones only train the head.
_MOST_TRAFFIC_ROWS = 2500
# A catalogue is one of long texts if this share of its examples, or of its labelled traffic, is longer than this.
_LONG_SHARE, _LONG_CHARACTERS = 1 / 3, 280


def labelled_rows(catalog: Catalog) -> list[Row]:
    """Return the learned rows that are labelled traffic, oldest first, without those of scenes that are gone."""
    rows = (row for row in catalog.learned if uses(row.source).sets_gate)
    return [row for row in rows if row.scene is None or row.scene in catalog.by_name]


def traffic_rows(catalog: Catalog) -> list[Row]:
    """Return the labelled traffic whose out-of-fold scores set the gate, or nothing if there is too little."""
    rows = [row for row in labelled_rows(catalog) if uses(row.source).teaches][-_MOST_TRAFFIC_ROWS:]
    if rows:
        written = {fold(row.full_text) for row in catalog.model_copy(update={"learned": ()}).rows()}
        rows = [row for row in rows if fold(row.full_text) not in written]
    return rows if can_set_gate(rows) else []


def can_set_gate(rows: Sequence[Row]) -> bool:
    """Return whether there are enough labelled rows, different enough, to estimate a gate on."""
    return len(rows) >= FEWEST_TRAFFIC_ROWS and len(set(connect(map(row_keys, rows)))) >= _FEWEST_GROUPS


def row_keys(row: Row) -> list[Hashable]:
    """Return the keys that a row shares with its near-duplicates and with its conversation's turns of the same scene.

    A key for the whole conversation would join all those that start with "hello" into one group.
    """
    topic = [f"{row.scene} in {row.conversation}"] if row.conversation and row.scene else []
    return [*near_duplicate_keys(read_text(row.full_text)), *topic]


@lru_cache(maxsize=2 * _MOST_TRAFFIC_ROWS)
def read_text(text: str) -> str:
    """Return the text as the read layer leaves it: without a mail's markup, quotes and signature."""
    return clean(read_message(text).text)


def matched_text(text: str, encoder: Encoder, long_texts: bool = False) -> str:
    """Return what the fuzzy layer is given of a request with this text."""
    excerpt = clean(choose_excerpt(read_message(text).text, LongTextFeatures.fits if long_texts else encoder.fits))
    return readable_part(excerpt, encoder) or excerpt


def has_long_texts(catalog: Catalog) -> bool:
    """Return whether the catalogue is fitted with `LongTextFeatures`."""
    examples = [read_text(text) for scene in catalog.scenes for text in scene.examples]
    return are_long(examples) or are_long([read_text(row.full_text) for row in traffic_rows(catalog)])


def are_long(texts: Sequence[str]) -> bool:
    """Return whether so many of the texts are long that `LongTextFeatures` suit them."""
    return sum(len(text) > _LONG_CHARACTERS for text in texts) > _LONG_SHARE * len(texts)


def fitting_methods(catalog: Catalog) -> tuple[str, ...]:
    """Name the methods that only some catalogues are fitted with. A calibration is valid for one set of them."""
    used = {
        "long_text": has_long_texts(catalog),
        "mail": any(read_text(row.full_text) != clean(row.full_text) for row in catalog.rows()),
        "templates": any(template_groups(scene.examples) is not None for scene in catalog.scenes),
    }
    return tuple(name for name in used if used[name])
