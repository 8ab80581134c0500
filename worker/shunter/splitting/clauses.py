"""Where a message might divide into requests, judged by its wording alone. Only these pieces are ever embedded."""

import re
from dataclasses import replace

from shunter.splitting.phrases import (
    CLOSES,
    CONDITIONS,
    CONNECTIVES,
    CONTINUES,
    DANGLES,
    LINKS,
    OPENS,
    PLAIN,
    Phrases,
    keys,
)
from shunter.splitting.sentences import Joint, Link, Piece, sentences

# Each piece costs an embedding, so a message past either limit stays whole.
MAX_CHARACTERS = 4000
MAX_PIECES = 32
# "salt and pepper prices": one word is never a request, and a bare noun phrase needs more to pass for one.
MIN_WORDS = 2
MIN_LOOSE_WORDS = 4
# "…and the packing list to Bob" goes on with a request. A longer stretch may be a statement of its own.
MIN_STATEMENT_WORDS = 6
# "Could you also…", "Please then…": how far into a clause its connective may stand.
LINK_REACH = 4

_LINKS: dict[Link, Phrases] = {"first": Phrases("first"), "then": Phrases("then"), "also": Phrases("also")}
_BREAK = re.compile(r"[.!?؟;؛…,،)]\s|\n")
_ASSIGNMENT = re.compile(r"\S+ \S?= ")
_COMMAS = (",", "،")


def may_divide(text: str) -> bool:
    """The glance that is all most requests pay."""
    return len(text) <= MAX_CHARACTERS and (bool(_BREAK.search(text)) or CONNECTIVES.occurs(keys(text)))


def pieces(text: str) -> list[Piece]:
    """The clauses of a message. A `loose` joint is a cut where nothing shows that a new request starts."""
    found: list[Piece] = []
    clauses = [clause for sentence in sentences(text) for clause in _clauses(sentence)]
    for piece in clauses:
        # A long message gives up its loose cuts before it gives up being split.
        if found and (_is_fragment(piece) or (piece.joint == "loose" and len(clauses) > MAX_PIECES)):
            found[-1] = found[-1].followed_by(piece)
        else:
            found.append(_linked(piece))
    return found if len(found) <= MAX_PIECES else []


def _clauses(sentence: Piece) -> list[Piece]:
    raw, words = sentence.text.split(), keys(sentence.text)
    start, link = _connectives(words, 0)
    found = [Piece(" ".join(raw[start:]), sentence.joint, sentence.lead + _spaced(raw[:start]), link)]
    # A loose cut may be undone, so the next cut is judged from the last firm one: "a table for mum and me, play…".
    firm = end = start
    for at, word in enumerate(words):
        comma = raw[at - 1].endswith(_COMMAS)
        if at <= end or not (comma or word in CONNECTIVES.heads):
            continue
        end, link = _connectives(words, at)
        before = words[firm:at]
        divides = comma or (end > at and (PLAIN.starts(words[at:end]) or not _is_adverb(before, link)))
        if divides and (joint := _joint(before, words[end:], link)):
            found[-1] = replace(found[-1], text=" ".join(raw[start:at]))
            found.append(Piece(" ".join(raw[end:]), joint, " " + _spaced(raw[at:end]), link))
            start, firm = end, firm if joint == "loose" else end
    return [clause for clause in found if clause.text]


def _connectives(words: list[str], start: int) -> tuple[int, Link | None]:
    """Where the run of connectives and stray punctuation at `start` ends, and the strongest link in it."""
    end, links = start, set()
    while end < len(words) and ((size := CONNECTIVES.length_at(words, end)) or not words[end]):
        links |= {link for link, phrases in _LINKS.items() if phrases.length_at(words, end)}
        end += size or 1
    return end, next((link for link in _LINKS if link in links), None)


def _is_adverb(before: list[str], link: Link | None) -> bool:
    """Whether a connective with no comma or "and" is inside one request: "can my daughter also have a card"."""
    return DANGLES.ends(before) or (link == "also" and not CLOSES.ends(before))


def _joint(before: list[str], after: list[str], link: Link | None) -> Joint | None:
    """What kind of cut may lie between two stretches of a sentence, if any."""
    if min(len(before), len(after)) < MIN_WORDS:
        return None
    if CONDITIONS.starts(before) and link != "also":
        return None
    if link or OPENS.length_at(after) > CONTINUES.length_at(after) or CLOSES.ends(before):
        return "clause"
    trails = CONTINUES.starts(after) and len(after) < MIN_STATEMENT_WORDS
    return None if trails or len(before) < MIN_LOOSE_WORDS else "loose"


def _is_fragment(piece: Piece) -> bool:
    if piece.joint == "loose":
        return len(piece.text.split()) < MIN_LOOSE_WORDS
    # Pasted code, logs and figures are context, whatever scene they resemble.
    words = keys(piece.text)
    wordy = piece.joint == "item" or piece.asks or sum(map(str.isalpha, words)) > len(words) / 2
    return not wordy or bool(_ASSIGNMENT.match(piece.text))


def _linked(piece: Piece) -> Piece:
    """Find a connective that stands inside a clause: "could you also…", "…email it afterwards"."""
    words = keys(piece.text)
    if piece.link or not LINKS.occurs(words):
        return piece
    inside = (link for link, phrases in _LINKS.items() if any(phrases.length_at(words, at) for at in range(LINK_REACH)))
    closing: Link | None = "then" if _LINKS["then"].ends(words) and piece.asks else None
    return replace(piece, link=next(inside, closing))


def _spaced(words: list[str]) -> str:
    return "".join(f"{word} " for word in words)
