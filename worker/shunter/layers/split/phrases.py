"""Loads the phrase lists of phrases.yaml, and finds their phrases in a list of words."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import yaml

from shunter.text import fold

PUNCTUATION = '.,;:!?…،؛؟"“”()*'
# Normalizing a word costs ten times as much as finding it in a cache, and a few thousand words make up most text.
_WORD_CACHE_SIZE = 4096
_LANGUAGES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


def normalized_words(text: str) -> list[str]:
    """Split a text at spaces, and return each word in lower case without accents or surrounding punctuation."""
    if text.isascii():
        return [word.strip(PUNCTUATION) for word in text.lower().split()]
    return list(map(_normalize, text.lower().split()))


@lru_cache(_WORD_CACHE_SIZE)
def _normalize(word: str) -> str:
    # Portuguese "é" (is) would otherwise become "e" (and).
    return word if word == "é" else fold(word).strip(PUNCTUATION)


class Phrases:
    """The phrases of the named lists in phrases.yaml, in all languages together."""

    def __init__(self, *lists: str) -> None:
        written = ",".join(language.get(name, "") for language in _LANGUAGES.values() for name in lists)
        self._phrases = {tuple(normalized_words(phrase)) for phrase in written.split(",") if phrase.strip()}
        self._longest = max(map(len, self._phrases))
        self.first_words = frozenset(phrase[0] for phrase in self._phrases)
        self._last_words = frozenset(phrase[-1] for phrase in self._phrases)
        self.words = frozenset(word for phrase in self._phrases for word in phrase)

    def length_at(self, words: Sequence[str], start: int = 0) -> int:
        """Return the number of words in the longest phrase that begins at `start`, or 0 if none does."""
        if start >= len(words) or words[start] not in self.first_words:
            return 0
        for end in range(min(start + self._longest, len(words)), start, -1):
            if words[end - 1] in self._last_words and tuple(words[start:end]) in self._phrases:
                return end - start
        return 0

    def starts(self, words: Sequence[str]) -> bool:
        """Return whether the words start with one of the phrases."""
        return self.length_at(words) > 0

    def occurs(self, words: Sequence[str]) -> bool:
        """Return whether one of the phrases occurs anywhere in the words."""
        if self.first_words.isdisjoint(words) or self._last_words.isdisjoint(words):
            return False
        return any(self.length_at(words, at) for at, word in enumerate(words) if word in self.first_words)

    def ends(self, words: Sequence[str]) -> bool:
        """Return whether the words end with one of the phrases."""
        if not words or words[-1] not in self._last_words:
            return False
        return any(tuple(words[-size:]) in self._phrases for size in range(1, self._longest + 1))


CONJUNCTIONS = Phrases("conjunctions")
LINKS = Phrases("also", "then", "first")
CONNECTIVES = Phrases("conjunctions", "also", "then", "first")
REQUEST_OPENERS = Phrases("request_openers", "commands")
COMMANDS = Phrases("commands")
REQUEST_ENDINGS = Phrases("request_endings")
REQUEST_MARKERS = Phrases("request_markers")
BACK_REFERENCES = Phrases("back_references")
CONTINUATIONS = Phrases("continuations")
CONDITIONS = Phrases("conditions")
INCOMPLETE_ENDINGS = Phrases("incomplete_endings")
REPRODUCTION = Phrases("reproduction")
GREETINGS = Phrases("greetings")
COURTESIES = Phrases("courtesies")
FAREWELLS = Phrases("farewells")
FUNCTION_WORDS = Phrases(
    "conjunctions", "also", "then", "request_openers", "request_endings", "back_references", "continuations", "fillers"
).words
