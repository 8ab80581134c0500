"""Tries the heads on rows that they were not fitted on. Scenes left out whole stand in for near misses."""

from dataclasses import dataclass, fields

import numpy as np

from shunter.layers.fuzzy.features import Indices
from shunter.layers.fuzzy.head import Numbers, rank
from shunter.training.fit_heads import fit_full, fit_quick
from shunter.training.training_set import Mask, TrainingSet, blocks

# What a tried row stands for.
IN_SCOPE, NEAR_MISS, UNRELATED = range(3)

_FOLDS = 6
# Fewer trials than this cannot show that the quick tier costs under half a point.
QUICK_TIER_ROWS = 1000
# Enough rows to see half a point. A large catalogue runs only the folds that it takes to reach them.
_ENOUGH_ROWS = 4500


@dataclass(frozen=True)
class HeldOutScores:
    """Per row: its kind and, for each tier, the head's clues and whether its best scene was right.

    The quick tier's arrays are empty when it was not tried.
    """

    kinds: Indices
    clues: Numbers
    right: Mask
    quick_clues: Numbers
    quick_right: Mask


@dataclass(frozen=True)
class Fold:
    fitted: Indices
    tried: Indices
    kinds: Indices


def cross_validate(sample: TrainingSet, letters_share: float) -> HeldOutScores:
    quick = int(sample.requests.sum()) >= QUICK_TIER_ROWS
    trials: list[HeldOutScores] = []
    for number in range(_FOLDS):
        if sum(np.sum(done.kinds == IN_SCOPE) for done in trials) < _ENOUGH_ROWS:
            trials.append(try_fold(sample, make_fold(sample, number), letters_share, quick))
    return HeldOutScores(
        *(np.concatenate([getattr(done, field.name) for done in trials]) for field in fields(HeldOutScores))
    )


def make_fold(sample: TrainingSet, number: int) -> Fold:
    """Holds out a sixth of each scene's examples, up to a sixth of the scenes, and half of the rejects."""
    count, random = len(sample.scenes), np.random.default_rng(0)
    order = np.lexsort((random.random(len(sample.labels)), sample.written, sample.labels))
    turn = np.argsort(order)
    unrelated = sample.labels == count
    # Each scene is left out of one fold at most, and never when it is the only one.
    scene_turn = np.append(random.permutation(count) % max(_FOLDS, min(count // 4, 2 * _FOLDS)), -1)
    absent = (scene_turn[sample.labels] == number) & (count > 1)
    held = sample.written & np.where(unrelated, turn % 2 == number % 2, turn % _FOLDS == number)
    tried = np.flatnonzero(held | absent & sample.written)
    tried = np.sort(random.permutation(tried)[: 2 * _ENOUGH_ROWS])
    kinds = np.select([unrelated, absent], [UNRELATED, NEAR_MISS], IN_SCOPE)
    return Fold(np.flatnonzero(~held & ~absent), tried, kinds[tried])


def lone_fold(sample: TrainingSet) -> Fold:
    """For when one fold must do. It leaves no scene out if that would take more than a sixth of them."""
    return make_fold(sample, 0 if len(sample.scenes) >= _FOLDS else _FOLDS - 1)


def try_fold(sample: TrainingSet, fold: Fold, letters_share: float, quick: bool) -> HeldOutScores:
    absent = np.setdiff1d(np.arange(len(sample.scenes)), sample.labels[fold.fitted])

    def judge(scores: Numbers, by_words: bool) -> tuple[Numbers, Mask]:
        scores[:, absent] = -1
        vectors = (sample.words if by_words else sample.meaning)[fold.tried]
        ranking = rank(scores, sample.examples(sample.shown(fold.fitted), by_words), vectors)
        return ranking.clues, ranking.scenes[:, 0] == sample.labels[fold.tried]

    head = fit_full(sample, fold.fitted, letters_share)
    scores = [head.scores(sample.full(block, letters_share)) for block in blocks(fold.tried)]
    full = judge(np.concatenate(scores), by_words=False)
    if not (quick and sample.words.size):
        return HeldOutScores(fold.kinds, *full, full[0][:0], full[1][:0])
    head = fit_quick(sample, fold.fitted, head, letters_share)
    return HeldOutScores(fold.kinds, *full, *judge(head.scores(sample.quick(fold.tried)), by_words=True))
