"""Fits the weights of the words that tell a follow-up from a request of its own."""

from collections import Counter
from zlib import crc32

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from benchmarks.conversations.assemble import CHAT_SCENES, FOLLOW_UPS, PHRASES, phrases, requests_and_examples, sgd
from benchmarks.data import read_split
from shunter.layers.context.follow_up_words import read_words, word_features

FOLDS = 4
# A word gets a weight only if this many sources have it, so that no catalogue's own subjects do.
MIN_SOURCES = 3
# How much one of the few written follow-ups counts, and one of the many requests, beside a turn of sgd.
PHRASE_WEIGHT, REQUEST_WEIGHT = 4, 0.5
PENALTY = 2.0
SMALLEST_WEIGHT = 0.25


def fold_of(text):
    return crc32(" ".join(read_words(text)).encode()) % FOLDS


def fit_word_weights(data, without_fold=None):
    """Return the weights of a logistic regression on words and pairs of words, fitted without one fold if given."""
    real = sgd(data)
    written = [text for kind in ("greetings", *FOLLOW_UPS) for text in phrases(kind)] + PHRASES["other_languages"]
    requests = {
        "clinc150": [*requests_and_examples(data, "clinc150")[0], *_in_scope(data, "clinc150", "train")[::3]],
        "massive_en": requests_and_examples(data, "massive_en")[0],
        "mixsnips": _in_scope(data, "mixsnips", "train")[::5],
        **{name: _in_scope(data, name, "train10") for name in ("massive_pt", "massive_fa")},
    }
    sources = {
        "sgd": [(row.text, kind == "follow-up", 1) for row, kind in zip(real.turns, real.kinds, strict=True)],
        "written": [(text.replace("#", "0"), True, PHRASE_WEIGHT) for text in written],
        **{name: [(row.text, False, REQUEST_WEIGHT) for row in rows] for name, rows in requests.items()},
    }
    rows = [
        (source, word_features(read_words(text)), follows, weight)
        for source, found in sources.items()
        for text, follows, weight in found
        if fold_of(text) != without_fold
    ]
    counts = Counter(feature for _, features, _, _ in rows for feature in features)
    seen = {(source, feature) for source, features, _, _ in rows for feature in features}
    spread = Counter(feature for _, feature in seen)
    names = sorted(
        name
        for name, count in counts.items()
        if ("written", name) in seen
        or (count >= 8 and spread[name] >= MIN_SOURCES)
        or (count >= 25 and not {("massive_pt", name), ("massive_fa", name)}.isdisjoint(seen))
    )
    column = {name: index for index, name in enumerate(names)}
    cells = [(row, column[name]) for row, (_, features, _, _) in enumerate(rows) for name in features & column.keys()]
    matrix = csr_array((np.ones(len(cells)), np.array(cells).T), (len(rows), len(names)))
    labels, weights = np.array([row[2] for row in rows]), np.array([row[3] for row in rows])

    def loss(x):
        logits = matrix @ x
        value = weights @ np.logaddexp(0, np.where(labels, -logits, logits)) + PENALTY * x @ x / 2
        return value, matrix.T @ (weights * (expit(logits) - labels)) + PENALTY * x

    fitted = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return {name: round(x, 2) for name, x in zip(names, fitted.tolist(), strict=True) if abs(x) >= SMALLEST_WEIGHT}


def _in_scope(data, name, split):
    return [row for row in read_split(data, name, split) if row.scene and not CHAT_SCENES.fullmatch(row.scene)]
