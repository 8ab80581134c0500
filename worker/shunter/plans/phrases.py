"""The phrase lists of phrases.yaml, and looking words up in them."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from shunter.text import fold

PUNCTUATION = '.,;:!?…،؛؟"“”()*'
_LANGUAGES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


def keys(text: str) -> list[str]:
    """One look-up key for each run of characters between spaces."""
    if text.isascii():
        return [word.strip(PUNCTUATION) for word in text.lower().split()]
    # Portuguese "é" (is) would fold to "e" (and).
    return [word if word == "é" else fold(word).strip(PUNCTUATION) for word in text.lower().split()]


class Phrases:
    """The union of some lists over every language."""

    def __init__(self, *lists: str) -> None:
        written = ",".join(language.get(name, "") for language in _LANGUAGES.values() for name in lists)
        self._phrases = {tuple(keys(phrase)) for phrase in written.split(",") if phrase.strip()}
        self._longest = max(map(len, self._phrases))
        self.heads = frozenset(phrase[0] for phrase in self._phrases)
        self.words = frozenset(word for phrase in self._phrases for word in phrase)

    def length_at(self, words: Sequence[str], start: int = 0) -> int:
        """How many words the longest phrase at `start` has, or 0."""
        if start >= len(words) or words[start] not in self.heads:
            return 0
        sizes = range(min(self._longest, len(words) - start), 0, -1)
        return next((size for size in sizes if tuple(words[start : start + size]) in self._phrases), 0)

    def starts(self, words: Sequence[str]) -> bool:
        return self.length_at(words) > 0

    def occurs(self, words: Sequence[str]) -> bool:
        return any(self.length_at(words, at) for at, word in enumerate(words) if word in self.heads)

    def ends(self, words: Sequence[str]) -> bool:
        return any(tuple(words[-size:]) in self._phrases for size in range(1, self._longest + 1))


PLAIN = Phrases("plain")
LINKS = Phrases("also", "then", "first")
CONNECTIVES = Phrases("plain", "also", "then", "first")
OPENS = Phrases("opens", "commands")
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
