"""Decoding a mail as it is stored or sent, with its headers and encoded parts."""

import binascii
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.errors import HeaderParseError
from email.header import decode_header

from shunter.reading.charsets import decode, is_utf8
from shunter.reading.markup import html_to_text
from shunter.reading.parts import Part, split_parts

# The headers that are kept: those that rules are likely to test, and those that mark an automatic message.
_KEPT_HEADERS = (
    *("from", "to", "cc", "date", "message-id", "return-path", "resent-from", "auto-submitted", "precedence"),
    *("x-autoreply", "x-autorespond", "x-failed-recipients", "x-auto-response-suppress"),
    *("x-ms-exchange-inbox-rules-loop", "x-ms-exchange-generated-message-source"),
)
_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9+/=]")
# Servers may add spaces to a line of quoted-printable text (RFC 2045).
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")
_ENCODED_WORDS = re.compile(r"(?:=\?[!->@-~]{1,40}\?[bq]\?[ ->@-~]*+\?=(?: (?==\?))?)+", re.IGNORECASE)
# A line that ends with a space was wrapped by the sender's program (RFC 3676).
_WRAPPED_LINE = re.compile(r"^(?!-- $|>)(.*) \n(?=[^>\n])", re.MULTILINE)
_WORD = re.compile(r"\w+")
# An HTML part with fewer words holds only an image or a link.
_MIN_HTML_WORDS = 3


@dataclass(frozen=True, slots=True)
class Mail:
    """A decoded mail. `body` is plain text, and `headers` have lower-case names."""

    subject: str
    body: str
    headers: dict[str, str]


def parse_mail(source: bytes) -> Mail:
    """Return a mail's subject, text and main headers. Attachments are left out, except for an attached mail."""
    mail = split_parts(source)
    headers = {name: _header(mail, name) for name in _KEPT_HEADERS if name in mail.headers}
    if mail.content_type == "multipart/report":
        headers["content-type"] = f"multipart/report; report-type={decode(mail.parameter(b'report-type'))}"
    return Mail(_header(mail, "subject"), _text(source, mail), headers)


def _text(source: bytes, part: Part) -> str:
    return "\n\n".join(filter(None, map(str.strip, _texts(source, part))))


def _texts(source: bytes, part: Part) -> Iterator[str]:
    """Yield the text of each part that a mail program shows."""
    if part.is_text:
        text = _decoded(source[part.body], part)
        yield html_to_text(text) if part.content_type == "text/html" else text
    elif part.content_type == "multipart/alternative":
        plain_first = sorted(part.children, key=lambda child: child.content_type != "text/plain")
        yield _choose_alternative([_text(source, child) for child in plain_first])
    else:
        for child in part.children:
            if part.content_type == "message/rfc822":
                yield f"--- Forwarded message ---\nFrom: {_header(child, 'from')}\nSubject: {_header(child, 'subject')}"
            yield from _texts(source, child)


def _choose_alternative(texts: list[str]) -> str:
    """Return the first text, which is the plain one, unless it lacks most words of the next, as a placeholder does."""
    filled = [text for text in texts if text]
    if len(filled) < 2:
        return "".join(filled)
    plain, rich = filled[:2]
    words = set(_WORD.findall(rich.casefold()))
    missing = words.difference(_WORD.findall(plain.casefold()))
    # Scripts without spaces have few words.
    has_content = len(words) >= _MIN_HTML_WORDS or not rich.isascii()
    return rich if has_content and 2 * len(missing) > len(words) else plain


def _decoded(body: bytes, part: Part) -> str:
    charset = decode(part.parameter(b"charset"))
    encoding = part.value("content-transfer-encoding")
    if encoding == "base64":
        body = b"".join(map(_from_base64, _NOT_BASE64.sub(b"", body).split(b"=")))
    elif encoding == "quoted-printable":
        body = binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", body))
    elif not body.isascii() and is_utf8(body):
        # A mail that arrived as a request's text is in UTF-8, whatever charset it names.
        charset = ""
    text = decode(body, charset).replace("\r\n", "\n")
    if part.parameter(b"format").lower() == b"flowed":
        deletes_space = part.parameter(b"delsp").lower() == b"yes"
        text = _WRAPPED_LINE.sub(r"\1" if deletes_space else r"\1 ", text)
    return text


def _from_base64(digits: bytes) -> bytes:
    """Decode base64 without its padding, even if it was cut short."""
    if len(digits) % 4 == 1:
        digits = digits[:-1]
    return binascii.a2b_base64(digits + b"==")


def _header(part: Part, name: str) -> str:
    unfolded = " ".join(decode(part.headers.get(name, b"")).split())
    return " ".join(_ENCODED_WORDS.sub(_decode_words, unfolded).split())


def _decode_words(found: re.Match[str]) -> str:
    try:
        chunks = decode_header(found[0])
    except HeaderParseError:
        return found[0]
    return "".join(text if isinstance(text, str) else decode(text, charset or "") for text, charset in chunks)
