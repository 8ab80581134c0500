"""Removing what surrounds the request in a mail: its greeting, courtesies, signature, notices and legal footer."""

import re
from collections.abc import Sequence

from shunter.reading.wording import EMAIL_ADDRESS, MAX_LINE, bare, count_phrases, phrase_pattern, phrases
from shunter.text import fold

_DELIMITER = re.compile(r"--|—|__")
_RULE = re.compile(r"[-_=*~—]{3,}")
_PHONE = re.compile(r"(?:\+\d|\(\d{2,4}\)|\b(?:tel|phone|mob|mobile|cell|fax|[tmp])\b\W{1,4}\d)[\d ().-]{6,}", re.I)
_POSTSCRIPT = re.compile(r"\W{0,3}(?:P\.? ?)+S\b\.?", re.IGNORECASE)
_INLINE_IMAGE = re.compile(r"\[(?:cid:|image:)[^\[\]]{0,200}\]|<(?:mailto:|tel:|https?://)[^<>\s]{1,2000}>")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_NAME_PARTICLES = {"de", "da", "do", "dos", "del", "di", "van", "von", "der", "den", "la", "le", "al", "bin", "e", "&"}
_MAX_NAME_WORDS = 4
# A courtesy or a notice with more words than this may go on to a request.
_MAX_COURTESY_WORDS, _MAX_NOTICE_WORDS = 10, 40
# A paragraph in the first person is the sender's own, even with words such as "confidential" and "in error".
_FIRST_PERSON = re.compile(r"\b(?:i|my|me|ich|mein|meine|je|mon|eu|meu|minha|mi)\b(?![.)])")
# The legal phrases that make a footer, and that make one even in the first person or as the only paragraph.
_FOOTER_PHRASES, _CERTAIN_FOOTER_PHRASES = 2, 5


def strip_boilerplate(lines: Sequence[str], is_mail: bool) -> list[str]:
    """Return the lines that hold the request.

    A chat message may also start with "hi" and end with "thanks". Unless `is_mail`, these are only removed from a text
    that also has a signature or a footer, or that sets its greeting apart.
    """
    original = _trimmed(lines)
    kept = _without_footers(_trimmed([_INLINE_IMAGE.sub("", line) for line in original]))
    kept = _without_signature(kept, is_mail or len(kept) < len(original))
    greets_apart = len(kept) > 2 and _is_greeting(kept[0]) and (not kept[1].strip() or kept[0].rstrip().endswith(","))
    if not (is_mail or greets_apart or len(kept) < len(original)):
        return original
    if len(kept) > 1 and _is_greeting(kept[0]):
        kept = _trimmed(kept[1:])
    while len(kept) > 1 and _is_sign_off(kept[-1]):
        kept = _trimmed(kept[:-1])
    return _without_courtesies(kept) or kept


def _trimmed(lines: Sequence[str]) -> list[str]:
    """Return the lines without blank lines and horizontal rules at either end."""
    filled = [at for at, line in enumerate(lines) if not _is_gap(line)]
    return list(lines[filled[0] : filled[-1] + 1]) if filled else []


def _is_gap(line: str) -> bool:
    return not line.strip() or _RULE.fullmatch(line.strip()) is not None


def _without_footers(lines: Sequence[str]) -> list[str]:
    """Drop legal paragraphs, and notices such as "Sent from my phone", wherever they stand."""
    paragraphs: list[list[str]] = [[]]
    for line in lines:
        if _is_gap(line) or _is_notice(line) or _opens_footer(line):
            paragraphs.append([])
        paragraphs[-1].append(line)
    kept: list[str] = []
    has_request = False
    for paragraph in paragraphs:
        text = " ".join(paragraph).strip()
        if paragraph and _is_notice(paragraph[0]):
            # A notice that is wrapped goes on after each full line that ends no sentence.
            end = 1
            while end < len(paragraph) and len(paragraph[end - 1]) > 55 and not paragraph[end - 1].endswith("."):
                end += 1
            if count_phrases(text[:4000], "legal") < _FOOTER_PHRASES:
                kept += paragraph[end:]
        elif has_request and _is_legal(text[:4000]):
            kept.append("")
        else:
            kept += paragraph
            has_request |= bool(text) and not _is_greeting(text)
    return _trimmed(kept)


def _is_notice(line: str) -> bool:
    if not line.strip() or len(line.split(maxsplit=_MAX_NOTICE_WORDS)) > _MAX_NOTICE_WORDS:
        return False
    text = bare(line)
    if not (found := phrase_pattern("notices").match(text)):
        return False
    # "Sent from my iPhone" is a notice, and "Sent from my old address, the parcel never came" is not.
    is_device = len(text[found.end() :].split()) <= 4 and not line[found.end() :].islower()
    return is_device or len(found[0].split()) > 3 or not found[0].replace(" ", "").isalpha()


def _opens_footer(line: str) -> bool:
    return len(line) > 8 and phrase_pattern("legal_openers").match(bare(line[:40])) is not None


def _is_legal(paragraph: str) -> bool:
    found = count_phrases(paragraph, "legal") + _opens_footer(paragraph) if len(paragraph) > 30 else 0
    if found < _FOOTER_PHRASES:
        return False
    return found >= _CERTAIN_FOOTER_PHRASES or not ("?" in paragraph or _FIRST_PERSON.search(fold(paragraph)))


