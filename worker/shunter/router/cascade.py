"""The cascade: exact, fuzzy and keyword layers, then the LLM for the unsure and a topology for code."""

import copy
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from shunter.analysis.analyst import Analyst
from shunter.analysis.chat import Chat
from shunter.bundle.encoder import shared_encoder
from shunter.bundle.parts import Bundle
from shunter.catalog.model import CODE_SCENE, Catalog
from shunter.errors import InvalidMessage, LlmFailure
from shunter.messages import Decision, Request, Step, Topology, from_json
from shunter.plans.compose import split_requests
from shunter.plans.planner import with_plan
from shunter.router.reader import Reader, Stopwatch, timed
from shunter.routing.gate import Gate
from shunter.topology.layer import TopologyLayer
from shunter.verdicts import Opinion, Reading, Verdict

CATALOG, GATE = "catalog.json", "gate.json"
SlowWork = Literal["analysis", "topology"]

_CANDIDATES_SHOWN = 3
# For a caller with no deadline of its own: what a worker allows by default, and few enough calls for a local server.
_LLM_SECONDS = 30
_LLM_THREADS = 4
_NAMES_A_REPO = Verdict("exact", CODE_SCENE, detail="the request names a repository")


@dataclass(frozen=True, slots=True)
class _Case:
    request: Request
    reading: Reading
    verdict: Verdict
    steps: tuple[Step, ...]
    started: float


