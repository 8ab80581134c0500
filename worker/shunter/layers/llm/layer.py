"""The LLM layer: asks a model for the scene of a request that the earlier layers may not decide alone."""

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
    """Asks about several requests at once. The gate weighs each answer. If the LLM fails, an earlier route stands."""

    name = "llm"
    slow_task = "analysis"

    def __init__(self, catalog: Catalog, chat: Chat) -> None:
        self._chooser = SceneChooser(catalog, chat)

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        return not state.steps and gate.asks_llm(state.fuzzy, state.verdict, state.text)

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
            if state.verdict.scene is None:
                state.verdict = options.gate.judge_llm_failure(state.fuzzy, state.keyword, failure)
        else:
            state.analysis = choice.analysis
            state.llm = options.gate.weigh_llm(state.fuzzy, choice, state.text)
            state.verdict = options.gate.judge_llm(state.fuzzy, state.llm, choice.tied)
