"""Fitting a classifier of sentences: ridge regression on the encoder's vectors and on n-grams."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from shunter.bundle.parts import pack_arrays
from shunter.encoders.protocol import Encoder
from shunter.kinds.examples import examples_of
from shunter.kinds.features import letter_grams, word_grams, words_of

# The shares of the encoder's vector, of word n-grams and of letter n-grams in the similarity of two sentences, and
# the ridge penalty. Leave-one-out accuracy on the shipped examples is flat around them.
VECTOR_SHARE, WORDS_SHARE, LETTERS_SHARE = 0.3, 0.35, 0.35
PENALTY = 0.2


def fit_classifier(kinds: Sequence[str], added: Mapping[Any, Sequence[str]], encoder: Encoder) -> bytes:
    """Return the packed weights of a classifier of `kinds`, fitted to the shipped examples and the `added` ones."""
    from scipy.linalg import solve

    examples = examples_of(kinds, added)
    targets = np.array([[kind == other for other in kinds] for _, kind in examples], np.float32)
    words = [words_of(text) for text, _ in examples]
    word_names, word_rows = _sparse_rows([word_grams(sentence) for sentence in words])
    letter_names, letter_rows = _sparse_rows([letter_grams(sentence) for sentence in words])
    vectors = encoder.encode([text for text, _ in examples])
    centre = vectors.mean(axis=0)
    vectors -= centre
    # Some encoders spread sentences far less than others.
    vector_share = VECTOR_SHARE / (vectors * vectors).sum(axis=1).mean()

    similarities = vector_share * vectors @ vectors.T
    similarities += WORDS_SHARE * (word_rows @ word_rows.T).toarray()
    similarities += LETTERS_SHARE * (letter_rows @ letter_rows.T).toarray()
    similarities += PENALTY * np.eye(len(examples), dtype=np.float32)
    duals = solve(similarities, targets - targets.mean(axis=0), assume_a="pos")
    vector_weights = vector_share * vectors.T @ duals
    gram_weights = np.vstack([WORDS_SHARE * word_rows.T @ duals, LETTERS_SHARE * letter_rows.T @ duals])
    names = {
        "kinds": kinds,
        "grams": [*word_names, *letter_names],
        "frequencies": Counter(word for sentence in words for word in sentence),
    }
    return pack_arrays(
        names=np.frombuffer(orjson.dumps(names), np.uint8),
        bias=(targets.mean(axis=0) - centre @ vector_weights).astype(np.float16),
        vector_weights=vector_weights.astype(np.float16),
        gram_weights=gram_weights.astype(np.float16),
    )


def _sparse_rows(sentences: Sequence[set[str]]) -> tuple[list[str], Any]:
    """Return all the n-grams, and a sparse matrix with a unit row for each sentence and a column for each n-gram."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer=list, use_idf=False, dtype=np.float32)
    rows = vectorizer.fit_transform(sentences)
    return vectorizer.get_feature_names_out().tolist(), rows
