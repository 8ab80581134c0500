"""The tokenizer of an exported model, with a cache of words."""

import os
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizers import Tokenizer

# Looking a word up takes a tenth of the time of tokenizing it. This many take about 5 MB.
_CACHED_WORDS = 20_000
# The tokenizer reads a text whole if it is long, or has a long word, as any text in a script without spaces has.
_LONGEST_TEXT = 400
_LONGEST_WORD = 30
# A tokenizer that gives the same tokens for these as for their words one by one ignores what is beside a word.
_PROBES = ("Don't  re-send (it) to São Paulo : 12.50 ?", " وضعیت پرواز ́a 飞机 在哪 👍 [SEP] <s> <mask> x ")


class WordTokenizer:
    """Gives a tokenizer's ids for texts. Where the result is the same, it works word by word from a cache."""

    def __init__(self, tokenizer: "Tokenizer", max_tokens: int) -> None:
        self._tokenizer = tokenizer
        self._max_tokens = max_tokens
        self._word = lru_cache(_CACHED_WORDS)(self._tokenize_word)
        self._marks = tokenizer.encode("").ids
        self._by_word = len(self._marks) == 2 and all(self._from_words(text) == self._whole(text) for text in _PROBES)

    def ids(self, text: str) -> list[int]:
        if self._by_word and len(text) <= _LONGEST_TEXT and max(map(len, text.split(" "))) <= _LONGEST_WORD:
            return self._from_words(text)
        return self._whole(text)

    def _whole(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode_batch_fast([text])[0].ids
        return ids

    def _from_words(self, text: str) -> list[int]:
        start, end = self._marks
        ids = [start, *chain.from_iterable(map(self._word, text.split(" ")))]
        return [*ids[: self._max_tokens - 1], end]

    def _tokenize_word(self, word: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(word, add_special_tokens=False).ids
        return ids


def open_tokenizer(definition: bytes, max_tokens: int) -> "Tokenizer":
    """Load a tokenizer.json, set to cut texts off at `max_tokens` and not to pad them."""
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    from tokenizers import Tokenizer

    tokenizer: Tokenizer = Tokenizer.from_buffer(definition)
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return tokenizer
