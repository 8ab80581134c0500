"""A head that ranks the scenes before the transformer has finished, from a prediction of the encoder's vector."""

from dataclasses import dataclass

from shunter.encoders.protocol import Vectors
from shunter.layers.fuzzy.features import blend, unit
from shunter.layers.fuzzy.head import Head, Numbers

# The weight of the summed token embeddings beside the predicted vector. Chosen on validation splits.
_WORDS_SHARE = 0.3


@dataclass(frozen=True)
class Projection:
    """A linear map from a cheap vector of a text to the encoder's. Its weights are on the grid of `snap`."""

    weights: Numbers
    offset: Numbers

    def predict(self, inputs: Vectors) -> Vectors:
        return unit(inputs @ self.weights + self.offset)


@dataclass(frozen=True)
class EarlyExit:
    """A projection, and a kernel head that was fitted on its predictions. `centre` is that of `Features`."""

    projection: Projection
    head: Head
    centre: Vectors

    def scores(self, inputs: Vectors, words: Vectors) -> tuple[Numbers, Vectors]:
        """Return each text's scores and its predicted vector. `inputs` are unit vectors on the grid of `unit`."""
        predicted = self.projection.predict(inputs)
        return self.head.scores(exit_features(predicted, words, self.centre)), predicted


def exit_features(predicted: Vectors, words: Vectors, centre: Vectors) -> Vectors:
    """Return what an early exit's head reads."""
    return blend((unit(predicted - centre), 1 - _WORDS_SHARE), (words, _WORDS_SHARE))
