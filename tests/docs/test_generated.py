import pytest

from docs.generate import CONFIGURATION, described, pages
from shunter.catalog.model import Scene
from shunter.catalog.section import Destination


@pytest.mark.parametrize(("path", "text"), pages().items(), ids=lambda value: getattr(value, "name", ""))
def test_the_generated_reference_matches_the_code(path, text):
    assert path.read_text(encoding="utf-8") == text, "run `python docs/generate.py`"


@pytest.mark.parametrize("model", CONFIGURATION.values(), ids=CONFIGURATION)
def test_every_key_and_setting_is_described(model):
    inherited = set(Destination.model_fields) if model is Scene else set()
    assert set(described(model)) == set(model.model_fields) - inherited
