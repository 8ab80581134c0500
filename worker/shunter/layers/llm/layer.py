"""The LLM layer: asks a model to choose among the candidates of a request that no earlier layer could decide."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from shunter.catalog.model import Catalog
from shunter.errors import LlmFailure
from shunter.layers.findings import RequestState
from shunter.layers.gate import Gate
from shunter.layers.llm.scene_choice import SceneChooser
from shunter.layers.protocol import Layer, RunOptions
from shunter.llm.chat import Chat, deadline_or_default

# Few enough calls at once for a local server.
_THREADS = 4


class LlmLayer(Layer):
    """Asks about several requests at once. If the LLM fails, the gate decides from the keyword analysis."""

    name = "llm"
    slow_task = "analysis"

    def __init__(self, catalog: Catalog, chat: Chat) -> None:
        self._chooser = SceneChooser(catalog, chat)

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        return state.verdict.scene is None and not state.steps and gate.asks_llm(state.fuzzy)

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(lambda state: self._ask(state, options), states))

    def _ask(self, state: RequestState, options: RunOptions) -> None:
        deadline = deadline_or_default(options.deadline)
        try:
            if deadline <= time.time():
                raise LlmFailure("deadline", "no time was left to ask the LLM")
            choice = self._chooser.ask(state, deadline)
        except LlmFailure as failure:
            state.verdict = options.gate.judge_llm_failure(state.fuzzy, state.keyword, failure)
        else:
            state.verdict, state.analysis = options.gate.judge_llm(state.fuzzy, choice), choice.analysis
