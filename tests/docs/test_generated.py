import pytest

from docs.generate import pages


@pytest.mark.parametrize(("path", "text"), pages().items(), ids=lambda value: getattr(value, "name", ""))
def test_the_generated_reference_matches_the_code(path, text):
    assert path.read_text(encoding="utf-8") == text, "run `python docs/generate.py`"
