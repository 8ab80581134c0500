"""Where a message might divide into requests, judged by its wording alone. Only these pieces are ever embedded."""

import re
from dataclasses import replace

from shunter.plans.layout import Link, Piece, sentences
from shunter.plans.phrases import Phrases, keys

_LINKS: dict[Link, Phrases] = {"first": Phrases("first"), "then": Phrases("then"), "also": Phrases("also")}
_CONNECTIVES = Phrases("plain", "also", "then", "first")
_CONDITIONS, _DANGLES = Phrases("conditions"), Phrases("dangles")
_BREAK = re.compile(r"[.!?؟;؛…,،)]\s|\n")
_COMMAS = (",", "،")

# Each piece costs an embedding, so a message past either limit stays whole.
MAX_CHARACTERS = 4000
MAX_PIECES = 32
# "salt and pepper prices": one word is never a request. A bare noun phrase needs more to pass for one.
MIN_WORDS = 2
MIN_LOOSE_WORDS = 4
# "Could you also…", "Please then…": how far into a sentence its connective may stand.
LINK_REACH = 4


def pieces(text: str) -> list[Piece]:
    """The clauses of a message, or none when a glance shows that it has only one."""
    if len(text) > MAX_CHARACTERS or not (_BREAK.search(text) or _CONNECTIVES.occurs(keys(text))):
        return []
    found = [_linked(clause) for sentence in sentences(text) for clause in _clauses(sentence)]
    return found if len(found) <= MAX_PIECES else []


def _clauses(sentence: Piece) -> list[Piece]:
    raw, words = sentence.text.split(), keys(sentence.text)
    start, link = _connectives(words, 0)
    found = [replace(sentence, text=" ".join(raw[start:]), link=link, lead=sentence.lead + _spaced(raw[:start]))]
    at = start + 1
    while at < len(words):
        end, link = _connectives(words, at)
        if end > at or raw[at - 1].endswith(_COMMAS):
            left = replace(found[-1], text=" ".join(raw[start:at]))
            right = Piece(" ".join(raw[end:]), "clause", " " + _spaced(raw[at:end]), link)
            if cut := _cut(left, right):
                found[-1:], start = [left, cut], end
        at = end + 1
    return [clause for clause in found if clause.text]


def _connectives(words: list[str], start: int) -> tuple[int, Link | None]:
    """Where the run of connectives at `start` ends, and the strongest link in it."""
    end, links = start, set()
    while end < len(words):
        size = _CONNECTIVES.length_at(words, end)
        if words[end] and not size:
            break
        links |= {link for link, phrases in _LINKS.items() if phrases.length_at(words, end)}
        end += size or 1
    return end, next((link for link in _LINKS if link in links), None)


def _cut(left: Piece, right: Piece) -> Piece | None:
    """`right` as a piece of its own, if both sides could be requests."""
    before, after = [word for word in keys(left.text) if word], keys(right.text)
    if min(len(before), len(after)) < MIN_WORDS or _DANGLES.ends(before):
        return None
    if _CONDITIONS.length_at(before) and right.link != "also":
        return None
    if right.link or right.asks:
        return right
    if not right.continues and min(len(before), len(after)) >= MIN_LOOSE_WORDS:
        return replace(right, joint="loose")
    return None


def _linked(piece: Piece) -> Piece:
    """Find a connective that stands inside a clause: "could you also…", "…email it afterwards"."""
    words = keys(piece.text)
    inside = (link for link, phrases in _LINKS.items() if any(phrases.length_at(words, at) for at in range(LINK_REACH)))
    closing = "then" if _LINKS["then"].ends(words) and piece.asks else None
    return replace(piece, link=piece.link or next(inside, closing))


def _spaced(words: list[str]) -> str:
    return "".join(f"{word} " for word in words)
