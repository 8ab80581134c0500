"""Words of code and of requests, reduced to the same search keys.

A key is a 32-bit hash, so an index holds no vocabulary and loads at once. Two words in a million-word repository
share a key about a hundred times, which search does not notice.
"""

import re
import zlib
from functools import lru_cache
from itertools import pairwise

from shunter.text import fold

WORD = re.compile(r"\w{1,100}")
_PART = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+")
_INFLECTION = re.compile(r"(?<=...)(?:ies|ied|ings?|ations?|ions?|ers?|ors?|ed|es|(?<!s)s|ly|e|y)$")
_DOUBLED = re.compile(r"(?<=..(.))\1$")

_GRAMMAR = """
a about after again all also always an and any are as at be because been before being both but by can could did do does
doesn don each etc even ever every for from had has have here how i if in instead into is isn it its just let ll may me
might more most much must my need needs no not now of off often on once one only or other our out over please same
should since so some still such than that the their them then there these they this those to too under until up us via
want was we were what when where whether which while who why will with without would you your
"""
# Words that say what to do, or how things feel, and nothing about where.
_GENERIC = """
add added adds adding better bit broken bug bugs change changed changes chore clean cleanup cleanups code codebase
everything everywhere faster feat few fix fixed fixes fixing improve improved improvement improvements issue issues
little look make makes minor new nicer occasionally performance problem problems properly quality refactor refactored
refactoring remove removed removes seems slow small something sometimes stuff thing things typo typos update updated
updates use used uses using various weird work working works wrong
"""
STOP_WORDS = frozenset((_GRAMMAR + _GENERIC).split())


def key(term: str) -> int:
    return zlib.crc32(term.encode("utf-8", "replace"))


@lru_cache(maxsize=1 << 16)
def spelling_key(word: str) -> int:
    """Return the key of a word exactly as it is written. A word in a comment or a message has none."""
    return key(f"={word}")


def import_key(word: str) -> int:
    """Return the key under which files that import this library or name are listed."""
    return key(f"<{word}")


@lru_cache(maxsize=1 << 16)
def word_keys(word: str) -> tuple[int, ...]:
    """Return the keys of a word: its stemmed parts, its pairs of parts, and last the whole word.

    `parseHTTPHeaders` and `parse_http_headers` get the same keys. An exact match shares more keys than a partial one.
    """
    parts = _parts(word)
    stems = [_stem_key(part) for part in parts if len(part) > 1]
    pairs = _pair_keys(parts) if len(parts) > 2 else []
    return (*stems, *pairs, key("_" + "".join(parts))) if stems else ()


def pair_keys(text: str) -> list[int]:
    """Return a key for each pair of adjacent word parts, so that "rate limit" finds `RateLimitError`."""
    return _pair_keys(_parts(text))


def phrase_keys(text: str) -> list[int]:
    """Return a key for each pair of adjacent words, for matching quoted messages."""
    return [key(f"{first} {second}") for first, second in pairwise(WORD.findall(text.casefold()))]


def _pair_keys(parts: list[str]) -> list[int]:
    return [key(f"_{first}{second}") for first, second in pairwise(parts)]


def _parts(text: str) -> list[str]:
    parts = " ".join(_PART.findall(text))
    return (parts.lower() if parts.isascii() else fold(parts)).split()


@lru_cache(maxsize=1 << 14)
def _stem_key(word: str) -> int:
    """Return the key of a word's rough stem: "retries", "retried" and "retry" all become "retr"."""
    return key(_DOUBLED.sub("", _INFLECTION.sub("", word)))
