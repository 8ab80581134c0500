import json

import pytest

from shunter.compile.saved_calibration import SCORING_VERSION
from tests.compile.pinned_verdicts import MEAN_ROUNDING, PINNED, ROUNDING, decide, mean_confidence, verdicts


def test_the_scoring_version_stands_for_the_pinned_verdicts(router):
    """If this fails, scoring has changed: run `python -m tests.compile.pinned_verdicts`."""
    pinned = json.loads(PINNED.read_text())
    decisions = decide(router)
    assert pinned["scoring_version"] == SCORING_VERSION
    found = verdicts(decisions)
    assert {text: found[text] for text in pinned["verdicts"]} == pinned["verdicts"]
    assert router.gate.cutoff == pytest.approx(pinned["cutoff"], abs=ROUNDING)
    assert mean_confidence(decisions) == pytest.approx(pinned["mean_confidence"], abs=MEAN_ROUNDING)
