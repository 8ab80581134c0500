"""Says how likely a sentence is to be of each kind."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, get_args

import numpy as np
import orjson
from numpy.typing import NDArray

from shunter.bundle.parts import Parts, unpack_arrays
from shunter.catalog.model import Choice, Config, Purpose, Stance
from shunter.encoders.protocol import Encoder
from shunter.kinds.features import letter_grams, word_grams, words_of
from shunter.kinds.fit import fit_classifier
from shunter.messages import to_json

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

_fitted_here: dict[tuple[str, str, bytes], bytes] = {}


class Classifier:
    """Classifies masked sentences with the weights in a bundle's `part`. Threads share it.

    The encoder is not run if the n-grams alone give one kind the probability `clear`.

    Attributes:
        frequencies: How often each word occurs in the examples.
    """

    def __init__(self, part: str, parts: Parts, config: Config, encoder: Encoder, clear: float = 1.0) -> None:
        self._arrays, names, self._rows = _read(parts.get(part) or _fit_missing(part, config, encoder))
        self._encoder = encoder
        self._clear = clear
        self._kinds: list[str] = names["kinds"]
        self.frequencies: dict[str, int] = names["frequencies"]
        self._cache: dict[str, Probabilities] = {}

    def probabilities(self, sentence: str) -> Probabilities:
        """Return the probability of each kind."""
        return self.classify([sentence])[0]

    def classify(self, sentences: Sequence[str]) -> list[Probabilities]:
        """Return the `probabilities` of each sentence. Encoding them together takes less time."""
        cache = self._cache
        scores = {sentence: self._scores(sentence) for sentence in sentences if sentence not in cache}
        unclear = [sentence for sentence in scores if _softmax(scores[sentence]).max() < self._clear]
        if unclear:
            for sentence, vector in zip(unclear, self._encoder.encode(unclear), strict=True):
                scores[sentence] += (vector - self._arrays["centre"]) @ self._arrays["vector_weights"]
        for sentence, own in scores.items():
            cache[sentence] = dict(zip(self._kinds, _softmax(own).tolist(), strict=True))
        # Another thread may still be reading the full cache, so it is replaced and not emptied.
        if len(cache) > _CACHE_SIZE:
            self._cache = {sentence: cache[sentence] for sentence in sentences}
        return [cache[sentence] for sentence in sentences]

    def _scores(self, sentence: str) -> NDArray[np.float32]:
        words = words_of(sentence)
        grams = self._gram_scores(word_grams(words)) + self._gram_scores(letter_grams(words))
        scores: NDArray[np.float32] = grams + self._arrays["bias"]
        return scores

    def _gram_scores(self, grams: set[str]) -> NDArray[np.float32]:
        rows = sorted(self._rows[gram] for gram in grams if gram in self._rows)
        total: NDArray[np.float32] = self._arrays["gram_weights"][rows].sum(axis=0, dtype=np.float32)
        return total / np.float32(max(len(grams), 1) ** 0.5)


@lru_cache(maxsize=len(KINDS))
def _read(packed: bytes) -> tuple[Mapping[str, NDArray[Any]], Mapping[str, Any], Mapping[str, int]]:
    """Return a part's arrays, its names and each n-gram's row. Catalogues and folds mostly have the same part."""
    arrays = unpack_arrays(packed)
    names = orjson.loads(arrays["names"].tobytes())
    return arrays, names, {gram: row for row, gram in enumerate(names["grams"])}


def _softmax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    odds = np.exp(_SCORE_SCALE * scores)
    shares: NDArray[np.float32] = odds / odds.sum()
    return shares


def _fit_missing(part: str, config: Config, encoder: Encoder) -> bytes:
    """Fit a part that a bundle lacks, as one from before release 0.3 does. It takes seconds, so it is done once."""
    key = (part, encoder.id, to_json(config.kinds))
    if key not in _fitted_here:
        _fitted_here[key] = fit_classifier(KINDS[part], config.kinds, encoder)
    return _fitted_here[key]


def share_of(kinds: Sequence[str], probabilities: Probabilities) -> float:
    """Return the probability of any of these kinds."""
    return sum(probabilities[kind] for kind in kinds)


def likeliest(kinds: Sequence[str], probabilities: Probabilities) -> str:
    return max(kinds, key=probabilities.__getitem__)
