"""Finds card numbers, e-mail addresses and phone numbers in text. Each search takes time linear in its length."""

import re
from collections.abc import Callable, Iterator

Span = tuple[int, int]

_DASHES = r"\-\u2010-\u2015\u2212"
_SPACES = r" \t\u00a0\u2009\u202f"

# Digits in groups, as people type them or as a mail program wraps them.
_DIGIT_GROUPS = re.compile(rf"\d+(?:[{_SPACES}{_DASHES}.\r\n]{{1,3}}\d+)*")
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

# How many characters before a number are searched for words that say what it is.
_CONTEXT = 40
_REFERENCE = re.compile(
    r"\b(?:order|invoice|tracking|ticket|booking|shipment|parcel|reference|ref|serial|case|sku|imei)"
    r"(?:[ _-]?(?:number|no|nr|id|code))?(?: is)?[\s.:#=]{0,4}$",
    re.IGNORECASE,
)
_NAMES_A_CARD = re.compile(r"\b(?:card|visa|mastercard|amex|paid|pay)\b", re.IGNORECASE)
_NAMES_A_PHONE = re.compile(
    r"\b(?:call|phone|telephone|tel|mobile|mob|cell|fax|whatsapp|sms|(?:text|ring|reach|contact) (?:me|us)|my number)\b"
    r"\D{0,25}$",
    re.IGNORECASE,
)

# Scripts that put no spaces around an address are left out of it.
_LETTER = r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_AT = re.compile("[@\uff20]|%40")
_MAILBOX = re.compile(rf"{_LETTER}(?:{_LETTER}|[.%+'-])*\Z")
_DOMAIN = re.compile(rf"(?:(?:{_LETTER}|-){{1,63}}\.){{1,8}}(?!\d){_LETTER}{{2,24}}")
_MAX_MAILBOX = 64

_GAP = rf"[{_SPACES}{_DASHES}./]"
# A number does not start or end inside a word or a longer code, such as ORD-0123456789.
_START, _END = r"(?<![A-Za-z\d_+])(?<![A-Za-z\d][-.])", r"(?![A-Za-z\d_]|[-.:]\d)"
_INTERNATIONAL = re.compile(rf"(?<!\d)[+\uff0b] ?\(?\d(?:\)?{_GAP}?\(?\d){{7,14}}(?!\d)")
_NATIONAL = re.compile(
    rf"""{_START}(?:
    (?:1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?|\d{{3}}{_GAP})\d{{3}}{_GAP}\d{{4}}    # North America
    |\(?[0\u0660\u06f0]\d(?:\)?{_GAP}?\d){{8,12}}                            # after a trunk prefix of 0
    |\(\d{{2,4}}\){_GAP}?\d(?:{_GAP}?\d){{5,8}}                              # after an area code in brackets
    ){_END}""",
    re.VERBOSE,
)
_ANY_NUMBER = re.compile(rf"{_START}\d(?:{_GAP}?\d){{6,14}}{_END}")
_DATE = re.compile(r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:19|20)\d\d)(?!\d)")


def find_cards(text: str) -> Iterator[Span]:
    """Yield the numbers that a network issues and that pass the Luhn check, unless the text calls one a reference."""
    for run in _DIGIT_GROUPS.finditer(text):
        groups = list(_DIGITS.finditer(text, *run.span()))
        for at, first in enumerate(groups):
            if len(first[0]) < 4:
                continue
            digits = ""
            for last in groups[at : at + _MAX_CARD_GROUPS]:
                if len(digits) + len(last[0]) > _MAX_CARD_DIGITS:
                    break
                digits += last[0] if last[0].isascii() else "".join(str(int(digit)) for digit in last[0])
                if _ISSUED.fullmatch(digits) and _passes_luhn(digits):
                    before = _before(text, first.start())
                    if _NAMES_A_CARD.search(before) or not _REFERENCE.search(before):
                        yield first.start(), last.end()


def find_emails(text: str) -> Iterator[Span]:
    """Yield the e-mail addresses, also those in links."""
    for at in _AT.finditer(text):
        domain = _DOMAIN.match(text, at.end())
        if domain and (mailbox := _MAILBOX.search(text, max(at.start() - _MAX_MAILBOX, 0), at.start())):
            yield mailbox.start(), domain.end()


def find_phones(text: str) -> Iterator[Span]:
    """Yield the numbers that are written as phone numbers are, and those that follow a word such as "call"."""
    yield from (found.span() for found in _INTERNATIONAL.finditer(text))
    for pattern in (_NATIONAL, _ANY_NUMBER):
        for found in pattern.finditer(text):
            before = _before(text, found.start())
            is_other = _DATE.match(found[0]) or _REFERENCE.search(before)
            if not is_other and (pattern is _NATIONAL or _NAMES_A_PHONE.search(before)):
                yield found.span()


FINDERS: dict[str, Callable[[str], Iterator[Span]]] = {"card": find_cards, "email": find_emails, "phone": find_phones}


def _before(text: str, start: int) -> str:
    return text[max(start - _CONTEXT, 0) : start]


def _passes_luhn(digits: str) -> bool:
    weighted = (int(digit) * (1 + at % 2) for at, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(value, 10)) for value in weighted) % 10 == 0
