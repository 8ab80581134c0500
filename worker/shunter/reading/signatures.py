"""Finding the greeting, the sign-off and the signature of a mail."""

import re
from collections.abc import Iterator, Sequence

from shunter.reading.mail_phrases import (
    EMAIL_ADDRESS,
    MAX_LINE,
    QUOTE_GAP,
    bare,
    is_gap,
    paragraphs,
    phrase_pattern,
    phrases,
    topic_words,
)

# What mail programs insert. People type the shorter forms, also between two parts of a message.
_PROGRAM_DELIMITER = "-- "
DELIMITER = re.compile(r"--|—|__")
_PHONE = re.compile(r"(?:\+\d|\(\d{2,4}\)|\b(?:tel|phone|mob|mobile|cell|fax|[tmp])\b\W{1,4}\d)[\d ().-]{6,}", re.I)
_ADDRESS_MARK = re.compile(r"[@:]|\w\.\w")
_POSTSCRIPT = re.compile(r"\W{0,3}(?:P\.? ?)+S\b", re.IGNORECASE)
# What sets a job title or a department apart from the name before it.
_AFTER_NAME = re.compile(r"[|,(·•]| [-–—] ")
_NAME_PARTICLES = {"de", "da", "do", "dos", "del", "di", "van", "von", "der", "den", "la", "le", "al", "bin", "e", "&"}
_MAX_NAME_WORDS = 4
# No greeting, sign-off or first line of a signature has more characters.
_SHORT_LINE = 80
# The lines below a name in which its contact details are looked for.
_SIGNATURE_LINES = 7


def find_signatures(lines: Sequence[str], is_mail: bool) -> Iterator[range]:
    """Yield the lines of each signature. One ends at a postscript or a quote. `is_mail` allows weaker signs of one."""
    start = next((at for at, line in enumerate(lines) if line.strip() and not is_greeting(line)), 0)
    # The first line below the greeting is the request, unless it is a sign-off or a delimiter.
    if start == 0 or not (is_sign_off(lines[start]) or DELIMITER.fullmatch(lines[start].strip())):
        start += 1
    for end in [*(at for at, line in enumerate(lines) if line == QUOTE_GAP or _POSTSCRIPT.match(line)), len(lines)]:
        if end >= start:
            if signature := _signature_in(lines, range(start, end), is_mail):
                yield signature
            start = end + 1


def prose_in_signature(signature: Sequence[str]) -> Iterator[str]:
    """Yield each paragraph of a signature that is more than names, titles and addresses. It may be a request."""
    first = next((line for line in signature if line == _PROGRAM_DELIMITER or not DELIMITER.fullmatch(line)), "")
    opening = _AFTER_NAME.split(first)[0].strip()
    is_signer = _is_name(opening) and any(map(has_contact, signature))
    if topic_words(opening) and not (is_sign_off(opening) or is_signer):
        # What was taken for a name or an unlisted sign-off may as well say what is wanted: "Lost Card", "refund me,".
        yield opening
    for number, paragraph in enumerate(paragraphs(signature[1:])):
        prose = [line for line in paragraph if _may_be_prose(line, is_below_name=number > 0)]
        # Some people write their name and title in lower case.
        if any(number or len(line.split()) > 2 for line in prose):
            yield "\n".join(paragraph[paragraph.index(prose[0]) :])


def _may_be_prose(line: str, is_below_name: bool) -> bool:
    """Return whether a line of a signature could be a sentence. Below the name, only its capitals can show a title."""
    if is_sign_off(line):
        return False
    if not _is_label(line):
        return True
    if not is_below_name or _ADDRESS_MARK.search(line) or not topic_words(line):
        return False
    # German capitalises its nouns, but a sentence often ends in a verb.
    return line == line.upper() or line.split()[-1].islower()


def is_sign_off(line: str) -> bool:
    """Return whether a line is one sign-off or several, as in "Viele Grüße / Best regards"."""
    if len(line) > _SHORT_LINE:
        return False
    return all(bare(part) in phrases("sign_offs") for part in re.split(r"/|[,.!] +(?=\w)", line))


def is_greeting(line: str) -> bool:
    """Return whether a line only greets, as "Dear Acme support team," does and "Hi, where is it" does not."""
    if len(line) > _SHORT_LINE or not (found := phrase_pattern("greetings").match(bare(line))):
        return False
    rest = line.split()[len(found[0].split()) :]
    if len(rest) <= 1 or _is_name(" ".join(rest).rstrip(",:!")):
        return True
    # One word in lower case may be part of an address, as in "Dear customer service team,".
    topics = topic_words(" ".join(word for word in rest if word[0].islower()))
    return line.rstrip().endswith((",", ":", "،")) and len(rest) <= 5 and topics <= (len(rest) <= 3)


