"""Cuts a message into sentences and list items, and drops its greeting, courtesies and signature."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from shunter.layers.split.phrases import (
    CONJUNCTIONS,
    COURTESIES,
    FAREWELLS,
    FUNCTION_WORDS,
    GREETINGS,
    LINKS,
    REQUEST_ENDINGS,
    REQUEST_MARKERS,
    REQUEST_OPENERS,
    normalized_words,
)

Boundary = Literal["item", "paragraph", "sentence", "clause", "weak"]
Link = Literal["also", "then", "first"]

_BULLET = re.compile(r"\s*(?:[-*•–·]|\(?(?:\d{1,2}|[a-h])[.)-])\s+")
_INLINE_NUMBER = re.compile(r"(?<!\S)(?:\(?\d\)|(?<=[:;.?!] )\d\.) ")
# A full stop after an initial or a short capitalised word ("J.", "St.", "Inc.") is taken for an abbreviation.
_SENTENCE_END = re.compile(r"(?<=[.!?؟;؛…])(?<!\b\w\.)(?<!\b[A-Z][a-z]\.)(?<!\b(?:Mrs|Inc|Ltd|Sra)\.)\s+")
_CLAUSE_END = re.compile(r"(?<=[,،])\s+")
# Mail programs wrap at about 72 columns, so a shorter line was ended by its writer.
_WRAPPED_WIDTH = 60
# A greeting or a farewell may carry a name: "Dear Ms Silva", "Thanks again Ana".
_NAME_WORDS = 3


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of a message.

    `boundary` is the kind of break before it, and `separator` the text of that break. A `weak` boundary is a cut where
    nothing in the wording shows that a new request starts. `link` is the kind of connective that introduces it.
    """

    text: str
    boundary: Boundary
    separator: str = " "
    link: Link | None = None

    @property
    def is_request_form(self) -> bool:
        """Whether the piece is worded as a question, a command or a polite request."""
        words = normalized_words(self.text)
        return (
            self.text.endswith(("?", "؟"))
            or REQUEST_OPENERS.starts(words)
            or REQUEST_ENDINGS.ends(words)
            or REQUEST_MARKERS.occurs(words)
        )

    @property
    def subject_words(self) -> int:
        """The number of distinct words in the piece that are not function words."""
        return len({*normalized_words(self.text)} - FUNCTION_WORDS - {""})

    def followed_by(self, other: "Piece") -> "Piece":
        """Return this piece with another joined to its end."""
        return Piece(self.text + other.separator + other.text, self.boundary, self.separator, self.link)


def sentences(text: str) -> list[Piece]:
    """Return the sentences and list items of a message that might hold a request."""
    kept: list[Piece] = []
    after_farewell = in_signature = False
    for piece in _sentences(text):
        words = normalized_words(piece.text)
        # After a farewell comes either a signature, which only a postscript ends, or one more request.
        in_signature = (in_signature or (after_farewell and not piece.is_request_form)) and not LINKS.starts(words)
        body = _without_courtesies(piece.text)
        after_farewell = bool(kept) and not body and FAREWELLS.starts(words) and not COURTESIES.starts(words)
        if body and not in_signature:
            kept.append(Piece(body, piece.boundary, piece.separator))
    return kept


def _sentences(text: str) -> Iterator[Piece]:
    """Yield every sentence and list item of a text."""
    for boundary, line in _lines(text):
        first, *items = _INLINE_NUMBER.split(line) if len(_INLINE_NUMBER.findall(line)) > 1 else [line]
        for kind, stretch in [(boundary, first), *(("item", item) for item in items)]:
            for number, sentence in enumerate(filter(None, _SENTENCE_END.split(stretch.strip()))):
                yield Piece(sentence, "sentence") if number else Piece(sentence, kind, "\n")


def _lines(text: str) -> list[tuple[Boundary, str]]:
    """Return each line with the kind of break before it. Lines that a mail program wrapped are joined again."""
    lines: list[tuple[Boundary, str]] = []
    previous = ""
    for line in map(str.strip, text.splitlines()):
        if bullet := _BULLET.match(line):
            inline = len(_INLINE_NUMBER.findall(line)) > 1 and _INLINE_NUMBER.match(line)
            lines.append(("item", line if inline else line[bullet.end() :]))
        elif (
            line
            and len(previous) >= _WRAPPED_WIDTH
            and not (line[0].isupper() and REQUEST_OPENERS.starts(normalized_words(line)))
        ):
            lines[-1] = (lines[-1][0], f"{lines[-1][1]} {line}")
        elif line:
            lines.append(("sentence" if previous else "paragraph", line))
        previous = line
    return lines


def _without_courtesies(sentence: str) -> str:
    """Drop the clauses at either end that only greet or thank."""
    clauses = _CLAUSE_END.split(sentence)
    while clauses and _is_courtesy(clauses[0]):
        clauses.pop(0)
        # "Thanks, Ana"
        if len(clauses) == 1 and _is_name(clauses[0]):
            return ""
    while clauses and _is_courtesy(clauses[-1]):
        clauses.pop()
    return " ".join(clauses)


def _is_courtesy(clause: str) -> bool:
    words = normalized_words(clause)
    if COURTESIES.starts(words):
        # "Thanks for the quote and please book it" goes on to a request.
        return not any(
            word in CONJUNCTIONS.first_words and REQUEST_OPENERS.starts(words[at + 1 :])
            for at, word in enumerate(words)
        )
    size = GREETINGS.length_at(words) or FAREWELLS.length_at(words)
    return bool(size) and (len(words) <= size + 1 or _is_name(" ".join(clause.split()[size:])))


def _is_name(text: str) -> bool:
    return text.istitle() and len(text.split()) <= _NAME_WORDS
