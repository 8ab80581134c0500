"""The choice layer: finds which of the two scenes in a question the next turn picks, if it picks one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shunter.bundle.parts import Parts
from shunter.catalog.model import Catalog
from shunter.encoders.protocol import Encoder, Vectors
from shunter.encoders.readable import readable_part
from shunter.kinds.classifier import CHOICES, Classifier
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions
from shunter.text import clean, fold

# The limits below were chosen with `python -m benchmarks.clarify --split val`.
# The probability from which an answer counts as "the first", "the second" or "neither".
_LEAST_PROBABILITY = 0.6
# An answer names a scene if it is this similar to the scene's title, and this much more than to any other title.
_TITLE_SIMILARITY, _TITLE_LEAD = 0.7, 0.05
# It describes a scene if the fuzzy layer ranks that first, with this confidence and this multiple of the other's share.
_LEAST_CONFIDENCE, _LEAST_RATIO = 0.5, 3


class ChoiceLayer(Layer):
    """Decides a turn that answers a question. Its decision then delivers the request that got the question."""

    name = "choice"

    def __init__(self, catalog: Catalog, parts: Parts, encoder: Encoder) -> None:
        self._titles = {scene.name: fold(scene.display_name) for scene in catalog.scenes}
        self._encoder = encoder
        self._classifier = Classifier(CHOICES, parts, catalog.config, encoder)

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        return state.waiting is not None

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        for state in states:
            question = state.waiting and state.waiting.question
            assert question
            scene = self._chosen(state, question.scenes)
            # The catalogue may have changed since the question.
            if scene in self._titles and scene not in state.excluded:
                state.verdict = Verdict("clarified", scene, detail="the user chose it")
                state.final = True

    def _chosen(self, state: RequestState, offered: tuple[str, str]) -> str | None:
        """Return the offered scene that the turn gives by its title, by its place, or in other words."""
        text = clean(state.text)
        # A title may itself sound like a place or a refusal, as "second card" and "not delivered" do.
        repeated = [scene for scene in offered if self._titles.get(scene) == fold(text).strip(" .!")]
        if len(repeated) == 1:
            return repeated[0]
        kinds = self._classifier.probabilities(text)
        for kind, scene in (("first", offered[0]), ("second", offered[1]), ("neither", None)):
            if kinds[kind] >= _LEAST_PROBABILITY:
                return scene
        meant = self._named(text) or _described(state, offered)
        return meant if meant in offered else None

    def _named(self, text: str) -> str | None:
        """Return the scene whose title the text nearly is, or None."""
        if len(self._titles) < 2 or not readable_part(text, self._encoder):
            return None
        similarities = self._title_vectors @ self._encoder.encode([text])[0]
        runner_up, best = np.argsort(similarities)[-2:]
        least = max(_TITLE_SIMILARITY, similarities[runner_up] + _TITLE_LEAD)
        return list(self._titles)[int(best)] if similarities[best] >= least else None

    @cached_property
    def _title_vectors(self) -> Vectors:
        return self._encoder.encode(list(self._titles.values()))


def _described(state: RequestState, offered: tuple[str, str]) -> str | None:
    """Return the scene that the earlier layers find in the turn, if it is clearly ahead of the other offered one."""
    if state.verdict.scene:
        return state.verdict.scene
    if (state.fuzzy.confidence or 0.0) < _LEAST_CONFIDENCE:
        return None
    best, *others = state.fuzzy.candidates
    rival = max((one.confidence for one in others if one.scene in offered), default=0.0)
    return best.scene if best.confidence >= _LEAST_RATIO * rival else None
