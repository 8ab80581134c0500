from dataclasses import replace

import numpy as np
import pytest

from shunter.layers.fuzzy.head import probability
from shunter.training.cross_validation import HeldOutScores
from shunter.training.estimate import average_precision, estimate_gate, estimate_quick

TRUTH = np.array([-2.0, 9.0, -6.0, 0.0, 1.0, -20.0])


def draw(rows, seed=0):
    """Rows in scope that are right with a known probability. The quick head is the full one's equal."""
    random = np.random.default_rng(seed)
    confidence_inputs = np.column_stack([np.ones(rows), random.random((rows, 5)) * [1, 0.3, 0.1, 1, 0]])
    right = random.random(rows) < probability(confidence_inputs, TRUTH)
    return HeldOutScores(np.zeros(rows, int), confidence_inputs, right, confidence_inputs, right)


@pytest.mark.parametrize("max_error", [0.01, 0.03, 0.06])
def test_the_estimated_gate_spends_the_budget_on_fresh_rows(max_error):
    estimate, fresh = estimate_gate(draw(5000), max_error), draw(50_000, seed=1)
    routed = probability(fresh.confidence_inputs, estimate.coefficients) >= estimate.cutoff
    assert 1 - fresh.right[routed].mean() == pytest.approx(max_error, rel=0.3)
    assert 1 - routed.mean() == pytest.approx(estimate.fallback_rate, abs=0.03)


def test_no_budget_routes_what_is_more_likely_wrong_than_right():
    assert estimate_gate(draw(5000), 0.9).cutoff == 0.5


def test_with_no_held_out_rows_the_gate_still_has_a_cutoff_that_follows_the_budget():
    assert 0.5 < estimate_gate(draw(0), 0.03).cutoff < estimate_gate(draw(0), 0.01).cutoff < 1


def test_a_quick_head_that_is_confidently_wrong_is_left_almost_nothing_to_answer():
    def share(held_out):
        coefficients, (_, high) = estimate_quick(held_out, estimate_gate(held_out, 0.03))
        return np.mean(probability(held_out.quick_inputs, coefficients) > high)

    equal = draw(5000)
    careless = replace(equal, quick_right=equal.right & (np.arange(5000) % 6 > 0))
    assert share(equal) > 0.3
    assert share(careless) < 0.02


def test_average_precision_falls_when_the_inputs_stop_telling_right_from_wrong():
    held_out = draw(2000)
    assert average_precision(replace(held_out, right=np.ones(2000, bool))) == pytest.approx(1)
    assert average_precision(replace(held_out, right=held_out.right[::-1])) < average_precision(held_out) - 0.1
