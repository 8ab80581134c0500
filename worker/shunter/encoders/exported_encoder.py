"""What both forms of an exported model share: their names in a bundle, the spec and batching."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass

import numpy as np

from shunter.bundle.parts import Parts
from shunter.encoders.protocol import Encoder, Vectors
from shunter.encoders.tokenizer import WordTokenizer, open_tokenizer
from shunter.errors import EncoderFailure
from shunter.messages import from_json

SPEC = "encoder/spec.json"
TOKENIZER = "encoder/tokenizer.json"
# The id from identity.py. Bundles of the first release lack it.
ID = "encoder/id.txt"
# Larger batches are no faster, and ONNX Runtime keeps the memory of the largest that it has run.
_TOKENS_PER_BATCH = 512
# A text has up to one token for each ASCII character, about four for any other, and this many that mark its ends.
_MARKS = 4
# Two hieroglyphs, which no vocabulary has. They get the same token only from a tokenizer with an unknown token.
_RARE_SIGNS = ("\U00013000", "\U00013050")


@dataclass(frozen=True)
class EncoderSpec:
    """How to run an exported model.

    Attributes:
        id: A hash of the original model's weights. It is the first part of the encoder's id.
        dimension: The length of a vector.
        max_tokens: How many tokens of a text the model reads.
        prompt: Is put before every text.
        device: Where the model runs, "cpu" or "cuda".
        pad_to: Texts are padded to a multiple of this many tokens.
    """

    id: str
    dimension: int
    max_tokens: int
    prompt: str
    device: str
    pad_to: int = 1


class ExportedEncoder(Encoder):
    """The base of the encoders that run a model stored in a bundle. A subclass implements `_encode_batch`."""

    def __init__(self, parts: Parts) -> None:
        self._spec = from_json(EncoderSpec, parts[SPEC])
        self.id = parts[ID].decode() if ID in parts else self._spec.id
        self.dimension = self._spec.dimension
        self.parts = parts
        self._tokenizer = open_tokenizer(parts[TOKENIZER], self._spec.max_tokens)
        self._words = WordTokenizer(self._tokenizer, self._spec.max_tokens)
        one, other = (self._tokenizer.encode(sign, add_special_tokens=False).ids for sign in _RARE_SIGNS)
        self._unknown_token = one[-1] if one and one == other else None

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._words.ids(self._spec.prompt + text) for text in texts]

    def fits(self, text: str) -> bool:
        most = len(self._spec.prompt + text) * (1 if text.isascii() else 4) + _MARKS
        return most < self._spec.max_tokens or len(self.tokenize([text])[0]) < self._spec.max_tokens

    def spelled(self, text: str) -> list[bool]:
        spelled = [False] * len(text)
        found = self._tokenizer.encode(text, add_special_tokens=False)
        for piece in (found, *found.overflowing):
            for token, (start, end) in zip(piece.ids, piece.offsets, strict=True):
                spelled[start:end] = [token != self._unknown_token] * (end - start)
        return spelled

    def encode(self, texts: Sequence[str], tokens: Sequence[list[int]] | None = None) -> Vectors:
        ids = tokens or self.tokenize(texts)

        def run(rows: list[int], length: int) -> Vectors:
            return self._encode_batch([texts[row] for row in rows], [ids[row] for row in rows], length)

        return encode_in_batches(ids, self._spec, run)

    @abstractmethod
    def _encode_batch(self, texts: list[str], tokens: list[list[int]], length: int) -> Vectors:
        """Return the vectors of texts that are all padded to `length` tokens."""


def encode_in_batches(tokens: Sequence[Sized], spec: EncoderSpec, run: Callable[[list[int], int], Vectors]) -> Vectors:
    """Call `run` with some rows and their padded length, and return the vector that it gave for each row.

    A batch has texts of one padded length, so that no text's padding depends on another text.
    """
    by_length = defaultdict(list)
    for row, ids in enumerate(tokens):
        by_length[min(len(ids) + -len(ids) % spec.pad_to, spec.max_tokens)].append(row)
    vectors = np.empty((len(tokens), spec.dimension), np.float32)
    for length, rows in by_length.items():
        size = max(1, _TOKENS_PER_BATCH // max(length, 1))
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            try:
                vectors[batch] = run(batch, length)
            except Exception as error:  # The runtimes have no common error for a lost GPU or a lack of memory.
                raise EncoderFailure(error) from error
    return vectors
