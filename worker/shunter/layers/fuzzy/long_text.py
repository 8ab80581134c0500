"""The features for catalogues of long texts, such as tickets and e-mails.

The transformer reads only the opening of a text, which costs a quarter as much and is as accurate. TF-IDF vectors of
all the words, and of the title's words and character n-grams, add the rare terms that an embedding blurs.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shunter.encoders.protocol import Vectors
from shunter.layers.fuzzy.features import BUCKETS, Features, Grams, Indices, blend, hashed, unit
from shunter.text import fold

# The following were chosen on the training and validation splits of tickets.
# About 64 tokens. Twice as many were no more accurate.
_OPENING_CHARACTERS = 280
# A title has no marked end once white space is normalised. This many characters did as well as the exact title.
_TITLE_CHARACTERS = 100
_GRAM_SIZES = (3, 4, 5)
# The lengths of the hashed vectors. They lose about half a point of accuracy against vectors without collisions.
_WORDS_WIDTH, _TITLE_WIDTH = 4096, 2048

# Links, mentions and references such as #123. In a short ticket they would outweigh the words about its topic.
_REFERENCE = re.compile(r"https?://\S+|(?<!\w)(?:@[\w/-]+|#\d+)")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W\d_]{2,}")


@dataclass(frozen=True)
class LongTextFeatures(Features):
    """Features in which `pair_idf` weighs whole words and `letter_idf` the title's character n-grams.

    The token table is empty, so there is no quick head.
    """

    @staticmethod
    def fits(text: str) -> bool:
        """Return True: the words of a text are all read, however few of them the transformer takes."""
        return True

    @staticmethod
    def encoder_text(text: str) -> str:
        """Return the opening of the text, without references and with `HttpClient` split into words."""
        split = _split(text)
        if len(split) <= _OPENING_CHARACTERS:
            return split
        return split[: max(split.rfind(" ", 0, _OPENING_CHARACTERS + 1), _OPENING_CHARACTERS - 20)]

    def full(self, embeddings: Vectors, words: Vectors, texts: Sequence[str], letters_share: float) -> Vectors:
        """Return the embedding, the words and the title at equal weights. `letters_share` has no effect."""
        return blend(
            (unit(embeddings - self.embedding_centre), 1 / 3),
            (_tf_idf([_words(text) for text in texts], self.pair_idf, _WORDS_WIDTH), 1 / 3),
            (_tf_idf([_title_grams(text) for text in texts], self.letter_idf, _TITLE_WIDTH), 1 / 6),
            (_tf_idf([_words(text[:_TITLE_CHARACTERS]) for text in texts], self.pair_idf, _TITLE_WIDTH), 1 / 6),
        )


def word_terms(texts: Sequence[str]) -> Grams:
    """Return the hashed distinct words of each text."""
    return _count_terms(map(_words, texts))[0]


def title_terms(texts: Sequence[str]) -> Grams:
    """Return the hashed distinct character n-grams of each text's title."""
    return _count_terms(map(_title_grams, texts))[0]


def _split(text: str) -> str:
    return " ".join(_CAMEL_CASE.sub(" ", _REFERENCE.sub(" ", text)).split()) or text


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(_split(text)))


def _title_grams(text: str) -> list[str]:
    padded = [f" {word} " for word in _words(text[:_TITLE_CHARACTERS])]
    return [word[at : at + size] for word in padded for size in _GRAM_SIZES for at in range(len(word) - size + 1)]


def _count_terms(documents: Iterable[list[str]]) -> tuple[Grams, Indices]:
    """Return the row and the hash bucket of each distinct term, and how often it occurs in its row."""
    found = [
        (row, zlib.crc32(term.encode()) % BUCKETS, count)
        for row, terms in enumerate(documents)
        for term, count in Counter(terms).items()
    ]
    rows, buckets, counts = np.array(found, np.intp).reshape(-1, 3).T
    return (rows, buckets), counts


def _tf_idf(documents: Sequence[list[str]], idf: Vectors, width: int) -> Vectors:
    grams, counts = _count_terms(documents)
    return hashed(grams, idf, len(documents), width, 1 + np.log(counts))