class Router:
    """Decides requests with one bundle. Threads may share it.

    With `keep_all` it forgets no reading and no answer of the LLM, so that deciding again under another gate is cheap.
    """

    def __init__(
        self, bundle: Bundle, chat: Chat | None = None, *, stopwatch: Stopwatch | None = None, keep_all: bool = False
    ) -> None:
        self.version = bundle.version
        self.catalog = from_json(Catalog, bundle.parts[CATALOG], "catalogue")
        encoder = shared_encoder(bundle)
        self.read = Reader(bundle.parts, self.catalog, encoder, stopwatch, keep_all).read
        self._topologies = TopologyLayer(bundle.parts, self.catalog, encoder)
        self._chat = chat
        self._analyst = Analyst(self.catalog, chat) if chat else None
        self._opinions: dict[str, Opinion | LlmFailure] | None = {} if keep_all else None
        self._stopwatch = stopwatch
        self.llm_fingerprint = self._analyst.fingerprint if self._analyst else None
        self.gate = from_json(Gate, bundle.parts[GATE], "gate").serving(self.llm_fingerprint)

    def with_gate(self, gate: Gate) -> "Router":
        other = copy.copy(self)
        other.gate = gate
        return other

    def route(self, text: str, repo: str | None = None) -> Decision:
        return self.route_many([text], repo)[0]

    def route_many(self, texts: Sequence[str], repo: str | None = None) -> list[Decision]:
        """Decide texts in order. Each decision's `id` is its text's position, from 1."""
        self.check_repo(repo)
        return self.decide([Request(str(number), text, repo) for number, text in enumerate(texts, 1)])

    def decide(self, requests: Sequence[Request], deadline: float | None = None) -> list[Decision]:
        """The whole cascade. Past `deadline`, a `time.time()`, the LLM is no longer asked."""
        cases = self._examine(requests)
        if any(map(self._is_unsure, cases)):
            with ThreadPoolExecutor(_LLM_THREADS) as pool:
                cases = list(pool.map(partial(self._consult, deadline=deadline), cases))
        return [self._conclude(case, deadline) for case in cases]

    def triage(self, requests: Sequence[Request]) -> list[Decision | SlowWork]:
        """For each request its decision, or the slow work that `decide` would have to do."""
        return [self._slow_work(case) or self._conclude(case, None) for case in self._examine(requests)]

    def rehearse(self) -> None:
        """Run every layer but the LLM once, so that a broken bundle raises here and not on a user's request."""
        repos = [None, *self.catalog.config.repos]
        self.decide([Request("rehearsal", "is this bundle fit to serve?", repo) for repo in repos], deadline=0)

    def check_repo(self, repo: str | None) -> None:
        if repo is not None and repo not in self.catalog.config.repos:
            known = ", ".join(sorted(self.catalog.config.repos)) or "none; add it under `repos` in catalog.yaml"
            raise InvalidMessage(f"unknown repo {repo[:80]!r}; known: {known}")

    def _examine(self, requests: Sequence[Request]) -> list[_Case]:
        started = time.perf_counter()
        readings = self.read([request.text for request in requests])
        # A request that names a repository is one job, which its topology divides.
        rows = [row for row, request in enumerate(requests) if self.catalog.config.split and request.repo is None]
        texts = [requests[row].text for row in rows]
        splits = split_requests([readings[row] for row in rows], self.read, self.gate.judge, texts)
        steps = dict(zip(rows, splits, strict=True))
        return [
            _Case(request, reading, self.gate.judge(reading), steps.get(row) or (), started)
            for row, (request, reading) in enumerate(zip(requests, readings, strict=True))
        ]

    def _slow_work(self, case: _Case) -> SlowWork | None:
        if self._is_unsure(case):
            return "analysis"
        return "topology" if self._is_code(case) else None

    def _is_unsure(self, case: _Case) -> bool:
        return bool(self._analyst and not case.verdict.scene and not case.steps and self.gate.asks_llm(case.reading))

    def _is_code(self, case: _Case) -> bool:
        scene = self.catalog.by_name.get(case.verdict.scene or "")
        return not case.steps and (case.request.repo is not None or (scene is not None and scene.kind == "code"))

    def _consult(self, case: _Case, deadline: float | None) -> _Case:
        if not self._is_unsure(case):
            return case
        opinions = {} if self._opinions is None else self._opinions
        if case.reading.text not in opinions:
            opinions[case.reading.text] = self._ask(case.reading, _or_default(deadline))
        answer = opinions[case.reading.text]
        if isinstance(answer, LlmFailure):
            return replace(case, verdict=self.gate.judge_failure(case.reading, answer))
        verdict = self.gate.judge_opinion(case.reading, answer)
        return replace(case, verdict=verdict, reading=replace(case.reading, analysis=answer.analysis))

    def _ask(self, reading: Reading, deadline: float) -> Opinion | LlmFailure:
        assert self._analyst
        if deadline <= time.time():
            return LlmFailure("deadline", "no time was left to ask the LLM")
        with timed(self._stopwatch, "llm"):
            try:
                return self._analyst.ask(reading, deadline)
            except LlmFailure as failure:
                return failure

    def _topology(self, case: _Case, deadline: float) -> tuple[str | None, Topology]:
        repos, scene = self.catalog.config.repos, self.catalog.by_name.get(case.verdict.scene or "")
        repo = case.request.repo or (scene and scene.repo) or (next(iter(repos)) if len(repos) == 1 else None)
        guide = partial(self._chat.ask, deadline=deadline) if self._chat and deadline > time.time() else None
        with timed(self._stopwatch, "topology"):
            return repo, self._topologies.choose(case.request.text, repo, guide)

    def _conclude(self, case: _Case, deadline: float | None) -> Decision:
        request, reading = case.request, case.reading
        verdict = _NAMES_A_REPO if request.repo and not case.verdict.scene else case.verdict
        repo, topology = self._topology(case, _or_default(deadline)) if self._is_code(case) else (None, None)
        flags = ("truncated",) * reading.truncated
        if not verdict.scene and not case.steps and len(reading.analysis.domains) > 1:
            flags += ("needs_coordination",)
        decision = Decision(
            id=request.id,
            delivery_id=request.id,
            text=request.text,
            meta=request.meta,
            flags=flags,
            scene=verdict.scene,
            queue=self.catalog.destination(verdict.scene).queue,
            layer=verdict.layer,
            confidence=None if case.steps else verdict.confidence,
            reason=verdict.reason,
            detail=verdict.detail,
            candidates=reading.match.candidates[:_CANDIDATES_SHOWN],
            analysis=reading.analysis,
            repo=repo,
            topology=topology,
            catalog=self.version,
            elapsed_ms=round((time.perf_counter() - case.started) * 1000, 3),
        )
        return with_plan(decision, request.budget, self.catalog, case.steps)


def _or_default(deadline: float | None) -> float:
    return time.time() + _LLM_SECONDS if deadline is None else deadline
