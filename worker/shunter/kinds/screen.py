"""A first filter for clauses that decline, which takes microseconds, so that few requests need the encoder again."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import orjson

from shunter.catalog.model import Stance
from shunter.encoders.generic_requests import generic_requests
from shunter.kinds.examples import examples_of
from shunter.kinds.features import mask_unknown, word_grams, words_of

SCREEN = "kinds/screen.json"
DECLINING = ("refusal", "keep", "retraction")
# A clause passes from these log odds on. Chosen so that few validation rows of the shared sets do.
LEAST_LOG_ODDS = -0.5
# A text without a word of this weight is not scored at all.
CUE_WEIGHT = 0.3


def fit_screen(added: Mapping[Any, Sequence[str]]) -> bytes:
    """Return the weights of a logistic regression on word n-grams, as JSON. The intercept's key is empty."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression

    examples = [*examples_of(get_args(Stance), added), *((text, "request") for text in generic_requests())]
    vectorizer = CountVectorizer(analyzer=lambda text: word_grams(words_of(text)))
    rows = vectorizer.fit_transform(text for text, _ in examples)
    model = LogisticRegression(C=3, max_iter=1000).fit(rows, [kind in DECLINING for _, kind in examples])
    weights = dict(zip(vectorizer.get_feature_names_out().tolist(), model.coef_[0].round(2).tolist(), strict=True))
    return orjson.dumps(weights | {"": round(float(model.intercept_[0]), 2)})


class Screen:
    """Tells the texts that may decline something from the many that surely do not."""

    def __init__(self, packed: bytes) -> None:
        self._weights: dict[str, float] = orjson.loads(packed)
        self._cues = {gram for gram, weight in self._weights.items() if weight >= CUE_WEIGHT}

    def has_cue(self, text: str) -> bool:
        return not self._cues.isdisjoint(words_of(text))

    def strongest_word(self, text: str) -> str:
        """Return the word that most suggests that the text declines, such as "cancel" or "dont"."""
        return max(words_of(text), key=lambda word: self._weights.get(word, 0), default="")

    def log_odds(self, clause: str) -> float:
        grams = word_grams(mask_unknown(words_of(clause), self._weights))
        return self._weights[""] + sum(self._weights.get(gram, 0) for gram in grams)

    def passes(self, clause: str) -> bool:
        # Rounding keeps the order of the sum from deciding.
        return round(self.log_odds(clause), 2) >= LEAST_LOG_ODDS
