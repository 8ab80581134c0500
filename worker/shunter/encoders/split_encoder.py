"""An ONNX encoder in two halves, so that a text which is clear after the first half can skip the second."""

from collections.abc import Sequence

import numpy as np

from shunter.bundle.parts import Parts
from shunter.encoders.onnx_encoder import OnnxEncoder, graph_inputs, open_session
from shunter.encoders.protocol import Encoder, Vectors

FIRST_HALF, SECOND_HALF = "encoder/first_half.onnx", "encoder/second_half.onnx"
# The value that passes from one half to the other: a row for each token of each text.
STATES = "states"


class SplitEncoder(OnnxEncoder):
    """`encode` gives the same vectors as `start` followed by `finish`."""

    graph = FIRST_HALF

    def __init__(self, parts: Parts, threads: int) -> None:
        super().__init__(parts, threads)
        self._second = open_session(parts[SECOND_HALF], threads)

    def start(self, tokens: Sequence[list[int]]) -> list[Vectors]:
        """Run the first half, and return the states of each text's tokens."""

        def run(rows: list[int], length: int) -> list[Vectors]:
            states = self._session.run(None, graph_inputs([tokens[row] for row in rows], length))[0]
            return np.split(states, np.cumsum([len(tokens[row]) for row in rows[:-1]]))

        return self._in_batches(tokens, run)

    def finish(self, states: Sequence[Vectors]) -> Vectors:
        """Run the second half on what `start` returned for some texts, and return their vectors."""

        def run(rows: list[int], length: int) -> Vectors:
            mask = np.arange(length) < np.array([[len(states[row])] for row in rows])
            inputs = {STATES: np.concatenate([states[row] for row in rows]), "mask": mask.astype(np.int64)}
            vectors: Vectors = self._second.run(None, inputs)[0]
            return vectors

        return np.array(self._in_batches(states, run), np.float32).reshape(-1, self.dimension)

    def _encode_batch(self, texts: list[str], tokens: list[list[int]], length: int) -> Vectors:
        inputs = graph_inputs(tokens, length)
        states = self._session.run(None, inputs)[0]
        vectors: Vectors = self._second.run(None, {STATES: states, "mask": inputs["mask"]})[0]
        return vectors


def pool(states: Sequence[Vectors]) -> Vectors:
    """Return the mean of each text's token states, scaled to length 1."""
    sums = np.array([own.sum(axis=0) for own in states])
    pooled: Vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return pooled


class FirstHalf(Encoder):
    """The first half as an encoder of its own, so that its vectors are cached like any others."""

    def __init__(self, whole: SplitEncoder) -> None:
        self._whole, self.id, self.parts = whole, whole.id, whole.parts
        self.dimension = self.encode([""]).shape[1]

    def encode(self, texts: Sequence[str], tokens: Sequence[list[int]] | None = None) -> Vectors:
        return pool(self._whole.start(tokens or self.tokenize(texts)))

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        return self._whole.tokenize(texts)

    def fits(self, text: str) -> bool:
        return self._whole.fits(text)