def _without_signature(lines: Sequence[str], is_mail: bool) -> list[str]:
    """Drop everything from the start of the signature on, except a postscript."""
    first = next((at for at, line in enumerate(lines) if line.strip() and not _is_greeting(line)), 0)
    # The first line below the greeting is the request, unless it is a sign-off or the delimiter.
    first += not (first and (_is_sign_off(lines[first]) or _DELIMITER.fullmatch(lines[first].strip())))
    start = next((at for at in range(first, len(lines)) if _starts_signature(lines, at, is_mail)), len(lines))
    postscript = next((at for at in range(start, len(lines)) if _POSTSCRIPT.match(lines[at])), None)
    kept = _trimmed(lines[:start])
    if postscript is not None:
        end = next((at for at in range(postscript, len(lines)) if not lines[at].strip()), len(lines))
        kept += ["", *lines[postscript:end]]
    # Some people type their whole message below the delimiter that their program inserted.
    return _trimmed(kept[1:]) if kept and _DELIMITER.fullmatch(kept[0].strip()) else kept


def _starts_signature(lines: Sequence[str], at: int, is_mail: bool) -> bool:
    line = lines[at].strip()
    if not line or len(line) > 80:
        return False
    if _DELIMITER.fullmatch(line):
        return True
    below = [text for later in lines[at + 1 : at + 8] if (text := later.strip())]
    starts_paragraph = _is_gap(lines[at - 1])
    if below and _precedes_signature(line, below[0], starts_paragraph, is_mail):
        return True
    if any(
        _is_sign_off(line[: comma.start()]) and _is_name(_name_in(line[comma.end() :]))
        for comma in re.finditer(",", line)
    ):
        return True
    # Without a sign-off, a signature is a paragraph of its own that starts with a name.
    above = next((text for earlier in lines[max(at - 3, 0) : at][::-1] if (text := earlier.strip())), "")
    if not starts_paragraph or above.endswith(":") or _is_greeting(above) or not _is_name(_name_in(line)):
        return False
    block = below[:5]
    if any(text.endswith("?") for text in block):
        return False
    has_contact = any(_PHONE.search(text[:MAX_LINE]) or EMAIL_ADDRESS.search(text[:MAX_LINE]) for text in block)
    is_last = at + 6 >= len(lines) and all(len(text) < 60 and not text.endswith(".") for text in block)
    return (has_contact and len(line.split()) > 1) or (is_mail and is_last)


def _precedes_signature(line: str, below: str, starts_paragraph: bool, is_mail: bool) -> bool:
    """Return whether a line is a sign-off, listed or not, and the text below it is the start of a signature."""
    name = _name_in(below)
    if _is_sign_off(line):
        words = len(name.split())
        is_label = not below.endswith(("?", ".", "!")) and (words <= 2 or (words <= 8 and below[0].isupper()))
        is_set_apart = starts_paragraph or is_mail or line.endswith(",")
        return _is_name(name) or (is_set_apart and is_label and not _is_sign_off(name))
    if len(line.split()) > 4 or _is_greeting(line) or not _is_name(name):
        return False
    return line.endswith(",") or (is_mail and starts_paragraph and line.replace(" ", "").isalpha() and " " in name)


def _name_in(line: str) -> str:
    """Return the part of a signature's first line that holds the name, as in "Ana Silva | Accounts"."""
    return re.split(r"[|,(·•]| [-–—] ", line[:MAX_LINE])[0].strip()


def _is_name(text: str) -> bool:
    """Return whether a text is a few capitalised words, or a few words in a script without capitals."""
    words = text.strip(" *_-–—~/").split()
    if not 0 < len(words) <= _MAX_NAME_WORDS or len(text) > 50 or _is_sign_off(text):
        return False
    if any(not word.replace("-", "").replace("'", "").replace(".", "").isalpha() for word in words if word != "&"):
        return False
    is_sentence = text.rstrip().endswith(".") and len(words[-1]) > 2 and len(words) == 1
    return not is_sentence and all(not word[0].islower() or word in _NAME_PARTICLES for word in words)


def _is_sign_off(line: str) -> bool:
    """Return whether a line is one sign-off or several, as in "Viele Grüße / Best regards"."""
    return len(line) < 80 and all(bare(part) in phrases("sign_offs") for part in re.split(r"/|[,.!] +(?=\w)", line))


def _is_greeting(line: str) -> bool:
    """Return whether a line only greets, as "Dear Acme support team," does and "Hi, where is it" does not."""
    if len(line) > 60 or not (found := phrase_pattern("greetings").match(text := bare(line))):
        return False
    rest = text[found.end() :]
    is_closed = line.rstrip().endswith((",", ":", "!", "،")) and len(rest.split()) <= 5 and "," not in rest[1:-8]
    return is_closed or len(rest.split()) <= 1 or _is_name(" ".join(line.split()[len(found[0].split()) :]))


def _without_courtesies(lines: Sequence[str]) -> list[str]:
    """Drop sentences such as "I hope you are well." from the first and the last lines."""
    kept = list(lines)
    for at in {*range(len(kept))[:3], *range(len(kept))[-3:]}:
        sentences = _SENTENCE_END.split(kept[at])
        if len(wanted := [sentence for sentence in sentences if not _is_courtesy(sentence)]) < len(sentences):
            kept[at] = " ".join(wanted)
    return _trimmed(kept)


def _is_courtesy(sentence: str) -> bool:
    if "," in sentence.rstrip(", ") or len(sentence.split()) > _MAX_COURTESY_WORDS:
        return False
    return phrase_pattern("courtesies").match(bare(sentence)) is not None
