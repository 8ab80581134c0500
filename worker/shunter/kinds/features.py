"""The n-grams of a sentence, which carry its grammar, its typos and the languages that an encoder reads poorly."""

import re
from collections.abc import Container, Sequence
from itertools import groupby, pairwise

from shunter.kinds.examples import MASK
from shunter.text import fold

# Kana and Han put no spaces between words, so each character stands as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0900-\u0963])+(?:'\w+)?|[?>→/]")
# It finds the same words in ASCII text, several times as fast.
_ASCII_WORD = re.compile(r"\w+|[?>/]", re.ASCII)


def words_of(text: str) -> list[str]:
    """Return the words of a text without case, accents or apostrophes, and the few signs that carry meaning."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower().replace("'", ""))
    return WORD.findall(fold(text).replace("'", ""))


def mask_unknown(words: Sequence[str], known: Container[str]) -> list[str]:
    """Return the words with each run of unknown ones replaced by one mask."""
    return [word for word, _ in groupby(word if word in known else MASK for word in words)]


def word_grams(words: Sequence[str]) -> set[str]:
    """Return the words and the pairs of adjacent words. The start and the end of the text count as words in pairs."""
    return {*words, *map(" ".join, pairwise(["^", *words, "$"]))}


def letter_grams(words: Sequence[str]) -> set[str]:
    """Return the runs of three to five characters in each word. They start with `#`, to differ from any word."""
    padded = [f"<{word}>" for word in words if word != MASK]
    return {f"#{word[at : at + size]}" for word in padded for size in (3, 4, 5) for at in range(len(word) - size + 1)}
