"""Reading a request's text, whatever form it has, into the parts that say what is asked."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

from shunter.reading.automatic import Signs, automatic_signs
from shunter.reading.boilerplate import strip_boilerplate
from shunter.reading.chat import without_chat_markup
from shunter.reading.mail_phrases import points_elsewhere, topic_words
from shunter.reading.markup import html_to_text, is_html
from shunter.reading.mime import parse_mail
from shunter.reading.parts import is_mime
from shunter.reading.subjects import parse_subject
from shunter.reading.templates import strip_template
from shunter.reading.thread import Split, read_headers, split_thread

# Of a text with more lines, this many are read at each end. The middle of such a text is a pasted file.
_MAX_LINES_AT_EACH_END = 1000
# An automatic message has at least this many characters and two sentences. Most chat messages skip the search for one.
_MIN_AUTOMATIC_CHARACTERS = 60
# So many asides of one message are offered for routing. The last takes in any others.
_MAX_ASIDES = 8
# Mails stay decoded until a worker has masked and sampled their batch. A worker's requests are no longer than this.
_CACHED_MAILS = 256
_MAX_CACHED_CHARACTERS = 256 * 1024
# How far back a thread is read.
_MAX_EARLIER_MESSAGES = 8
# A message that refers to an earlier one may have this many topic words and still need it: "any news on my parcel?"
# With two, it would also cover 2% of clinc150's train and val requests, which say what they want.
_MAX_VAGUE_TOPIC_WORDS = 1
_BLANK_LINES = re.compile(r"\n\s*\n")


@dataclass(frozen=True, slots=True)
class Message:
    """What a request says, without markup, quotes, signature or template.

    Args:
        body: What the sender wrote or, if that only points to an earlier message, what that one says.
        subject: The subject, unless it is as empty as "Question" or belongs to the message that this one answers.
        thread_subject: The subject of the message that this one answers, which may be about something else by now.
        earlier: What earlier messages say, for a vague body or a forward, in the order in which to try them.
        asides: What looks like a courtesy, a footer or part of a signature, but could be a request.
        automatic: The signs that a program sent it in answer to another.
    """

    body: str
    subject: str = ""
    thread_subject: str = ""
    earlier: tuple[str, ...] = ()
    asides: tuple[str, ...] = ()
    automatic: Signs | None = None

    @property
    def text(self) -> str:
        """The text to route: the subject, a blank line and the body."""
        return f"{self.subject}\n\n{self.body}" if self.subject and self.body else self.subject or self.body


@dataclass(frozen=True, slots=True)
class _Decoded:
    """A request's subject, its lines of plain text below any headers, those headers, and whether it is surely mail."""

    subject: str
    lines: Sequence[str]
    headers: Mapping[str, str]
    is_mail: bool


def read_message(
    text: str, subject: str | None = None, headers: Mapping[str, str] | None = None, restore: Sequence[str] = ()
) -> Message:
    """Read a chat message, a ticket, or a mail as plain text, HTML or MIME. Plain prose is returned as it is.

    Args:
        text: The request. A first line such as "Subject: ..." counts as the subject, which is how examples carry one.
        subject: Its subject.
        headers: Mail headers that came apart from the text, with names in lower case.
        restore: Asides of an earlier reading that are the sender's own words after all.
    """
    if not is_mime(text):
        text = without_chat_markup(text)
    headers = headers or {}
    if not (subject or "\n" in text or "<" in text or text.startswith("Subject: ")):
        could_be_automatic = headers or (len(text) >= _MIN_AUTOMATIC_CHARACTERS and ". " in text)
        return Message(text, automatic=automatic_signs(headers, "", text) if could_be_automatic else None)
    decoded = _decode(text, subject or "")
    whole = "\n".join(decoded.lines).strip()
    split = split_thread(decoded.lines)
    is_mail = decoded.is_mail or bool(split.earlier)
    form_subject, own, asides = _own_words(split.own, is_mail)
    subject = decoded.subject or form_subject
    all_headers = {**decoded.headers, **headers}
    automatic = automatic_signs(all_headers, subject, "\n".join(split.own).strip(), bool(split.earlier))
    if not is_mail and not subject and own == _BLANK_LINES.sub("\n\n", whole):
        return Message(text, automatic=automatic)
    message = _choose_parts("\n\n".join([own, *restore]).strip(), subject, split)
    if len(asides) > _MAX_ASIDES:
        asides[_MAX_ASIDES - 1 :] = ["\n\n".join(asides[_MAX_ASIDES - 1 :])]
    left_out = tuple(aside for aside in asides if aside not in restore)
    if not message.text:
        # If nothing is left, whatever was removed is all that there is to go by.
        message = replace(message, body="\n\n".join(left_out) or parse_subject(subject).text or whole)
        left_out = ()
    return replace(message, asides=left_out, automatic=automatic)


