"""Spellings that mean the same, reduced to one."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

# Arabic keyboards give other code points for Persian's yeh and kaf. The rest are invisible or decorative.
_SPELLING = str.maketrans("يىك’", "ییک'", "\u200b\u200c\u200e\u200f\ufeff\u00ad\u0640")
# People who cannot type the zero-width non-joiner leave it out or type a space in its place.
_PERSIAN_AFFIX_SPACE = re.compile(r"(?<=\bمی) |(?<=\bنمی) | (?=(?:ها|های|هایی|هایم|تر|ترین)\b)")
# Latin, Greek and Cyrillic accents, and Arabic vowel signs. In other scripts a mark is part of the letter.
_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u065f]")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_SLICE = 1000


def clean(text: str) -> str:
    """Unify Unicode forms, Persian spellings and white space. Case and accents stay: this is what models read."""
    if text.isascii():
        return " ".join(text.split())
    unified = unicodedata.normalize("NFKC", text).translate(_SPELLING)
    return _PERSIAN_AFFIX_SPACE.sub("", " ".join(unified.split()))


def is_blank(text: str) -> bool:
    """In slices, because normalising takes quadratic time on a long run of combining marks."""
    return not any(clean(text[start : start + _SLICE]) for start in range(0, len(text), _SLICE))


def strip_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))


def fold(text: str) -> str:
    """`clean`, and blind to case and accents: two texts that fold alike are the same request."""
    return strip_accents(clean(text).casefold())


def printable(text: str, width: int | None = None) -> str:
    """Put a user's text on one line that cannot steer a terminal, shortened to `width`."""
    line = _CONTROLS.sub("\ufffd", " ".join(text.split()))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: str) -> str:
    return f'"{printable(text, 70)}"'


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about a word that is not among the known ones."""
    choices = list(known)
    close = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from: {', '.join(choices) or '(nothing yet)'}"
