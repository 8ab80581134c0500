"""Recognising automatic replies and bounces, by their headers, their subject or their wording."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from shunter.reading.mail_phrases import SENTENCE_END, count_phrases, paragraphs, phrase_pattern, topic_words
from shunter.reading.signatures import has_contact, is_greeting
from shunter.reading.subjects import parse_subject
from shunter.text import fold

Automatic = Literal["auto_reply", "bounce"]

_PHRASE_LISTS: dict[Automatic, str] = {"bounce": "bounce", "auto_reply": "automatic"}
_EXCHANGE_RULE_HEADERS = ("x-ms-exchange-inbox-rules-loop", "x-ms-exchange-generated-message-source")
_MAIL_SERVER = re.compile(r"\bmailer-daemon\b|\bmail delivery (?:sub)?system\b", re.IGNORECASE)
# What follows the phrase in "Out of office until May", but not in "Out of office is broken".
_AFTER_PHRASE = re.compile(r" ?(?:$|[:：(\]]|- |– |(?:re|until|till|from|bis|jusqu)\b|\d)")
# People also write these subjects. The words need support from the body.
_COMMON_WORDS = {"auto", "read", "not read", "gelesen", "abwesenheit", "ooo"}
_COMMON_TOPICS = {"out of office", "out of the office", "out-of-office"}
_NAMES_DEPUTY = re.compile(r"\b(?:contact|reach out to|get in touch with) (?!me\b|details\b)")
_ASKS = re.compile(r"\?|\b(?:can|could|would) you\b|\bi (?:need|want|would like|get|got|keep|received)\b", re.I)
# "Please", unless it goes on as it does in an automatic reply.
_ORDERS = re.compile(
    r"\bplease\b(?!,? (?:contact|call|phone|e-?mail|reach|write|get in|do not|don't|note|be |expect|allow|direct|send"
    r"|forward|feel|refer|visit|see|use|resend|consider))",
    re.IGNORECASE,
)
# Automatic messages say what they are within this many characters.
_MAX_CHARACTERS = 1500


@dataclass(frozen=True, slots=True)
class Signs:
    """The kind of automatic message that a text seems to be.

    Args:
        kind: The kind.
        possible_requests: If the signs are only words that a person may use too, the sentences without those words.
            A person wrote the message if one of them can be routed.
    """

    kind: Automatic
    possible_requests: tuple[str, ...] = ()


def automatic_signs(headers: Mapping[str, str], subject: str, body: str, quotes: bool = False) -> Signs | None:
    """Return the signs that a program sent a message in answer to another, if there are any.

    Args:
        headers: The mail's headers, with names in lower case.
        subject: Its subject.
        body: Its text, without the messages that it quotes.
        quotes: Whether it quotes or forwards any.
    """
    if kind := automatic_by_headers(headers):
        return Signs(kind)
    parsed = parse_subject(subject)
    # Exchange puts the same headers on a person's mail that a rule passes on.
    is_passed_on = quotes or parsed.is_forward or "resent-from" in headers
    is_exchange_reply = _has_exchange_headers(headers) and not is_passed_on
    if is_exchange_reply and not headers.keys().isdisjoint(_EXCHANGE_RULE_HEADERS):
        return Signs("auto_reply")
    if parsed.is_forward:
        return None
    title = "" if parsed.is_reply else fold(parsed.text).lstrip("[*")
    start = body[:_MAX_CHARACTERS]
    if signs := _signs_in_wording("bounce", title, start) or _signs_in_wording("auto_reply", title, start):
        return signs
    return Signs("auto_reply", _possible_requests("auto_reply", start)) if is_exchange_reply else None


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


def _has_exchange_headers(headers: Mapping[str, str]) -> bool:
    """Return whether the headers are those of Exchange's automatic replies, which lack `auto-replied`."""
    if not headers.get("auto-submitted", "").lower().startswith("auto-generated"):
        return False
    suppresses_all = headers.get("x-auto-response-suppress", "").lower() == "all"
    return suppresses_all or not headers.keys().isdisjoint(_EXCHANGE_RULE_HEADERS)


def _signs_in_wording(kind: Automatic, title: str, body: str) -> Signs | None:
    """Return the signs of one kind of automatic message in a folded subject and a body."""
    in_body = count_phrases(body, _PHRASE_LISTS[kind])
    found = phrase_pattern(f"{_PHRASE_LISTS[kind]}_subjects").match(title)
    phrase = ""
    if found and _AFTER_PHRASE.match(title, found.end()):
        phrase = found[0]
    if phrase in _COMMON_WORDS and not in_body:
        phrase = ""
    is_programs_subject = phrase and phrase not in _COMMON_WORDS | _COMMON_TOPICS
    if is_programs_subject and (in_body or title[len(phrase) :].lstrip().startswith((":", "："))):
        could_be_a_person = not in_body and _has_request(body)
        return Signs(kind, _possible_requests(kind, body) if could_be_a_person else ())
    if not phrase and in_body < 2:
        return None
    if not (phrase and in_body >= 2) and ("?" in title or _asks(kind, body)):
        return None
    return Signs(kind, _possible_requests(kind, body))


def _asks(kind: Automatic, body: str) -> bool:
    if kind == "bounce":
        # A bounce goes on with advice and with the returned mail, so only its first line can show a person.
        return bool(_ASKS.search(body.partition("\n")[0]))
    return _has_request(body)


def _has_request(body: str) -> bool:
    return bool(_ASKS.search(body) or _ORDERS.search(body))


def _possible_requests(kind: Automatic, body: str) -> tuple[str, ...]:
    """Return the sentences that still say something without the phrases of automatic messages, and name no deputy."""
    found = paragraphs(body.splitlines())
    if kind == "bounce":
        found = [paragraph for paragraph in found if not is_greeting(paragraph[-1])][:1]
    sentences = [sentence for paragraph in found for sentence in SENTENCE_END.split(" ".join(paragraph))]
    typical = phrase_pattern(_PHRASE_LISTS[kind])
    rests = [typical.sub("", fold(sentence)) for sentence in sentences if not has_contact(sentence)]
    return tuple(rest for rest in rests if topic_words(rest) >= 2 and not _NAMES_DEPUTY.search(rest))
