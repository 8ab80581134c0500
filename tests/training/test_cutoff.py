import numpy as np
import pytest

from shunter.training.cutoff import Routes, ScoredRows, Traffic, choose_cutoff


def cutoff(confidence, right, max_error=0.1, **evidence):
    return choose_cutoff(ScoredRows(confidence, right, **evidence), max_error)


def draw(rows, seed=0, flaw=0.0):
    """Return confidences, and whether each row is right: as often as its confidence says, less `flaw`."""
    random = np.random.default_rng(seed)
    confidence = random.beta(2, 0.7, rows)
    return confidence, random.random(rows) < confidence - flaw


@pytest.mark.parametrize("max_error", [0.05, 0.1])
def test_the_cutoff_spends_much_of_the_budget_and_no_more(max_error):
    fresh, right = draw(50_000, seed=99)
    errors = [1 - right[fresh >= cutoff(*draw(200, seed), max_error)].mean() for seed in range(30)]
    assert 0.25 * max_error < np.mean(errors) < max_error
    assert np.quantile(errors, 0.9) < max_error + 0.02


def test_one_changed_label_hardly_moves_it():
    confidence, right = draw(200)
    cutoffs = [cutoff(confidence, right ^ (np.arange(200) == row)) for row in range(200)]
    assert np.ptp(cutoffs) < 0.05


def test_many_labels_overrule_confidences_that_are_too_high():
    """The confidences alone would give 16%."""
    fresh, right = draw(50_000, seed=99, flaw=0.06)
    assert 1 - right[fresh >= cutoff(*draw(5000, flaw=0.06))].mean() < 0.12


def test_repeats_and_the_errors_of_rules_tighten_it_unless_nothing_would_help():
    rows = draw(400)
    plain = cutoff(*rows)
    assert cutoff(*rows, independent_share=0.2) > plain
    assert cutoff(*rows, routed_anyway=Routes(20, 4)) > plain > cutoff(*rows, routed_anyway=Routes(20, 0))
    assert cutoff(*rows, routed_anyway=Routes(400, 300)) == plain


def test_picked_rows_are_weighed_by_the_traffic_that_they_were_picked_from():
    confidence, right = draw(2000)
    hard = np.flatnonzero(confidence < 0.95)[:100]
    picked = confidence[hard], right[hard]
    traffic = Traffic(confidence, np.full(2000, 100 / 2000))
    weighed, alone = (choose_cutoff(ScoredRows(*picked, traffic=one), 0.1, caution=0.2) for one in (traffic, None))
    assert weighed < alone - 0.05


def test_where_only_errors_count_it_rises_above_confident_errors():
    confidence = np.repeat([0.999, 0.99], [80, 20])
    assert 0.99 < cutoff(confidence, confidence > 0.99, 0.03, prediction_rows=0) <= 0.999
