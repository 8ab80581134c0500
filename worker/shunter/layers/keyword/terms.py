"""Terms: the words and phrases by which keyword analysis and the scene score know a scene."""

import re
from functools import lru_cache

from shunter.catalog.model import Scene
from shunter.text import fold

# Thai, kana and Han put no space between words, so each character counts as one and a keyword is a phrase of them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# The dot of `.NET` and the tail of `C++` and `C#` belong to the word.
_WORD = re.compile(rf"(?:(?<![\w.])\.)?[^\W_{_UNSPACED}]+[+#]*|[{_UNSPACED}]")
# Any of those signs, other than a full stop after a word.
_SIGNS = re.compile(r"[+#.](?<![a-z]\.)")
_LOWERED_OR_SPACE = bytes(ord(chr(code).lower() if code < 128 and chr(code).isalnum() else " ") for code in range(256))
# Shorter words, such as "to" and "is", say nothing about a scene, and an added -s makes another word of them.
SHORTEST_WORD = 3
# Texts seldom repeat, but the few known terms in them do, so results are cached by those. This takes about 2 MB.
COMBINATIONS_KEPT = 4096


def split_words(text: str) -> list[str]:
    # Most requests take this way, which gives the same words in a quarter of the time.
    if text.isascii() and not _SIGNS.search(text):
        return text.encode().translate(_LOWERED_OR_SPACE).decode().split()
    return _WORD.findall(fold(text))


@lru_cache(COMBINATIONS_KEPT)
def to_term(text: str) -> str:
    """One spelling for `Flight_Status`, `flight-status` and `flight status`."""
    return " ".join(split_words(text))


def other_number(term: str) -> str:
    """The plural of a singular and the singular of a plural, as far as a final -s tells."""
    if len(term.removesuffix("s")) < SHORTEST_WORD or term.endswith("ss"):
        return term
    return term[:-1] if term.endswith("s") else term + "s"


def whole_terms(scene: Scene) -> set[str]:
    """The segments of a scene's name, and its keywords."""
    return set(map(to_term, (*scene.name.split("/"), *scene.keywords))) - {""}


def scene_terms(scene: Scene) -> set[str]:
    """`whole_terms`, and each word of a name such as `flight_status`."""
    return whole_terms(scene) | {word for word in split_words(scene.name) if len(word) >= SHORTEST_WORD}
