"""Measures, without labels, how unlike the requests are to the rows that the gate was estimated on.

A classifier is cross-validated on telling the two apart. If it can, the estimate says little about the real error.
"""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shunter.encoders.language import USE_MULTILINGUAL, needs_multilingual
from shunter.encoders.protocol import Vectors
from shunter.layers.excerpt import choose_excerpt
from shunter.layers.fuzzy.features import Indices
from shunter.layers.fuzzy.head import Numbers, kernel
from shunter.layers.fuzzy.layer import FuzzyLayer
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer
from shunter.reading.message import read_message
from shunter.text import clean, fold

# The distinct requests that a measurement needs, and the most that it reads.
FEWEST_REQUESTS, MOST_REQUESTS = 100, 300
_FEWEST_KNOWN, _MOST_KNOWN = 20, 600
# On validation splits, traffic from the same source as the examples stays under the first figure. Chance adds up to
# _AUC_NOISE over the root of the number of requests or known rows, whichever is smaller.
_ALIKE_AUC, _UNLIKE_AUC, _AUC_NOISE = 0.6, 0.65, 0.85
# This many requests are enough to tell their language.
_FEWEST_FOR_LANGUAGE = 20
_FOLDS, _RIDGE = 5, 1.0
# A request this similar to a known row is that row.
_SAME = 0.995
# Requests are encoded, and compared with the known rows, this many at a time, so that a worker can route in between.
_ENCODED_AT_ONCE = 4
_COMPARED_AT_ONCE = 32

FOREIGN_WARNING = f"many requests are in a language that the encoder cannot read; {USE_MULTILINGUAL}"


@dataclass(frozen=True, slots=True)
class TrafficShift:
    """How well requests can be told from the catalogue's own rows.

    Args:
        requests: The number of distinct requests that were compared.
        compared_with: The labelled traffic if the catalogue has learned enough, and otherwise its examples.
        auc: The classifier's area under the ROC curve: 0.5 if they are alike, 1 if they have nothing in common.
        unlike: Whether they differ so much that the error may be far over the budget. It is false for a gate that
            does not rest on the examples: one that `calibrate` set, or that is strict from the start.
    """

    requests: int
    compared_with: Literal["examples", "labelled traffic"]
    auc: float
    unlike: bool

    @property
    def alike(self) -> bool:
        """Whether they are clearly alike. In between, a gate stays as strict or as loose as it is."""
        return self.auc < _ALIKE_AUC

    @property
    def warning(self) -> str:
        """A sentence for the operator, for when `unlike` is true."""
        return (
            f"the traffic is unlike the catalogue's {self.compared_with} (AUC {self.auc:.2f}, where 0.5 is alike), so "
            "the usual gate may be far over the budget; label 200 requests with `shunter review --web`"
        )


class ShiftDetector:
    """Compares requests with one bundle's rows. It keeps the vectors of the requests that it compared last."""

    def __init__(self, fuzzy: FuzzyLayer, gate: Gate) -> None:
        self._matcher = fuzzy.matcher
        self._encoder = fuzzy.encoder
        self._gate = gate
        self._vectors: dict[str, Vectors] = {}

    @classmethod
    def of(cls, layers: Iterable[Layer], gate: Gate) -> "ShiftDetector":
        """Return the detector for the router that has these layers."""
        return cls(next(layer for layer in layers if isinstance(layer, FuzzyLayer)), gate)

    def is_foreign(self, texts: Sequence[str]) -> bool:
        """Return whether many of the first `texts` are in a language that the encoder cannot read."""
        return len(texts) >= _FEWEST_FOR_LANGUAGE and needs_multilingual(texts[:FEWEST_REQUESTS], self._encoder)

    def measure(self, texts: Iterable[str], pause: Callable[[], None] = lambda: None) -> TrafficShift | None:
        """Compare the first distinct `texts`. Return None if they, or the catalogue's rows, are too few.

        `pause` is called between the steps of the work.
        """
        known, scenes, labelled = self._matcher.known_rows()
        distinct: dict[str, str] = {}
        for text in texts if len(known) >= _FEWEST_KNOWN else ():
            message = read_message(text)
            if not message.automatic and (read := clean(choose_excerpt(message.text, self._matcher.fits))):
                distinct.setdefault(fold(read), read)
            if len(distinct) == MOST_REQUESTS:
                break
        if len(distinct) < FEWEST_REQUESTS:
            return None
        # Texts of one length share a run of the encoder.
        new = sorted((text for text in distinct.values() if text not in self._vectors), key=len)
        vectors = dict(self._vectors)
        for start in range(0, len(new), _ENCODED_AT_ONCE):
            pause()
            some = new[start : start + _ENCODED_AT_ONCE]
            vectors.update(zip(some, self._matcher.embed(some), strict=True))
        self._vectors = {text: vectors[text] for text in distinct.values()}
        requests = np.array(list(self._vectors.values()))
        nearest = _nearest_rows(requests, known, pause)
        unseen = (requests * known[nearest]).sum(axis=1) < _SAME
        if unseen.sum() < FEWEST_REQUESTS:
            return None
        # Scenes that are more popular than their share of the examples are no reason to warn, so that is evened out.
        demand = np.bincount(scenes[nearest[unseen]], minlength=scenes.max() + 1)
        rows = np.array(random.Random(0).sample(range(len(known)), min(len(known), _MOST_KNOWN)))
        weights = (demand + 1)[scenes[rows]] / np.bincount(scenes[rows])[scenes[rows]]
        auc = max(_separation(requests[unseen], known[rows], weights, pause), 0.5)
        by_chance = _ALIKE_AUC + _AUC_NOISE / math.sqrt(min(unseen.sum(), len(rows)))
        unlike = auc >= max(_UNLIKE_AUC, by_chance) and (labelled or self._gate.correction is None)
        return TrafficShift(int(unseen.sum()), "labelled traffic" if labelled else "examples", round(auc, 3), unlike)


def _nearest_rows(requests: Vectors, known: Vectors, pause: Callable[[], None]) -> Indices:
    """Return the position of the known row that is most like each request."""
    nearest = []
    for start in range(0, len(requests), _COMPARED_AT_ONCE):
        pause()
        nearest.append((requests[start : start + _COMPARED_AT_ONCE] @ known.T).argmax(axis=1))
    return np.concatenate(nearest)


def _separation(requests: Vectors, known: Vectors, known_weights: Numbers, pause: Callable[[], None]) -> float:
    """Return the cross-validated AUC of a kernel ridge classifier that tells the requests from the known rows."""
    vectors, is_request = np.concatenate([requests, known]), np.arange(len(requests) + len(known)) < len(requests)
    weights = np.concatenate([np.ones(len(requests)), known_weights * len(requests) / known_weights.sum()])
    similarities, scores = kernel(vectors, vectors), np.zeros(len(vectors))
    folds: Indices = np.arange(len(vectors)) % _FOLDS
    for number in range(_FOLDS):
        pause()
        fitted = folds != number
        system = similarities[np.ix_(fitted, fitted)] + np.diag(_RIDGE / weights[fitted])
        scores[~fitted] = similarities[np.ix_(~fitted, fitted)] @ np.linalg.solve(system, 2.0 * is_request[fitted] - 1)
    return float(np.average((scores[is_request, None] > scores[~is_request]).mean(axis=0), weights=known_weights))
