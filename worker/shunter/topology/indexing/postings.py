"""Count the words of files and of their parts, and build inverted indexes with BM25 weights from the counts."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shunter.topology.indexing.parse import Outline
from shunter.topology.inverted_index import Ints, InvertedIndex, Scores
from shunter.topology.search_keys import WORD, import_key, phrase_keys, spelling_key, word_keys

# Per field: its weight, and how far a long field is marked down. Chosen from a coarse grid on the benchmark's projects.
FIELDS = {"path": (32.0, 0.3), "names": (3.0, 0.6), "text": (1.0, 0.6)}
SATURATION = 4.0
# BM25's k1 and b for the parts of files: the usual values, not tuned.
PART_SATURATION, PART_SLOPE = 1.2, 0.5
# About the length of a function with its documentation.
PASSAGE_LINES = 40

COUNTS = np.dtype([("key", "<u4"), *((field, "u1") for field in FIELDS)])
PART_COUNTS = np.dtype([("part", "<u4"), ("key", "<u4"), ("count", "u1")])
Counts = NDArray[Any]

_MESSAGE = re.compile(r""""[^"\n]{8,200}"|'[^'\n]{8,200}'|`[^`\n]{8,200}`""")


def count_words(path: str, outline: Outline, text: str) -> Counts:
    """Return a file's count of each key in each field. Spellings, imports and quoted phrases get a count of 0."""
    words = Counter(WORD.findall(text))
    names = (symbol.name for symbol in outline.symbols)
    imported = [name for module, member in outline.imports for name in (*WORD.findall(module)[:1], member) if name]
    fields = [_keys_and_counts(Counter(WORD.findall(path))), _keys_and_counts(Counter(names)), _keys_and_counts(words)]
    phrases = [key for message in set(_MESSAGE.findall(text)) for key in phrase_keys(message)]
    spelt = words.keys() - outline.prose_words
    unscored = np.array([*map(spelling_key, spelt), *map(import_key, imported), *phrases], np.uint32)
    keys = np.unique(np.concatenate([unscored, *(found for found, _ in fields)]))
    counts = np.zeros(len(keys), COUNTS)
    counts["key"] = keys
    for field, (found, times) in zip(FIELDS, fields, strict=True):
        counts[field] = np.bincount(keys.searchsorted(found), times, len(keys)).clip(max=255)
    return counts


def passages(text: str) -> list[str]:
    """Return the text in pieces of PASSAGE_LINES lines."""
    lines = text.split("\n")
    return [" ".join(lines[start : start + PASSAGE_LINES]) for start in range(0, len(lines), PASSAGE_LINES)]


def symbol_names(outline: Outline) -> list[str]:
    """Return the name of each symbol, with that of the symbol that contains it."""
    symbols = outline.symbols
    return [f"{symbols[symbol.parent].name} {symbol.name}" if symbol.parent >= 0 else symbol.name for symbol in symbols]


def count_parts(parts: Iterable[str]) -> Counts:
    """Return the count of each key in each of a file's parts."""
    counted = (Counter(chain.from_iterable(map(word_keys, WORD.findall(part)))) for part in parts)
    rows = [(part, key, min(count, 255)) for part, keys in enumerate(counted) for key, count in keys.items()]
    return np.array(rows, PART_COUNTS)


def index_files(files: Sequence[Counts]) -> InvertedIndex:
    """Return an index whose documents are the files, given the `count_words` of each."""
    counts = np.concatenate([np.zeros(0, COUNTS), *files])
    owners = np.arange(len(files), dtype=np.int32)
    documents = owners.repeat([len(file) for file in files])
    frequency = np.zeros(len(counts), np.float32)
    for field, (weight, slope) in FIELDS.items():
        frequency += weight * _normalised(counts[field], documents, len(files), slope)
    return _invert(counts["key"], documents, frequency / (frequency + SATURATION), owners)


def index_file_parts(files: Sequence[Counts]) -> InvertedIndex:
    """Return an index whose documents are parts of files, given the `count_parts` of each file."""
    counts = np.concatenate([np.zeros(0, PART_COUNTS), *files])
    sizes = np.array([file["part"][-1] + 1 if len(file) else 0 for file in files], np.int32)
    owners = np.arange(len(files), dtype=np.int32).repeat(sizes)
    documents = counts["part"] + (sizes.cumsum() - sizes).repeat([len(file) for file in files])
    frequency = _normalised(counts["count"], documents, len(owners), PART_SLOPE)
    return _invert(counts["key"], documents, frequency / (frequency + PART_SATURATION), owners)


def _normalised(counts: Ints, documents: Ints, total: int, slope: float) -> Scores:
    """Return the counts, marked down in documents that are longer than the mean."""
    lengths = np.bincount(documents, counts, total).astype(np.float32)
    relative = lengths / max(lengths.sum() / max(total, 1), 1)
    normalised: Scores = counts / (1 - slope + slope * relative)[documents]
    return normalised


def _invert(keys: Ints, documents: Ints, saturated: Scores, owners: Ints) -> InvertedIndex:
    order = np.argsort(keys, kind="stable")
    unique, sizes = np.unique(keys, return_counts=True)
    idf = np.log1p((len(owners) - sizes + 0.5) / (sizes + 0.5)).astype(np.float32)
    weights = (saturated[order] * idf.repeat(sizes)).astype(np.float16)
    offsets = np.concatenate([[0], sizes.cumsum()]).astype(np.uint32)
    return InvertedIndex(unique, offsets, documents[order].astype(np.min_scalar_type(len(owners))), weights, owners)


def _keys_and_counts(words: Counter[str]) -> tuple[Ints, Ints]:
    """Return the keys of all the words, and for each key how often its word occurs."""
    keys = list(map(word_keys, words))
    times = np.fromiter(words.values(), int).repeat(np.fromiter(map(len, keys), int))
    return np.fromiter(chain.from_iterable(keys), np.uint32), times
