"""Routes labelled rows with the real layers, under any gate."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from shunter.bundle.parts import digest
from shunter.catalog.model import Catalog, Row
from shunter.compile.build import compile_catalog, compile_trial
from shunter.evaluation.evaluation_router import EvaluationRouter
from shunter.evaluation.folds import fold_routers
from shunter.evaluation.remembering_chat import RememberingChat
from shunter.evaluation.traffic import wording
from shunter.evaluation.units import independent_units, turns_by_conversation
from shunter.layers.context.evidence import Evidence
from shunter.layers.findings import RequestState
from shunter.layers.gate import Gate
from shunter.layers.llm.scene_choice import llm_fingerprint
from shunter.llm.chat import Chat
from shunter.messages import Decision, Request
from shunter.progress import progress
from shunter.router.turns import run_in_order
from shunter.settings import Settings

# Rows, or conversations, between two moves of a progress bar.
_BATCH = 64


@dataclass(frozen=True, slots=True)
class Outcome:
    """A labelled row and the router's decision on it."""

    row: Row
    decision: Decision

    @property
    def routed(self) -> bool:
        return self.decision.layer != "fallback"

    @property
    def right(self) -> bool:
        """Whether the row reached its scene. A row has one label, so splitting it is never right."""
        return self.row.scene is not None and self.decision.scene == self.row.scene

    @property
    def wrong(self) -> bool:
        return self.routed and not self.right


