import numpy as np
import pytest

from shunter.learning.forecast import Forecast, forecast_traffic


def test_the_forecast_from_hard_picks_matches_the_whole_traffic_and_not_the_picks():
    random = np.random.default_rng(0)
    confidence = random.beta(2, 1, 20_000)
    right = random.random(20_000) < confidence
    in_scope, routed = right | (random.random(20_000) < 0.3), confidence >= 0.6
    picked = random.random(20_000) > confidence

    forecast = forecast_traffic(confidence[picked], right[picked], in_scope[picked], confidence[~picked], 0.6)

    assert forecast.coverage == pytest.approx(right[routed].sum() / in_scope.sum(), abs=0.01)
    assert forecast.error == pytest.approx(1 - right[routed].mean(), abs=0.01)
    assert 1 - right[routed & picked].mean() > forecast.error + 0.05


def test_a_share_of_no_requests_is_unknown():
    nothing = np.array([False])
    assert forecast_traffic(np.array([0.2]), nothing, nothing, np.array([0.0]), 0.9) == Forecast(2, None, None)