def plain_text(text: str, subject: str | None = None) -> tuple[str, str | None]:
    """Return a request's text and subject for a person to read: MIME and HTML are decoded, and nothing is removed."""
    if not (is_mime(text) or is_html(text)):
        return text, subject
    decoded = _decode(text, subject or "")
    return "\n".join(decoded.lines).strip(), decoded.subject or None


def whole_text(text: str, subject: str | None = None) -> str:
    """Return the decoded subject and text together. Whatever is read from a request is taken from this."""
    plain, title = plain_text(text, subject)
    return f"{title}\n\n{plain}" if title else plain


def _decode(text: str, subject: str) -> _Decoded:
    if len(text) > _MAX_CACHED_CHARACTERS:
        return _parse.__wrapped__(text, subject)
    return _parse(text, subject)


@lru_cache(_CACHED_MAILS)
def _parse(text: str, subject: str) -> _Decoded:
    first_line, _, rest = text.replace("\r\n", "\n").partition("\n\n")
    if not subject and first_line.startswith("Subject: ") and "\n" not in first_line:
        subject = first_line.removeprefix("Subject: ")
        text = rest
    headers: dict[str, str] = {}
    is_mail = True
    if is_mime(text):
        mail = parse_mail(text.encode(errors="replace"))
        subject = subject or mail.subject
        text = mail.body
        headers = mail.headers
    elif not is_html(text):
        is_mail = bool(subject)
    lines = (html_to_text(text) if is_html(text) else text).strip("\r\n").splitlines()
    if len(lines) > 2 * _MAX_LINES_AT_EACH_END:
        lines[_MAX_LINES_AT_EACH_END:-_MAX_LINES_AT_EACH_END] = []
    if typed := read_headers(lines):
        body = "\n".join(lines[typed.end :])
        lines = (html_to_text(body) if is_html(body) else body).splitlines()
        return _Decoded(subject or typed.subject, lines, {"from": typed.sender} | headers, is_mail=True)
    return _Decoded(subject, lines, headers, is_mail)


def _own_words(lines: Sequence[str], is_mail: bool) -> tuple[str, str, list[str]]:
    """Return the subject that a form gives, if any, the text without its template and boilerplate, and its asides."""
    subject, filled_in = strip_template(lines)
    kept, asides = strip_boilerplate(filled_in, is_mail)
    return subject, _BLANK_LINES.sub("\n\n", "\n".join(kept)).strip(), asides


def _choose_parts(own: str, given_subject: str, split: Split) -> Message:
    """Decide which of the subject, the sender's text and the earlier messages say what is asked."""
    subject = parse_subject(given_subject)
    title = subject.text if topic_words(subject.text) else ""
    is_forward = subject.is_forward or split.is_forward
    topics, points = topic_words(own), points_elsewhere(own)
    # A long follow-up may have a name or an unlisted word among its fillers.
    only_points = not any(map(str.isalnum, own)) or ((points or is_forward) and topics <= len(own.split()) // 10)
    is_short_question = own.endswith(("?", "？", "؟")) and len(own) <= 20 and not own.isascii()
    is_vague = only_points or not topics or (points and topics <= _MAX_VAGUE_TOPIC_WORDS) or is_short_question
    earlier: list[str] = []
    if is_vague or is_forward:
        thread = list(islice(_earlier_messages(split.earlier), _MAX_EARLIER_MESSAGES))
        earlier = [body for _, body in thread if topic_words(body)]
        # The oldest message is the one that the subject was written for. Later ones are often acknowledgements.
        earlier = earlier[-1:] + earlier[:-1][:2]
        title = title or next((text for text, _ in thread if topic_words(text)), "")
    if only_points and (title or earlier):
        return Message(earlier[0] if earlier else "", title, earlier=tuple(earlier[1:]))
    if is_vague and not (subject.is_reply or is_forward or split.earlier):
        return Message(own, title)
    if is_vague or is_forward:
        return Message(own, earlier=(*filter(None, [title]), *earlier))
    if subject.is_reply:
        return Message(own, thread_subject=title)
    return Message(own, title)


def _earlier_messages(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the subject and the text of each quoted message, newest first."""
    while any(map(str.strip, lines)):
        start = next(at for at, line in enumerate(lines) if line.strip())
        headers = read_headers(lines, start)
        split = split_thread(lines[headers.end if headers else start :])
        if len(split.earlier) == len(lines) - start:
            # Headers that could not be read start the text again. Going on without their first line makes progress.
            split = split_thread(lines[start + 1 :])
        yield parse_subject(headers.subject).text if headers else "", _own_words(split.own, is_mail=True)[1]
        lines = split.earlier
