"""A subject without the prefixes and tags that mail programs and help desks add to it."""

import re
from dataclasses import dataclass

from shunter.reading.mail_phrases import MAX_LINE, phrases
from shunter.text import fold

# "Re:", "RE[2]:", "AW :" and "回复："
_PREFIX = re.compile(r"\s*([^\W\d_]{1,6})\.?(?:\[\d+\]|\(\d+\))? ?[:：]\s*")
# "[EXTERNAL]", "[Ticket #123]", "(#123)" and "[SUP-123]". A tag such as "[Linux]" may say what the request is about.
_TAG = re.compile(
    r"[\[(*]+(?:ext|external|extern|externe|externo|spam|no subject)[\])*]+:?"
    r"|[\[(](?:[a-z ]{0,20}#\s?[\w-]+|(?:ticket|case|request|ref)[ :]+[\w-]*\d|[a-z]{2,10}-\d{2,})[\])]",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Subject:
    """The subject's own words, and what its first prefix says about the message."""

    text: str = ""
    is_reply: bool = False
    is_forward: bool = False


def parse_subject(subject: str) -> Subject:
    text = " ".join(_TAG.sub(" ", subject[:MAX_LINE]).split())
    prefixes = []
    while (found := _PREFIX.match(text)) and (prefix := fold(found[1])) in phrases("reply", "forward"):
        prefixes.append(prefix)
        text = text[found.end() :]
    if not prefixes:
        return Subject(text)
    return Subject(text, prefixes[0] in phrases("reply"), prefixes[0] in phrases("forward"))
