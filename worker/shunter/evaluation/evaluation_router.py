"""The router's own layers, set up to decide the same rows again and again under different gates."""

import math
import sys
import time
from collections.abc import Sequence

from shunter.bundle.parts import Bundle
from shunter.catalog.model import Catalog
from shunter.layers.context.evidence import Evidence
from shunter.layers.context.layer import ContextLayer
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.llm.layer import LlmLayer
from shunter.layers.protocol import RunOptions, continue_layers, run_layers
from shunter.llm.chat import Chat
from shunter.messages import Decision, Request
from shunter.router.cascade import build_layers, load_gate
from shunter.router.decision import build_decision
from shunter.router.turns import split_at_context


class EvaluationRouter:
    """Encodes each text only once.

    Topologies and plans come after the choice of a scene and may cost calls to the LLM, so no scene gets one here.
    """

    def __init__(self, bundle: Bundle, catalog: Catalog, chat: Chat | None = None) -> None:
        scenes = tuple(scene.model_copy(update={"kind": "chat", "reports": False}) for scene in catalog.scenes)
        self._catalog = Catalog(config=catalog.config, scenes=scenes, rejects=catalog.rejects)
        self.layers = build_layers(bundle, self._catalog, chat, cache_size=sys.maxsize)
        self._reading, self._deciding = split_at_context(self.layers)
        self.version = bundle.version
        self.gate = load_gate(bundle, chat)

    def examine(self, requests: Sequence[Request], gate: Gate) -> list[RequestState]:
        """Return what the fast layers find in requests that have no earlier turns. The LLM is not asked."""
        states = self.read(requests, gate)
        self.finish(states, gate, with_llm=False)
        return states

    def read(self, requests: Sequence[Request], gate: Gate) -> list[RequestState]:
        """Take the requests through the layers that need no earlier turns."""
        return run_layers(self._reading, requests, _options(gate))

    def finish(self, states: Sequence[RequestState], gate: Gate, with_llm: bool) -> None:
        """Run the remaining layers on the states that `read` returned. Slow layers run only if `with_llm`."""
        continue_layers([one for one in self._deciding if with_llm or not one.slow_task], states, _options(gate))

    def evidence(self, states: Sequence[RequestState], gate: Gate) -> list[Evidence]:
        """Return what the context layer would see of turns that have been read."""
        return next(one for one in self._deciding if isinstance(one, ContextLayer)).evidence(states, _options(gate))

    def ask_llm(self, states: Sequence[RequestState], gate: Gate) -> None:
        """Let the LLM decide every request, however sure the earlier layers are."""
        for state in states:
            state.verdict, state.steps = Verdict("fallback"), ()
        next(layer for layer in self._deciding if isinstance(layer, LlmLayer)).run(states, _options(gate))

    def decision(self, state: RequestState) -> Decision:
        return build_decision(state, self._catalog, self.version, time.perf_counter())


def _options(gate: Gate) -> RunOptions:
    """Nobody waits for these decisions, so only SHUNTER_LLM_TIMEOUT limits a slow model."""
    return RunOptions(gate, math.inf, require_encoder=True)
