"""Telling whether one catalogue routes worse than another, on people's labels or, without any, on its examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from zlib import crc32

import numpy as np

from shunter.catalog.model import Catalog, Row
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.vector_store import example_vectors
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import sweep
from shunter.labels.key import request_key
from shunter.layers.fuzzy.head import SCORE_SCALE, softmax
from shunter.layers.gate import Gate
from shunter.settings import Settings
from shunter.training.catalog_rows import traffic_rows
from shunter.training.fit import letters_share_for
from shunter.training.fit_heads import fit_full
from shunter.training.training_set import TrainingSet, build_training_set

# Examples are few and unlike traffic, so even correct new rows may flip one or two. Only a larger loss counts.
_EXAMPLE_SLACK = 0.02
_EXAMPLE_FOLDS = 4
# Out-of-fold scores of learned traffic move a little with every new row. A count may fall by this share of its root.
_OUT_OF_FOLD_SLACK = 0.5
# Enough sampled requests to see a change in a few percent of the traffic.
_REQUESTS_COMPARED = 300
# A scene with this share of the ranking is right nine times in ten or more, so little that is true can unseat it.
_CLEAR_SHARE = 0.8
# Of the requests with such a scene, this share may move, and this many more.
_MOVE_SLACK = 0.02
_FREE_MOVES = 2


@dataclass(frozen=True, slots=True)
class Scores:
    """How a catalogue fares.

    Args:
        in_scope: The number of labelled rows that have a scene or, without labelled traffic, of examples.
        first: How many of those have their scene ranked first.
        routed: How many of the labelled rows are routed to their scene. It is None for examples.
        favourites: The best scene, or None, and its share, for each sampled request that has no label, by its key.
    """

    in_scope: int
    first: int
    routed: int | None
    favourites: dict[str, tuple[str | None, float]]


class Judge:
    """Scores variants of one catalogue. Each labelled row or example is scored by a model that was not trained on it.

    Args:
        catalog: The catalogue that the variants are compared with.
        traffic: The labelled traffic. Without any, the catalogue's examples stand in for it.
        sample: A uniform sample of the traffic, without labels.
        settings: The settings.
        fit_gate: Returns the gate that learned traffic sets.
    """

    def __init__(
        self,
        catalog: Catalog,
        traffic: Sequence[Row],
        sample: Sequence[Row],
        settings: Settings,
        fit_gate: Callable[[EvaluationSet], Gate],
    ) -> None:
        self.on_traffic = bool(traffic)
        self._catalog = catalog
        self._traffic = traffic
        self._sample = list({request_key(row): row for row in sample[:_REQUESTS_COMPARED]}.values())
        self._settings = settings
        self._fit_gate = fit_gate
        self._is_learned = self.on_traffic and bool(traffic_rows(catalog)) and catalog.config.gate == "calibrated"
        self._encoder = prepare_encoder(catalog, settings)
        self._embed = example_vectors(catalog, self._encoder, settings).embed

    def score(self, catalog: Catalog) -> Scores:
        """Score a catalogue at a cut-off of its own for `max_error`, so that a saved gate does not affect the score."""
        training = self._training if catalog is self._catalog else self._training_set(catalog)
        favourites = self._favourites(catalog, training)
        if not self.on_traffic:
            ranked = self._examples_ranked_first(training)
            return Scores(len(ranked), sum(ranked), None, favourites)
        evaluation = EvaluationSet(catalog, self._traffic, self._settings, saved=False)
        routed = self._routed_rightly(evaluation)
        guesses = zip(evaluation.best_guesses(), evaluation.rows, strict=True)
        ranked = [guess == row.scene for guess, row in guesses if row.scene]
        return Scores(len(ranked), sum(ranked), routed, favourites)

    def loss(self, after: Scores, before: Scores) -> str | None:
        """Return how `after` is worse on the labelled rows or the examples, or None if it is not."""
        if after.routed is None or before.routed is None:
            least = before.first / max(before.in_scope, 1) - _EXAMPLE_SLACK
            return "it contradicts the examples" if after.first < least * after.in_scope else None
        slack = _OUT_OF_FOLD_SLACK if self._is_learned else 0
        counts = (after.first, before.first), (after.routed, before.routed)
        is_worse = any(new < old - slack * sqrt(old) for new, old in counts)
        return "it is worse on people's labels" if is_worse else None

    def moves(self, after: Scores, before: Scores) -> str | None:
        """Return a clause on the clear routes that moved with no label to say so, or None if they are few."""
        clear = {key: scene for key, (scene, share) in before.favourites.items() if scene and share >= _CLEAR_SHARE}
        moved = sum(after.favourites[key][0] != scene for key, scene in clear.items() if key in after.favourites)
        if moved <= _MOVE_SLACK * len(clear) + _FREE_MOVES:
            return None
        return f"it moves {moved} of {len(clear)} clear routes without evidence"

    @cached_property
    def _training(self) -> TrainingSet:
        return self._training_set(self._catalog)

    @cached_property
    def _letters_share(self) -> float:
        return letters_share_for(self._catalog, self._training)

    def _training_set(self, catalog: Catalog) -> TrainingSet:
        return build_training_set(catalog, self._encoder, self._embed)

    def _favourites(self, catalog: Catalog, training: TrainingSet) -> dict[str, tuple[str | None, float]]:
        labelled = set(map(request_key, catalog.learned))
        rows = [row for row in self._sample if request_key(row) not in labelled]
        if not rows:
            return {}
        head = fit_full(training, np.arange(len(training.texts)), self._letters_share)
        encoded = training.encode(rows, self._encoder, self._encoder.encode, self._letters_share)
        shares = softmax(head.scores(encoded.features) * SCORE_SCALE)
        scenes = [*training.scenes, None]
        return {request_key(row): (scenes[own.argmax()], own.max()) for row, own in zip(rows, shares, strict=True)}

    def _examples_ranked_first(self, training: TrainingSet) -> list[bool]:
        """Cross-validate the examples that the judge's own catalogue has too. A text is always in the same fold."""
        shared = set(self._training.texts)
        tested = training.requests & np.array([text in shared for text in training.texts])
        folds = np.array([crc32(training.texts[first].encode()) % _EXAMPLE_FOLDS for first in training.templates])
        ranked: list[bool] = []
        for fold in np.unique(folds[tested]):
            held_out = tested & (folds == fold)
            head = fit_full(training, np.flatnonzero(~held_out), self._letters_share)
            scores = head.scores(training.full(np.flatnonzero(held_out), self._letters_share))
            ranked += (scores[:, :-1].argmax(axis=1) == training.labels[held_out]).tolist()
        return ranked

    def _routed_rightly(self, evaluation: EvaluationSet) -> int:
        """Count at the gate that learned traffic would set, and otherwise at the best cut-off within the budget."""
        if self._is_learned:
            return sum(outcome.right for outcome in evaluation.outcomes(self._fit_gate(evaluation)))
        tally = sweep(evaluation, evaluation.gate).tally()
        within_budget = tally.wrong <= evaluation.catalog.config.max_error * tally.routed
        return int((tally.routed - tally.wrong)[within_budget].max(initial=0))
