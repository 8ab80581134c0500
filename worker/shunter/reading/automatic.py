"""Recognising automatic replies and bounces, by their headers, their subject or their wording."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from shunter.reading.mail_phrases import count_phrases, phrase_pattern
from shunter.reading.subjects import parse_subject
from shunter.text import fold

Automatic = Literal["auto_reply", "bounce"]

_MAIL_SERVER = re.compile(r"\bmailer-daemon\b|\bmail delivery (?:sub)?system\b", re.IGNORECASE)
# What follows the phrase in "Automatic reply: ..." and "Out of office until May", but not in "Out of office is broken".
_AFTER_PHRASE = re.compile(r" ?(?:[:：(\]]|- |– |(?:re|until|till|from|bis|jusqu)\b|\d)")
# People also write these subjects. The words need support from the body, and the topics a body that asks nothing.
_COMMON_WORDS = {"auto", "read", "not read", "gelesen", "abwesenheit", "ooo"}
_COMMON_TOPICS = {"out of office", "out of the office", "out-of-office", "undeliverable"}
_ASKS = re.compile(r"\?|\b(?:can|could|would) you\b|\bi (?:need|want|would like|get|got|keep|received)\b", re.I)
# "Please", unless it goes on as it does in an automatic reply.
_ORDERS = re.compile(
    r"\bplease\b(?!,? (?:contact|call|phone|e-?mail|reach|write|get in|do not|don't|note|be |expect|allow|direct|send"
    r"|forward|feel|refer|visit|see|use|resend|consider))",
    re.IGNORECASE,
)
# Automatic messages say what they are within this many characters.
_MAX_CHARACTERS = 1500


def automatic_by_headers(headers: Mapping[str, str]) -> Automatic | None:
    """Return the kind of automatic message that the headers show, if any. Their names are in lower case.

    `Auto-Submitted: auto-generated` does not count: contact forms and monitors set it on mail that wants an answer.
    """
    report = headers.get("content-type", "").lower()
    if "delivery-status" in report or "x-failed-recipients" in headers or _MAIL_SERVER.search(headers.get("from", "")):
        return "bounce"
    if (
        headers.get("auto-submitted", "").lower().startswith("auto-replied")
        or headers.get("precedence", "").lower() == "auto_reply"
        or any(headers.get(name, "no").lower() not in ("no", "false") for name in ("x-autoreply", "x-autorespond"))
        or "disposition-notification" in report
    ):
        return "auto_reply"
    return None


def headers_in_meta(meta: Any) -> dict[str, str]:
    """Return the mail headers that a producer put in `meta` or in `meta.headers`, with `_` or `-` in their names."""
    if not isinstance(meta, dict):
        return {}
    nested = meta.get("headers")
    pairs = (meta | nested if isinstance(nested, dict) else meta).items()
    return {str(name).lower().replace("_", "-"): value for name, value in pairs if isinstance(value, str)}


def automatic_by_wording(subject: str, body: str) -> Automatic | None:
    """Return the kind of automatic message that the subject or the sender's own text shows, if any.

    A person who replies to one, forwards one or asks about one has not sent one.
    """
    parsed, start = parse_subject(subject), body[:_MAX_CHARACTERS]
    title = "" if parsed.is_reply or parsed.is_forward else fold(parsed.text).lstrip("[*")
    kinds: dict[Automatic, str] = {"bounce": "bounce", "auto_reply": "automatic"}
    for kind, name in kinds.items():
        in_body = count_phrases(start, name)
        # A bounce goes on with advice and with the returned mail, so only its first line can show a person.
        first_line = start.partition("\n")[0]
        asks = bool(_ASKS.search(first_line) if kind == "bounce" else _ASKS.search(start) or _ORDERS.search(start))
        found = phrase_pattern(f"{name}_subjects").match(title)
        if found and (found.end() == len(title) or _AFTER_PHRASE.match(title, found.end())):
            if found[0] not in _COMMON_WORDS | _COMMON_TOPICS or in_body > asks:
                return kind
            if found[0] in _COMMON_TOPICS and not asks and "?" not in title:
                return kind
        if in_body >= 2 and not asks and not parsed.is_forward:
            return kind
    return None
