import json

import pytest

from shunter.errors import InvalidMessage
from shunter.messages import to_json
from shunter.topology.weights import default_weights, read_weights
from tests.release.released import STORED


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_a_released_selector_keeps_its_ranking_and_the_sizes_that_it_learned(release):
    """In the history that it was fitted to, fixes touch four files and features one."""
    stored = json.loads((STORED / release / "desk/selector.json").read_text())["repos"]["shop"]
    weights = read_weights(json.dumps(stored).encode())
    assert weights.ranking.items() >= stored.get("clues", stored.get("ranking")).items()
    assert weights.sizes["fix"][2] > 0.75 > weights.sizes["other"][2]


def test_weights_survive_being_stored():
    assert read_weights(to_json(default_weights())) == default_weights()


def test_damaged_weights_of_an_old_format_are_refused():
    with pytest.raises(InvalidMessage):
        read_weights(b'{"format": 2, "bias": "none"}')
