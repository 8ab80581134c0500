"""Pieces of the messages about catalogues."""

from collections.abc import Iterable
from difflib import get_close_matches

from shunter.text import printable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: str) -> str:
    return f'"{printable(text, 70)}"'


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about a word that is not among the known ones."""
    choices = list(known)
    close = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from: {', '.join(choices) or '(nothing yet)'}"
