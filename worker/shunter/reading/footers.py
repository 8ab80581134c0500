"""Removing legal footers, and the notices that mail programs, gateways and help desks add."""

import re
from collections.abc import Sequence
from itertools import pairwise

from shunter.reading.mail_phrases import bare, count_phrases, is_gap, phrase_pattern
from shunter.reading.signatures import is_greeting
from shunter.text import fold

# A notice with more words than this may go on to a request.
_MAX_NOTICE_WORDS = 40
# A line of at least this many characters may have been wrapped by a mail program.
_WRAPPED_WIDTH = 55
# A paragraph is judged by this many of its characters.
_MAX_CHARACTERS = 4000
# A footer scores a point for each legal phrase, and two for an opening such as "This e-mail". With fewer points than
# the certain score, a question or the first person shows that a paragraph is the sender's own.
_FOOTER_SCORE, _CERTAIN_SCORE = 3, 6
_FIRST_PERSON = re.compile(r"\b(?:i|my|me|ich|mein|meine|je|mon|eu|meu|minha|mi)\b(?![.)])")


def without_footers(lines: Sequence[str]) -> tuple[list[str], dict[int, str]]:
    """Blank out notices, and the legal paragraphs that follow the first paragraph.

    Return the lines, and the paragraphs that only a few legal words mark as footers, by the number of their first line.
    """
    kept = list(lines)
    doubtful = {}
    starts = [at for at, line in enumerate(lines) if not at or is_gap(line) or _is_notice(line) or _opens_footer(line)]
    has_request = False
    for start, end in pairwise([*starts, len(lines)]):
        start += is_gap(lines[start])
        paragraph = lines[start:end]
        text = " ".join(paragraph).strip()[:_MAX_CHARACTERS]
        score = _legal_score(text) if has_request and text else 0
        if score >= _CERTAIN_SCORE or (score >= _FOOTER_SCORE and not _sounds_personal(text)):
            removed = len(paragraph)
            if score < _CERTAIN_SCORE:
                doubtful[start] = text
        else:
            removed = _notice_length(paragraph)
        kept[start : start + removed] = [""] * removed
        has_request |= any(not is_greeting(line) for line in paragraph[removed:])
    return kept, doubtful


def _notice_length(paragraph: Sequence[str]) -> int:
    """Return the number of lines of the notice that starts a paragraph, or 0. It goes on after each wrapped line."""
    if not paragraph or not _is_notice(paragraph[0]):
        return 0
    ends = (at for at, line in enumerate(paragraph, 1) if len(line) < _WRAPPED_WIDTH or line.endswith("."))
    return next(ends, len(paragraph))


def _is_notice(line: str) -> bool:
    if not line.strip() or len(line.split(maxsplit=_MAX_NOTICE_WORDS)) > _MAX_NOTICE_WORDS:
        return False
    text = bare(line)
    if not (found := phrase_pattern("notices").match(text)):
        return False
    if _sounds_personal(text[found.end() :]):
        return False
    # After a short phrase must come a product's name: "Sent from my Galaxy", and not "Sent from my old address".
    names_product = len(text[found.end() :].split()) <= 4 and not line[found.end() :].islower()
    return names_product or len(found[0].split()) > 3 or not found[0].replace(" ", "").isalpha()


def _opens_footer(line: str) -> bool:
    return phrase_pattern("legal_openers").match(bare(line[:60])) is not None


def _legal_score(paragraph: str) -> int:
    return count_phrases(paragraph, "legal") + 2 * _opens_footer(paragraph)


def _sounds_personal(text: str) -> bool:
    return "?" in text or _FIRST_PERSON.search(fold(text)) is not None
