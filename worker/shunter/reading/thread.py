"""Separating a message from the earlier ones that it quotes or forwards."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import quotequail

from shunter.reading.mail_phrases import EMAIL_ADDRESS, MAX_LINE, QUOTE_GAP, bare, phrase_pattern, phrases
from shunter.text import fold

# A ">" and a space, but not ">500 units".
_QUOTED = re.compile(r" {0,3}>(?:[\s>]|$)")
_QUOTE_MARK = re.compile(r" {0,3}> ?")
# "Label: value", also with Gmail's asterisks for bold and the French space before the colon.
FIELD = re.compile(r"[\s*]{0,8}([^\W\d_][^:：*]{0,30}?)[\s*]{0,3}[:：](?!//)[\s*]*(.*)")
_DATE = re.compile(r"(?<!\d)(?:(?:19|20|14)\d\d|\d\d?[./-]\d\d?[./-]\d\d)(?!\d)")
_TIME = re.compile(r"\d[:.h]\d\d")
# Zendesk starts each earlier comment with "Ana (Acme)" and a line such as "Jan 5, 2026, 09:14 GMT+1".
_TIMESTAMP_LINE = re.compile(
    r"(?:.{1,60}, )?\w{3,9}\.? \d\d?, (?:\d{4},? )?\d\d?:\d\d(?:\s[AP]M)? [A-Z]{2,5}(?:[+-]\d+)?"
)
_RULE = re.compile(r"[-_=—]{8,}")
# "The page said:" introduces an error message, not a mail.
_OWN_SENTENCE = re.compile(r"(?:I|It|The|My) ")
# Yahoo and Samsung run the introduction and the earlier message together. GroupWise introduces it as ">>> Ana ... >>>".
_RUN_IN_INTRODUCTION = re.compile(
    r"\s{0,8}(On [^@]{5,120}@\S{1,80} wrote:|-{3,12} ?Original message ?-{3,12}(?!-))\s*(\S.*)", re.IGNORECASE
)
_GROUPWISE_INTRODUCTION = re.compile(r">>> (.{1,200}\d:\d\d.{0,12}) >>>\s*")
# Lotus Notes wraps this line where it likes.
_NOTES_FORWARD = re.compile(r"\s*-{5,} Forwarded by ")
_MAX_HEADER_LINES = 16


@dataclass(frozen=True, slots=True)
class Headers:
    """A block of lines such as "From: ..." and "Subject: ...". `end` is the index of the line after it."""

    end: int
    subject: str
    sender: str


@dataclass(frozen=True, slots=True)
class Split:
    """The lines that a message's sender wrote, and the lines of the earlier messages with one level of `>` removed."""

    own: list[str]
    earlier: list[str]
    is_forward: bool


def split_thread(lines: Sequence[str]) -> Split:
    """Separate the sender's lines from the quoted ones, whether the answer stands above, below or between them."""
    lines = [part for line in lines for part in _usual_form(line)]
    own: list[str] = []
    earlier: list[str] = []
    is_forward = introduced = False
    at = 0
    while at < len(lines):
        line = lines[at]
        if _QUOTED.match(line) or (introduced and line.startswith(">")):
            end = next(
                (later for later in range(at + 1, len(lines)) if not _QUOTE_MARK.match(lines[later])), len(lines)
            )
            quote = [_QUOTE_MARK.sub("", quoted, count=1) for quoted in lines[at:end]]
            # Apple Mail puts the introduction inside the quote.
            start = _skip_blank(quote, 0)
            is_forward |= not earlier and start < len(quote) and _announces_forward(quote[start])
            length = _introduction_length(quote, start) if start < len(quote) else 0
            # After "I get this error:" the sender is quoting a screen, not a mail.
            is_own = not (introduced or length) and _last_text(own).endswith(":")
            if is_own:
                own += quote[start:]
            else:
                own.append(QUOTE_GAP)
                earlier += quote[start + length :]
            at = end
        elif (length := _introduction_length(lines, at)) or _starts_unquoted_message(lines, at):
            is_forward |= not earlier and _announces_forward(line)
            at, introduced = _skip_blank(lines, at + length), True
            if at < len(lines) and not _QUOTE_MARK.match(lines[at]):
                earlier += lines[at:]
                break
        else:
            own.append(line)
            at += 1
    return Split(own, earlier, is_forward)


def read_headers(lines: Sequence[str], start: int = 0) -> Headers | None:
    """Return the mail headers that start at a line, if there are any.

    "From: London" and "To: Paris" are none: a block needs a subject, or a sender with an address or a time sent.
    """
    found: dict[str, str] = {}
    end, kind = start, None
    for at in range(start, min(len(lines), start + _MAX_HEADER_LINES)):
        field = FIELD.match(lines[at][:MAX_LINE])
        if field and (label := _header_kind(field[1])) and (label == "to" or label not in found):
            kind, end = label, at + 1
            found[kind] = field[2].strip()
        elif not found or (not lines[at].strip() and "subject" in found and "from" in found):
            break
        elif lines[at].strip():
            # A long list of recipients is wrapped, and so is a subject, which shows only if a header follows it.
            following = FIELD.match(lines[at + 1][:MAX_LINE]) if at + 1 < len(lines) else None
            more_addresses = kind in ("from", "to") and EMAIL_ADDRESS.search(lines[at][:MAX_LINE])
            if at != end or not (more_addresses or (not field and following and _header_kind(following[1]))):
                break
            end = at + 1
    sender = found.get("from", "")
    has_address = EMAIL_ADDRESS.search(sender) and (len(found) > 1 or sender.endswith(">"))
    was_sent = sender and any(bare(line[:5]) == "sent" and _TIME.search(line) for line in lines[start:end])
    if "subject" in found or has_address or was_sent:
        return Headers(end, found.get("subject", ""), sender)
    return None


