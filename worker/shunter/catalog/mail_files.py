"""Reading .eml and .mbox files as rows."""

import re
from collections.abc import Iterator
from pathlib import Path

from shunter.catalog.model import Row
from shunter.errors import CatalogError
from shunter.reading.mime import parse_mail
from shunter.reading.parts import Part, split_parts

MAIL_SUFFIXES = (".eml", ".mbox")

# The line that starts a mail in an mbox file. A header follows it, unlike a sentence that starts with "From ".
_SEPARATOR = re.compile(rb"^From (?:.{0,300}\d:\d\d.{0,40}|\S{0,300}\r?)\n(?=[!-9;-~]{1,100}:)", re.MULTILINE)
_BLANK_LINES = re.compile(rb"[\r\n]{0,10}")
# The format writes one more ">" before a line of the body that could be taken for a separator.
_ESCAPED_FROM = re.compile(rb"^>(?=>*+From )", re.MULTILINE)
# Thunderbird leaves a deleted mail in the file until the folder is compacted, and sets one of these bits.
_DELETED_BITS = {"x-mozilla-status": 0x8, "x-mozilla-status2": 0x200000}


def read_mail_file(path: Path) -> list[Row]:
    """Return a row without a scene for each mail. Its `meta` holds the main headers, such as `from` and `to`."""
    mails = list(map(parse_mail, mail_sources(path)))
    if not any(mail.subject or mail.headers for mail in mails):
        raise CatalogError(f"{path} holds no mail with headers; export it from the mail program as .eml or .mbox")
    return [Row(text=mail.body, scene=None, subject=mail.subject or None, meta=mail.headers or None) for mail in mails]


def mail_sources(path: Path) -> Iterator[bytes]:
    """Yield each mail of a file as it was sent."""
    # Apple Mail exports a folder NAME.mbox, which holds the file itself.
    if (path / "mbox").is_file():
        path = path / "mbox"
    try:
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    except OSError as error:
        raise CatalogError(f"cannot read {path}: {error.strerror}") from None
    if path.suffix.lower() == ".eml":
        yield content
    else:
        yield from _split_mbox(content)


def _split_mbox(content: bytes) -> Iterator[bytes]:
    separator = _SEPARATOR.search(content)
    while separator:
        start = separator.end()
        separator = _SEPARATOR.search(content, start)
        source = content[start : separator.start() if separator else None]
        mail = split_parts(source)
        if end := _stated_end(content, start, mail):
            source = content[start:end]
            separator = _SEPARATOR.search(content, end)
        else:
            source = _ESCAPED_FROM.sub(b"", source)
        if not _is_deleted(mail):
            yield source


def _stated_end(content: bytes, start: int, mail: Part) -> int | None:
    """Return the end of a mail by its Content-Length, if that is right. Such a file (mboxcl2) escapes nothing."""
    length = mail.value("content-length")
    if not re.fullmatch(r"[0-9]{1,12}", length):
        return None
    end = start + int(mail.body.start) + int(length)
    gap = _BLANK_LINES.match(content, end)
    if gap and end <= len(content) and (gap.end() == len(content) or _SEPARATOR.match(content, gap.end())):
        return end
    return None


def _is_deleted(mail: Part) -> bool:
    for header, bit in _DELETED_BITS.items():
        status = mail.value(header)
        if re.fullmatch(r"[0-9a-f]{1,8}", status) and int(status, 16) & bit:
            return True
    return False
