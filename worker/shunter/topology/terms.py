"""Words of code and of requests, reduced to the same search keys.

A key is a 32-bit hash, so an index holds no vocabulary and loads at once. Two words in a million-word repository
share a key about a hundred times, which search does not notice.
"""

import re
import zlib
from functools import lru_cache
from itertools import pairwise

from shunter.text import fold

WORD = re.compile(r"\w+")
_PART = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+")
_INFLECTION = re.compile(r"(?<=...)(?:ies|ied|ings?|ations?|ions?|ers?|ors?|ed|es|(?<!s)s|ly|e|y)$")
_DOUBLED = re.compile(r"(?<=..)(.)\1$")


def stem(word: str) -> str:
    """Crude on purpose: "retries", "retried" and "retry" meet at "retr"."""
    return _DOUBLED.sub(r"\1", _INFLECTION.sub("", word))


def key(term: str) -> int:
    return zlib.crc32(term.encode(errors="replace"))


def spelling_key(word: str) -> int:
    """The key of a word exactly as it is written."""
    return key(f"={word}")


@lru_cache(maxsize=1 << 16)
def word_keys(word: str) -> tuple[int, ...]:
    """The parts of `parseHTTPHeaders`, each stemmed, then the whole word, which `parse_http_headers` shares.

    So a word in the very form that the request uses counts for more than its relatives or its scattered parts.
    """
    parts = [fold(part) for part in _PART.findall(word[:200])]
    stems = [stem(part) for part in parts if len(part) > 1]
    return tuple(map(key, [*stems, "_" + "".join(parts)])) if stems else ()


def phrase_keys(text: str) -> list[int]:
    """A key for each pair of neighbouring words."""
    return [key(f"{first} {second}") for first, second in pairwise(WORD.findall(text.casefold()))]
