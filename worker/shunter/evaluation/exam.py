"""Labelled rows put to the real router, under any gate."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf

from shunter.analysis.chat import Chat
from shunter.bundle.parts import Bundle, digest
from shunter.catalog.model import Catalog, Row
from shunter.compile.build import compile_catalog, compile_trial
from shunter.console import progress
from shunter.evaluation.folds import blind_to, deal_folds
from shunter.evaluation.traffic import wording
from shunter.messages import Decision, Request, to_json
from shunter.router import CATALOG, Router
from shunter.routing.gate import Gate, LlmTrial
from shunter.settings import Settings
from shunter.verdicts import Reading

# Rows between two moves of a progress bar.
_BATCH = 64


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


class Exam:
    """Each row that is also an example goes to a router fitted without it: those are the `cross_validated` places.

    A label that names no scene becomes out of scope. Without `saved`, the folder's calibration is ignored.
    """

    def __init__(
        self, catalog: Catalog, rows: Sequence[Row], settings: Settings, chat: Chat | None = None, saved: bool = True
    ) -> None:
        self.catalog = catalog
        self.rows = [row if row.scene in catalog.by_name else Row(text=row.text, scene=None) for row in rows]
        self.wordings = [wording(row.text) for row in rows]
        whole = _router(catalog, (compile_catalog if saved else compile_trial)(catalog, settings), chat)
        self.gate, self.version, self.llm_fingerprint = whole.gate, whole.version, whole.llm_fingerprint
        blind_routers: dict[str, Router] = {}
        for fold in progress(deal_folds(catalog, (row.text for row in rows)), "Cross-validating"):
            blind = blind_to(catalog, fold)
            blind_routers |= dict.fromkeys(fold, _router(blind, compile_trial(blind, settings), chat))
        self._routers = [blind_routers.get(words, whole) for words in self.wordings]
        self.cross_validated = {place for place, words in enumerate(self.wordings) if words in blind_routers}
        readings: dict[int, Reading] = {}
        for router, places in progress(self._batches(range(len(rows))), f"Reading {len(rows):,} rows"):
            readings.update(zip(places, router.read([rows[place].text for place in places]), strict=True))
        self.readings = [readings[place] for place in range(len(rows))]

    def outcomes(self, gate: Gate | None = None) -> list[Outcome]:
        """What becomes of every row, by default under the gate in force."""
        places = range(len(self.rows))
        batches = [places[start : start + _BATCH] for start in places[::_BATCH]]
        return [found for batch in progress(batches, "Routing") for found in self.decide(gate or self.gate, batch)]

    def decide(self, gate: Gate, places: Sequence[int]) -> list[Outcome]:
        decisions: dict[int, Decision] = {}
        for router, batch in self._batches(places):
            requests = [Request(str(place), self.rows[place].text) for place in batch]
            # Nobody waits for these decisions, so only SHUNTER_LLM_TIMEOUT limits a slow model.
            decisions.update(zip(batch, router.with_gate(gate).decide(requests, deadline=inf), strict=True))
        return [Outcome(self.rows[place], decisions[place]) for place in places]

    def without_llm(self, gate: Gate) -> Gate:
        return replace(gate, llm=LlmTrial(self.llm_fingerprint, decides=False) if self.llm_fingerprint else None)

    def best_guesses(self) -> list[str | None]:
        """The scene that each row would get if there were no gate."""
        return [
            reading.hit.scene if reading.hit else next((best.scene for best in reading.match.candidates), None)
            for reading in self.readings
        ]

    def lot(self, place: int) -> int:
        """A number drawn for a row by its wording alone: the same in every run, whatever the order of the file."""
        return int(digest(self.wordings[place].encode()), 16)

    def _batches(self, places: Iterable[int]) -> list[tuple[Router, list[int]]]:
        by_router = defaultdict(list)
        for place in places:
            by_router[self._routers[place]].append(place)
        return [
            (router, own[start : start + _BATCH])
            for router, own in by_router.items()
            for start in range(0, len(own), _BATCH)
        ]


def _router(catalog: Catalog, bundle: Bundle, chat: Chat | None) -> Router:
    """Topologies and plans come after the scene is chosen and may cost calls, so no scene asks for one here."""
    scenes = tuple(scene.model_copy(update={"kind": "chat", "reports": False}) for scene in catalog.scenes)
    parts = {**bundle.parts, CATALOG: to_json(catalog.model_copy(update={"scenes": scenes}))}
    return Router(Bundle(bundle.digests, parts), chat, keep_all=True)
