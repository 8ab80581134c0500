"""The one place where the layers' findings become a decision."""

import time
from dataclasses import fields, replace

from shunter.catalog.model import Catalog, Scene
from shunter.catalog.rules import QueueRule
from shunter.catalog.section import Destination
from shunter.layers.findings import RequestState, Verdict
from shunter.messages import CANDIDATES_SHOWN, Clarification, Decision, Request
from shunter.plans.planner import Infeasible, plan_request

_COMPOSITE = Verdict("composite")


def build_decision(state: RequestState, catalog: Catalog, version: str, started: float) -> Decision:
    """Return the decision, with a plan if it needs one. A request whose plan cannot fit its budget falls back.

    `version` is the bundle's, and `started` is the `time.perf_counter()` at which routing began.
    """
    if state.waiting and state.verdict.layer == "clarified":
        return _clarified_decision(state.waiting, state, catalog, version, started)
    return _decision(state, catalog, version, started)


def request_of(decision: Decision) -> Request:
    """Return the request from the fields that its decision carries."""
    shared = {field.name for field in fields(Request)} & {field.name for field in fields(Decision)}
    carried = {name: getattr(decision, name) for name in shared - {"topology", "catalog"}}
    ceiling = decision.topology.ceiling if decision.topology else None
    return Request(**carried, max_topology=ceiling, catalog=decision.catalog_name)


def _clarified_decision(
    asked: Decision, answer: RequestState, catalog: Catalog, version: str, started: float
) -> Decision:
    """Return the decision that delivers the waiting request, under the id of the turn that answered its question."""
    turn = answer.request
    request = replace(
        request_of(asked),
        id=turn.id,
        conversation=turn.conversation,
        wants_answer=turn.wants_answer,
        traceparent=turn.traceparent,
    )
    state = RequestState(request, asked.read or asked.text, asked.flags, verdict=answer.verdict)
    return replace(
        _decision(state, catalog, version, started),
        candidates=asked.candidates,
        analysis=asked.analysis,
        llm=asked.llm,
        clarification=Clarification(asked.id, answer.text),
    )


def _decision(state: RequestState, catalog: Catalog, version: str, started: float) -> Decision:
    request, topology, flags = state.request, state.topology, state.flags
    verdict, rule = _COMPOSITE if state.steps else state.verdict, state.rule
    if verdict.scene in state.excluded:
        # A conversation or another package's layer may name a scene without regard to its conditions.
        rule, topology = state.excluded[verdict.scene], None
        verdict = Verdict("fallback", reason="rule", detail=rule)
    if verdict.layer == "fallback" and len(state.analysis.domains) > 1:
        flags += ("needs_coordination",)
    try:
        plan, topology = plan_request(request, verdict.scene, topology, state.steps, catalog)
    except Infeasible as error:
        plan, verdict = None, Verdict("fallback", reason="over_budget", detail=str(error))
    destination = catalog.destination(verdict.scene, topology.name if topology else None, request.meta)
    return Decision(
        id=request.id,
        delivery_id=request.id,
        text=request.text,
        meta=request.meta,
        budget=request.budget,
        conversation=request.conversation,
        subject=request.subject,
        mail=request.mail,
        traceparent=request.traceparent,
        priority=request.priority,
        read=None if state.text == request.text else state.text,
        rule=_applied_rules(rule, catalog.by_name.get(verdict.scene or ""), destination),
        flags=flags,
        scene=verdict.scene,
        queue=None if verdict is _COMPOSITE else destination.queue,
        layer=verdict.layer,
        confidence=verdict.confidence,
        reason=verdict.reason,
        detail=verdict.detail,
        candidates=state.fuzzy.candidates[:CANDIDATES_SHOWN],
        analysis=state.analysis,
        llm=state.llm,
        declined=state.declined,
        question=state.question,
        earlier_turns=tuple(turn for turn in state.earlier_turns if verdict.scene and turn.scene == verdict.scene),
        repo=state.repo,
        topology=topology,
        plan=plan,
        catalog=version,
        catalog_name=request.catalog,
        wants_answer=request.wants_answer,
        elapsed_ms=round((time.perf_counter() - started) * 1000, 3),
        time=round(time.time(), 3),
    )


def _applied_rules(rule: str | None, scene: Scene | None, destination: Destination) -> str | None:
    """Name the rule that chose or ruled out a scene, the condition that the scene has, and the rule for its queue."""
    names = [rule, scene.condition_text() if scene and scene.is_conditional else None]
    if isinstance(destination, QueueRule):
        names.append(destination.name or destination.condition_text())
    return "; ".join(dict.fromkeys(filter(None, names))) or None
