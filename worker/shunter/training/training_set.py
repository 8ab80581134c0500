"""The rows that the heads are fitted on, with their vectors."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shunter.catalog.model import Catalog, Scene
from shunter.encoders.generic_requests import generic_requests
from shunter.encoders.runtime import Encoder, Vectors
from shunter.layers.fuzzy.features import BUCKETS, Features, Grams, Indices, letter_grams, sum_tokens, token_grams, unit
from shunter.layers.fuzzy.head import Examples
from shunter.text import clean, fold

Embed = Callable[[list[str]], Vectors]
Mask = NDArray[np.bool_]

# Where a row comes from.
WRITTEN, LEARNED, HINT = range(3)

# Rows are worked through in blocks of this many, which bounds memory.
_BLOCK = 2048
# Chatter that is this close to an example (centred cosine) may be in scope, so it is not held up as a reject.
_CHATTER_OVERLAP = 0.5
# The int8 table spans this many standard deviations; only special tokens lie beyond.
_TABLE_SPAN = 5


@dataclass(frozen=True)
class TrainingSet:
    """Rows sorted by label. The label `len(scenes)` is "no scene": the catalogue's rejects, and general chatter.

    Only `written` rows are fair tests. Names and descriptions are not requests, and learned rows are the hard cases.
    """

    scenes: list[str]
    texts: list[str]
    labels: Indices
    origins: Indices
    tokens: list[list[int]]
    meaning: Vectors
    words: Vectors
    features: Features

    @property
    def written(self) -> Mask:
        written: Mask = self.origins == WRITTEN
        return written

    @property
    def requests(self) -> Mask:
        """The scenes' own examples."""
        return self.written & (self.labels < len(self.scenes))

    def shown(self, rows: Indices) -> Indices:
        """The rows that can be a request's nearest example. A name stands in only for a scene that has none."""
        labels, real = self.labels[rows], self.origins[rows] != HINT
        shown: Indices = rows[(labels < len(self.scenes)) & (real | ~np.isin(labels, labels[real]))]
        return shown

    def embedded_by(self, embed: Embed) -> "TrainingSet":
        """The same rows under another encoder with the same token embeddings."""
        features = replace(self.features, meaning_centre=unit(embed(generic_requests())).mean(axis=0))
        return replace(self, meaning=unit(embed(self.texts)), features=features)

    def full(self, rows: Indices, letters_share: float) -> Vectors:
        return self.features.full(self.meaning[rows], self.words[rows], [self.texts[at] for at in rows], letters_share)

    def quick(self, rows: Indices) -> Vectors:
        return self.features.quick(self.words[rows], [self.tokens[at] for at in rows])

    def examples(self, rows: Indices, quick: bool = False) -> Examples:
        starts = np.searchsorted(self.labels[rows], np.arange(len(self.scenes) + 1))
        centre = self.features.meaning_centre
        return (
            Examples(self.words[rows], starts)
            if quick
            else Examples(self.meaning[rows], starts, float(centre @ centre))
        )


def blocks(rows: Indices) -> list[Indices]:
    return [rows[start : start + _BLOCK] for start in range(0, len(rows) or 1, _BLOCK)]


def hints(scene: Scene) -> list[str]:
    """A scene's name, as words, and its description: two more examples of it."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_/.-]+", " ", scene.name).lower()
    return [text for text in map(clean, (name, scene.description)) if text]


def build_training_set(catalog: Catalog, encoder: Encoder, embed: Embed) -> TrainingSet:
    scenes = [scene.name for scene in catalog.scenes]
    labels, texts, origins = map(list, zip(*_rows(catalog), strict=True))
    meaning, small_talk = unit(embed(texts)), generic_requests()
    idle = unit(embed(small_talk))
    centre = idle.mean(axis=0)
    unowned = _unowned(unit(idle - centre), meaning, np.array(labels) < len(scenes), centre)
    texts += [small_talk[at] for at in unowned]

    table, tokens = _token_table(encoder), encoder.tokenize(texts)
    features = Features(
        table,
        centre,
        sum_tokens(table, encoder.tokenize(small_talk)).mean(axis=0) if table.size else np.zeros(0, np.float32),
        _rarity(token_grams, tokens),
        _rarity(letter_grams, texts),
    )
    return TrainingSet(
        scenes,
        texts,
        np.array(labels + [len(scenes)] * len(unowned)),
        np.array(origins + [WRITTEN] * len(unowned)),
        tokens,
        np.concatenate([meaning, idle[unowned]]),
        features.words(tokens),
        features,
    )


def _rows(catalog: Catalog) -> list[tuple[int, str, int]]:
    """A repeated text would be tested against itself, so each is kept once."""
    rows: dict[tuple[int, str], tuple[int, str, int]] = {}
    for label, text, origin in _all_rows(catalog):
        rows.setdefault((label, fold(text)), (label, clean(text), origin))
    return [rows[key] for key in sorted(rows)]


def _all_rows(catalog: Catalog) -> Iterator[tuple[int, str, int]]:
    labels = {name: label for label, name in enumerate([*catalog.by_name, None])}
    for scene in catalog.scenes:
        yield from ((labels[scene.name], text, WRITTEN) for text in scene.examples)
        yield from ((labels[scene.name], text, HINT) for text in hints(scene) or [scene.name])
    yield from ((labels[None], text, WRITTEN) for text in catalog.rejects)
    yield from ((labels[row.scene], row.text, LEARNED) for row in catalog.learned if row.scene in labels)


def _unowned(idle: Vectors, meaning: Vectors, owned: Mask, centre: Vectors) -> Indices:
    closest = [(unit(meaning[rows] - centre) @ idle.T).max(axis=0) for rows in blocks(np.flatnonzero(owned))]
    return np.flatnonzero(np.max(closest, axis=0) < _CHATTER_OVERLAP)


def _rarity(grams: Callable[[Any], Grams], rows: list[Any]) -> Vectors:
    """Inverse frequency. What never occurred weighs most, so unfamiliar text is far from every example."""
    counts = sum(np.bincount(grams(rows[at : at + _BLOCK])[1], minlength=BUCKETS) for at in range(0, len(rows), _BLOCK))
    rarity: Vectors = np.log1p((len(rows) + 1) / (counts + 1)).astype(np.float32)
    return rarity


@lru_cache(maxsize=1)
def _token_table(encoder: Encoder) -> NDArray[np.int8]:
    table = encoder.token_table()
    if table is None:
        return np.zeros((0, 0), np.int8)
    # The tokens that frame every text say nothing about it.
    table[encoder.tokenize([""])[0]] = 0
    table *= 127 / (_TABLE_SPAN * table[::16].std())
    return np.rint(table.clip(-127, 127, out=table), out=table).astype(np.int8)
