"""Splits texts into words, and lists the terms (words and phrases) that stand for a scene."""

import re
from functools import lru_cache

from shunter.catalog.model import Scene
from shunter.text import fold

# Thai, kana and Han put no space between words, so each character counts as one and a keyword is a phrase of them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# The dot of `.NET` and the tail of `C++` and `C#` belong to the word.
_WORD = re.compile(rf"(?:(?<![\w.])\.)?[^\W_{_UNSPACED}]+[+#]*|[{_UNSPACED}]")
# Any of those symbols, other than a full stop after a word.
_SYMBOLS = re.compile(r"[+#.](?<![a-z]\.)")
_LOWERED_OR_SPACE = bytes(ord(chr(code).lower() if code < 128 and chr(code).isalnum() else " ") for code in range(256))
# Shorter words, such as "to" and "is", say nothing about a scene, and an added -s makes another word of them.
SHORTEST_WORD = 3
# Texts seldom repeat, but the few known terms in them do, so results are cached by those. This takes about 2 MB.
TERM_CACHE_SIZE = 4096


def split_words(text: str) -> list[str]:
    """Return the words of a text in lower case and without accents."""
    # A fast path for plain ASCII, which gives the same words in a quarter of the time.
    if text.isascii() and not _SYMBOLS.search(text):
        return text.encode().translate(_LOWERED_OR_SPACE).decode().split()
    return _WORD.findall(fold(text))


@lru_cache(TERM_CACHE_SIZE)
def to_term(text: str) -> str:
    """Return a normalized term, which is the same for `Flight_Status`, `flight-status` and `flight status`."""
    return " ".join(split_words(text))


def singular_or_plural(term: str) -> str:
    """Return the term with a final -s added or removed. A very short term, or one in -ss, is unchanged."""
    if len(term.removesuffix("s")) < SHORTEST_WORD or term.endswith("ss"):
        return term
    return term[:-1] if term.endswith("s") else term + "s"


def whole_terms(scene: Scene) -> set[str]:
    """Return the segments of a scene's name and its keywords, as terms."""
    return set(map(to_term, (*scene.name.split("/"), *scene.keywords))) - {""}


def scene_terms(scene: Scene) -> set[str]:
    """Return `whole_terms` together with the single words of a name such as `flight_status`."""
    return whole_terms(scene) | {word for word in split_words(scene.name) if len(word) >= SHORTEST_WORD}
