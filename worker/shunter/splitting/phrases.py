"""The phrase lists of phrases.yaml, and looking words up in them."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import yaml

from shunter.text import fold

PUNCTUATION = '.,;:!?…،؛؟"“”()*'
# Folding a word costs ten times as much as looking it up, and a few thousand words make up most text.
_WORDS_KEPT = 4096
_LANGUAGES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


def keys(text: str) -> list[str]:
    """One look-up key for each run of characters between spaces."""
    if text.isascii():
        return [word.strip(PUNCTUATION) for word in text.lower().split()]
    return list(map(_key, text.lower().split()))


@lru_cache(_WORDS_KEPT)
def _key(word: str) -> str:
    # Portuguese "é" (is) would fold to "e" (and).
    return word if word == "é" else fold(word).strip(PUNCTUATION)


class Phrases:
    """The union of some lists over every language."""

    def __init__(self, *lists: str) -> None:
        written = ",".join(language.get(name, "") for language in _LANGUAGES.values() for name in lists)
        self._phrases = {tuple(keys(phrase)) for phrase in written.split(",") if phrase.strip()}
        self._longest = max(map(len, self._phrases))
        self.heads = frozenset(phrase[0] for phrase in self._phrases)
        self._tails = frozenset(phrase[-1] for phrase in self._phrases)
        self.words = frozenset(word for phrase in self._phrases for word in phrase)

    def length_at(self, words: Sequence[str], start: int = 0) -> int:
        """How many words the longest phrase at `start` has, or 0."""
        if start >= len(words) or words[start] not in self.heads:
            return 0
        for end in range(min(start + self._longest, len(words)), start, -1):
            if words[end - 1] in self._tails and tuple(words[start:end]) in self._phrases:
                return end - start
        return 0

    def starts(self, words: Sequence[str]) -> bool:
        return self.length_at(words) > 0

    def occurs(self, words: Sequence[str]) -> bool:
        if self.heads.isdisjoint(words) or self._tails.isdisjoint(words):
            return False
        return any(self.length_at(words, at) for at, word in enumerate(words) if word in self.heads)

    def ends(self, words: Sequence[str]) -> bool:
        if not words or words[-1] not in self._tails:
            return False
        return any(tuple(words[-size:]) in self._phrases for size in range(1, self._longest + 1))


PLAIN = Phrases("plain")
LINKS = Phrases("also", "then", "first")
CONNECTIVES = Phrases("plain", "also", "then", "first")
OPENS = Phrases("opens", "commands")
COMMANDS = Phrases("commands")
CLOSES = Phrases("closes")
PLEADS = Phrases("pleads")
REFERS = Phrases("refers")
CONTINUES = Phrases("continues")
CONDITIONS = Phrases("conditions")
DANGLES = Phrases("dangles")
GREETINGS = Phrases("greetings")
COURTESIES = Phrases("courtesies")
FAREWELLS = Phrases("farewells")
FUNCTION_WORDS = Phrases("plain", "also", "then", "opens", "closes", "refers", "continues", "fillers").words