def _usual_form(line: str) -> Sequence[str]:
    """Return a line as it is or, if it introduces an earlier message in a rare form, as the usual lines for that."""
    if found := _GROUPWISE_INTRODUCTION.fullmatch(line):
        return [f"{found[1]} wrote:"]
    found = _RUN_IN_INTRODUCTION.fullmatch(line)
    return found.groups() if found else [line]


def _header_kind(label: str) -> str | None:
    folded = fold(label)
    return next((kind for kind in ("from", "date", "subject", "to") if folded in phrases(kind)), None)


def _starts_unquoted_message(lines: Sequence[str], at: int) -> bool:
    """Return whether an earlier message starts here with its headers, as in Outlook."""
    headers = read_headers(lines, at)
    return (headers is not None and bool(headers.sender)) or _is_unknown_header_block(lines[at : at + 4])


def _is_unknown_header_block(lines: Sequence[str]) -> bool:
    """Return whether four lines have the shape of Outlook's headers, for languages whose labels are not listed."""
    if len(lines) < 4 or not lines[0].rstrip().endswith((">", "]")):
        return False
    if not all(FIELD.match(line[:MAX_LINE]) for line in lines):
        return False
    sender, sent = lines[0][:MAX_LINE], lines[1][:MAX_LINE]
    return bool(EMAIL_ADDRESS.search(sender) and _DATE.search(sent) and _TIME.search(sent))


def _introduction_length(lines: Sequence[str], at: int) -> int:
    """Return the number of lines of a separator or an "On Monday, Ana wrote:" that starts here, or 0."""
    line = lines[at].strip()
    if not line or len(line) > MAX_LINE:
        return 0
    if _RULE.fullmatch(line):
        below = [later for later in range(at + 1, min(at + 6, len(lines))) if lines[later].strip()][:2]
        return next((later + 1 - at for later in below if _TIMESTAMP_LINE.fullmatch(lines[later].strip())), 0)
    if bare(line) in phrases("original", "forwarded"):
        return 1
    if length := _notes_introduction_length(lines, at):
        return length
    if _is_attribution(line, lines, at + 1):
        return 1
    # Programs wrap a long attribution. Its date is then on the first line, which tells it from the sender's own.
    if not (_DATE.search(line) and (_TIME.search(line) or EMAIL_ADDRESS.search(line))):
        return 0
    for length, following in enumerate(map(str.strip, lines[at + 1 : at + 3]), 2):
        if not following or len(following) > 100 or _DATE.search(following):
            break
        if _is_attribution(line := f"{line} {following}", lines, at + length):
            return length
    return 0


def _notes_introduction_length(lines: Sequence[str], at: int) -> int:
    """Return the number of lines of Lotus Notes' "Forwarded by", or of a sender and a time above "To:", or 0."""
    if _NOTES_FORWARD.match(lines[at]):
        ends_in_dashes = [line.rstrip().endswith("-") for line in lines[at : at + 2]]
        return 2 if ends_in_dashes == [False, True] else 1
    if at and lines[at - 1].strip():
        return 0
    sender = ""
    for later in range(at, min(at + 7, len(lines))):
        line = lines[later][:MAX_LINE]
        field = FIELD.match(line)
        if field and (kind := _header_kind(field[1])):
            is_notes = kind == "to" and _DATE.search(sender) and _TIME.search(sender) and read_headers(lines, later)
            return later - at if is_notes else 0
        if _TIME.search(sender) and _DATE.search(sender) and _header_kind(line.strip()) == "to":
            # Later versions put each label on a line of its own, with no colon.
            kinds = [_header_kind(label[:MAX_LINE].strip()) for label in lines[at : later + _MAX_HEADER_LINES]]
            return kinds.index("subject") + 2 if "subject" in kinds[:-1] else 0
        if not line.strip() and not _DATE.search(sender):
            break
        sender += f" {line}"
    return 0


def _is_attribution(line: str, lines: Sequence[str], next_index: int) -> bool:
    """Return whether a line says who wrote the text below it. Any two kinds of evidence suffice, in any language."""
    # Without a colon, only a line such as "---- On Monday, Ana wrote ----" is one.
    if not (line.endswith((":", "：")) or (line[0] in "-=" and line[-1] == line[0])):
        return False
    below = _skip_blank(lines, next_index)
    has_date = bool(_DATE.search(line) and _TIME.search(line))
    has_address = EMAIL_ADDRESS.search(line) is not None
    has_verb = phrase_pattern("wrote").search(fold(line)) is not None
    precedes_quote = below < len(lines) and _QUOTE_MARK.match(lines[below]) is not None
    # quotequail knows the exact lines of many programs, among them separators such as "--- Mensaje original ---".
    if (known := quotequail.unwrap(line)) and (known["type"] == "forward" or "date" in known):
        return True
    if _OWN_SENTENCE.match(line) and not (has_date or has_address):
        return False
    return has_date + has_address + has_verb + precedes_quote + (line[0] in "-=") >= 2


def _announces_forward(line: str) -> bool:
    return bare(line) in phrases("forwarded") or _NOTES_FORWARD.match(line) is not None


def _skip_blank(lines: Sequence[str], start: int) -> int:
    return next((at for at in range(start, len(lines)) if lines[at].strip()), len(lines))


def _last_text(lines: Sequence[str]) -> str:
    return next((line.rstrip() for line in lines[:-4:-1] if line.strip()), "")
