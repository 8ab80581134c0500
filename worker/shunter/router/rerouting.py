"""Decides again for a request that went to the wrong scene."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from shunter.catalog.labels import OUT_OF_SCOPE
from shunter.layers.findings import FuzzyMatch, RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions, continue_layers
from shunter.messages import Decision
from shunter.plans.attempts import rerouted_id
from shunter.router.cascade import Router
from shunter.router.decision import build_decision, request_of

# After this many new scenes, a request goes to the fallback queue.
MAX_REROUTES = 2
# The detail of a decision whose scene was named by feedback.
NAMED_BY_FEEDBACK = "feedback named the scene"

# The request stays whole, its conversation would only point to the wrong scene again, and the LLM is too slow for the
# loop that reads agents' results.
_SKIPPED_LAYERS = ("split", "context", "llm")
_NOT_MINE = Verdict("fallback", reason="not_mine")
# If the wrong scenes held nearly all of the probability, how the rest is divided is mostly noise.
_LEAST_REST = 0.01


def reroute(router: Router, wrong: Decision, scene: str | None, with_plan: bool) -> Decision:
    """Return the decision that replaces `wrong`.

    `scene` is the right scene, OUT_OF_SCOPE if there is none, or None to route again without the scenes that have
    had the request. With `with_plan` false, the decision gets neither a topology nor a plan.
    """
    started, tried = time.perf_counter(), (*wrong.rerouted_from, wrong.scene)
    request = request_of(wrong if with_plan else replace(wrong, budget=None))
    state = RequestState(request, request.text)
    if len(tried) > MAX_REROUTES or (scene == OUT_OF_SCOPE and scene not in router.catalog.by_name):
        state.verdict, state.analysis = _NOT_MINE, wrong.analysis
    else:
        skipped = (*_SKIPPED_LAYERS, *(() if with_plan else ("topology",)))
        layers = [layer for layer in router.layers if layer.name not in skipped]
        if scene is None:
            _route_without(state, layers, router.gate, tried)
        else:
            _route_to(state, layers, router.gate, scene)
    decision = build_decision(state, router.catalog, router.version, started)
    if not with_plan:
        decision = replace(decision, plan=None, repo=wrong.repo)
    decision = replace(decision, clarification=wrong.clarification)
    delivery_id = rerouted_id(wrong.delivery_id, len(tried))
    return replace(decision, delivery_id=delivery_id, budget=wrong.budget, rerouted_from=tried)


def _route_to(state: RequestState, layers: Sequence[Layer], gate: Gate, scene: str) -> None:
    """Run the layers that add an analysis or a topology, and let none of them change the scene."""
    named = Verdict("exact", scene, detail=NAMED_BY_FEEDBACK)
    for layer in layers:
        state.verdict = named
        _run(layer, state, gate)
    state.verdict, state.steps = named, ()


def _route_without(state: RequestState, layers: Sequence[Layer], gate: Gate, wrong: Collection[str | None]) -> None:
    for layer in layers:
        _run(layer, state, gate)
        if any(candidate.scene in wrong for candidate in state.fuzzy.candidates):
            state.fuzzy = _without(state.fuzzy, wrong)
            # The confidence was fitted on first choices, so the decision gives none.
            state.verdict = replace(gate.judge_fuzzy(state.fuzzy), confidence=None)
        if state.verdict.scene in wrong:
            state.verdict, state.exact = _NOT_MINE, None
    if state.verdict.scene is None:
        state.verdict, state.topology = _NOT_MINE, None
    state.steps = ()


def _run(layer: Layer, state: RequestState, gate: Gate) -> None:
    continue_layers([layer], [state], RunOptions(gate, deadline=time.time()))


def _without(match: FuzzyMatch, wrong: Collection[str | None]) -> FuzzyMatch:
    """Return the ranking given that the `wrong` scenes are not right. Similarities, under a fixed gate, stay as is."""
    kept = tuple(candidate for candidate in match.candidates if candidate.scene not in wrong)
    if match.confidence is None or not kept:
        return FuzzyMatch(kept)
    rest = 1 - sum(candidate.confidence for candidate in match.candidates if candidate.scene in wrong)
    rest = max(rest, sum(candidate.confidence for candidate in kept), _LEAST_REST)
    kept = tuple(replace(candidate, confidence=candidate.confidence / rest) for candidate in kept)
    return FuzzyMatch(kept, kept[0].confidence)
