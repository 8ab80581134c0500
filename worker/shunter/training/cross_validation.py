"""Cross-validation of the heads. Whole scenes are also held out, to simulate out-of-scope requests near a scene."""

from dataclasses import dataclass, fields

import numpy as np

from shunter.encoders.protocol import Vectors
from shunter.layers.fuzzy.features import Indices
from shunter.layers.fuzzy.head import Numbers, rank
from shunter.training.fit_heads import fit_full, fit_quick
from shunter.training.training_set import Mask, TrainingSet, blocks

# The kind of traffic that a held-out row simulates.
IN_SCOPE, NEAR_MISS, UNRELATED = range(3)

_FOLDS = 6
# Fewer examples than this cannot show that the quick head costs under half a point of accuracy.
QUICK_TIER_ROWS = 1000
# This many held-out rows measure accuracy to half a point, so a large catalogue runs no further folds.
_ENOUGH_ROWS = 4500


@dataclass(frozen=True)
class HeldOutScores:
    """For each held-out row: its kind and, for each head, the confidence inputs and whether the best scene was right.

    The quick head's arrays are empty if it was not tested.
    """

    kinds: Indices
    confidence_inputs: Numbers
    right: Mask
    quick_inputs: Numbers
    quick_right: Mask


@dataclass(frozen=True)
class Fold:
    """The training rows that a head is `fitted` on, those that it is `tested` on, and the kind of each tested row."""

    fitted: Indices
    tested: Indices
    kinds: Indices


def cross_validate(training: TrainingSet, letters_share: float) -> HeldOutScores:
    """Return the scores of the held-out rows of all folds."""
    quick = has_quick_head(training)
    folds: list[HeldOutScores] = []
    for number in range(_FOLDS):
        if sum(np.sum(done.kinds == IN_SCOPE) for done in folds) < _ENOUGH_ROWS:
            folds.append(score_fold(training, make_fold(training, number), letters_share, quick))
    return HeldOutScores(
        *(np.concatenate([getattr(done, part.name) for done in folds]) for part in fields(HeldOutScores))
    )


def has_quick_head(training: TrainingSet) -> bool:
    """Return whether there are enough distinct examples to test a quick head, and token embeddings to fit one."""
    return bool(training.words.size) and len(set(training.templates[training.requests])) >= QUICK_TIER_ROWS


def make_fold(training: TrainingSet, number: int) -> Fold:
    """Return a fold that holds out a sixth of each scene's examples, some whole scenes, and half of the rejects.

    The examples that were made from one template are held out together, and only the first of them is tested.
    """
    count, random = len(training.scenes), np.random.default_rng(0)
    order = np.lexsort((random.random(len(training.labels)), training.written, training.labels))
    first = training.templates == np.arange(len(order))
    position = np.zeros(len(order), np.intp)
    position[order[first[order]]] = np.arange(first.sum())
    position = position[training.templates]
    unrelated = training.labels == count
    # Each scene is left out of one fold at most, and never when it is the only one.
    scene_fold = np.append(random.permutation(count) % max(_FOLDS, min(count // 4, 2 * _FOLDS)), -1)
    absent = (scene_fold[training.labels] == number) & (count > 1)
    held = training.written & np.where(unrelated, position % 2 == number % 2, position % _FOLDS == number)
    tested = np.flatnonzero((held | absent & training.written) & first)
    tested = np.sort(random.permutation(tested)[: 2 * _ENOUGH_ROWS])
    kinds = np.select([unrelated, absent], [UNRELATED, NEAR_MISS], IN_SCOPE)
    return Fold(np.flatnonzero(~held & ~absent), tested, kinds[tested])


def single_fold(training: TrainingSet) -> Fold:
    """Return one fold for use on its own. With under six scenes, it holds out no whole scene."""
    return make_fold(training, 0 if len(training.scenes) >= _FOLDS else _FOLDS - 1)


def score_fold(training: TrainingSet, fold: Fold, letters_share: float, quick: bool) -> HeldOutScores:
    """Fit the full head, and with `quick` the quick head, and score the fold's held-out rows."""
    absent = np.setdiff1d(np.arange(len(training.scenes)), training.labels[fold.fitted])

    def score_tier(scores: Numbers, vectors: Vectors, by_words: bool = False) -> tuple[Numbers, Mask]:
        scores[:, absent] = -1
        ranking = rank(scores, training.examples(training.neighbour_rows(fold.fitted), by_words), vectors)
        return ranking.confidence_inputs, ranking.scenes[:, 0] == training.labels[fold.tested]

    head = fit_full(training, fold.fitted, letters_share)
    scores = [head.scores(training.full(block, letters_share)) for block in blocks(fold.tested)]
    full = score_tier(np.concatenate(scores), training.embeddings[fold.tested])
    if not (quick and training.words.size):
        return HeldOutScores(fold.kinds, *full, full[0][:0], full[1][:0])
    words = training.words[fold.tested]
    linear = fit_quick(training, fold.fitted, head, letters_share).scores(training.quick(fold.tested))
    return HeldOutScores(fold.kinds, *full, *score_tier(linear, words, by_words=True))
