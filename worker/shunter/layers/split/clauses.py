"""Cuts a message into clauses that might be separate requests, by its wording alone."""

import re
from dataclasses import replace

from shunter.layers.split.phrases import (
    CONDITIONS,
    CONJUNCTIONS,
    CONNECTIVES,
    CONTINUATIONS,
    INCOMPLETE_ENDINGS,
    LINKS,
    REQUEST_ENDINGS,
    REQUEST_OPENERS,
    Phrases,
    normalized_words,
)
from shunter.layers.split.sentences import Boundary, Link, Piece, sentences

# Each piece costs an embedding, so a message past either limit stays whole.
MAX_CHARACTERS = 4000
MAX_PIECES = 32
# The fewest words on each side of a cut, and of a weak cut. These keep "salt and pepper prices" whole.
MIN_WORDS = 2
MIN_WEAK_CUT_WORDS = 4
# A shorter noun phrase, as in "…and the packing list to Bob", continues the request before it.
MIN_STATEMENT_WORDS = 6
# A connective counts if it is among this many first words of a clause, as in "Could you also…".
MAX_LINK_POSITION = 4

_LINKS: dict[Link, Phrases] = {"first": Phrases("first"), "then": Phrases("then"), "also": Phrases("also")}
_BREAK = re.compile(r"[.!?؟;؛…,،)]\s|\n")
_ASSIGNMENT = re.compile(r"\S+ \S?= ")
_COMMAS = (",", "،")


def may_split(text: str) -> bool:
    """Return whether the text has a break or a connective and is not too long. Most requests stop here."""
    return len(text) <= MAX_CHARACTERS and (bool(_BREAK.search(text)) or CONNECTIVES.occurs(normalized_words(text)))


def pieces(text: str) -> list[Piece]:
    """Return the clauses of a message, or an empty list if it has more than `MAX_PIECES`."""
    found: list[Piece] = []
    clauses = [clause for sentence in sentences(text) for clause in _clauses(sentence)]
    for piece in clauses:
        # In a message with too many clauses, weak cuts are undone so that it can still be split at the others.
        if found and (_is_fragment(piece) or (piece.boundary == "weak" and len(clauses) > MAX_PIECES)):
            found[-1] = found[-1].followed_by(piece)
        else:
            found.append(_with_inner_link(piece))
    return found if len(found) <= MAX_PIECES else []


def _clauses(sentence: Piece) -> list[Piece]:
    """Cut one sentence at its commas and connectives, wherever a new request might start."""
    raw, words = sentence.text.split(), normalized_words(sentence.text)
    start, link = _connectives(words, 0)
    found = [
        Piece(
            " ".join(raw[start:]), sentence.boundary, sentence.separator + _join_with_trailing_space(raw[:start]), link
        )
    ]
    # A weak cut may be undone later, so each cut is judged by the words since the last strong one.
    last_strong_cut = end = start
    for at, word in enumerate(words):
        comma = raw[at - 1].endswith(_COMMAS)
        if at <= end or not (comma or word in CONNECTIVES.first_words):
            continue
        end, link = _connectives(words, at)
        before = words[last_strong_cut:at]
        divides = comma or (end > at and (CONJUNCTIONS.starts(words[at:end]) or not _is_adverb(before, link)))
        if divides and (boundary := _boundary_between(before, words[end:], link)):
            found[-1] = replace(found[-1], text=" ".join(raw[start:at]))
            found.append(Piece(" ".join(raw[end:]), boundary, " " + _join_with_trailing_space(raw[at:end]), link))
            start, last_strong_cut = end, last_strong_cut if boundary == "weak" else end
    return [clause for clause in found if clause.text]


def _connectives(words: list[str], start: int) -> tuple[int, Link | None]:
    """Return where the connectives and stray punctuation at `start` end, and the strongest link among them."""
    end, links = start, set()
    while end < len(words) and ((size := CONNECTIVES.length_at(words, end)) or not words[end]):
        links |= {link for link, phrases in _LINKS.items() if phrases.length_at(words, end)}
        end += size or 1
    return end, next((link for link in _LINKS if link in links), None)


def _is_adverb(before: list[str], link: Link | None) -> bool:
    """Return whether a connective is only an adverb inside one request, as in "can my son also have a card"."""
    return INCOMPLETE_ENDINGS.ends(before) or (link == "also" and not REQUEST_ENDINGS.ends(before))


def _boundary_between(before: list[str], after: list[str], link: Link | None) -> Boundary | None:
    """Return the kind of boundary between two stretches of a sentence, or None if they belong together."""
    if min(len(before), len(after)) < MIN_WORDS:
        return None
    if CONDITIONS.starts(before) and link != "also":
        return None
    if link or REQUEST_OPENERS.length_at(after) > CONTINUATIONS.length_at(after) or REQUEST_ENDINGS.ends(before):
        return "clause"
    continues = CONTINUATIONS.starts(after) and len(after) < MIN_STATEMENT_WORDS
    return None if continues or len(before) < MIN_WEAK_CUT_WORDS else "weak"


def _is_fragment(piece: Piece) -> bool:
    """Return whether a piece is too short, or too much like code, to be a request of its own."""
    if piece.boundary == "weak":
        return len(piece.text.split()) < MIN_WEAK_CUT_WORDS
    # Pasted code, logs and figures are context, whatever scene they resemble.
    words = normalized_words(piece.text)
    is_prose = piece.boundary == "item" or piece.is_request_form or sum(map(str.isalpha, words)) > len(words) / 2
    return not is_prose or bool(_ASSIGNMENT.match(piece.text))


def _with_inner_link(piece: Piece) -> Piece:
    """Set the link of a piece from a connective inside it, as in "could you also…" or "…email it afterwards"."""
    words = normalized_words(piece.text)
    if piece.link or not LINKS.occurs(words):
        return piece
    inside = (
        link for link, phrases in _LINKS.items() if any(phrases.length_at(words, at) for at in range(MAX_LINK_POSITION))
    )
    closing: Link | None = "then" if _LINKS["then"].ends(words) and piece.is_request_form else None
    return replace(piece, link=next(inside, closing))


def _join_with_trailing_space(words: list[str]) -> str:
    return "".join(f"{word} " for word in words)
