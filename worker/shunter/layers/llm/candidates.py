"""The scenes that the LLM is offered for a request, and what it is told about each."""

from dataclasses import dataclass

import orjson

from shunter.catalog.model import Catalog, Scene
from shunter.layers.findings import RequestState

# The most JSON that the candidates may take: about 3,200 tokens, so that a question fits Ollama's context of 4,096.
MAX_BYTES = 13_000
# Examples that a scene can do without are shown only within this.
_BYTES_WITH_EXAMPLES = 10_000
EXAMPLES_SHOWN = 3
EXAMPLE_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class OfferedScene:
    """One entry of the question's `candidates`."""

    scene: str
    description: str
    examples: tuple[str, ...]


class Candidates:
    """Offers every scene if they all fit in MAX_BYTES, and otherwise the fuzzy layer's best.

    All scenes are listed in the catalogue's order, so that questions start alike and a provider can cache that part.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._all = self._describe_all()

    def offered(self, state: RequestState) -> list[OfferedScene]:
        """Return the scenes to offer for a request, without those that it may not go to."""
        if self._all:
            scenes = self._all
        else:
            by_name = self._catalog.by_name
            scenes = [self._describe(by_name[one.scene], EXAMPLES_SHOWN, one.nearest) for one in state.fuzzy.candidates]
        return [one for one in scenes if one.scene not in state.excluded]

    def _describe_all(self) -> list[OfferedScene]:
        """Return every scene with as many examples as fit, or nothing if they do not fit even without examples."""
        routable = [scene for scene in self._catalog.scenes if scene.matches_text(self._catalog.config.rules)]
        for examples in range(EXAMPLES_SHOWN, -1, -1):
            scenes = [self._describe(scene, examples) for scene in routable]
            if len(orjson.dumps(scenes)) <= (_BYTES_WITH_EXAMPLES if examples else MAX_BYTES):
                return scenes
        return []

    def _describe(self, scene: Scene, count: int, nearest: str | None = None) -> OfferedScene:
        """Return the scene with `count` examples, `nearest` first. One without a description gets at least one."""
        if not scene.description:
            count = max(count, 1)
        elif not scene.examples:
            # Generated examples only repeat the description.
            count = 0
        examples = list(dict.fromkeys(filter(None, (nearest, *(scene.examples or scene.generated)[:count]))))
        shown = (self._catalog.redactor(example)[:EXAMPLE_CHARACTERS] for example in examples[:count])
        return OfferedScene(scene.name, scene.description, tuple(shown))
