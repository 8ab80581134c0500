"""Finds card numbers, e-mail addresses and phone numbers in text. Each search takes time linear in its length."""

import re
from collections.abc import Callable, Iterator

Span = tuple[int, int]

_DASHES = r"\-\u2010-\u2015\u2212\u30fc\uff0d"
# With the invisible marks that come along when a number is copied from a page or from a list of contacts.
_SPACES = r" \t\u00a0\u00ad\u2000-\u200f\u202a-\u202f\u2060\u2066-\u2069\u3000\ufeff"

# Digits in groups, as people type them or as a mail program wraps and quotes them.
_DIGIT_GROUPS = re.compile(rf"\d+(?:(?:[{_SPACES}{_DASHES}./_>\r\n]|&nbsp;){{1,6}}\d+)*")
_DIGITS = re.compile(r"\d+")
# The first digits and the lengths that the card networks issue.
_ISSUED = re.compile(
    r"""4\d{12}(?:\d{3}){0,2}                                      # Visa
    |(?:5[1-5]|2[2-7])\d{14}                                       # Mastercard, Mir
    |3[47]\d{13}                                                   # American Express
    |3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)? | 35\d{14,17}              # Diners Club, JCB
    |(?:5[06-8]|6\d|8[12])\d{14,17}                                # Discover, Maestro, RuPay, UnionPay
    """,
    re.VERBOSE,
)
_MAX_CARD_DIGITS, _MAX_CARD_GROUPS = 19, 8
# A card's first group has at least this many digits, unless the card is all of a run of groups.
_MIN_FIRST_GROUP = 4

# How many characters before a number are searched for words that say what it is.
_CONTEXT = 40
# A word that ends a sentence or a line, as in the subject "My order", says nothing about the number after it.
_REFERENCE = re.compile(
    r"\b(?!(?<=\bin )case|(?<=\bfor )reference)"
    r"(?:order|invoice|tracking|ticket|booking|shipment|parcel|reference|ref\.?|serial|case|sku|imei)"
    r"(?:[ _-]?(?:number|no|nr|id|code)(?: is)?[\s.:#=]{0,4}|(?: is)? {0,2}(?:[:#=][\s:#]{0,3})?)\Z",
    re.IGNORECASE,
)
_NAMES_A_CARD = re.compile(r"\b(?:card|visa|mastercard|amex|paid|pay)\b", re.IGNORECASE)
_NAMES_A_PHONE = re.compile(
    r"\b(?:call(?:back)?|(?:tele|cell)?phones?|tel|ph|mobile|mob|cell|landline|fax|whatsapp|sms|my number"
    r"|(?:text|ring|reach|contact) (?:me|us)|contact (?:number|no))\b\D{0,25}$",
    re.IGNORECASE,
)
_BETWEEN_PHONES = re.compile(r",? or | ?[,/] ?")

# Scripts that put no spaces around an address are left out of it.
# `\w` lacks combining accents and the vowel signs of India's scripts.
_LETTER = r"(?:[^\W\u0900-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_AT = re.compile(r"\\?@|\uff20|%40|&#0?64;|&#x40;| ?[\[(]at[\])] ?", re.IGNORECASE)
_DOT = r"(?:[.\uff0e]| ?[\[(](?i:dot)[\])] ?)"
_MAILBOX = re.compile(rf"{_LETTER}(?:{_LETTER}|[.\uff0e%+'\u2019-])*\Z")
_DOMAIN = re.compile(rf"(?:(?:{_LETTER}|-){{1,63}}{_DOT}){{1,8}}(?:xn--[a-z\d]{{2,59}}|(?!\d){_LETTER}{{2,24}})")
_MAX_MAILBOX = 64

