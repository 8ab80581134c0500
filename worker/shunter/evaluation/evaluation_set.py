"""Routes labelled rows with the real layers, under any gate."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from shunter.bundle.parts import digest
from shunter.catalog.model import Catalog, Row
from shunter.compile.build import compile_catalog, compile_trial
from shunter.evaluation.evaluation_router import EvaluationRouter
from shunter.evaluation.folds import make_folds, without_examples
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
    """

    def __init__(
        self, catalog: Catalog, rows: Sequence[Row], settings: Settings, chat: Chat | None = None, saved: bool = True
    ) -> None:
        self.catalog = catalog
        self.rows = [row if row.scene in catalog.by_name else row.model_copy(update={"scene": None}) for row in rows]
        self.wordings = [wording(row.full_text) for row in rows]
        whole = EvaluationRouter((compile_catalog if saved else compile_trial)(catalog, settings), catalog, chat)
        self.gate, self.version, self.llm_fingerprint = whole.gate, whole.version, llm_fingerprint(chat)
        fold_routers: dict[str, EvaluationRouter] = {}
        for fold in progress(make_folds(catalog, (row.full_text for row in rows)), "Cross-validating"):
            reduced = without_examples(catalog, fold)
            fold_routers |= dict.fromkeys(fold, EvaluationRouter(compile_trial(reduced, settings), reduced, chat))
        self._routers = [fold_routers.get(words, whole) for words in self.wordings]
        self.cross_validated = {index for index, words in enumerate(self.wordings) if words in fold_routers}
        states: dict[int, RequestState] = {}
        for router, indices in progress(self._batches(range(len(rows))), f"Reading {len(rows):,} rows"):
            states.update(zip(indices, router.examine(self._requests(indices), self.gate), strict=True))
        self.states = [states[index] for index in range(len(rows))]

    def outcomes(self, gate: Gate | None = None) -> list[Outcome]:
        """Route every row, by default under the gate in force."""
        indices = range(len(self.rows))
        batches = [indices[start : start + _BATCH] for start in indices[::_BATCH]]
        return [found for batch in progress(batches, "Routing") for found in self.decide(gate or self.gate, batch)]

    def decide(self, gate: Gate, indices: Sequence[int]) -> list[Outcome]:
        """Route the rows at these indices under `gate`."""
        return self._outcomes(EvaluationRouter.decide, gate, indices)

    def ask_llm(self, gate: Gate, indices: Sequence[int]) -> list[Outcome]:
        """Let the LLM decide the rows at these indices, however sure the other layers are."""
        return self._outcomes(EvaluationRouter.ask_llm, gate, indices)

    def _outcomes(self, decide: _Decide, gate: Gate, indices: Sequence[int]) -> list[Outcome]:
        decisions: dict[int, Decision] = {}
        for router, batch in self._batches(indices):
            decisions.update(zip(batch, decide(router, self._requests(batch), gate), strict=True))
        return [Outcome(self.rows[index], decisions[index]) for index in indices]

    def _requests(self, indices: Sequence[int]) -> list[Request]:
        return [self.rows[index].request(str(index)) for index in indices]

    def without_llm(self, gate: Gate) -> Gate:
        """Return the gate with the LLM switched off."""
        return replace(gate, llm=LlmPolicy(self.llm_fingerprint, decides=False) if self.llm_fingerprint else None)

    def best_guesses(self) -> list[str | None]:
        """Return the scene that each row would get if there were no gate."""
        return [
            state.exact.scene if state.exact else next((best.scene for best in state.fuzzy.candidates), None)
            for state in self.states
        ]

    def random_key(self, index: int) -> int:
        """Return a hash of the row's wording, for random draws that do not depend on the run or the file's order."""
        return int(digest(self.wordings[index].encode()), 16)

    def _batches(self, indices: Iterable[int]) -> list[tuple[EvaluationRouter, list[int]]]:
        by_router = defaultdict(list)
        for index in indices:
            by_router[self._routers[index]].append(index)
        return [
            (router, own[start : start + _BATCH])
            for router, own in by_router.items()
            for start in range(0, len(own), _BATCH)
        ]
