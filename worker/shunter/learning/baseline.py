"""Checking whether learning made a catalogue worse, on rows that people labelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

from shunter.catalog.model import Catalog, Row
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import sweep
from shunter.learning.labelled import set_gate
from shunter.settings import Settings
from shunter.training.catalog_rows import traffic_rows

# Examples are few and unlike traffic, so even correct new rows may flip one or two. Only a larger loss counts.
EXAMPLE_SLACK = 0.02
# Out-of-fold scores of learned traffic move a little with every new row. A count may fall by this share of its root.
_OUT_OF_FOLD_SLACK = 0.5


@dataclass(frozen=True, slots=True)
class BaselineScores:
    """Counts of rows: those `in_scope`, those whose scene is ranked `first`, and those `routed` to their scene."""

    in_scope: int
    first: int
    routed: int


class Baseline:
    """Scores catalogues on the labelled traffic or, if there is none, on the catalogue's own examples.

    Each row is scored by a model that was not trained on it.
    """

    def __init__(self, catalog: Catalog, traffic: Sequence[Row], settings: Settings) -> None:
        self.is_traffic = bool(traffic)
        self._rows = traffic or [row for row in catalog.model_copy(update={"learned": ()}).rows() if row.scene]
        self._original, self._settings = catalog, settings
        self._is_learned = bool(traffic_rows(catalog)) and catalog.config.gate == "calibrated"

    def score(self, catalog: Catalog) -> BaselineScores:
        """Score a catalogue at a cut-off of its own for `max_error`, so that a saved gate does not affect the score."""
        evaluation = EvaluationSet(catalog, self._rows, self._settings, saved=False)
        routed = self._routed_rightly(evaluation)
        guesses = zip(evaluation.best_guesses(), evaluation.rows, strict=True)
        ranked = [guess == row.scene for guess, row in guesses if row.scene]
        return BaselineScores(len(ranked), sum(ranked), routed)

    def is_worse(self, after: BaselineScores, before: BaselineScores) -> bool:
        if self.is_traffic:
            counts = (after.first, before.first), (after.routed, before.routed)
            return any(new < old - self._is_learned * _OUT_OF_FOLD_SLACK * sqrt(old) for new, old in counts)
        return after.first < before.first - EXAMPLE_SLACK * before.in_scope

    def _routed_rightly(self, evaluation: EvaluationSet) -> int:
        """Count at the gate that learned traffic would set, and otherwise at the best cut-off within the budget."""
        if self._is_learned:
            gate, _, _ = set_gate(self._original, evaluation, self._settings)
            return sum(outcome.right for outcome in evaluation.outcomes(gate))
        tally = sweep(evaluation, evaluation.gate).tally()
        within_budget = tally.wrong <= evaluation.catalog.config.max_error * tally.routed
        return int((tally.routed - tally.wrong)[within_budget].max(initial=0))
