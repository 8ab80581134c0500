"""Normalising users' text, and putting it safely into messages."""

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
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_SLICE = 1000


def clean(text: str) -> str:
    """Normalise Unicode forms, Persian spellings and white space, and keep case and accents. Models read this form."""
    if text.isascii():
        return " ".join(text.split())
    unified = unicodedata.normalize("NFKC", text).translate(_SPELLING)
    return _PERSIAN_AFFIX_SPACE.sub("", " ".join(unified.split()))


def is_blank(text: str) -> bool:
    """Return whether `clean` leaves nothing. It works in slices: NFKC is quadratic on a long run of combining marks."""
    return not any(clean(text[start : start + _SLICE]) for start in range(0, len(text), _SLICE))


def strip_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))


def fold(text: str) -> str:
    """Return `clean(text)` without case or accents. Two texts that fold alike count as the same request."""
    return strip_accents(clean(text).casefold())


def printable(text: str, width: int | None = None) -> str:
    """Return the text on one line, without control characters, and shortened to `width`."""
    line = _CONTROLS.sub("\ufffd", " ".join(text.split()))
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: str) -> str:
    """Return the start of a user's text in quotes, for a message."""
    return f'"{printable(text, 70)}"'


def suggest(word: str, known: Iterable[str]) -> str:
    """Return "did you mean …?" with the closest known word, or else the list of known words."""
    choices = list(known)
    close = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from: {', '.join(choices) or '(nothing yet)'}"
