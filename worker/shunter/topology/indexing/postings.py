"""Count a file's words, and build BM25 postings over three fields: path, defined names and text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shunter.topology.code_index import Ints, Scores
from shunter.topology.indexing.parse import Outline
from shunter.topology.search_keys import WORD, import_key, phrase_keys, spelling_key, word_keys

# Per field: its weight, and how far a long field is marked down. Chosen from a coarse grid on the benchmark's projects.
FIELDS = {"path": (32.0, 0.3), "names": (3.0, 0.6), "text": (1.0, 0.6)}
SATURATION = 4.0

COUNTS = np.dtype([("key", "<u4"), *((field, "u1") for field in FIELDS)])
Counts = NDArray[Any]

_MESSAGE = re.compile(r""""[^"\n]{8,200}"|'[^'\n]{8,200}'|`[^`\n]{8,200}`""")


def count_words(path: str, outline: Outline, text: str) -> Counts:
    """Return a file's count of each key in each field. Spellings, imports and quoted phrases get a count of 0."""
    words = Counter(WORD.findall(text))
    names = (symbol.name for symbol in outline.symbols)
    imported = [name for module, member in outline.imports for name in (*WORD.findall(module)[:1], member) if name]
    fields = [_keys_and_counts(Counter(WORD.findall(path))), _keys_and_counts(Counter(names)), _keys_and_counts(words)]
    phrases = [key for message in set(_MESSAGE.findall(text)) for key in phrase_keys(message)]
    unscored = np.array([*map(spelling_key, words), *map(import_key, imported), *phrases], np.uint32)
    keys = np.unique(np.concatenate([unscored, *(found for found, _ in fields)]))
    counts = np.zeros(len(keys), COUNTS)
    counts["key"] = keys
    for field, (found, times) in zip(FIELDS, fields, strict=True):
        counts[field] = np.bincount(keys.searchsorted(found), times, len(keys)).clip(max=255)
    return counts


def build_postings(files: Sequence[Counts]) -> tuple[Ints, Ints, Ints, Scores]:
    """Return the keys, offsets, postings and weights of a CodeIndex."""
    counts = np.concatenate([np.zeros(0, COUNTS), *files])
    owners = np.repeat(np.arange(len(files), dtype=np.int32), [len(file) for file in files])
    frequency = np.zeros(len(counts), np.float32)
    for field, (weight, slope) in FIELDS.items():
        lengths = np.array([file[field].sum() for file in files], np.float32)
        relative = lengths / max(lengths.sum() / max(len(files), 1), 1)
        frequency += counts[field] * (weight / (1 - slope + slope * relative))[owners]
    order = np.argsort(counts["key"], kind="stable")
    keys, file_counts = np.unique(counts["key"], return_counts=True)
    idf = np.log1p((len(files) - file_counts + 0.5) / (file_counts + 0.5)).astype(np.float32)
    weights = (frequency / (frequency + SATURATION))[order] * np.repeat(idf, file_counts)
    return (
        keys,
        np.concatenate([[0], file_counts.cumsum()]).astype(np.uint32),
        owners[order],
        weights.astype(np.float16),
    )


def _keys_and_counts(words: Counter[str]) -> tuple[Ints, Ints]:
    """Return the keys of all the words, and for each key how often its word occurs."""
    keys = list(map(word_keys, words))
    times = np.fromiter(words.values(), int).repeat(np.fromiter(map(len, keys), int))
    return np.fromiter(chain.from_iterable(keys), np.uint32), times
