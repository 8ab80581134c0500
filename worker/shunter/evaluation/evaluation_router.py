"""The router's own layers, set up to decide the same rows again and again under different gates."""

import math
import sys
import time
from collections.abc import Sequence

from shunter.bundle.parts import Bundle
from shunter.catalog.model import Catalog
from shunter.errors import LlmFailure
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.protocol import RunOptions, run_layers
from shunter.llm.chat import Chat, Schema
from shunter.llm.layer import LlmLayer
from shunter.llm.reply import Answer, Check
from shunter.messages import Decision, Request
from shunter.router.cascade import build_layers, load_gate
from shunter.router.decision import build_decision


class EvaluationRouter:
    """Encodes each text and asks the LLM each question only once.

    Topologies and plans come after the choice of a scene and may cost calls to the LLM, so no scene gets one here.
    """

    def __init__(self, bundle: Bundle, catalog: Catalog, chat: Chat | None = None) -> None:
        scenes = tuple(scene.model_copy(update={"kind": "chat", "reports": False}) for scene in catalog.scenes)
        self._catalog = Catalog(config=catalog.config, scenes=scenes, rejects=catalog.rejects)
        self._layers = build_layers(bundle, self._catalog, chat and _CachingChat(chat), cache_size=sys.maxsize)
        self.version = bundle.version
        self.gate = load_gate(bundle, chat)

    def examine(self, requests: Sequence[Request], gate: Gate) -> list[RequestState]:
        """Return what the fast layers find. The LLM is not asked."""
        return run_layers(self._layers, requests, RunOptions(gate, defer_slow_layers=True, require_encoder=True))

    def decide(self, requests: Sequence[Request], gate: Gate) -> list[Decision]:
        """Decide under `gate`. Nobody waits for these decisions, so only SHUNTER_LLM_TIMEOUT limits a slow model."""
        return self._decisions(run_layers(self._layers, requests, RunOptions(gate, math.inf, require_encoder=True)))

    def ask_llm(self, requests: Sequence[Request], gate: Gate) -> list[Decision]:
        """Let the LLM decide every request, however sure the earlier layers are."""
        states = self.examine(requests, gate)
        for state in states:
            state.verdict, state.steps = Verdict("fallback"), ()
        next(layer for layer in self._layers if isinstance(layer, LlmLayer)).run(states, RunOptions(gate, math.inf))
        return self._decisions(states)

    def _decisions(self, states: Sequence[RequestState]) -> list[Decision]:
        started = time.perf_counter()
        return [build_decision(state, self._catalog, self.version, started) for state in states]


class _CachingChat:
    """Remembers every answer and every failure."""

    def __init__(self, chat: Chat) -> None:
        self.model = chat.model
        self._chat = chat
        self._answers: dict[str, Answer | LlmFailure] = {}

    def ask(self, system: str, user: str, schema: Schema, deadline: float, usable: Check | None = None) -> Answer:
        if user not in self._answers:
            try:
                self._answers[user] = self._chat.ask(system, user, schema, deadline, usable)
            except LlmFailure as failure:
                self._answers[user] = failure
        if isinstance(answer := self._answers[user], LlmFailure):
            raise answer
        return answer
