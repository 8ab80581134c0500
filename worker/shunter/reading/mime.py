"""Parsing a mail as it is stored or sent, with its headers and encoded parts."""

import email
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.errors import HeaderParseError
from email.header import Header, decode_header
from email.message import Message

from shunter.reading.markup import html_to_text

# The headers that are kept: those that rules are likely to test, and those that mark an automatic message.
_KEPT_HEADERS = (
    *("from", "to", "cc", "date", "message-id", "return-path", "auto-submitted", "precedence"),
    *("x-autoreply", "x-autorespond", "x-failed-recipients"),
)
_FIRST_HEADER = re.compile(r"From \S+ |[!-9;-~]{2,60}:")
# People type "From:" and "Subject:" too. Only programs write these.
_PROGRAM_HEADER = re.compile(
    r"^(?:mime-version|message-id|return-path|delivered-to|auto-submitted|precedence|x-autoreply|x-autorespond"
    r"|x-failed-recipients|content-transfer-encoding):|^content-type: *(?:text|multipart)/|^received: from ",
    re.IGNORECASE | re.MULTILINE,
)
_BLANK_LINE = re.compile(r"\n\r?\n")


@dataclass(frozen=True, slots=True)
class Mail:
    """A decoded mail. `body` is plain text, and `headers` have lower-case names."""

    subject: str
    body: str
    headers: dict[str, str]


def is_mime(text: str) -> bool:
    """Return whether a text starts with the headers of a mail that a program wrote."""
    return bool(_FIRST_HEADER.match(text) and _PROGRAM_HEADER.search(_BLANK_LINE.split(text, maxsplit=1)[0]))


def parse_mail(source: bytes | str) -> Mail:
    """Return a mail's subject, text and main headers. Attachments are left out, except for an attached mail.

    The parser's default policy is used because it accepts any malformed header, where the newer ones may raise.
    """
    try:
        message = email.message_from_bytes(source) if isinstance(source, bytes) else email.message_from_string(source)
        body = "\n\n".join(filter(None, map(str.strip, _texts(message))))
    except RecursionError:
        return Mail("", source if isinstance(source, str) else source.decode(errors="replace"), {})
    headers = {name: _header(message, name) for name in _KEPT_HEADERS if name in message}
    if message.get_content_type() == "multipart/report":
        headers["content-type"] = f"multipart/report; report-type={message.get_param('report-type', '')}"
    return Mail(_header(message, "subject"), body.replace("\r\n", "\n"), headers)


def _texts(part: Message) -> Iterator[str]:
    """Yield the text of each part that a mail program shows. Of alternatives it takes plain text, if there is any."""
    kind, children = part.get_content_type(), part.get_payload()
    if not isinstance(children, list):
        if kind in ("text/plain", "text/html") and part.get_content_disposition() != "attachment":
            yield html_to_text(_decoded(part)) if kind == "text/html" else _decoded(part)
        return
    parts = [child for child in children if isinstance(child, Message)]
    if kind == "multipart/alternative":
        ordered = sorted(parts, key=lambda child: child.get_content_type() != "text/plain")
        yield next(filter(str.strip, ("\n\n".join(_texts(child)) for child in ordered)), "")
        return
    for child in parts:
        if kind == "message/rfc822":
            yield f"--- Forwarded message ---\nFrom: {_header(child, 'from')}\nSubject: {_header(child, 'subject')}"
        if kind == "message/rfc822" or kind.startswith("multipart/"):
            yield from _texts(child)


def _decoded(part: Message) -> str:
    encoded = str(part.get("content-transfer-encoding", "")).strip().lower() in ("base64", "quoted-printable")
    payload = part.get_payload(decode=True)
    data = payload if isinstance(payload, bytes) else b""
    # A mail that arrived as a string is already decoded, whatever charset it names.
    text = part.get_payload()
    if encoded or not isinstance(text, str) or "\ufffd" in text:
        text = _decode(data, part.get_content_charset())
    if str(part.get_param("format", "")).lower() == "flowed":
        # A line that ends with a space was wrapped by the sender's program (RFC 3676).
        text = re.sub(r"(?m)^(?!-- \r?$|>)(.* )\r?\n(?=[^>\r\n])", r"\1", text)
    return text


def _header(message: Message, name: str) -> str:
    value: str | Header = message.get(name, "")
    with suppress(HeaderParseError):
        chunks = decode_header(value)
        value = "".join(text if isinstance(text, str) else _decode(text, charset) for text, charset in chunks)
    return " ".join(str(value).split())


def _decode(data: bytes, charset: str | None) -> str:
    """Decode bytes in the charset that they claim. An unknown or missing one is taken for UTF-8."""
    try:
        return data.decode("utf-8" if charset in (None, "us-ascii") else str(charset), "replace")
    except (LookupError, ValueError):
        return data.decode("utf-8", "replace")
