import json

from shunter.messages import to_json
from shunter.topology.size_features import DESCRIPTIONS
from shunter.topology.weights import default_weights
from shunter.topology.weights_v1 import read_weights
from tests.release.released import STORED


def test_weights_of_format_1_get_named_columns():
    stored = json.loads((STORED / "0.1" / "desk/selector.json").read_text())["repos"]["shop"]
    weights = read_weights(json.dumps(stored).encode())
    assert len(weights.sizes) == len(stored["signs"])
    assert weights.sizes.keys() <= DESCRIPTIONS.keys()
    assert list(weights.sizes["fix"].weights) == stored["signs"]["it reads as a fix"]["weights"]
    assert weights.ranking.items() >= stored["clues"].items()


def test_weights_survive_being_stored():
    assert read_weights(to_json(default_weights())) == default_weights()
