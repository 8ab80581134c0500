"""Scores how much a text is worded like a follow-up ("yes, the second one") and not like a request of its own."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import orjson

from shunter.layers.keyword.terms import split_words

WORDS_FILE = Path(__file__).with_name("words.json")
# A request shows in its first words, and a sum over a whole letter would only measure its length.
_CHARACTERS_READ = 300
_DIGIT = re.compile(r"\d")


@cache
def shipped_word_weights() -> dict[str, float]:
    """Return the weights of common words, which `python -m benchmarks.conversations --refit` writes."""
    weights: dict[str, float] = orjson.loads(WORDS_FILE.read_bytes())["weights"]
    return weights


def read_words(text: str) -> list[str]:
    """Return the first words of a text. Every word with a digit in it becomes "0"."""
    words = split_words(text[:_CHARACTERS_READ])
    return [word if word.isalpha() or not _DIGIT.search(word) else "0" for word in words]


def word_features(words: list[str]) -> set[str]:
    """Return what can have a weight: each word, each pair of neighbours, and the first word as a pair with "^"."""
    return {*words, *map(" ".join, zip(["^", *words], words, strict=False))}


def follow_up_score(words: list[str], weights: Mapping[str, float]) -> float:
    """Return the log-odds that the words add for a follow-up. It is 0 in a language that has no weights."""
    return round(sum(weights[feature] for feature in weights.keys() & word_features(words)), 6)
