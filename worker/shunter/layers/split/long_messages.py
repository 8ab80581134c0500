"""Finds the requests in a long message or a ticket, most of whose sentences only describe one problem."""

import re
from collections.abc import Sequence

from shunter.layers.findings import RequestState
from shunter.layers.split.phrases import BACK_REFERENCES, COMMANDS, REPRODUCTION, REQUEST_MARKERS, normalized_words
from shunter.layers.split.requests import MIN_SUBJECT_WORDS, Part, WholeMessage, join_details
from shunter.layers.split.sentences import Piece

# Chat messages are shorter: the longest in mixsnips val, with three requests, has 240 characters.
_LONG_CHARACTERS = 300
# A first line that does not end as a sentence or an introduction does, with a blank line below it.
_TITLE = re.compile(r"[^\n]*[^\s.!?:,;؟]\s*?\n\s*\n")
_CODE = re.compile(r"```|[{}]|\w\(\)|^\s+at ", re.MULTILINE)
# The labels of a report's parts. "Steps:" as the very first words may head a plan.
_REPORT_LABEL = re.compile(r"\n\W{0,4}(?:steps|expected|actual|observed|result)\W{0,2}:", re.IGNORECASE)
# A report names its steps to reproduce within this many characters.
_SEARCHED_CHARACTERS = 5000


def is_long(state: RequestState, body: str) -> bool:
    """Return whether a message is long, or has the form of a ticket: a subject, a title or steps to reproduce."""
    if len(body) > _LONG_CHARACTERS or (state.message is not None and state.message.subject):
        return True
    return ("\n" in body or ":" in body) and (_TITLE.match(body) is not None or _is_report(state))


def plain_requests(state: RequestState, body: str, pieces: Sequence[Piece]) -> list[int]:
    """Return the indices of the pieces that plainly ask for something.

    The title of a long text only sums it up. In a bug report, a command is a step to reproduce unless it is addressed
    to the reader, as with "please". If the whole has one clear scene, a later request must be announced, as by "also".
    """
    is_report = _is_report(state)
    first = 1 if len(body) > _LONG_CHARACTERS and _TITLE.match(body) else 0
    asking = [
        at
        for at, piece in enumerate(pieces[first:], first)
        if _asks(piece) and not (is_report and _is_bare_command(piece))
    ]
    if WholeMessage(state.fuzzy, state.verdict).is_sure:
        return asking[:1] + [at for at in asking[1:] if pieces[at].link or pieces[at].boundary == "item"]
    return asking


def requests_in_long(parts: Sequence[Part]) -> list[Part]:
    """Return one part for each request that a scene owns, joined with its details.

    Commands in a list are a plan only if each has a scene. Otherwise they tell what the sender did.
    """
    commands = [part for part in parts if part.piece.boundary == "item" and not _is_addressed(part.piece)]
    is_plan = all(part.scene for part in commands)
    return join_details(parts, [bool(part.scene) and (is_plan or part not in commands) for part in parts])


def _asks(piece: Piece) -> bool:
    """Return whether a piece is a request with a subject of its own, unlike "why does it do that?" and code."""
    if not piece.is_request_form or piece.text.endswith(":") or _CODE.search(piece.text):
        return False
    words = normalized_words(piece.text)
    follows_up = BACK_REFERENCES.occurs(words) and not (piece.link or COMMANDS.starts(words))
    return piece.subject_words >= MIN_SUBJECT_WORDS + follows_up


def _is_report(state: RequestState) -> bool:
    """The read layer drops a template's headings, so they are looked for in the whole text."""
    text = state.request.text[:_SEARCHED_CHARACTERS]
    return _REPORT_LABEL.search(text) is not None or REPRODUCTION.occurs(normalized_words(text))


def _is_bare_command(piece: Piece) -> bool:
    is_command = piece.boundary == "item" or COMMANDS.starts(normalized_words(piece.text))
    return is_command and not _is_addressed(piece)


def _is_addressed(piece: Piece) -> bool:
    return piece.text.endswith(("?", "؟")) or REQUEST_MARKERS.occurs(normalized_words(piece.text))
