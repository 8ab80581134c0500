"""Finds card numbers, e-mail addresses and phone numbers in text. Each search takes time linear in its length."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator
from operator import itemgetter

Span = tuple[int, int]

# Whatever is found here has one of these. Most requests have none, and are not searched further.
SIGN_OF_DATA = re.compile(r"[\d@\uff20\[({]| at | AT ")
# Each digit or "@" can cost several microseconds. Of a text with more, so many are searched at each end, and all that
# lies between is masked. That is a pasted table or log, and no sample or question keeps its middle.
_SEARCHED_SIGNS = 2000
_SEARCHED_END = re.compile(rf"(?:[^\d@]*+[\d@]){{{_SEARCHED_SIGNS}}}")
# Each end is searched this much further, so that a match which reaches into the middle is found whole.
_OVERLAP = 200

_DASHES = r"\-\u2010-\u2015\u2212\u30fc\uff0d"
# With the invisible marks that come along when a number is copied from a page or from a list of contacts.
_SPACES = r" \t\u00a0\u00ad\u2000-\u200f\u202a-\u202f\u2060\u2066-\u2069\u3000\ufeff"

# Digits in groups, as people type them or as a mail program wraps and quotes them.
_DIGIT_GROUPS = re.compile(rf"\d+(?:(?:(?:[{_SPACES}{_DASHES}./_>\r\n]|&nbsp;){{1,6}}|[,+])\d+)*")
# Four groups of four digits with any one separator, as in "4111, 1111, 1111, 1111".
_FOUR_GROUPS = re.compile(r"(?<!\d)(\d{4})(\D{1,4}|%20)(\d{4})\2(\d{4})\2(\d{4})(?!\d)")
_DIGITS = re.compile(r"\d+")
_THREE_DIGITS = re.compile(r"\d(?:\D{0,6}+\d){2}")
# The first digits and the lengths that the card networks issue.
_ISSUED = re.compile(
    r"""4\d{12}(?:\d{3}){0,2}                                      # Visa
    |(?:5[1-5]|2[2-7])\d{14}                                       # Mastercard, Mir
    |3[47]\d{13}                                                   # American Express
    |3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)? | 35\d{14,17}              # Diners Club, JCB
    |(?:5[06-8]|6\d|8[12])\d{14,17}                                # Discover, Maestro, RuPay, UnionPay
    |(?:86|9[78])\d{14}                                            # national networks, such as Troy
    """,
    re.VERBOSE,
)
_MIN_CARD_DIGITS = 13
_MAX_CARD_DIGITS = 19
_MAX_CARD_GROUPS = 8
# A card's first group has at least this many digits, unless the card is all of a run of groups.
_MIN_FIRST_GROUP = 4

# For the Luhn check: the sum of the digits of twice each digit.
_DOUBLED = str.maketrans("0123456789", "0246813579")
# A card as it is printed or typed, whatever its digits.
_CARD_SHAPE = re.compile(r"\d{13,19}|\d{4}(?:\D+\d{4}){3}|\d{4}\D+\d{6}\D+\d{4,5}")
_CODE_NAME = (
    r"(?:c(?:vv|vc|v2|cv|sc|vn)2?|c\.v\.[vc]|(?:security|card|sec\.?|verification) (?:code|number|value)"
    r"|on (?:the|its) back|(?:3|three)[ -]digit code|c[oó]digo de segur\w{4}|cryptogramme|prüf(?:nummer|ziffer))"
)
_SECURITY_CODE = re.compile(rf"\b{_CODE_NAME}(?![a-z])[^\d\[]{{0,20}}(\d{{3,4}})(?!\d|[ -]\d{{4}})", re.IGNORECASE)
_CODE_BEFORE_NAME = re.compile(rf"(?<!\d)(\d{{3,4}}) (?:\(|is (?:the|my) ){_CODE_NAME}", re.IGNORECASE)
_MONTH_AND_YEAR = r"(?:0?[1-9]|1[0-2]) ?[/-] ?(?:20)?\d\d"
_NAMED_EXPIRY = re.compile(
    r"(?<![a-z])(?:exp(?:ir[a-z]{0,9})?|valid[a-z]{0,9}|thru|good (?:till|until)|venc[ei][a-z]{0,9}|gültig)"
    r"(?![a-z])[^\d\[]{0,20}?"
    rf"({_MONTH_AND_YEAR}|\d{{1,4}}(?:[ ./-]\d{{2,4}}){{1,2}}|\d{{4,6}}"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[ ,.'/-]{1,3}\d{2,4})(?!\d)",
    re.IGNORECASE,
)
_BARE_EXPIRY = re.compile(rf"(?<![A-Za-z\d_/.-])({_MONTH_AND_YEAR})(?!\d|[/-]\d)")
_NO_CURRENCY = r"(?! ?(?i:[$€£]|dollar|eur|pound|usd|gbp))"
# Near a card, three or four digits that are no amount may be its code or PIN, whatever the language calls them.
_SHORT_NUMBER = re.compile(rf"(?<![A-Za-z\d_$€£#])(?<!\d[.,/-])\d{{3,4}}(?![A-Za-z\d_%]|[.,/-]\d){_NO_CURRENCY}")
_NEAR_A_CARD = 100
# Up to three short numbers straight after a card or its expiry date, as in "12 28 123".
_DETAILS = re.compile(
    r"[\s,;:|/-]{1,4}((?:\d{2,4}|\d(?=/))(?:[\s,;:|/-]{1,3}\d{2,4}){0,2})(?!\w|[.-]\d)" + _NO_CURRENCY
)

# How many characters before a number are searched for words that say what it is.
_CONTEXT = 40
_REFERENCE_WORD = r"(?:order|invoice|tracking|ticket|booking|shipment|parcel|reference|ref\.?|serial|case|sku|imei)"
# A word that ends a sentence or a line, as in the subject "My order", says nothing about the number after it.
_REFERENCE = re.compile(
    rf"\b(?!(?<=\bin )case|(?<=\bfor )reference){_REFERENCE_WORD}"
    r"(?:[ _-]?(?:number|no|nr|id|code)(?: is)?[\s.:#=]{0,4}|(?: is)? {0,2}(?:[:#=][\s:#]{0,3})?)\Z",
    re.IGNORECASE,
)
_MAY_BE_A_REFERENCE = re.compile(
    rf"\b(?:{_REFERENCE_WORD}|id|po|awb|waybill|account|transaction|txn)s?\b|[#$€£]", re.IGNORECASE
)
_NAMES_A_CARD = re.compile(r"(?<!\[)\b(?:card|cc|visa|mastercard|amex)\b\D{0,25}\Z", re.IGNORECASE)
_NAMES_A_PHONE = re.compile(
    r"\b(?:call(?:back)?|(?:tele|cell)?phones?|tel|ph|mobile|mob|cell|landline|fax|whatsapp|sms|my number"
    r"|t[eé]l[eé](?:f|ph)on\w*|m[oó][bv]il\w*|cell?ular\w?|handy\w*|телефон\w*|تلفن|موبایل"
    r"|(?:text|ring|reach|contact) (?:me|us)|contact (?:number|no))\b\D{0,25}$",
    re.IGNORECASE,
)
_NAMED_AFTERWARDS = re.compile(r" (?:is my (?:number|phone|mobile|cell)|\(?(?:whatsapp|mobile|cell))\b", re.IGNORECASE)
_BETWEEN_PHONES = re.compile(r",? or | ?[,/] ?")

# Scripts that put no spaces around an address are left out of it.
# `\w` lacks combining accents and the vowel signs of India's scripts.
_LETTER = r"(?:[^\W\u0900-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_PROVIDER = r"(?i:gmail|hotmail|outlook|yahoo|icloud)"
_AT = re.compile(
    r"\\@| @ |@ ?|\uff20|%40|&#0?64;|&#[xX]40;| [\[({][aA][tT][\])}] ?|\[[aA][tT]\] ?|\([aA][tT]\) ?|\{[aA][tT]\} ?"
    # The plain word counts only before what must be an address.
    rf"| at (?=[\w-]{{1,63}} dot |{_PROVIDER}\.\w)| AT (?=[\w-]{{1,63}} DOT )"
)
_DOT = r"(?:[.\uff0e]| ?[\[({](?i:dot)[\])}] ?| dot | DOT |(?:[,\u3002]| \.)(?=com\b))"
# It is matched on reversed text, so that it starts at the "@".
_REVERSED_MAILBOX = re.compile(rf"(?:[.\uff0e%+'\u2019-]*+{_LETTER})++")
_DOMAIN = re.compile(
    rf"(?:(?:{_LETTER}|-){{1,63}}+{_DOT}){{1,8}}(?:xn--[a-z\d]{{2,59}}|(?!\d){_LETTER}{{2,24}})|{_PROVIDER}\b"
)
_MAX_MAILBOX = 64

_GAP = rf"[{_SPACES}{_DASHES}./]"
# This also stands between two numbers, so it counts only where the grouping shows that one number goes on.
_WIDE_GAP = rf"(?:[{_SPACES}{_DASHES}/]{{1,3}}|\.|&nbsp;)"
# A number does not start or end inside a word or a longer code, such as ORD-0123456789.
# It may follow "Tel." and be followed by an extension.
_START = r"(?=[\d(])(?:(?<![A-Za-z\d_+])(?<![A-Za-z\d][-.])|(?<=\b(?i:tel|mob|fax)[-.])|(?<=\b(?i:phone)))"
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
# A number with no prefix and no word that names it, as people give one in a chat. It is no round amount, and not
# grouped as a card. One that starts with 1, as in China and Brazil, has 11 digits. Unix times have 10.
_BARE_PHONE = re.compile(r"(?!\d{4}[ -]\d{4}[ -]\d{4})(?:[2-9](?:[ -]?\d){8,11}|1(?:[ -]?\d){10})(?<! 000)")
_GROUPED_PHONE = re.compile(r"\d+(?:[ -]\d{2,5})+")
_SEVEN_DIGITS = re.compile(r"\d(?:\D{0,8}+\d){6}")
_DATE = re.compile(r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:19|20)\d\d)(?!\d)")


def find_cards(text: str) -> Iterator[Span]:
    """Yield card numbers, their expiry dates and their security codes."""
    if not _THREE_DIGITS.search(text):
        return
    numbers = _merged(sorted(_card_numbers(text)))
    codes = [found.span(1) for pattern in (_SECURITY_CODE, _CODE_BEFORE_NAME) for found in pattern.finditer(text)]
    expiries = []
    if numbers or codes or "card" in text.lower():
        expiries += [found.span(1) for found in _NAMED_EXPIRY.finditer(text)]
    if numbers or codes:
        expiries += [found.span(1) for found in _BARE_EXPIRY.finditer(text)]
    yield from numbers + codes + expiries
    yield from _short_numbers_near(text, numbers)
    for _, end in numbers + expiries:
        if details := _DETAILS.match(text, end):
            yield details.span(1)


def find_emails(text: str) -> Iterator[Span]:
    """Yield the e-mail addresses, also those in links."""
    for at in _AT.finditer(text):
        domain = _DOMAIN.match(text, at.end())
        before = text[max(at.start() - _MAX_MAILBOX, 0) : at.start()]
        if domain and (mailbox := _REVERSED_MAILBOX.match(before[::-1])):
            yield at.start() - mailbox.end(), domain.end()


def find_phones(text: str) -> Iterator[Span]:
    """Yield the numbers that are written as phone numbers are, and those that follow a word such as "call"."""
    if not _SEVEN_DIGITS.search(text):
        return
    # Where a second number would start, as in "call 4155550132 or 4155550133".
    alternatives = set()
    for pattern in (_INTERNATIONAL, _NATIONAL, _ANY_NUMBER):
        for found in pattern.finditer(text):
            if _is_phone(found, _before(text, found.start()), found.start() in alternatives):
                yield found.span()
                if between := _BETWEEN_PHONES.match(text, found.end()):
                    alternatives.add(between.end())


FINDERS: dict[str, Callable[[str], Iterator[Span]]] = {"card": find_cards, "email": find_emails, "phone": find_phones}


def find_at_ends(find: Callable[[str], Iterator[Span]], text: str) -> Iterator[Span]:
    """Yield what `find` does. Of a text with thousands of digits only the ends are searched, and the middle matches."""
    head = _SEARCHED_END.match(text)
    tail = head and _SEARCHED_END.match(text[head.end() + _OVERLAP :][::-1])
    if not (head and tail):
        yield from find(text)
        return
    tail_start = len(text) - tail.end()
    yield from find(text[: head.end() + _OVERLAP])
    yield head.end(), tail_start
    offset = tail_start - _OVERLAP
    yield from ((offset + start, offset + end) for start, end in find(text[offset:]))


def _is_phone(found: re.Match[str], before: str, follows_a_phone: bool) -> bool:
    number = found[0]
    if found.re is _INTERNATIONAL:
        return True
    if _DATE.match(number):
        return False
    if found.re is _NATIONAL:
        # The grouping of "order 415-555-0132" outweighs the word before it.
        return not (number.isdecimal() and _REFERENCE.search(before))
    if follows_a_phone or _NAMES_A_PHONE.search(before) or _NAMED_AFTERWARDS.match(found.string, found.end()):
        return not _REFERENCE.search(before)
    reference = _REFERENCE if _GROUPED_PHONE.fullmatch(number) else _MAY_BE_A_REFERENCE
    return bool(_BARE_PHONE.fullmatch(number)) and not reference.search(before)


def _card_numbers(text: str) -> Iterator[Span]:
    """Yield every number that a network could have issued, and mistyped ones that the text shows to be cards."""
    for run in _DIGIT_GROUPS.finditer(text):
        if len(run[0]) < _MIN_CARD_DIGITS:
            continue
        groups = list(_DIGITS.finditer(text, *run.span()))
        for start, end, digits in _joined_groups(groups):
            if _is_valid(digits) or (start == run.start() and _is_mistyped_card(text, start, end, digits)):
                yield start, end
    for found in _FOUR_GROUPS.finditer(text):
        if _is_valid("".join(found.group(1, 3, 4, 5))):
            yield found.span()


def _is_valid(digits: str) -> bool:
    return bool(_ISSUED.fullmatch(digits)) and _passes_luhn(digits)


def _merged(spans: list[Span]) -> list[Span]:
    """Join those spans that overlap. They must come in the order of their starts."""
    merged: list[Span] = []
    for start, end in spans:
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def _short_numbers_near(text: str, cards: list[Span]) -> Iterator[Span]:
    if not cards:
        return
    for found in _SHORT_NUMBER.finditer(text):
        at = found.start()
        following = bisect(cards, at, key=itemgetter(0))
        neighbours = cards[max(following - 1, 0) : following + 1]
        distance = min(max(start - at, at - end) for start, end in neighbours)
        if 0 < distance <= _NEAR_A_CARD and not _REFERENCE.search(_before(text, at)):
            yield found.span()


def _is_mistyped_card(text: str, start: int, end: int, digits: str) -> bool:
    if not _CARD_SHAPE.fullmatch(text, start, end):
        return False
    after = text[end : end + _CONTEXT]
    if _SECURITY_CODE.search(after) or _NAMED_EXPIRY.search(after):
        return True
    before = _before(text, start)
    if _REFERENCE.search(before):
        return False
    is_grouped = end - start > len(digits)
    return bool(_NAMES_A_CARD.search(before) or (is_grouped and _ISSUED.fullmatch(digits)))


def _joined_groups(groups: list[re.Match[str]]) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the end and the ASCII digits of each series of neighbouring groups that could be a card."""
    for at, first in enumerate(groups):
        is_short = len(first[0]) < _MIN_FIRST_GROUP
        if is_short and at:
            continue
        digits = ""
        for last in groups if is_short else groups[at : at + _MAX_CARD_GROUPS]:
            if len(digits) + len(last[0]) > _MAX_CARD_DIGITS:
                break
            digits += last[0] if last[0].isascii() else "".join(str(int(digit)) for digit in last[0])
            is_whole_run = last is groups[-1] and len(last[0]) <= len(first[0])
            if len(digits) >= _MIN_CARD_DIGITS and (is_whole_run or not is_short):
                yield first.start(), last.end(), digits


def _before(text: str, start: int) -> str:
    return text[max(start - _CONTEXT, 0) : start]


def _passes_luhn(digits: str) -> bool:
    doubled = digits[-2::-2].translate(_DOUBLED)
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0