_GAP = rf"[{_SPACES}{_DASHES}./]"
# This also stands between two numbers, so it counts only where the grouping shows that one number goes on.
_WIDE_GAP = rf"(?:[{_SPACES}{_DASHES}/]{{1,3}}|\.|&nbsp;)"
# A number does not start or end inside a word or a longer code, such as ORD-0123456789.
# It may follow "Tel." and be followed by an extension.
_START = r"(?:(?<![A-Za-z\d_+])(?<![A-Za-z\d][-.])|(?<=\b(?i:tel|mob|fax)[-.]))"
_END = r"(?:(?![A-Za-z\d_]|[-.:]\d)|(?=(?i:x|ext)\.?[ ]?\d))"
_INTERNATIONAL = re.compile(
    rf"(?<!\d)[+\uff0b] ?\(?\d(?:(?:\)?{_GAP}?\(?\d){{7,14}}|(?:\)?(?:{_WIDE_GAP}|\r?\n)?\(?\d){{7,14}})(?!\d)"
)
_NATIONAL = re.compile(
    rf"""{_START}(?:
    (?:1{_GAP}?)?(?:\(\d{{3}}\){_WIDE_GAP}?|\d{{3}}{_WIDE_GAP})\d{{3}}{_WIDE_GAP}\d{{4}}  # North America
    |(?:\(0\)\ ?|\(?[0\u0660\u06f0\uff10])\d(?:\)?{_GAP}?\d){{8,12}}                       # after a trunk prefix of 0
    |0\d{{2,4}}\ [{_DASHES}/]\ \d(?:{_GAP}?\d){{5,8}}                                     # as in 030 / 1234 5678
    |\(\d{{2,4}}\){_WIDE_GAP}?\d(?:{_GAP}?\d){{5,8}}                                      # an area code in brackets
    ){_END}""",
    re.VERBOSE,
)
_ANY_NUMBER = re.compile(rf"{_START}\d(?:{_GAP}?\d){{6,14}}{_END}")
_DATE = re.compile(r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:19|20)\d\d)(?!\d)")


def find_cards(text: str) -> Iterator[Span]:
    """Yield the numbers that a network issues and that pass the Luhn check, unless the text calls one a reference."""
    for run in _DIGIT_GROUPS.finditer(text):
        groups = list(_DIGITS.finditer(text, *run.span()))
        for start, end, digits in _joined_groups(groups):
            if _ISSUED.fullmatch(digits) and _passes_luhn(digits):
                before = _before(text, start)
                if _NAMES_A_CARD.search(before) or not _REFERENCE.search(before):
                    yield start, end


def find_emails(text: str) -> Iterator[Span]:
    """Yield the e-mail addresses, also those in links."""
    for at in _AT.finditer(text):
        domain = _DOMAIN.match(text, at.end())
        if domain and (mailbox := _MAILBOX.search(text, max(at.start() - _MAX_MAILBOX, 0), at.start())):
            yield mailbox.start(), domain.end()


def find_phones(text: str) -> Iterator[Span]:
    """Yield the numbers that are written as phone numbers are, and those that follow a word such as "call"."""
    # Where a second number would start, as in "call 4155550132 or 4155550133".
    alternatives = set()
    for pattern in (_INTERNATIONAL, _NATIONAL, _ANY_NUMBER):
        for found in pattern.finditer(text):
            before = _before(text, found.start())
            is_certain = pattern is _INTERNATIONAL or found[0].startswith("(")
            is_likely = pattern is _NATIONAL or found.start() in alternatives or _NAMES_A_PHONE.search(before)
            if is_certain or (is_likely and not _DATE.match(found[0]) and not _REFERENCE.search(before)):
                yield found.span()
                if between := _BETWEEN_PHONES.match(text, found.end()):
                    alternatives.add(between.end())


FINDERS: dict[str, Callable[[str], Iterator[Span]]] = {"card": find_cards, "email": find_emails, "phone": find_phones}


def _joined_groups(groups: list[re.Match[str]]) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the end and the ASCII digits of each series of neighbouring groups that could be a card."""
    for at, first in enumerate(groups):
        is_short, digits = len(first[0]) < _MIN_FIRST_GROUP, ""
        if is_short and at:
            continue
        for last in groups if is_short else groups[at : at + _MAX_CARD_GROUPS]:
            if len(digits) + len(last[0]) > _MAX_CARD_DIGITS:
                break
            digits += last[0] if last[0].isascii() else "".join(str(int(digit)) for digit in last[0])
            if not is_short or (last is groups[-1] and len(last[0]) <= len(first[0])):
                yield first.start(), last.end(), digits


def _before(text: str, start: int) -> str:
    return text[max(start - _CONTEXT, 0) : start]


def _passes_luhn(digits: str) -> bool:
    weighted = (int(digit) * (1 + at % 2) for at, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(value, 10)) for value in weighted) % 10 == 0
