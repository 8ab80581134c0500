"""The choice layer: finds which of the two scenes in a question the next turn picks, if it picks one."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shunter.bundle.parts import Parts
from shunter.catalog.model import Catalog
from shunter.encoders.protocol import Encoder, Vectors
from shunter.encoders.readable import readable_part
from shunter.kinds.classifier import CHOICES, Classifier
from shunter.layers.clarify.question import CLOSE_RATIO
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions
from shunter.text import clean, fold

# The limits below were chosen with `python -m benchmarks.clarify --split val`.
# The probabilities from which an answer counts as "the first" or "the second", and as "neither".
_PLACE_PROBABILITY = 0.6
_NEITHER_PROBABILITY = 0.4
# An answer names a scene if it is this similar to the scene's title, and this much more than to any other title.
_TITLE_SIMILARITY = 0.7
_TITLE_LEAD = 0.1
# It describes a scene if the fuzzy layer ranks that first with this confidence, and the other scene is not close.
_LEAST_CONFIDENCE = 0.5

_CLAUSE_END = re.compile(r"[,.;:!،] | - ")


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
        if self._classifier.probabilities(text)["neither"] >= _NEITHER_PROBABILITY:
            return None
        meant = self._placed(text, offered) or self._named(text) or _described(state, offered)
        return meant if meant in offered else None

    def _placed(self, text: str, offered: tuple[str, str]) -> str | None:
        """Return the scene whose place the text gives, alone or as its opening: "the second one, it never came"."""
        opening = _CLAUSE_END.split(text, maxsplit=1)[0]
        # One word is not enough, as in "first, tell me the price".
        for part in (text, opening) if " " in opening else (text,):
            kinds = self._classifier.probabilities(part)
            for place, scene in zip(("first", "second"), offered, strict=True):
                if kinds[place] >= _PLACE_PROBABILITY:
                    return scene
        return None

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
    return best.scene if rival < CLOSE_RATIO * best.confidence else None
