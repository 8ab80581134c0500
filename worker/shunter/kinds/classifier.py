"""Says how likely a sentence is to be of each kind."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import get_args

import numpy as np
import orjson
from numpy.typing import NDArray

from shunter.bundle.parts import Parts, unpack_arrays
from shunter.catalog.model import Choice, Config, Purpose, Stance
from shunter.encoders.protocol import Encoder
from shunter.kinds.features import letter_grams, word_grams, words_of
from shunter.kinds.fit import fit_classifier

Probabilities = Mapping[str, float]

# The classifiers' parts in a bundle, and the kinds that each tells apart.
PURPOSES = "kinds/purposes.npz"
STANCES = "kinds/stances.npz"
CHOICES = "kinds/choices.npz"
KINDS: dict[str, tuple[str, ...]] = {PURPOSES: get_args(Purpose), STANCES: get_args(Stance), CHOICES: get_args(Choice)}
# Turns scores, which aim at 0 and 1, into logits.
_SCORE_SCALE = 6.0
# Masked sentences repeat, as "cancel my foo" does.
_CACHE_SIZE = 4096


class Classifier:
    """Classifies masked sentences with the weights in a bundle's `part`. Threads share it.

    Attributes:
        probabilities: Takes a sentence, and gives the probability of each kind. It runs the encoder.
        frequencies: How often each word occurs in the examples.
    """

    def __init__(self, part: str, parts: Parts, config: Config, encoder: Encoder) -> None:
        # A bundle from before release 0.3 has no such part.
        packed = parts.get(part) or fit_classifier(KINDS[part], config.kinds, encoder)
        self._arrays = unpack_arrays(packed)
        self._encoder = encoder
        names = orjson.loads(self._arrays["names"].tobytes())
        self._kinds: list[str] = names["kinds"]
        self._rows = {gram: row for row, gram in enumerate(names["grams"])}
        self.frequencies: dict[str, int] = names["frequencies"]
        self.probabilities = lru_cache(_CACHE_SIZE)(self._classify)

    def _classify(self, sentence: str) -> Probabilities:
        words = words_of(sentence)
        scores = self._encoder.encode([sentence])[0] @ self._arrays["vector_weights"] + self._arrays["bias"]
        scores += self._gram_scores(word_grams(words)) + self._gram_scores(letter_grams(words))
        odds = np.exp(_SCORE_SCALE * scores)
        return dict(zip(self._kinds, (odds / odds.sum()).tolist(), strict=True))

    def _gram_scores(self, grams: set[str]) -> NDArray[np.float32]:
        rows = sorted(self._rows[gram] for gram in grams if gram in self._rows)
        total: NDArray[np.float32] = self._arrays["gram_weights"][rows].sum(axis=0, dtype=np.float32)
        return total / np.float32(max(len(grams), 1) ** 0.5)


def share_of(kinds: Sequence[str], probabilities: Probabilities) -> float:
    """Return the probability of any of these kinds."""
    return sum(probabilities[kind] for kind in kinds)


def likeliest(kinds: Sequence[str], probabilities: Probabilities) -> str:
    return max(kinds, key=probabilities.__getitem__)
