"""The keyword layer: analyses every request, and routes an undecided one by its keywords if the gate allows."""

from collections.abc import Sequence

from shunter.catalog.model import Catalog
from shunter.layers.findings import KeywordScore, RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.keyword.analysis import KeywordAnalyser
from shunter.layers.keyword.score import SceneScorer
from shunter.layers.protocol import Layer, RunOptions


class KeywordLayer(Layer):
    name = "keyword"

    def __init__(self, catalog: Catalog) -> None:
        self._analyser = KeywordAnalyser(catalog)
        self._scorer = SceneScorer(catalog)

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        """Accept every request, because every decision carries an analysis."""
        return True

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        for state in states:
            state.analysis = self._analyser.analyse(state.text)
            state.keyword = self._scorer.best(state.analysis)
            if state.keyword.scene in state.excluded:
                state.keyword = KeywordScore()
            # The context layer has weighed the turn's words against its conversation already.
            undecided = state.verdict.scene is None and not (state.in_context or state.held)
            if undecided and options.gate.trusts_keywords(state.fuzzy, state.keyword):
                state.verdict = Verdict("keyword", state.keyword.scene)
