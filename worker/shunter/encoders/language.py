"""Telling whether texts are in a language that an encoder cannot read.

A tokenizer splits words of a language that its model does not know into many more tokens, so the count gives it away.
"""

import re
from collections.abc import Sequence

from shunter.catalog.model import MULTILINGUAL_ENCODER
from shunter.encoders.protocol import Encoder
from shunter.text import clean

USE_MULTILINGUAL = f"set `encoder: {MULTILINGUAL_ENCODER}` in catalog.yaml"

_ENGLISH = "yesterday the wonderful insurance became available"
_OTHER_LANGUAGES = "obrigado gracias danke спасибо سلام"
# Under an English vocabulary, 72% of MASSIVE's Portuguese texts reach this, and up to 2% of English chat and tickets.
_TOKENS_PER_UNKNOWN_WORD = 1.5
# In a shorter text one rare name is enough to reach it.
_MIN_WORDS = 3
# The share of foreign texts at which a multilingual encoder is worth its cost. Chat with some Hindi in it has 13%.
_FOREIGN_SHARE = 0.2
# The start of a text shows its language. Further down, a ticket has logs and code.
_CHARACTERS = 300

# Letters that stand between spaces, perhaps before punctuation. That leaves out paths, addresses and most code.
_WORD = re.compile(r"(?<!\S)[^\W\d_]+(?=[.,!?;:]*(?:\s|$))")
_LETTERS = re.compile(r"[^\W\d_]+")
_BEYOND_LATIN = re.compile("[^\x00-\u024f\u1e00-\u1eff]")


def needs_multilingual(texts: Sequence[str], encoder: Encoder) -> bool:
    """Return whether the encoder reads only English, and a fifth or more of the texts are in another language."""
    foreign = foreign_texts(texts, encoder)
    return bool(foreign) and len(foreign) >= _FOREIGN_SHARE * len(texts)


def foreign_texts(texts: Sequence[str], encoder: Encoder) -> list[str]:
    """Return the texts that are not in English, if the encoder reads only English."""
    if _in_unknown_language([_ENGLISH, _OTHER_LANGUAGES], encoder) != [_OTHER_LANGUAGES]:
        return []
    return _in_unknown_language(texts, encoder)


def is_other_script(text: str) -> bool:
    """Return whether most words of a text are not in Latin script."""
    words = _LETTERS.findall(clean(text[:_CHARACTERS]))
    return 2 * sum(_BEYOND_LATIN.search(word) is not None for word in words) > len(words)


def _in_unknown_language(texts: Sequence[str], encoder: Encoder) -> list[str]:
    """Return the texts whose words are mostly not in Latin script, or are split into many tokens."""
    words = [_plain_words(text) for text in texts]
    special_tokens, *lengths = map(len, encoder.tokenize(["", *map(" ".join, words)]))
    unknown = []
    for text, own, length in zip(texts, words, lengths, strict=True):
        is_split = len(own) >= _MIN_WORDS and length - special_tokens >= _TOKENS_PER_UNKNOWN_WORD * len(own)
        if is_split or is_other_script(text):
            unknown.append(text)
    return unknown


def _plain_words(text: str) -> list[str]:
    """Return the words of a text in lower case, without identifiers such as `HttpClient`."""
    words = _WORD.findall(clean(text[:_CHARACTERS]))
    return [word.lower() for word in words if word.isupper() or word[1:] == word[1:].lower()]
