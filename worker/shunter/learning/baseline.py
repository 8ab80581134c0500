"""Checking whether learning made a catalogue worse, on rows that people labelled."""

from collections.abc import Sequence
from dataclasses import dataclass

from shunter.catalog.model import Catalog, Row
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import sweep
from shunter.settings import Settings

# Examples are few and unlike traffic, so even correct new rows may flip one or two. Only a larger loss counts.
EXAMPLE_SLACK = 0.02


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
        self._settings = settings

    def score(self, catalog: Catalog) -> BaselineScores:
        """Score a catalogue at its best cut-off within `max_error`, so that a saved gate does not affect the score."""
        evaluation = EvaluationSet(catalog, self._rows, self._settings, saved=False)
        tally = sweep(evaluation, evaluation.gate).tally()
        within_budget = tally.wrong <= catalog.config.max_error * tally.routed
        guesses = zip(evaluation.best_guesses(), evaluation.rows, strict=True)
        ranked = [guess == row.scene for guess, row in guesses if row.scene]
        return BaselineScores(len(ranked), sum(ranked), int((tally.routed - tally.wrong)[within_budget].max(initial=0)))

    def is_worse(self, after: BaselineScores, before: BaselineScores) -> bool:
        if self.is_traffic:
            return after.first < before.first or after.routed < before.routed
        return after.first < before.first - EXAMPLE_SLACK * before.in_scope
