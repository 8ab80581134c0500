"""The choice layer: finds which of the two scenes in a question the next turn picks, if it picks one."""

import re
from collections.abc import Sequence
from itertools import groupby

from shunter.bundle.parts import Parts
from shunter.catalog.model import Catalog
from shunter.encoders.protocol import Encoder
from shunter.kinds.classifier import CHOICES, Classifier
from shunter.kinds.features import words_of
from shunter.layers.clarify.question import CLOSE_RATIO
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions
from shunter.text import clean

# The limits below were chosen with `python -m benchmarks.clarify --split val`.
# The probabilities from which an answer counts as "the first" or "the second", and as "neither".
_PLACE_PROBABILITY = 0.6
_NEITHER_PROBABILITY = 0.4
# An answer describes a scene if the fuzzy layer ranks that first with this confidence, and the other is not close.
_LEAST_CONFIDENCE = 0.2

_CLAUSE_END = re.compile(r"[,.;:!،] | - ")
# A word this short, such as "why" or "not", does not stand for the title that it is in.
_SHORT_WORD = re.compile(r"[a-z]{1,3}")


class ChoiceLayer(Layer):
    """Decides a turn that answers a question. Its decision then delivers the request that got the question."""

    name = "choice"

    def __init__(self, catalog: Catalog, parts: Parts, encoder: Encoder) -> None:
        self._titles = {scene.name: words_of(scene.display_name) for scene in catalog.scenes}
        self._kinds_of = Classifier(CHOICES, parts, catalog.config, encoder).probabilities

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
        words = words_of(text)
        # A title may itself sound like a place or a refusal, as "second card" and "not delivered" do.
        repeated = [scene for scene in offered if self._titles.get(scene) == words]
        if len(repeated) == 1:
            return repeated[0]
        named = self._named(words, offered)
        if self._kinds_of(text)["neither"] >= _NEITHER_PROBABILITY:
            return named
        placed = self._placed(text, offered)
        if named and placed and named != placed:
            return None
        meant = named or placed or _described(state, offered)
        return meant if meant in offered else None

    def _named(self, words: list[str], offered: tuple[str, str]) -> str | None:
        """Return the scene that the words pick by its title, or by a part of it that the other title lacks.

        The title's words are replaced by a place, so "the order one" is read as "the first one", which picks a scene,
        and "where is my order" as "where is my first", which does not.
        """
        first, second = (self._titles.get(scene, []) for scene in offered)
        found = []
        for scene, title, other in zip(offered, (first, second), (second, first), strict=True):
            if any(word in title and word not in other and not _SHORT_WORD.fullmatch(word) for word in words):
                found.append(scene)
        if len(found) != 1:
            return None
        masked = ("first" if word in self._titles[found[0]] else word for word in words)
        sentence = " ".join(word for word, _ in groupby(masked))
        return found[0] if self._kinds_of(sentence)["first"] >= _PLACE_PROBABILITY else None

    def _placed(self, text: str, offered: tuple[str, str]) -> str | None:
        """Return the scene whose place the text gives, alone or as its opening: "the second one, it never came"."""
        opening = _CLAUSE_END.split(text, maxsplit=1)[0]
        # One word is not enough, as in "first, tell me the price".
        for part in (text, opening) if " " in opening else (text,):
            for place, scene in zip(("first", "second"), offered, strict=True):
                if self._kinds_of(part)[place] >= _PLACE_PROBABILITY:
                    return scene
        return None


def _described(state: RequestState, offered: tuple[str, str]) -> str | None:
    """Return the scene that the earlier layers find in the turn, if it is clearly ahead of the other offered one."""
    if state.verdict.scene and state.verdict.layer != "fuzzy":
        return state.verdict.scene
    if not state.verdict.scene and (state.fuzzy.confidence or 0.0) < _LEAST_CONFIDENCE:
        return None
    best, *others = state.fuzzy.candidates
    rival = max((one.confidence for one in others if one.scene in offered), default=0.0)
    # Under a fixed gate the scores are similarities, and the gate's own margin has kept the two apart.
    is_clear = state.fuzzy.confidence is None or rival < CLOSE_RATIO * best.confidence
    return best.scene if is_clear else None
