"""Finding the greeting, the sign-off and the signature of a mail."""

import re
from collections.abc import Sequence

from shunter.reading.mail_phrases import (
    EMAIL_ADDRESS,
    MAX_LINE,
    bare,
    is_gap,
    phrase_pattern,
    phrases,
    topic_words,
    trimmed,
)

_DELIMITER = re.compile(r"--|—|__")
_PHONE = re.compile(r"(?:\+\d|\(\d{2,4}\)|\b(?:tel|phone|mob|mobile|cell|fax|[tmp])\b\W{1,4}\d)[\d ().-]{6,}", re.I)
_POSTSCRIPT = re.compile(r"\W{0,3}(?:P\.? ?)+S\b", re.IGNORECASE)
# What sets a job title or a department apart from the name before it.
_AFTER_NAME = re.compile(r"[|,(·•]| [-–—] ")
_NAME_PARTICLES = {"de", "da", "do", "dos", "del", "di", "van", "von", "der", "den", "la", "le", "al", "bin", "e", "&"}
_MAX_NAME_WORDS = 4
# No greeting, sign-off or first line of a signature has more characters.
_SHORT_LINE = 80
# The lines below a name in which its contact details are looked for.
_SIGNATURE_LINES = 7


def without_signature(lines: Sequence[str], is_mail: bool) -> list[str]:
    """Return the lines above the signature, and any postscript. `is_mail` allows weaker signs of a signature."""
    first = next((at for at, line in enumerate(lines) if line.strip() and not is_greeting(line)), 0)
    # The first line below the greeting is the request, unless it is a sign-off or the delimiter.
    if first == 0 or not (is_sign_off(lines[first]) or _DELIMITER.fullmatch(lines[first].strip())):
        first += 1
    start = next((at for at in range(first, len(lines)) if _starts_signature(lines, at, is_mail)), len(lines))
    postscript = next((at for at in range(start, len(lines)) if _POSTSCRIPT.match(lines[at])), None)
    kept = trimmed(lines[:start])
    if postscript is not None:
        end = next((at for at in range(postscript, len(lines)) if not lines[at].strip()), len(lines))
        kept += ["", *lines[postscript:end]]
    # Some people type their whole message below the delimiter that their program inserted.
    return trimmed(kept[1:]) if kept and _DELIMITER.fullmatch(kept[0].strip()) else kept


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


def _starts_signature(lines: Sequence[str], at: int, is_mail: bool) -> bool:
    line = lines[at].strip()
    if not line or len(line) > _SHORT_LINE:
        return False
    if _DELIMITER.fullmatch(line):
        return True
    below = [text[:MAX_LINE] for later in lines[at + 1 : at + 1 + _SIGNATURE_LINES] if (text := later.strip())]
    starts_paragraph = is_gap(lines[at - 1])
    if below and _precedes_signature(line, below[0], starts_paragraph, is_mail):
        return True
    # "Thanks, Ana"
    if any(is_sign_off(line[: comma.start()]) and _has_name(line[comma.end() :]) for comma in re.finditer(",", line)):
        return True
    # Without a sign-off, a signature is a paragraph of its own that starts with a name.
    above = next((text for earlier in lines[max(at - 3, 0) : at][::-1] if (text := earlier.strip())), "")
    if not (starts_paragraph and _has_name(line)) or above.endswith(":") or is_greeting(above):
        return False
    if any(text.endswith("?") for text in below):
        return False
    has_contact = any(_PHONE.search(text) or EMAIL_ADDRESS.search(text) for text in below)
    ends_mail = is_mail and at + _SIGNATURE_LINES >= len(lines) and all(map(_is_label, below))
    return (has_contact and " " in line) or ends_mail


def _precedes_signature(line: str, below: str, starts_paragraph: bool, is_mail: bool) -> bool:
    """Return whether a line is a sign-off, listed or not, and the text below it is the start of a signature."""
    if is_sign_off(line):
        is_set_apart = starts_paragraph or is_mail or line.endswith(",")
        could_sign = (" " not in below and not below.endswith("?")) or _is_label(below)
        return _has_name(below) or (is_set_apart and could_sign and not is_sign_off(below))
    if len(line.split()) > _MAX_NAME_WORDS or is_greeting(line) or not _has_name(below):
        return False
    return line.endswith(",") or (is_mail and starts_paragraph and line.replace(" ", "").isalpha() and " " in below)


def _has_name(line: str) -> bool:
    """Return whether a line is a name, perhaps with a title after it, as in "Ana Silva | Accounts"."""
    name, *title = _AFTER_NAME.split(line, maxsplit=1)
    return _is_name(name.strip()) and all(map(_is_label, title))


def _is_label(text: str) -> bool:
    """Return whether a text reads like a job title or an address: short, mostly capitalised, and no sentence."""
    words = text.split()
    if len(text) > _SHORT_LINE or text.endswith(("?", "!")) or "I" in words:
        return False
    return len(words) <= 1 or 2 * sum(not word[0].islower() for word in words) >= len(words)


def _is_name(text: str) -> bool:
    """Return whether a text is a few capitalised words, or a few words in a script without capitals."""
    words = text.strip(" *_-–—~/").split()
    if not 0 < len(words) <= _MAX_NAME_WORDS or is_sign_off(text) or (text.isupper() and len(words) > 2):
        return False
    if not all(word == "&" or (re.sub(r"[-'.]", "", word).isalpha() and len(word) < 25) for word in words):
        return False
    is_sentence = len(words) == 1 and text.endswith(".")
    return not is_sentence and all(not word[0].islower() or word in _NAME_PARTICLES for word in words)
