"""The rows that the heads are fitted on, with their vectors."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from shunter.catalog.model import Catalog, Row, Scene
from shunter.encoders.generic_requests import generic_requests
from shunter.encoders.protocol import Encoder, Vectors
from shunter.labels.provenance import uses
from shunter.layers.fuzzy.features import BUCKETS, Features, Grams, Indices, letter_grams, sum_tokens, token_grams, unit
from shunter.layers.fuzzy.head import Examples
from shunter.layers.fuzzy.long_text import LongTextFeatures, title_terms, word_terms
from shunter.text import clean, fold
from shunter.training.catalog_rows import has_long_texts, matched_text, read_text, traffic_rows
from shunter.training.near_duplicates import template_groups, thin_templates

Embed = Callable[[list[str]], Vectors]
Mask = NDArray[np.bool_]

# Where a row comes from.
WRITTEN, LEARNED, DESCRIPTION, GENERATED = range(4)

# Rows are worked through in blocks of this many, which bounds memory.
_BLOCK = 2048
# A generic request this close to an example (centred cosine) may be in scope, so it is not used as a reject.
_GENERIC_OVERLAP = 0.5
# The int8 table spans this many standard deviations; only special tokens lie beyond.
_TABLE_SPAN = 5
# A label's generated examples are all gone once it has this many real requests for each of them.
_REAL_FOR_EACH_GENERATED = 3
_NO_TABLE = np.zeros((0, 0), np.int8)


@dataclass(frozen=True)
class Encoded:
    """Requests outside the training set: their embeddings, and the full head's features."""

    embeddings: Vectors
    features: Vectors


@dataclass(frozen=True)
class TrainingSet:
    """The training rows, sorted by label. The label `len(scenes)` is "no scene": rejects and generic requests.

    Only `written` rows are held out for testing. Names and descriptions are not requests, generated rows are tidier
    than real ones, and learned rows are biased towards hard cases.
    """

    scenes: list[str]
    texts: list[str]
    labels: Indices
    origins: Indices
    tokens: list[list[int]]
    embeddings: Vectors
    words: Vectors
    features: Features

    @property
    def written(self) -> Mask:
        """A mask of the examples, the rejects and the generic requests."""
        written: Mask = self.origins == WRITTEN
        return written

    @property
    def requests(self) -> Mask:
        """A mask of the scenes' own examples."""
        return self.written & (self.labels < len(self.scenes))

    @cached_property
    def encoder_texts(self) -> list[str]:
        """What the transformer reads of each text."""
        return [self.features.encoder_text(text) for text in self.texts]

    @cached_property
    def all_examples(self) -> Examples:
        """The embeddings of all rows that can be a nearest example."""
        return self.examples(self.neighbour_rows(np.arange(len(self.texts))))

    @cached_property
    def templates(self) -> Indices:
        """For each row, the first row that was made from the same template. For most rows that is the row itself."""
        first = np.arange(len(self.texts))
        requests = np.flatnonzero(self.requests)
        for rows in np.split(requests, np.flatnonzero(np.diff(self.labels[requests])) + 1):
            if (groups := template_groups([self.texts[row] for row in rows])) is not None:
                first[rows] = rows[np.unique(groups, return_index=True)[1]][groups]
        return first

    def labels_of(self, rows: Sequence[Row]) -> Indices:
        labels = {name: label for label, name in enumerate([*self.scenes, None])}
        return np.array([labels[row.scene] for row in rows], np.intp)

    def encode(self, rows: Sequence[Row], encoder: Encoder, embed: Embed, letters_share: float) -> Encoded:
        """Return the vectors of other requests, as the fuzzy layer computes them."""
        texts = [matched_text(row.full_text, encoder, isinstance(self.features, LongTextFeatures)) for row in rows]
        openings = [self.features.encoder_text(text) for text in texts]
        embeddings, words = unit(embed(openings)), self.features.words(encoder.tokenize(openings))
        return Encoded(embeddings, self.features.full(embeddings, words, texts, letters_share))

    def neighbour_rows(self, rows: Indices) -> Indices:
        """Return those `rows` that can be a nearest example. A name or description counts only if a scene has none."""
        labels, real = self.labels[rows], self.origins[rows] != DESCRIPTION
        chosen: Indices = rows[(labels < len(self.scenes)) & (real | ~np.isin(labels, labels[real]))]
        return chosen

    def embedded_by(self, embed: Embed) -> "TrainingSet":
        """Return the same rows, embedded by another encoder that has the same token embeddings."""
        features = replace(self.features, embedding_centre=unit(embed(generic_requests())).mean(axis=0))
        return replace(self, embeddings=unit(embed(self.encoder_texts)), features=features)

    def full(self, rows: Indices, letters_share: float) -> Vectors:
        return self.features.full(
            self.embeddings[rows], self.words[rows], [self.texts[at] for at in rows], letters_share
        )

    def quick(self, rows: Indices) -> Vectors:
        return self.features.quick(self.words[rows], [self.tokens[at] for at in rows])

    def examples(self, rows: Indices, quick: bool = False) -> Examples:
        starts = np.searchsorted(self.labels[rows], np.arange(len(self.scenes) + 1))
        centre = self.features.embedding_centre
        return (
            Examples(self.words[rows], starts)
            if quick
            else Examples(self.embeddings[rows], starts, float(centre @ centre))
        )


def blocks(rows: Indices) -> list[Indices]:
    return [rows[start : start + _BLOCK] for start in range(0, len(rows) or 1, _BLOCK)]


