"""The rules layer: routes a request by its `meta` alone, and finds the scenes that its `meta` rules out."""

from collections.abc import Mapping, Sequence
from typing import Any

from shunter.catalog.labels import OUT_OF_SCOPE
from shunter.catalog.model import Catalog
from shunter.catalog.twins import twin_groups
from shunter.layers.findings import ExactMatch, RequestState, Verdict
from shunter.layers.protocol import Layer, RunOptions


class RulesLayer(Layer):
    """Applies `rules` from catalog.yaml in their order, and each scene's `when` and `unless`."""

    name = "rules"

    def __init__(self, catalog: Catalog) -> None:
        self._rules = catalog.config.rules
        self._conditional = [scene for scene in catalog.scenes if scene.is_conditional]
        self._without_text = [scene for scene in catalog.scenes if not scene.matches_text(self._rules)]
        self._twin_groups = twin_groups(catalog)

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        for state in states:
            meta = state.request.meta
            state.excluded = {
                scene.name: f"{scene.name} has {scene.condition_text()}"
                for scene in self._conditional
                if not scene.holds(meta)
            }
            if not (chosen := self._chosen_scene(meta, state.excluded)):
                self._narrow(state)
                continue
            scene, state.rule = chosen
            if scene == OUT_OF_SCOPE:
                state.verdict, state.final = Verdict("fallback", reason="rule", detail=state.rule), True
            else:
                state.exact = ExactMatch(scene, state.rule, by_meta=True)
                state.verdict = Verdict("exact", scene, detail=state.rule)

    def _chosen_scene(self, meta: Any, excluded: Mapping[str, str]) -> tuple[str, str] | None:
        """Return the scene that `meta` alone chooses and the rule's name, if there is one.

        Among scenes that have only a `when`, the one that tests the most keys wins. None wins a tie.
        """
        for rule in self._rules:
            if rule.scene not in excluded and rule.holds(meta):
                return rule.scene, rule.name or rule.condition_text()
        matching = [scene for scene in self._without_text if scene.when and scene.name not in excluded]
        best = [scene for scene in matching if len(scene.when) == max(len(other.when) for other in matching)]
        return (best[0].name, best[0].condition_text()) if len(best) == 1 else None

    def _narrow(self, state: RequestState) -> None:
        """Exclude the scenes that only rules route to, and all twins but the one that tests the most keys."""
        for scene in self._without_text:
            state.excluded.setdefault(scene.name, f"only a rule routes to {scene.name}")
        for group in self._twin_groups:
            allowed = {
                twin.name: len(twin.when) + len(twin.unless) for twin in group if twin.name not in state.excluded
            }
            best = [name for name, keys in allowed.items() if keys == max(allowed.values())]
            winner = best[0] if len(best) == 1 else None
            reason = f"{winner} is preferred" if winner else f"the conditions of {' and '.join(best)} hold equally"
            state.excluded |= dict.fromkeys(allowed.keys() - {winner}, reason)
            if winner:
                state.twins[group[0].name] = winner