class EvaluationSet:
    """Labelled rows, and the routers that decide them.

    A row that the catalogue was fitted on goes to a router fitted without it, and its index is in `cross_validated`.
    A label that names no scene becomes out of scope. Without `saved`, the folder's calibration is ignored.

    Attributes:
        chat: The LLM, if there is one.
        router: The router that was fitted on the whole catalogue.
        conversations: The indices of each conversation's turns.
        units: For each row, what it shares with the rows that it is not independent of.
        states: What the fast layers find in each row.
    """

    def __init__(
        self, catalog: Catalog, rows: Sequence[Row], settings: Settings, chat: Chat | None = None, saved: bool = True
    ) -> None:
        self.catalog = catalog
        self.rows = [row if row.scene in catalog.by_name else row.model_copy(update={"scene": None}) for row in rows]
        self.wordings = [wording(row.full_text) for row in rows]
        bundle = (compile_catalog if saved else compile_trial)(catalog, settings)
        self.chat = RememberingChat(chat) if chat else None
        self.llm_fingerprint = llm_fingerprint(chat)
        self.router = EvaluationRouter(bundle, catalog, self.chat)
        self.gate = self.router.gate
        self.version = self.router.version
        routers = fold_routers(catalog, bundle, self.rows, settings, self.chat)
        self._routers = [router or self.router for router in routers]
        self.cross_validated = {index for index, router in enumerate(routers) if router}
        self.conversations = turns_by_conversation(self.rows)
        self.units = independent_units(self.rows)
        self._held_out_weights: Mapping[str, dict[str, float]] = {}
        self._examine(f"Reading {len(rows):,} rows")

    def use_gate(self, gate: Gate) -> None:
        """Put another gate in force."""
        self.gate = gate
        self._examine("Reading the rows again")

    def use_context_weights(
        self, weights: dict[str, float], held_out: Mapping[str, dict[str, float]] | None = None
    ) -> None:
        """Put weights in the gate. A conversation in `held_out` is routed with the weights fitted without it."""
        self.gate, self._held_out_weights = replace(self.gate, context_weights=weights), held_out or {}
        self._examine("Reading conversations")

    def outcomes(self, gate: Gate | None = None) -> list[Outcome]:
        """Route every row, by default under the gate in force."""
        found: dict[int, Outcome] = {}
        for batch in progress(self._whole_conversations(), "Routing"):
            found.update(zip(batch, self.decide(gate or self.gate, batch), strict=True))
        return [found[index] for index in range(len(self.rows))]

    def decide(self, gate: Gate, indices: Sequence[int]) -> list[Outcome]:
        """Route the rows at these indices under `gate`, each after the earlier turns of its conversation."""
        return self._outcomes(self._route(gate, indices, with_llm=True), indices)

    def ask_llm(self, gate: Gate, indices: Sequence[int]) -> dict[int, RequestState]:
        """Ask the LLM about the rows at these indices, however sure the other layers are, and return their states."""
        states = self._route(gate, indices, with_llm=False)
        for router, batch in self._batches(indices):
            router.ask_llm([states[index] for index in batch], gate)
        return {index: states[index] for index in indices}

    def context_evidence(self) -> dict[int, tuple[RequestState, Evidence]]:
        """Return, for each turn by its index, what the layers before the context layer found and what that sees."""
        found: dict[int, tuple[RequestState, Evidence]] = {}
        for router, batch in self._batches(index for turns in self.conversations.values() for index in turns):
            states = router.read(self._requests(batch), self.gate)
            for index, state in zip(batch, states, strict=True):
                state.conversation = self.states[index].conversation
            found.update(zip(batch, zip(states, router.evidence(states, self.gate), strict=True), strict=True))
        return found

    def _examine(self, title: str) -> None:
        """Set `states` to what the fast layers find in each row."""
        states: dict[int, RequestState] = {}
        for batch in progress(self._whole_conversations(), title):
            states |= self._route(self.gate, batch, with_llm=False)
        self.states = [states[index] for index in range(len(self.rows))]

    def _route(self, gate: Gate, indices: Sequence[int], with_llm: bool) -> dict[int, RequestState]:
        """Take these rows and the turns before them through the layers, and return the states by index."""
        last = {self.rows[index].conversation: index for index in sorted(indices)}
        earlier = (index for name in last if name for index in self.conversations[name] if index < last[name])
        needed = sorted({*indices, *earlier})
        states: dict[int, RequestState] = {}
        for router, batch in self._batches(needed):
            states.update(zip(batch, router.read(self._requests(batch), gate), strict=True))

        def finish(some: list[RequestState]) -> None:
            groups = defaultdict(list)
            for state in some:
                weights = self._held_out_weights.get(state.request.conversation or "")
                groups[self._routers[int(state.request.id)], id(weights)].append(state)
            for (router, _), group in groups.items():
                weights = self._held_out_weights.get(group[0].request.conversation or "")
                router.finish(group, replace(gate, context_weights=weights) if weights else gate, with_llm)

        replies = [self.rows[index].reply for index in needed]
        run_in_order([states[index] for index in needed], {}, finish, replies, self.catalog.redactor)
        return states

    def _outcomes(self, states: Mapping[int, RequestState], indices: Sequence[int]) -> list[Outcome]:
        return [Outcome(self.rows[index], self._routers[index].decision(states[index])) for index in indices]

    def _whole_conversations(self) -> list[list[int]]:
        """Return the indices of all rows in batches, none of which cuts through a conversation."""
        batches: list[list[int]] = []
        alone = ([index] for index, row in enumerate(self.rows) if not row.conversation)
        for number, group in enumerate([*alone, *self.conversations.values()]):
            if number % _BATCH == 0:
                batches.append([])
            batches[-1] += group
        return batches

    def _requests(self, indices: Sequence[int]) -> list[Request]:
        return [self.rows[index].request(str(index)) for index in indices]

    def best_guesses(self) -> list[str | None]:
        """Return the scene that each row would get if there were no gate."""
        return [
            state.exact.scene if state.exact else next((best.scene for best in state.fuzzy.candidates), None)
            for state in self.states
        ]

    def random_key(self, index: int) -> int:
        """Return a hash of the row's unit, for random draws that do not depend on the run or the file's order."""
        return int(digest(self.units[index].encode()), 16)

    def _batches(self, indices: Iterable[int]) -> list[tuple[EvaluationRouter, list[int]]]:
        by_router = defaultdict(list)
        for index in indices:
            by_router[self._routers[index]].append(index)
        return [
            (router, own[start : start + _BATCH])
            for router, own in by_router.items()
            for start in range(0, len(own), _BATCH)
        ]
