import numpy as np
import pytest

from shunter.training.traffic_gate import traffic_cutoff


def draw(rows, seed=0, flaw=0.0):
    """Return confidences, and whether each row is right: as often as its confidence says, less `flaw`."""
    random = np.random.default_rng(seed)
    confidence = random.beta(2, 0.7, rows)
    return confidence, random.random(rows) < confidence - flaw


@pytest.mark.parametrize("max_error", [0.05, 0.1])
def test_the_cutoff_spends_much_of_the_budget_and_no_more(max_error):
    fresh, right = draw(50_000, seed=99)
    errors = [1 - right[fresh >= traffic_cutoff(*draw(200, seed), max_error, 1)].mean() for seed in range(30)]
    assert 0.4 * max_error < np.mean(errors) < max_error


def test_one_changed_label_hardly_moves_it():
    confidence, right = draw(200)
    cutoffs = [traffic_cutoff(confidence, right ^ (np.arange(200) == row), 0.1, 1) for row in range(200)]
    assert np.ptp(cutoffs) < 0.05


def test_many_labels_overrule_confidences_that_are_too_high():
    """The confidences alone would give 16%."""
    fresh, right = draw(50_000, seed=99, flaw=0.06)
    assert 1 - right[fresh >= traffic_cutoff(*draw(5000, flaw=0.06), 0.1, 1)].mean() < 0.12


def test_repeats_and_the_errors_of_rules_tighten_it_unless_nothing_would_help():
    rows = draw(200)
    plain = traffic_cutoff(*rows, 0.1, 1)
    assert traffic_cutoff(*rows, 0.1, 0.2) > plain
    assert traffic_cutoff(*rows, 0.1, 1, by_rule=(20, 3)) > plain > traffic_cutoff(*rows, 0.1, 1, by_rule=(20, 0))
    assert traffic_cutoff(*rows, 0.1, 1, by_rule=(200, 150)) == plain


def test_picked_rows_are_weighed_by_the_traffic_that_they_were_picked_from():
    confidence, right = draw(2000)
    hard = np.flatnonzero(confidence < 0.95)[:100]
    picked = confidence[hard], right[hard], 0.1, 1
    assert traffic_cutoff(*picked, unlabelled=confidence) < traffic_cutoff(*picked) - 0.05
