"""The trial of corrections and the LLM's verdicts: they are learned only if routing does not get worse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import sqrt

from shunter.catalog.model import Catalog, Row
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import sweep
from shunter.evaluation.traffic import labelled_traffic
from shunter.labels.key import key_of, request_key
from shunter.labels.label import Label
from shunter.layers.gate import Gate
from shunter.learning.revision import Revision
from shunter.settings import Settings
from shunter.training.catalog_rows import traffic_rows

# Examples are few and unlike traffic, so even correct new rows may flip one or two. Only a larger loss counts.
EXAMPLE_SLACK = 0.02
# Out-of-fold scores of learned traffic move a little with every new row. A count may fall by this share of its root.
_OUT_OF_FOLD_SLACK = 0.5


@dataclass(frozen=True, slots=True)
class Scores:
    """Counts of rows: those `in_scope`, those whose scene is ranked `first`, and those `routed` to their scene."""

    in_scope: int
    first: int
    routed: int


@dataclass(frozen=True, slots=True)
class Candidate:
    """Rows that were tried as training data, the scores with them, and whether they were kept."""

    rows: Sequence[Row]
    scores: Scores
    kept: bool


@dataclass(frozen=True, slots=True)
class Trial:
    """The scores without the labels on trial, and each candidate. Only the last one can have been kept."""

    on_traffic: bool
    before: Scores
    candidates: Sequence[Candidate]


class Judge:
    """Scores catalogues on labelled traffic or, if there is none, on the catalogue's own examples.

    Each row is scored by a model that was not trained on it. `fit_gate` returns the gate that learned traffic sets.
    """

    def __init__(
        self, catalog: Catalog, traffic: Sequence[Row], settings: Settings, fit_gate: Callable[[EvaluationSet], Gate]
    ) -> None:
        self.on_traffic = bool(traffic)
        self._rows = traffic or [row for row in catalog.model_copy(update={"learned": ()}).rows() if row.scene]
        self._settings = settings
        self._fit_gate = fit_gate
        self._is_learned = self.on_traffic and bool(traffic_rows(catalog)) and catalog.config.gate == "calibrated"

    def score(self, catalog: Catalog) -> Scores:
        """Score a catalogue at a cut-off of its own for `max_error`, so that a saved gate does not affect the score."""
        evaluation = EvaluationSet(catalog, self._rows, self._settings, saved=False)
        routed = self._routed_rightly(evaluation)
        guesses = zip(evaluation.best_guesses(), evaluation.rows, strict=True)
        ranked = [guess == row.scene for guess, row in guesses if row.scene]
        return Scores(len(ranked), sum(ranked), routed)

    def is_worse(self, after: Scores, before: Scores) -> bool:
        if not self.on_traffic:
            return after.first < before.first - EXAMPLE_SLACK * before.in_scope
        slack = _OUT_OF_FOLD_SLACK if self._is_learned else 0
        counts = (after.first, before.first), (after.routed, before.routed)
        return any(new < old - slack * sqrt(old) for new, old in counts)

    def _routed_rightly(self, evaluation: EvaluationSet) -> int:
        """Count at the gate that learned traffic would set, and otherwise at the best cut-off within the budget."""
        if self._is_learned:
            return sum(outcome.right for outcome in evaluation.outcomes(self._fit_gate(evaluation)))
        tally = sweep(evaluation, evaluation.gate).tally()
        within_budget = tally.wrong <= evaluation.catalog.config.max_error * tally.routed
        return int((tally.routed - tally.wrong)[within_budget].max(initial=0))


def try_labels(
    labels: Sequence[Label],
    revise: Callable[[Sequence[Label]], Revision],
    fit_gate: Callable[[EvaluationSet], Gate],
    settings: Settings,
) -> tuple[Revision, Trial | None]:
    """Return the revision with as many of the labels as do no harm, and the trial if any label needed one.

    All of them are tried first and then people's alone, so that a poor LLM cannot hold corrections back.
    """
    whole = revise(labels)
    if not any(label.uses.on_trial for label in labels):
        return whole, None
    trusted = revise([label for label in labels if not label.uses.on_trial])
    if not _tried_rows(whole, trusted):
        return whole, None
    # A label that a correction disputes cannot be the judge of that correction.
    corrected = {key_of(label): label.scene for label in labels if label.uses.on_trial and label.uses.by_person}
    traffic = labelled_traffic(trusted.catalog)
    traffic = [row for row in traffic if corrected.get(request_key(row), row.scene) == row.scene]
    judge = Judge(trusted.catalog, traffic, settings, fit_gate)
    before = judge.score(trusted.catalog)
    by_people = revise([label for label in labels if label.uses.by_person])
    candidates: list[Candidate] = []
    for revision in (whole, by_people):
        rows = _tried_rows(revision, trusted)
        if not rows or (candidates and rows == candidates[-1].rows):
            break
        scores = judge.score(revision.catalog)
        candidates.append(Candidate(rows, scores, kept=not judge.is_worse(scores, before)))
        if candidates[-1].kept:
            return revision, Trial(judge.on_traffic, before, candidates)
    return trusted, Trial(judge.on_traffic, before, candidates)


def _tried_rows(revision: Revision, trusted: Revision) -> list[Row]:
    """Return the rows that a revision adds beyond those that need no trial."""
    sure = {(request_key(row), row.scene) for row in trusted.added}
    return [row for row in revision.added if (request_key(row), row.scene) not in sure]
