"""The phrase lists of mail_phrases.yaml, and the tests on lines and words that the other modules share."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import yaml

from shunter.text import fold

# No line that a mail program writes is longer. Patterns see only this much of a line, which bounds their time.
MAX_LINE = 400
EMAIL_ADDRESS = re.compile(r"[\w.+-]@[\w-]+\.\w")
# Stands among the sender's lines where a quote was. It counts as white space, and no line of a mail can hold it.
QUOTE_GAP = "\x1e"
SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_RULE = re.compile(r"[-‐_=*~—]{3,}")
_WORD = re.compile(r"[^\W_]+(?:['-][^\W_]+)*")
# A longer text is taken to say what it is about, whatever its words.
_MAX_VAGUE_CHARACTERS = 400


@cache
def _languages() -> list[dict[str, str]]:
    return list(yaml.load(Path(__file__).with_name("mail_phrases.yaml").read_bytes(), yaml.CBaseLoader).values())


@cache
def phrases(*lists: str) -> frozenset[str]:
    """Return the folded phrases of the named lists, in all languages."""
    listed = (language[name] for language in _languages() for name in lists if name in language)
    return frozenset(fold(phrase) for text in listed for phrase in text.split(","))


@cache
def phrase_pattern(*lists: str) -> re.Pattern[str]:
    """Return a pattern for any phrase of the lists, as whole words of a folded text. The longest is tried first."""
    ordered = sorted(phrases(*lists), key=lambda phrase: (-len(phrase), phrase))
    endings = (re.escape(phrase) + ("(?![a-z])" if phrase[-1].isalpha() else "") for phrase in ordered)
    return re.compile(f"(?<![a-z])(?:{'|'.join(endings)})")


def count_phrases(text: str, name: str) -> int:
    """Return how many different phrases of a list occur in a text."""
    folded = fold(text)
    # Looking for plain substrings is many times faster than the pattern, and most texts stop there.
    if not any(phrase in folded for phrase in phrases(name)):
        return 0
    return len(set(phrase_pattern(name).findall(folded)))


def bare(line: str) -> str:
    """Return a line folded, without the punctuation and emphasis around it."""
    return fold(line[:MAX_LINE]).strip(" *_#=-‐–—~>[]()/\\.,:;!?،؟、。")


def is_gap(line: str) -> bool:
    """Return whether a line is blank or a horizontal rule."""
    return not line.strip() or _RULE.fullmatch(line.strip()) is not None


def trimmed(lines: Sequence[str]) -> list[str]:
    """Return the lines without blank lines and horizontal rules at either end."""
    filled = [at for at, line in enumerate(lines) if not is_gap(line)]
    return list(lines[filled[0] : filled[-1] + 1]) if filled else []


def paragraphs(lines: Sequence[str]) -> list[list[str]]:
    """Return the runs of lines between blank lines and horizontal rules."""
    return [list(run) for between, run in groupby(lines, is_gap) if not between]


def topic_words(text: str) -> int:
    """Return the number of words that could say what a text is about. Fillers, numbers and pointers do not."""
    if len(text) > _MAX_VAGUE_CHARACTERS:
        return len(text.split())
    vague = phrases("fillers", "pointers")
    return sum(word not in vague and not any(map(str.isdigit, word)) for word in _WORD.findall(fold(text)))


def points_elsewhere(text: str) -> bool:
    """Return whether a text has a word that refers to an earlier message, as "news" and "below" do."""
    return not phrases("pointers").isdisjoint(_WORD.findall(fold(text[:_MAX_VAGUE_CHARACTERS])))
