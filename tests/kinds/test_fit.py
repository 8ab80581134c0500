import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from shunter.kinds.features import WORD, words_of
from shunter.text import fold

FIT_WITHOUT_SCIPY = """
import sys
sys.modules.update(scipy=None, sklearn=None)
import numpy as np
from shunter.catalog.model import Config
from shunter.kinds.classifier import CHOICES, Classifier
from shunter.kinds.screen import Screen, fit_screen

class Lengths:
    id = "lengths"
    def encode(self, texts):
        return np.array([[len(text) / 100] for text in texts], np.float32)

kinds = Classifier(CHOICES, {}, Config(), Lengths()).probabilities("the second one")
print(max(kinds, key=kinds.get), Screen(fit_screen({})).passes("do not send it"))
"""


def test_a_worker_without_scipy_fits_what_its_bundle_lacks():
    assert subprocess.check_output([sys.executable, "-c", FIT_WITHOUT_SCIPY], text=True).split() == ["second", "True"]


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_text_has_the_same_words_by_either_pattern(text):
    assert words_of(text) == WORD.findall(fold(text).replace("'", ""))
