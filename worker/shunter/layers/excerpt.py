"""Chooses the part of a long message that holds the request, leaving out pasted logs and stack traces."""

import re
from collections import Counter
from collections.abc import Callable

# A message of up to this many lines is taken as written by a person.
_FEW_LINES = 6
# More than any encoder reads, so that the tokenizer never sees a whole pasted file.
_MAX_CHARACTERS = 2000
_MACHINE_LINE = re.compile(
    r"""^\W*(?:\d{4}[-/]\d\d[-/]\d\d|(?:\w{3}\ +\d+\ )?\d\d:\d\d:\d\d)   # a timestamp
    |\b(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b[\]:\ ]          # a log level
    |^\s+(?:at\ |File\ ")|^Traceback\ \(|^```                           # a stack trace or a fence
    |^\s*[{}<]|[{};]\s*$                                               # code, JSON or markup
    """,
    re.VERBOSE,
)
_NUMBERS = re.compile(r"\d[\da-f]*")
# More lines than this that differ only in their numbers were written by a program.
_MAX_REPEATS = 4


def choose_excerpt(text: str, fits: Callable[[str], bool]) -> str:
    """Return the text without pasted logs or code, and with its middle cut out until the encoder reads all of it.

    Short prose is returned as it is.
    """
    if text.count("\n") >= _FEW_LINES:
        text = _prose(text)
    size = _MAX_CHARACTERS
    excerpt = _ends(text, size)
    while not fits(excerpt):
        size = min(size, len(excerpt)) * 3 // 4
        excerpt = _ends(text, size)
    return excerpt


def _prose(text: str) -> str:
    """Return the lines that a person wrote, or the whole text if it has hardly any other lines or no such lines."""
    lines = [line for line in text.splitlines() if line.strip()]
    shapes = [_NUMBERS.sub("0", line[:80]) for line in lines]
    repeats = Counter(shapes)
    prose = [
        line
        for line, shape in zip(lines, shapes, strict=True)
        if repeats[shape] <= _MAX_REPEATS and not _MACHINE_LINE.search(line[:200])
    ]
    if not prose or len(lines) - len(prose) < _FEW_LINES // 2:
        return text
    return "\n".join(prose)


def _ends(text: str, size: int) -> str:
    """Shorten a text to `size` characters by cutting out its middle.

    More of the end is kept than of the start, because that is where people more often ask.
    """
    if len(text) <= size:
        return text
    return f"{text[: size // 3]}\n{text[len(text) - size * 2 // 3 :]}"
