"""A first filter for clauses that decline, which takes microseconds, so that few requests need the encoder again."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, get_args

import numpy as np
import orjson

from shunter.catalog.model import Stance
from shunter.encoders.generic_requests import generic_requests
from shunter.kinds.examples import MASK, examples_of
from shunter.kinds.features import mask_unknown, word_grams, words_of

SCREEN = "kinds/screen.json"
DECLINING = ("refusal", "keep", "retraction")
# A removal can decline too, as "delete the reminder" does.
_SUSPECT = (*DECLINING, "removal")
# These kinds of code request decline nothing either, so they serve as further ordinary sentences.
_ORDINARY = ("bug", "question", "investigation", "trivial")

# The limits below were chosen on development wordings and on the shared sets' validation rows.
# A clause passes from these log odds on.
LEAST_LOG_ODDS = -0.5
# A word is grammar if this many declining examples have it, or this many examples of any kind.
_GRAMMAR_IN_DECLINING, _GRAMMAR_IN_ALL = 4, 25
# A word is a cue if it is what makes this share of the examples that have it decline.
_CUE_SHARE = 0.1
# A clause is read up to this many words after its last cue. The rest says what it is about, and would blur its stance.
_WORDS_AFTER_CUE = 3
# A cue is a negation if this share of the examples that have it are remarks, as complaints are.
_NEGATION_SHARE = 0.18
# Any other cue is a word of ending if this share of the examples that have it decline.
_ENDING_SHARE = 0.5
# The regression's penalty on squared weights, and the number and the size of its steps.
_PENALTY, _STEPS, _STEP_SIZE = 0.3, 200, 0.5


def fit_screen(added: Mapping[Any, Sequence[str]]) -> bytes:
    """Return, as JSON, the weights of a logistic regression on word n-grams, and the classes of words of a Screen."""
    texts = examples_of((*get_args(Stance), *_ORDINARY), added) + [(text, "request") for text in generic_requests()]
    examples = [(words_of(text), kind) for text, kind in texts]
    labels = [kind in _SUSPECT for _, kind in examples]
    weights = _logistic_regression([word_grams(words) for words, _ in examples], labels)
    declining = [words for words, kind in examples if kind in _SUSPECT and words]
    in_all = _counts(words for words, _ in examples)
    in_declining = _counts(declining)
    in_remarks = _counts(words for words, kind in examples if kind == "remark")
    decisive = Counter(_decisive_word(words, weights) for words in declining)
    cues = [word for word, count in decisive.items() if count >= _CUE_SHARE * in_all[word]]
    negations = [word for word in cues if in_remarks[word] >= max(_NEGATION_SHARE * in_all[word], 2)]
    endings = [word for word in cues if word not in negations and in_declining[word] >= _ENDING_SHARE * in_all[word]]
    grammar = {word for word in in_all if in_all[word] >= _GRAMMAR_IN_ALL}
    grammar.update(word for word in in_declining if in_declining[word] >= _GRAMMAR_IN_DECLINING)
    # What follows a complaint's negation tells it from a refusal, as "know" does in "I don't know".
    remarks = (words for words, kind in examples if kind == "remark")
    grammar.update(second for words in remarks for first, second in pairwise(words) if first in negations)
    classes = {"cues": cues, "negations": negations, "endings": endings, "grammar": sorted(grammar)}
    return orjson.dumps({"weights": weights, **classes})


def _decisive_word(words: Sequence[str], weights: Mapping[str, float]) -> str:
    """Return the word without which a sentence would seem least like a refusal."""
    return min(words, key=lambda word: _log_odds(_masking(word, words), weights))


def _masking(hidden: str | None, words: Sequence[str]) -> list[str]:
    return [MASK if word == hidden else word for word in words]


def _log_odds(words: Sequence[str], weights: Mapping[str, float]) -> float:
    grams = word_grams(mask_unknown(words, weights))
    # Rounding keeps the order of the sum from deciding.
    return round(weights[""] + sum(weights.get(gram, 0) for gram in grams), 2)


def _counts(sentences: Iterable[Sequence[str]]) -> Counter[str]:
    return Counter(word for words in sentences for word in set(words))


def _logistic_regression(sentences: Sequence[set[str]], labels: Sequence[bool]) -> dict[str, float]:
    """Return the weight of each n-gram, and the intercept under an empty key. It runs AdaGrad, which needs no SciPy."""
    cells = [(row, gram) for row, grams in enumerate(sentences) for gram in ("", *sorted(grams))]
    rows = np.array([row for row, _ in cells])
    names, columns = np.unique([gram for _, gram in cells], return_inverse=True)
    targets = np.array(labels)
    weights = np.zeros(len(names))
    squares = np.full(len(names), 1e-9)
    for _ in range(_STEPS):
        errors = 1 / (1 + np.exp(-np.bincount(rows, weights[columns]))) - targets
        gradient = np.bincount(columns, errors[rows]) + _PENALTY * weights
        squares += gradient**2
        weights -= _STEP_SIZE * gradient / np.sqrt(squares)
    return dict(zip(names.tolist(), weights.round(2).tolist(), strict=True))


class Screen:
    """Tells the clauses that may decline something from the many that surely do not.

    Attributes:
        cues: The words without which nothing declines.
        negations: The cues that negate, such as "not".
        grammar: The words that say how something is meant, and not what it is about.
    """

    def __init__(self, packed: bytes) -> None:
        stored = orjson.loads(packed)
        self._weights: dict[str, float] = stored["weights"]
        self.cues: frozenset[str] = frozenset(stored["cues"])
        self.negations: frozenset[str] = frozenset(stored["negations"])
        self._endings: frozenset[str] = frozenset(stored["endings"])
        self.grammar: frozenset[str] = frozenset(stored["grammar"])

    def words_of_ending(self, text: str) -> frozenset[str]:
        """Return the text's words that end something, as "cancel" and "off" do. A negated text has none."""
        words = words_of(text)
        return self._endings.intersection(words) if self.negations.isdisjoint(words) else frozenset()

    def telling_length(self, words: Sequence[str]) -> int:
        """Return how many of a clause's first words tell its stance."""
        places = [place for place, word in enumerate(words, 1) if word in self.cues]
        if not places or places[-1] + _WORDS_AFTER_CUE + 1 >= len(words):
            return len(words)
        return places[-1] + _WORDS_AFTER_CUE

    def passes(self, clause: str, usual: Container[str] = (), is_object: Callable[[str], bool] | None = None) -> bool:
        """Return whether a clause may decline, without the words that `is_object` finds to be the scene's own.

        `usual` are words of ending that ask for the clause's scene. The strongest of them counts only if it is negated.
        """
        words = words_of(clause)
        if self.cues.isdisjoint(words):
            return False
        hidden = max((word for word in words if word in usual), key=self._weights.__getitem__, default=None)
        if hidden and not self.negations.isdisjoint(words[: words.index(hidden)][-_WORDS_AFTER_CUE:]):
            return True
        words = _masking(hidden, words)
        if self.cues.isdisjoint(words):
            return False
        if is_object:
            words = [MASK if word not in self.cues and is_object(word) else word for word in words]
        length = self.telling_length(words)
        if length < len(words):
            words = [*words[:length], MASK]
        return _log_odds(words, self._weights) >= LEAST_LOG_ODDS
