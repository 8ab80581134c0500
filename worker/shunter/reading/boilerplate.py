"""Removing what surrounds the request in a mail: its greeting, courtesies, signature, notices and legal footer."""

import re
from collections.abc import Sequence

from shunter.reading.footers import without_footers
from shunter.reading.mail_phrases import SENTENCE_END, bare, phrase_pattern, topic_words, trimmed
from shunter.reading.signatures import DELIMITER, find_signatures, is_greeting, is_sign_off, prose_in_signature

# What a mail program writes in plain text for an image, and for the target of a link.
_IMAGE_OR_LINK = re.compile(r"\[(?:cid:|image:)[^\[\]]{0,200}\]|<(?:mailto:|tel:|https?://)[^<>\s]{1,2000}>")
# A courtesy that is longer, or that has a second clause, goes on to a request.
_MAX_COURTESY_WORDS = 10
_SECOND_CLAUSE = re.compile(r", ?\w| but | and | mas | pero | mais | aber ")


def strip_boilerplate(lines: Sequence[str], is_mail: bool) -> tuple[list[str], list[str]]:
    """Return the lines that hold the request, and the asides: what was left out but could be a request.

    A chat message may also start with "hi" and end with "thanks". Unless `is_mail`, these are only removed from a text
    that also has a signature or a footer, or that sets its greeting apart.
    """
    original = trimmed(lines)
    kept, footers = without_footers([_IMAGE_OR_LINK.sub("", line) for line in original])
    is_mail |= _filled(kept) < _filled(original)
    asides: list[str] = []
    for signature in list(find_signatures(kept, is_mail)):
        asides += prose_in_signature([kept[at] for at in signature])
        for at in signature:
            kept[at] = ""
            footers.pop(at, None)
        is_mail = True
    kept = trimmed(kept)
    greets_apart = len(kept) > 2 and is_greeting(kept[0]) and (not kept[1].strip() or kept[0].rstrip().endswith(","))
    if not (is_mail or greets_apart):
        return original, []
    # Some people type their whole message below the delimiter that their program inserted.
    if len(kept) > 1 and DELIMITER.fullmatch(kept[0].strip()):
        kept = trimmed(kept[1:])
    if len(kept) > 1 and is_greeting(kept[0]):
        kept = trimmed(kept[1:])
    while len(kept) > 1 and (not kept[-1].strip() or is_sign_off(kept[-1])):
        kept.pop()
    kept, courtesies = _without_courtesies(trimmed(kept))
    return kept, [*courtesies, *asides, *footers.values()]


def _filled(lines: Sequence[str]) -> int:
    return sum(bool(line.strip()) for line in lines)


def _without_courtesies(lines: list[str]) -> tuple[list[str], list[str]]:
    """Drop sentences such as "I hope you are well." from the first and last lines. Also return those with a topic."""
    kept = list(lines)
    with_topic = []
    for at in sorted({*range(len(kept))[:3], *range(len(kept))[-3:]}):
        wanted = []
        for sentence in SENTENCE_END.split(lines[at]):
            rest = _after_courtesy(sentence)
            if rest is None:
                wanted.append(sentence)
            elif topic_words(rest):
                with_topic.append(sentence)
        if wanted != SENTENCE_END.split(lines[at]):
            kept[at] = " ".join(wanted)
    kept = trimmed(kept)
    return (kept, with_topic) if kept else (lines, [])


def _after_courtesy(sentence: str) -> str | None:
    """Return the words after a sentence's polite opening, or None if the sentence is no courtesy."""
    if _SECOND_CLAUSE.search(sentence) or len(sentence.split()) > _MAX_COURTESY_WORDS:
        return None
    text = bare(sentence)
    opening = phrase_pattern("courtesies").match(text)
    return text[opening.end() :] if opening else None
