"""The `Encoder` protocol: what routing and training need from a model that turns texts into vectors."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from shunter.bundle.parts import Parts

Vectors = NDArray[np.float32]


class Encoder(Protocol):
    """Turns texts into unit vectors. Threads share an encoder.

    Attributes:
        id: Keys every cache of its vectors and every certificate that was measured with it.
        dimension: The length of a vector.
        parts: What a bundle must hold for a worker to open the encoder.
    """

    id: str
    dimension: int
    parts: Parts

    def encode(self, texts: Sequence[str], tokens: Sequence[list[int]] | None = None) -> Vectors:
        """Return a unit vector for each text, which must not depend on the other texts.

        `tokens` is the result of `tokenize(texts)`, if the caller has it already. Raises EncoderFailure if the model
        fails to run.
        """

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the token ids of each text, cut off where the model stops reading."""

    def fits(self, text: str) -> bool:
        """Return whether the model reads all of the text."""

    def spelled(self, text: str) -> list[bool]:
        """Return, for each character of the text, whether it is part of a token in the model's vocabulary."""
        return [True] * len(text)

    def token_table(self) -> Vectors | None:
        """Return the model's embedding of each token id, or None if it has none to offer."""
        return None

    def __hash__(self) -> int:
        return hash(self.id)
