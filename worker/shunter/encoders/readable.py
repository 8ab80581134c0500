"""Keeping text that an encoder cannot spell away from it.

A tokenizer gives one and the same token to every emoji or word outside its vocabulary, so 👍 and 👎 get one vector.
"""

import unicodedata

from shunter.catalog.model import Catalog
from shunter.encoders.protocol import Encoder
from shunter.text import clean

# WordPiece spells any ASCII word of up to this length.
_LONGEST_WORD = 100


def readable_part(text: str, encoder: Encoder) -> str:
    """Return a cleaned text without what the encoder cannot spell, or "" if that was half of it or more."""
    if text.isascii() and (len(text) <= _LONGEST_WORD or max(map(len, text.split())) <= _LONGEST_WORD):
        return text
    spelled = encoder.spelled(text)
    lost = "".join(letter for letter, known in zip(text, spelled, strict=True) if not known)
    if not (loss := _content(lost)):
        # Digits and signs say nothing beside a word, but alone they are the whole text, as "۲" is in a menu.
        has_word = any(known and letter.isalnum() for letter, known in zip(text, spelled, strict=True))
        return text if has_word or not lost.strip() else ""
    kept = "".join(letter if known or _is_mark(letter) else " " for letter, known in zip(text, spelled, strict=True))
    return " ".join(kept.split()) if _content(kept) > loss else ""


def unreadable_texts(catalog: Catalog, encoder: Encoder) -> set[str]:
    """Return the examples, rejects and learned rows of which the encoder can read too little."""
    return {row.text for row in catalog.rows() if not readable_part(clean(row.text), encoder)}


def readable_catalog(catalog: Catalog, encoder: Encoder) -> Catalog:
    """Return the catalogue without its unreadable texts, which only the exact layer can match."""
    unreadable = unreadable_texts(catalog, encoder)
    return catalog.without(unreadable) if unreadable else catalog


def _content(text: str) -> int:
    """Measure how much a text says: its letters in UTF-8 bytes, so that a syllable counts 3, and 1 for each emoji.

    Digits, punctuation and repeats of an emoji count nothing. New emoji are unassigned ("Cn") to an older Python.
    """
    letters = "".join(filter(str.isalpha, text))
    return len(letters.encode()) + sum(unicodedata.category(sign) in ("So", "Co", "Cn") for sign in set(text))


def _is_mark(character: str) -> bool:
    """Return whether it is an accent or a vowel sign, which a tokenizer may drop from a word that it can spell."""
    return unicodedata.category(character) == "Mn"
