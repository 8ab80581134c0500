"""Labelled rows put to the real router, under any gate."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from shunter.bundle.parts import digest
from shunter.catalog.model import Catalog, Row
from shunter.compile.build import compile_catalog, compile_trial
from shunter.evaluation.evaluation_router import EvaluationRouter
from shunter.evaluation.folds import blind_to, deal_folds
from shunter.evaluation.traffic import wording
from shunter.layers.findings import RequestState
from shunter.layers.gate import Gate, LlmPolicy
from shunter.llm.chat import Chat
from shunter.llm.scene_choice import llm_fingerprint
from shunter.messages import Decision, Request
from shunter.progress import progress
from shunter.settings import Settings

# Rows between two moves of a progress bar.
_BATCH = 64
_Decide = Callable[[EvaluationRouter, Sequence[Request], Gate], list[Decision]]


@dataclass(frozen=True, slots=True)
class Outcome:
    row: Row
    decision: Decision

    @property
    def routed(self) -> bool:
        return self.decision.layer != "fallback"

    @property
    def right(self) -> bool:
        """A row has one label, so a decision that splits it, and thus has no scene, is not right."""
        return self.row.scene is not None and self.decision.scene == self.row.scene

    @property
    def wrong(self) -> bool:
        return self.routed and not self.right


class EvaluationSet:
    """Each row that is also an example goes to a router fitted without it: those are the `cross_validated` places.

    A label that names no scene becomes out of scope. Without `saved`, the folder's calibration is ignored.
    """

    def __init__(
        self, catalog: Catalog, rows: Sequence[Row], settings: Settings, chat: Chat | None = None, saved: bool = True
    ) -> None:
        self.catalog = catalog
        self.rows = [row if row.scene in catalog.by_name else Row(text=row.text, scene=None) for row in rows]
        self.wordings = [wording(row.text) for row in rows]
        whole = EvaluationRouter((compile_catalog if saved else compile_trial)(catalog, settings), catalog, chat)
        self.gate, self.version, self.llm_fingerprint = whole.gate, whole.version, llm_fingerprint(chat)
        blind_routers: dict[str, EvaluationRouter] = {}
        for fold in progress(deal_folds(catalog, (row.text for row in rows)), "Cross-validating"):
            blind = blind_to(catalog, fold)
            blind_routers |= dict.fromkeys(fold, EvaluationRouter(compile_trial(blind, settings), blind, chat))
        self._routers = [blind_routers.get(words, whole) for words in self.wordings]
        self.cross_validated = {place for place, words in enumerate(self.wordings) if words in blind_routers}
        states: dict[int, RequestState] = {}
        for router, places in progress(self._batches(range(len(rows))), f"Reading {len(rows):,} rows"):
            states.update(zip(places, router.examine(self._requests(places), self.gate), strict=True))
        self.states = [states[place] for place in range(len(rows))]

    def outcomes(self, gate: Gate | None = None) -> list[Outcome]:
        """What becomes of every row, by default under the gate in force."""
        places = range(len(self.rows))
        batches = [places[start : start + _BATCH] for start in places[::_BATCH]]
        return [found for batch in progress(batches, "Routing") for found in self.decide(gate or self.gate, batch)]

    def decide(self, gate: Gate, places: Sequence[int]) -> list[Outcome]:
        """Route the rows at these places under `gate`."""
        return self._outcomes(EvaluationRouter.decide, gate, places)

    def ask_llm(self, gate: Gate, places: Sequence[int]) -> list[Outcome]:
        """Let the LLM decide the rows at these places, however sure the other layers are."""
        return self._outcomes(EvaluationRouter.ask_llm, gate, places)

    def _outcomes(self, decide: _Decide, gate: Gate, places: Sequence[int]) -> list[Outcome]:
        decisions: dict[int, Decision] = {}
        for router, batch in self._batches(places):
            decisions.update(zip(batch, decide(router, self._requests(batch), gate), strict=True))
        return [Outcome(self.rows[place], decisions[place]) for place in places]

    def _requests(self, places: Sequence[int]) -> list[Request]:
        return [Request(str(place), self.rows[place].text) for place in places]

    def without_llm(self, gate: Gate) -> Gate:
        return replace(gate, llm=LlmPolicy(self.llm_fingerprint, decides=False) if self.llm_fingerprint else None)

    def best_guesses(self) -> list[str | None]:
        """The scene that each row would get if there were no gate."""
        return [
            state.exact.scene if state.exact else next((best.scene for best in state.fuzzy.candidates), None)
            for state in self.states
        ]

    def lot(self, place: int) -> int:
        """A number drawn for a row by its wording alone: the same in every run, whatever the order of the file."""
        return int(digest(self.wordings[place].encode()), 16)

    def _batches(self, places: Iterable[int]) -> list[tuple[EvaluationRouter, list[int]]]:
        by_router = defaultdict(list)
        for place in places:
            by_router[self._routers[place]].append(place)
        return [
            (router, own[start : start + _BATCH])
            for router, own in by_router.items()
            for start in range(0, len(own), _BATCH)
        ]
