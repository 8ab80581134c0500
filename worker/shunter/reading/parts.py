"""Dividing a mail into its MIME parts, in time that grows with its size.

The `email` package's parser takes quadratic time on long headers, and makes an object of each line of an attachment.
Clients use this module, so it imports only the standard library.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

# Mail programs stay far below these limits. What lies beyond them is not read.
_MAX_HEADER_BYTES = 4096
_MAX_HEAD_BYTES = 128 * 1024
_MAX_DEPTH = 16
_MAX_PARTS = 500
# What is left of a very long text part, so that a plain and an HTML version fit in a request together.
_MAX_TEXT_PART_BYTES = 100 * 1024

_FIRST_HEADER = re.compile(r"From \S+ |[!-9;-~]{2,60}:")
# People type "From:" and "Subject:" too. Only programs write these.
_PROGRAM_HEADER = re.compile(
    r"^(?:mime-version|message-id|return-path|delivered-to|auto-submitted|precedence|x-autoreply|x-autorespond"
    r"|x-failed-recipients|content-transfer-encoding):|^content-type: *(?:text|multipart)/|^received: from ",
    re.IGNORECASE | re.MULTILINE,
)
_BLANK_LINE = re.compile(r"\n\r?\n")
# A header with its continuation lines, or the line that starts a mail in an mbox file.
_HEADER = re.compile(rb"(?:([!-9;-~]{1,100}):|From )(.*+(?:\n[ \t].*+)*+)\n?")
_PARAMETER = re.compile(rb';\s*+([\w-]++)\s*+=\s*+(?:"([^"]*+)"|([^;\s]*+))')


@dataclass(slots=True)
class Part:
    """A mail or one of its parts.

    Attributes:
        headers: The first value of each header, undecoded, by its name in lower case.
        body: Where the body lies in the mail's source.
        children: The parts of a multipart, or an attached mail.
    """

    headers: dict[str, bytes]
    body: slice
    children: list["Part"] = field(default_factory=list)

    def value(self, header: str) -> str:
        """Return a header's value in lower case, without its parameters and comments."""
        words = re.split(rb"[;\s(]", self.headers.get(header, b""), maxsplit=1)
        return words[0].decode("latin-1").strip('"').lower()

    def parameter(self, name: bytes) -> bytes:
        """Return a parameter of the content type, such as its charset."""
        for key, quoted, plain in _PARAMETER.findall(self.headers.get("content-type", b"")):
            if key.lower() == name:
                return bytes(quoted or plain)
        return b""

    @property
    def content_type(self) -> str:
        named = self.value("content-type")
        return named if "/" in named else "text/plain"

    @property
    def is_text(self) -> bool:
        """Whether a mail program shows the body as text. It does so too for a multipart whose boundary is missing."""
        if self.children or self.value("content-disposition") == "attachment":
            return False
        return self.content_type in ("text/plain", "text/html") or self.content_type.startswith("multipart/")

    def leaves(self) -> Iterator["Part"]:
        """Yield the parts that have no children, in order."""
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()


def is_mime(text: str) -> bool:
    """Return whether a text starts with the headers of a mail that a program wrote."""
    if not _FIRST_HEADER.match(text):
        return False
    head = _BLANK_LINE.split(text[:_MAX_HEAD_BYTES], maxsplit=1)[0]
    return _PROGRAM_HEADER.search(head) is not None


def split_parts(source: bytes) -> Part:
    """Return a mail as a tree of parts. No body is copied or decoded."""
    return _Splitter(source).part(0, len(source), depth=0)


def has_attachments(source: bytes) -> bool:
    return not all(part.is_text for part in split_parts(source).leaves())


def without_attachments(source: bytes) -> bytes:
    """Return a mail whose attachments are empty and whose very long text parts are cut. All headers stay."""
    pieces = []
    position = 0
    for part in split_parts(source).leaves():
        kept = _MAX_TEXT_PART_BYTES if part.is_text else 0
        pieces.append(source[position : min(part.body.start + kept, part.body.stop)])
        position = part.body.stop
    return b"".join([*pieces, source[position:]])


class _Splitter:
    """Finds the parts of one mail, and counts them."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._parts_left = _MAX_PARTS

    def part(self, start: int, end: int, depth: int) -> Part:
        self._parts_left -= 1
        part = self._headed_part(start, end)
        if depth < _MAX_DEPTH:
            part.children = [self.part(*span, depth + 1) for span in self._child_spans(part)]
        return part

    def _headed_part(self, start: int, end: int) -> Part:
        headers: dict[str, bytes] = {}
        position = start
        while position < start + _MAX_HEAD_BYTES and (header := _HEADER.match(self._source, position, end)):
            if header[1]:
                headers.setdefault(header[1].decode().lower(), header[2][:_MAX_HEADER_BYTES].strip())
            position = header.end()
        for blank_line in (b"\r\n", b"\n"):
            if self._source.startswith(blank_line, position, end):
                return Part(headers, slice(position + len(blank_line), end))
        return Part(headers, slice(position, end))

    def _child_spans(self, part: Part) -> Iterator[tuple[int, int]]:
        """Yield where each child of a part starts and ends."""
        end = part.body.stop
        if part.content_type == "message/rfc822" and part.value("content-transfer-encoding") != "base64":
            yield part.body.start, end
        if not part.content_type.startswith("multipart/"):
            return
        boundary = re.escape(part.parameter(b"boundary").strip()[:200])
        delimiter = re.compile(rb"\n--%b(--)?[ \t\r]*+$" % boundary, re.MULTILINE)
        start = None
        for found in delimiter.finditer(self._source, part.body.start - 1, end):
            if start is not None:
                yield start, max(start, found.start())
            if found[1] or self._parts_left <= 0:
                return
            start = min(found.end() + 1, end)
        if start is not None:
            yield start, end
