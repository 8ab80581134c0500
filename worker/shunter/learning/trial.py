"""The trial of corrections and the LLM's verdicts: they are learned only if routing does not get worse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shunter.catalog.model import Catalog, Row
from shunter.evaluation.traffic import labelled_traffic
from shunter.labels.key import key_of, request_key
from shunter.labels.label import Label
from shunter.labels.provenance import uses
from shunter.learning.judge import Judge, Scores
from shunter.learning.revision import Revision


@dataclass(frozen=True, slots=True)
class Candidate:
    """Rows that were tried as training data, the scores with them, and why they were not kept, if they were not."""

    rows: Sequence[Row]
    scores: Scores
    objection: str | None


@dataclass(frozen=True, slots=True)
class Trial:
    """The scores without the labels on trial, and each candidate. Only the last one can have been kept."""

    on_traffic: bool
    before: Scores
    candidates: Sequence[Candidate]


def try_labels(
    labels: Sequence[Label],
    revise: Callable[[Sequence[Label]], Revision],
    judge_of: Callable[[Catalog, Sequence[Row]], Judge],
) -> tuple[Revision, Trial | None]:
    """Return the revision with as many of the labels as do no harm, and the trial if any label needed one.

    All of them are tried first and then people's alone, so that a poor LLM cannot hold corrections back.
    `judge_of` takes a catalogue and its labelled traffic.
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
    judge = judge_of(trusted.catalog, traffic)
    before = judge.score(trusted.catalog)
    by_people = revise([label for label in labels if label.uses.by_person])
    candidates: list[Candidate] = []
    for revision in (whole, by_people):
        rows = _tried_rows(revision, trusted)
        if not rows or (candidates and rows == candidates[-1].rows):
            break
        scores = judge.score(revision.catalog)
        objection = judge.loss(scores, before)
        if not all(uses(row.source).by_person for row in rows):
            objection = objection or judge.moves(scores, before) or _loss_in_all(judge, scores, trusted.catalog)
        candidates.append(Candidate(rows, scores, objection))
        if objection is None:
            return revision, Trial(judge.on_traffic, before, candidates)
    return trusted, Trial(judge.on_traffic, before, candidates)


def _loss_in_all(judge: Judge, scores: Scores, catalog: Catalog) -> str | None:
    """Compare with the catalogue as it is without any verdict, so that small losses cannot add up over the rounds."""
    by_people = tuple(row for row in catalog.learned if uses(row.source).by_person)
    if by_people == catalog.learned:
        return None
    return judge.loss(scores, judge.score(catalog.model_copy(update={"learned": by_people})))


def _tried_rows(revision: Revision, trusted: Revision) -> list[Row]:
    """Return the rows that a revision adds beyond those that need no trial."""
    sure = {(request_key(row), row.scene) for row in trusted.added}
    return [row for row in revision.added if (request_key(row), row.scene) not in sure]
