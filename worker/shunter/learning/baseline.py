"""Whether a catalogue does worse after learning, on rows that people labelled."""

from collections.abc import Sequence
from dataclasses import dataclass

from shunter.catalog.model import Catalog, Row
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import sweep
from shunter.settings import Settings

# Examples are few and unlike traffic, so a sound lesson may flip one or two. Only a larger loss counts.
EXAMPLE_SLACK = 0.02


@dataclass(frozen=True, slots=True)
class BaselineScores:
    """Of the `in_scope` rows, how many have their scene ranked `first`, and how many are `routed` to it."""

    in_scope: int
    first: int
    routed: int


class Baseline:
    """The labelled traffic, or without any the catalogue's examples, each scored by a fit that has not seen it."""

    def __init__(self, catalog: Catalog, traffic: Sequence[Row], settings: Settings) -> None:
        self.is_traffic = bool(traffic)
        self._rows = traffic or [row for row in catalog.model_copy(update={"learned": ()}).rows() if row.scene]
        self._settings = settings

    def mark(self, catalog: Catalog) -> BaselineScores:
        """Each fit gets its own best cut-off within `max_error`, so that the luck of a calibration does not count."""
        exam = EvaluationSet(catalog, self._rows, self._settings, saved=False)
        tally = sweep(exam, exam.gate).tally()
        within_budget = tally.wrong <= catalog.config.max_error * tally.routed
        ranked = [guess == row.scene for guess, row in zip(exam.best_guesses(), exam.rows, strict=True) if row.scene]
        return BaselineScores(len(ranked), sum(ranked), int((tally.routed - tally.wrong)[within_budget].max(initial=0)))

    def is_worse(self, after: BaselineScores, before: BaselineScores) -> bool:
        if self.is_traffic:
            return after.first < before.first or after.routed < before.routed
        return after.first < before.first - EXAMPLE_SLACK * before.in_scope
