"""Terms: the words and phrases by which keyword analysis and the scene score know a scene."""

import re
from functools import lru_cache

from shunter.catalog.model import Scene
from shunter.text import fold

# Thai, kana and Han put no space between words, so each character counts as one and a keyword is a phrase of them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# The dot of `.NET` and the tail of `C++` and `C#` belong to the word.
_WORD = re.compile(rf"(?:(?<![\w.])\.)?[^\W_{_UNSPACED}]+[+#]*|[{_UNSPACED}]")
# Shorter words, such as "to" and "is", say nothing about a scene, and an added -s makes another word of them.
SHORTEST_WORD = 3


def split_words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


@lru_cache(maxsize=4096)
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