def descriptions(scene: Scene) -> list[str]:
    """Return a scene's name, split into words, and its description. Both are trained on like examples.

    A scene that has nothing else also gets the two as one text, which adds about a point of top-1.
    """
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_/.-]+", " ", scene.name).lower()
    texts = [text for text in map(clean, (name, scene.description)) if text]
    if len(texts) == 2 and not (scene.examples or scene.generated):
        texts.append(": ".join(texts))
    return texts


def build_training_set(catalog: Catalog, encoder: Encoder, embed: Embed, long_texts: bool | None = None) -> TrainingSet:
    """Return the catalogue's rows, apart from its `traffic_rows`. `long_texts` overrules the choice of features."""
    scenes = [scene.name for scene in catalog.scenes]
    long_texts = has_long_texts(catalog) if long_texts is None else long_texts
    kind = LongTextFeatures if long_texts else Features
    read = partial(matched_text, encoder=encoder, long_texts=True) if long_texts else read_text
    labels, texts, origins = map(list, zip(*_rows(catalog, read), strict=True))
    generic = generic_requests()
    # One call, since each opens the store of vectors.
    vectors = unit(embed([*map(kind.encoder_text, texts), *generic]))
    embeddings, generic_vectors = np.split(vectors, [len(texts)])
    centre = generic_vectors.mean(axis=0)
    unrelated = _unrelated(unit(generic_vectors - centre), embeddings, np.array(labels) < len(scenes), centre)
    texts += [generic[at] for at in unrelated]

    tokens = encoder.tokenize([kind.encoder_text(text) for text in texts])
    table = _NO_TABLE if long_texts else _token_table(encoder)
    words_centre = sum_tokens(table, encoder.tokenize(generic)).mean(axis=0) if table.size else np.zeros(0, np.float32)
    if long_texts:
        documents = [*texts, *(read(row.full_text) for row in traffic_rows(catalog))]
        features = kind(table, centre, words_centre, _idf(word_terms, documents), _idf(title_terms, documents))
    else:
        features = kind(table, centre, words_centre, _idf(token_grams, tokens), _idf(letter_grams, texts))
    return TrainingSet(
        scenes,
        texts,
        np.array(labels + [len(scenes)] * len(unrelated)),
        np.array(origins + [WRITTEN] * len(unrelated)),
        tokens,
        np.concatenate([embeddings, generic_vectors[unrelated]]),
        features.words(tokens),
        features,
    )


def _rows(catalog: Catalog, read: Callable[[str], str]) -> list[tuple[int, str, int]]:
    """Return (label, text, origin) for each distinct row. A repeat would leak across folds."""
    rows: dict[tuple[int, str], tuple[int, str, int]] = {}
    for label, text, origin in _all_rows(catalog):
        rows.setdefault((label, fold(text)), (label, read(text), origin))
    return [rows[key] for key in sorted(rows)]


def _all_rows(catalog: Catalog) -> Iterator[tuple[int, str, int]]:
    labels = {name: label for label, name in enumerate([*catalog.by_name, None])}
    for scene, examples in zip(catalog.scenes, thin_templates([one.examples for one in catalog.scenes]), strict=True):
        yield from ((labels[scene.name], text, WRITTEN) for text in examples)
        yield from ((labels[scene.name], text, DESCRIPTION) for text in descriptions(scene) or [scene.name])
    yield from ((labels[None], text, WRITTEN) for text in catalog.rejects)
    traffic = set(traffic_rows(catalog))
    for row in catalog.learned:
        if row.scene in labels and row not in traffic and uses(row.source).teaches:
            yield labels[row.scene], row.full_text, LEARNED
    yield from ((labels[scene], text, GENERATED) for scene, text in generated_in_use(catalog))


def generated_in_use(catalog: Catalog) -> Iterator[tuple[str | None, str]]:
    """Yield the scene and the text of each generated example that has not yet given way to real requests."""
    real = Counter(row.scene for row in catalog.rows())
    generated: dict[str | None, tuple[str, ...]] = {scene.name: scene.generated for scene in catalog.scenes}
    generated[None] = catalog.generated_rejects
    for scene, texts in generated.items():
        kept = len(texts) - real[scene] // _REAL_FOR_EACH_GENERATED
        # The order of a checksum drops from all languages alike, and the same texts each time.
        for text in sorted(texts, key=lambda text: crc32(text.encode()))[: max(kept, 0)]:
            yield scene, text


def _unrelated(generic_vectors: Vectors, embeddings: Vectors, in_scope: Mask, centre: Vectors) -> Indices:
    """Return the indices of the generic requests that are far from every in-scope row."""
    closest = [
        (unit(embeddings[rows] - centre) @ generic_vectors.T).max(axis=0) for rows in blocks(np.flatnonzero(in_scope))
    ]
    return np.flatnonzero(np.max(closest, axis=0) < _GENERIC_OVERLAP)


def _idf(grams: Callable[[Any], Grams], rows: list[Any]) -> Vectors:
    """Return each bucket's inverse frequency. Unseen n-grams weigh most, which puts unfamiliar text far away."""
    counts = sum(np.bincount(grams(rows[at : at + _BLOCK])[1], minlength=BUCKETS) for at in range(0, len(rows), _BLOCK))
    idf: Vectors = np.log1p((len(rows) + 1) / (counts + 1)).astype(np.float32)
    return idf


@lru_cache(maxsize=1)
def _token_table(encoder: Encoder) -> NDArray[np.int8]:
    """Return the encoder's token embeddings as int8, or an empty table if it has none."""
    table = encoder.token_table()
    if table is None:
        return _NO_TABLE
    # Special tokens such as [CLS] occur in every text, so they are left out.
    table[encoder.tokenize([""])[0]] = 0
    table *= 127 / (_TABLE_SPAN * table[::16].std())
    return np.rint(table.clip(-127, 127, out=table), out=table).astype(np.int8)
