import pytest

from benchmarks.audit import share_ever_wrong, simulate
from shunter.evaluation.bounds import interval
from shunter.learning.confidence_sequence import anytime_interval


@pytest.mark.parametrize("error", [0.03, 0.25])
def test_looking_after_every_label_misleads_in_at_most_one_run_in_twenty(error):
    assert share_ever_wrong(*simulate(anytime_interval, error, runs=1000, labels=250), error) <= 0.05
    assert share_ever_wrong(*simulate(interval, error, runs=1000, labels=250), error) > 0.05


def test_the_interval_starts_whole_and_closes_in_on_the_rate():
    assert anytime_interval(0, 0) == (0, 1)
    assert anytime_interval(0, 170)[1] < 0.03
    assert anytime_interval(20, 20)[1] == 1
    assert anytime_interval(10_000, 100_000) == pytest.approx((0.1, 0.1), abs=0.004)
