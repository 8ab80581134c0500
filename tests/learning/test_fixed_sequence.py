import numpy as np
import pytest
from scipy.special import expit, logit

from shunter.evaluation.bounds import interval
from shunter.evaluation.sweep import CUTOFFS, Tally
from shunter.learning.fixed_sequence import certified_steps, flawless_rows, rows_to_certify, smoothed, tightest_budget


def tally(confidences, wrong):
    routed = np.asarray(confidences) >= CUTOFFS[:, None]
    return Tally(len(confidences), routed.sum(axis=1), (routed & np.asarray(wrong)).sum(axis=1))


def spread(rows, wrong=()):
    return tally(expit(np.linspace(7, 2, rows)), np.isin(np.arange(rows), wrong))


def test_three_percent_takes_99_rows_with_no_error():
    assert flawless_rows(0.03) == 99
    assert certified_steps(spread(99), 0.03)[-1] == len(CUTOFFS) - 1
    assert certified_steps(spread(98), 0.03) == []
    assert certified_steps(spread(99, wrong=[50]), 0.03) == []
    assert certified_steps(spread(0), 0.03) == []


def test_errors_among_the_surest_rows_do_not_cost_the_certificate():
    assert certified_steps(spread(1000, wrong=[0, 1, 2]), 0.03)[-1] == len(CUTOFFS) - 1


def test_too_few_rows_say_what_they_certify_and_how_many_would_do():
    assert tightest_budget(spread(50)) == 0.06
    assert rows_to_certify(spread(50), 0.03) == 99
    assert tightest_budget(spread(2)) is None
    assert rows_to_certify(spread(50, wrong=range(0, 50, 5)), 0.03) is None


def test_the_interval_is_clopper_pearson():
    assert interval(5, 100) == pytest.approx((0.0164, 0.1128), abs=1e-4)
    assert interval(0, 10) == pytest.approx((0, 0.3085), abs=1e-4)
    assert interval(10, 10)[1] == 1


@pytest.mark.parametrize(
    ("chance_right", "least_certified"),
    [
        pytest.param(lambda stated: stated, 0.95, id="true probabilities"),
        pytest.param(lambda stated: expit(logit(stated) - 1), 0.8, id="hopeful probabilities"),
        pytest.param(lambda stated: np.full_like(stated, 0.9499), 0, id="just over budget at every cut-off"),
    ],
)
def test_a_certificate_is_wrong_in_at_most_one_draw_of_twenty(chance_right, least_certified):
    random = np.random.default_rng(0)
    stated = expit(random.normal(2.5, 2.5, 50_000))
    risks = 1 - chance_right(stated)
    true_error = np.array([risks[stated >= cutoff].mean() for cutoff in CUTOFFS])
    certificates = []
    for _ in range(400):
        drawn = random.integers(len(stated), size=1500)
        certificates.append(certified_steps(tally(stated[drawn], random.random(1500) < risks[drawn]), 0.05))
    assert np.mean([(true_error[steps] > 0.05).any() for steps in certificates]) <= 0.05
    assert np.mean(list(map(bool, certificates))) >= least_certified


def test_one_changed_label_hardly_changes_how_many_rows_a_certificate_needs():
    confidence = np.random.default_rng(0).beta(3, 0.6, 200)
    passes = confidence >= CUTOFFS[:, None]
    right = np.random.default_rng(1).random(200) < confidence

    def needed(flipped):
        wrong = right == (np.arange(200) == flipped)
        return rows_to_certify(smoothed(Tally(200, passes.sum(axis=1), passes @ wrong.astype(int)), float), 0.05)

    counts = [needed(row) for row in np.flatnonzero(confidence < CUTOFFS[0])[:30]]
    assert max(counts) < 1.5 * min(counts)