def _signature_in(lines: Sequence[str], span: range, is_mail: bool) -> range | None:
    """Return the signature that ends a span of lines. One without a sign-off or a delimiter holds no sentence."""
    filled = [at for at in span if lines[at].strip()]
    last_sentence = next((at for at in reversed(filled) if not _is_label(lines[at].strip())), 0)
    for position, at in enumerate(filled):
        if len(lines[at].strip()) > _SHORT_LINE:
            continue
        below = [lines[later][:MAX_LINE].strip() for later in filled[position + 1 : position + 1 + _SIGNATURE_LINES]]
        is_set_apart = is_mail or is_gap(lines[at - 1])
        if _signs_off(lines[at], below, is_set_apart):
            return range(at, span.stop)
        if at >= last_sentence and _looks_signed(lines, at, below, is_mail):
            return range(at, span.stop)
    return None


def _signs_off(line: str, below: Sequence[str], is_set_apart: bool) -> bool:
    """Return whether a line says that the message is over: a delimiter, or a sign-off with a name."""
    if line == _PROGRAM_DELIMITER:
        return True
    line = line.strip()
    if DELIMITER.fullmatch(line):
        return not below or _has_name(below[0]) or is_sign_off(below[0])
    if below and is_sign_off(line):
        signer = below[0]
        could_sign = _is_label(signer) and not is_sign_off(signer)
        return _has_name(signer) or (could_sign and (is_set_apart or line.endswith(",")))
    # "Thanks, Ana"
    commas = (comma.start() for comma in re.finditer(",", line))
    return any(is_sign_off(line[:comma]) and _has_name(line[comma + 1 :]) for comma in commas)


def _looks_signed(lines: Sequence[str], at: int, below: Sequence[str], is_mail: bool) -> bool:
    """Return whether the last lines start as a signature does: with dashes, an unlisted sign-off or a name."""
    line = lines[at].strip()
    if DELIMITER.fullmatch(line):
        return True
    starts_paragraph = is_gap(lines[at - 1])
    is_short = len(line.split()) <= _MAX_NAME_WORDS and not is_greeting(line)
    if is_short and below and _has_name(below[0]):
        is_bare_word = line.replace(" ", "").isalpha() and " " in below[0]
        if line.endswith(",") or (is_mail and starts_paragraph and is_bare_word):
            return True
    above = next((earlier.strip() for earlier in lines[max(at - 3, 0) : at][::-1] if earlier.strip()), "")
    if not (starts_paragraph and _has_name(line)) or above.endswith(":") or is_greeting(above):
        return False
    return (" " in line and any(map(has_contact, below))) or (is_mail and len(below) < _SIGNATURE_LINES)


def has_contact(text: str) -> bool:
    """Return whether a text has a phone number or an e-mail address."""
    return bool(_PHONE.search(text) or EMAIL_ADDRESS.search(text))


def _has_name(line: str) -> bool:
    """Return whether a line is a name, perhaps with a title after it, as in "Ana Silva | Accounts"."""
    name, *title = _AFTER_NAME.split(line, maxsplit=1)
    return _is_name(name.strip()) and all(map(_is_label, title))


def _is_label(text: str) -> bool:
    """Return whether a text reads like a job title or an address: mostly capitalised, and no sentence."""
    words = text.split()
    if len(text) > MAX_LINE or text.endswith(("?", "!", "؟", "？", "。")) or "I" in words:
        return False
    if text == text.upper() and not any(map(str.isdigit, text)) and not has_contact(text):
        # Capitals say nothing here, so only its length does.
        return len(words) <= _MAX_NAME_WORDS and len(text) <= _SHORT_LINE // 2
    is_short = len(text) <= _SHORT_LINE or has_contact(text)
    in_lower_case = [word for word in words if word[0].islower() and not _ADDRESS_MARK.search(word)]
    return len(words) <= 1 or (is_short and 2 * len(in_lower_case) <= len(words))


def _is_name(text: str) -> bool:
    """Return whether a text is a few capitalised words, or a few words in a script without capitals."""
    words = text.strip(" *_-–—~/").split()
    if not 0 < len(words) <= _MAX_NAME_WORDS or is_sign_off(text) or (text.isupper() and len(words) > 2):
        return False
    if not all(word == "&" or (re.sub(r"[-'.]", "", word).isalpha() and len(word) < 25) for word in words):
        return False
    is_sentence = len(words) == 1 and text.endswith(".")
    return not is_sentence and all(not word[0].islower() or word in _NAME_PARTICLES for word in words)
