"""Removing the parts of a contact form or a ticket template that are the same whatever is asked."""

import re
from collections.abc import Sequence

from shunter.reading.mail_phrases import MAX_LINE, bare, phrases
from shunter.reading.thread import FIELD

_HEADING = re.compile(r"#{2,6} \S.*|h[1-6]\. \S.*|\*\*[^*]+\*\*:?")
# An empty box, a ticked pledge such as "I have searched the issues", and GitHub's mark for an empty field.
_UNANSWERED = re.compile(r"[-*] \[ \].*|[-*] \[[xX]\] I\b.*|_No response_")
# A field of a form holds a short value. A longer line with a colon is a sentence.
_MAX_VALUE_WORDS = 6


def strip_template(lines: Sequence[str]) -> tuple[str, list[str]]:
    """Return the value of a form's subject field, if it has one, and the lines that its sender filled in."""
    lines = _without_comments(lines)
    labels = [_label(line) for line in lines]
    about_sender = sum(label in phrases("other_fields") for label in labels)
    message = next((at for at, label in enumerate(labels) if label in phrases("message_fields")), None)
    if about_sender + (message is not None and message < 12 and about_sender > 0) >= 2:
        return _form_answers(lines, labels, message)
    headings = [bool(_HEADING.fullmatch(line.strip()[:MAX_LINE])) for line in lines]
    known = [len(line) < 50 and bare(line) in phrases("headings") for line in lines]
    # One heading may be the sender's own. Several are a template's.
    is_template = sum(map(max, headings, known)) > 1
    return "", [
        line
        for line, is_heading in zip(lines, map(max, headings, known), strict=True)
        if not (is_template and is_heading) and not _UNANSWERED.fullmatch(line.strip()[:MAX_LINE])
    ]


def _form_answers(lines: Sequence[str], labels: Sequence[str], message: int | None) -> tuple[str, list[str]]:
    """Return a form's subject, and its message field or, if it has none, all that is not about the sender."""
    subject = next((_value(lines, at) for at, label in enumerate(labels) if label in phrases("subject")), "")
    kept = []
    for at in range(message or 0, len(lines)):
        field = FIELD.match(lines[at])
        if at == message:
            kept.append(field[2] if field else "")
        elif labels[at] in phrases("other_fields", "subject"):
            continue
        elif not (field and message is not None and 0 < len(field[2].split()) <= _MAX_VALUE_WORDS):
            kept.append(lines[at])
    return subject, kept


def _label(line: str) -> str:
    """Return the label of a form's field, whether its value follows a colon or stands on the next line."""
    field = FIELD.match(line[:MAX_LINE])
    return bare(field[1]) if field else bare(line) if len(line) < 30 else ""


def _value(lines: Sequence[str], at: int) -> str:
    field = FIELD.match(lines[at])
    return (field[2].strip() if field else "") or next(filter(None, map(str.strip, lines[at + 1 : at + 3])), "")


def _without_comments(lines: Sequence[str]) -> list[str]:
    """Drop the instructions that a Markdown template hides in `<!-- -->`."""
    first, *others = "\n".join(lines).split("<!--")
    return (first + "".join(part.partition("-->")[2] if "-->" in part else f"<!--{part}" for part in others)).split(
        "\n"
    )
