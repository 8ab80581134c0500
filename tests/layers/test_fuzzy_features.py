import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.layers.fuzzy.features import letter_grams, token_grams, unit
from shunter.layers.fuzzy.head import Head, snap


def of_row(grams, row):
    rows, buckets = grams
    return sorted(buckets[rows == row])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.text(max_size=12), min_size=1, max_size=5))
def test_no_letter_gram_spans_two_texts(texts):
    together = letter_grams(texts)
    assert [of_row(together, row) for row in range(len(texts))] == [of_row(letter_grams([one]), 0) for one in texts]


def test_letter_grams_are_blind_to_case_and_accents():
    grams = letter_grams(["Cotação", "cotacao", "cotação aérea"])
    assert of_row(grams, 0) == of_row(grams, 1) != of_row(grams, 2)


def test_token_pairs_tell_word_order():
    grams = token_grams([[7, 8, 9], [9, 8, 7], []])
    assert len(set(of_row(grams, 0)) & set(of_row(grams, 1))) == 3
    assert [len(of_row(grams, row)) for row in range(3)] == [5, 5, 0]


def test_unit_vectors_survive_float16_and_zero_stays_zero():
    vectors = unit(np.vstack([np.random.default_rng(0).normal(size=(20, 384)), np.zeros(384)]))
    assert np.array_equal(vectors.astype(np.float16), vectors)
    assert np.allclose(np.linalg.norm(vectors, axis=1), [1] * 20 + [0], atol=0.002)


def test_a_head_scores_a_row_to_the_last_bit_alike_in_any_batch():
    random = np.random.default_rng(0)
    features, landmarks = unit(random.normal(size=(67, 900))), unit(random.normal(size=(900, 900)))
    weights = snap(random.normal(size=(900, 31)))
    for head in (Head(landmarks, weights), Head(landmarks[:0], weights)):
        assert np.array_equal(head.scores(features), np.vstack([head.scores(row[None]) for row in features]))
