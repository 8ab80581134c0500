"""Removing what surrounds the request in a mail: its greeting, courtesies, signature, notices and legal footer."""

import re
from collections.abc import Sequence

from shunter.reading.footers import without_footers
from shunter.reading.mail_phrases import bare, phrase_pattern, trimmed
from shunter.reading.signatures import is_greeting, is_sign_off, without_signature

# What a mail program writes in plain text for an image, and for the target of a link.
_IMAGE_OR_LINK = re.compile(r"\[(?:cid:|image:)[^\[\]]{0,200}\]|<(?:mailto:|tel:|https?://)[^<>\s]{1,2000}>")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
# A courtesy that is longer, or that has a second clause, may go on to a request.
_MAX_COURTESY_WORDS = 10
_SECOND_CLAUSE = re.compile(r", ?\w| but | and | mas | pero | mais | aber ")


def strip_boilerplate(lines: Sequence[str], is_mail: bool) -> list[str]:
    """Return the lines that hold the request.

    A chat message may also start with "hi" and end with "thanks". Unless `is_mail`, these are only removed from a text
    that also has a signature or a footer, or that sets its greeting apart.
    """
    original = trimmed(lines)
    kept = without_footers(trimmed([_IMAGE_OR_LINK.sub("", line) for line in original]))
    kept = without_signature(kept, is_mail or len(kept) < len(original))
    greets_apart = len(kept) > 2 and is_greeting(kept[0]) and (not kept[1].strip() or kept[0].rstrip().endswith(","))
    if not (is_mail or greets_apart or len(kept) < len(original)):
        return original
    if len(kept) > 1 and is_greeting(kept[0]):
        kept = trimmed(kept[1:])
    while len(kept) > 1 and is_sign_off(kept[-1]):
        kept = trimmed(kept[:-1])
    return _without_courtesies(kept) or kept


def _without_courtesies(lines: Sequence[str]) -> list[str]:
    """Drop sentences such as "I hope you are well." from the first and the last lines."""
    kept = list(lines)
    for at in {*range(len(kept))[:3], *range(len(kept))[-3:]}:
        sentences = _SENTENCE_END.split(kept[at])
        if len(wanted := [sentence for sentence in sentences if not _is_courtesy(sentence)]) < len(sentences):
            kept[at] = " ".join(wanted)
    return trimmed(kept)


def _is_courtesy(sentence: str) -> bool:
    if _SECOND_CLAUSE.search(sentence) or len(sentence.split()) > _MAX_COURTESY_WORDS:
        return False
    return phrase_pattern("courtesies").match(bare(sentence)) is not None
