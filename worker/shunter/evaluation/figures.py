"""The figures of an evaluation, as `shunter eval --json` prints them. A share of zero rows is None."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from shunter.evaluation.bounds import interval
from shunter.evaluation.comparison import Comparison
from shunter.evaluation.evaluation_set import EvaluationSet, Outcome
from shunter.evaluation.units import row_worth
from shunter.layers.fuzzy.shift import TrafficShift
from shunter.layers.gate import HELD_BACK, Gate, StrictCause
from shunter.layers.tightening import describe


@dataclass(frozen=True, slots=True)
class LayerFigures:
    rows: int
    share: float
    wrong: int


@dataclass(frozen=True, slots=True)
class SceneFigures:
    """`rows` carry the scene's label. `received` were routed to it, and `precision` is the share that belonged."""

    scene: str
    rows: int
    top1: float | None
    coverage: float | None
    received: int
    precision: float | None


@dataclass(frozen=True, slots=True)
class SceneBudget:
    """The routes to a scene that has a budget of its own. It is `open` while that lies inside `error_interval`."""

    scene: str
    max_error: float
    routed: int
    wrong: int
    error_interval: tuple[float, float]
    status: Literal["within", "open", "over"]


@dataclass(frozen=True, slots=True)
class LlmFigures:
    """The rows that the LLM was `asked` about, what its answers cost, and the figures of the router without it."""

    asked: int
    calls: int
    prompt_tokens: int
    completion_tokens: int
    coverage_without: float | None
    error_rate_without: float | None


@dataclass(frozen=True, slots=True)
class Confusion:
    """Rows labelled `expected` that were routed to `got`, which is None if they were split."""

    expected: str | None
    got: str | None
    rows: int
    example: str


@dataclass(frozen=True, slots=True)
class BadRule:
    """A pattern or keyword that is wrong more often than `max_error` allows."""

    scene: str
    rule: str
    rows: int
    wrong: int
    example: str


@dataclass(frozen=True, slots=True)
class Miss:
    """A row that was routed wrongly, or that has a scene and fell back."""

    text: str
    expected: str | None
    got: str | None
    layer: str
    reason: str | None
    best: str | None
    confidence: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    v: int = 1
    catalog: str
    gate: Literal["fixed", "estimated", "certified"]
    max_error: float
    rows: int
    in_scope: int
    cross_validated: int
    repeats: int
    conversations: int = 0
    routed: int
    wrong: int
    top1: float | None
    coverage: float | None
    error_rate: float | None
    error_interval: tuple[float, float] | None
    oos_recall: float | None
    layers: dict[str, LayerFigures]
    reasons: dict[str, int]
    scenes: list[SceneFigures]
    confusions: list[Confusion]
    bad_rules: list[BadRule]
    missed: list[Miss]
    labelled_rows: int = 0
    shift: TrafficShift | None = None
    strict: StrictCause | None = None
    tightened: str | None = None
    language_warning: str | None = None
    scene_budgets: tuple[SceneBudget, ...] = ()
    llm: LlmFigures | None = None
    baseline: Comparison | None = None


def summarise(evaluation: EvaluationSet, gate: Gate | None = None) -> Figures:
    """Return the figures under `gate`, by default the one in force."""
    gate = gate or evaluation.gate
    outcomes, guesses = evaluation.outcomes(gate), evaluation.best_guesses()
    in_scope = [(outcome, guess) for outcome, guess in zip(outcomes, guesses, strict=True) if outcome.row.scene]
    errors = [outcome.wrong for outcome in outcomes if outcome.routed]
    alone = [unit for unit, row in zip(evaluation.units, evaluation.rows, strict=True) if not row.conversation]
    return Figures(
        catalog=evaluation.version,
        gate="estimated" if evaluation.conversations and gate.lacks_conversations else gate.status,
        max_error=gate.max_error,
        rows=len(outcomes),
        in_scope=len(in_scope),
        cross_validated=len(evaluation.cross_validated),
        repeats=len(alone) - len(set(alone)),
        conversations=len(evaluation.conversations),
        routed=len(errors),
        wrong=sum(errors),
        top1=_share([guess == outcome.row.scene for outcome, guess in in_scope]),
        coverage=_share([outcome.right for outcome, _ in in_scope]),
        error_rate=_share(errors),
        error_interval=_error_interval(evaluation, outcomes),
        oos_recall=_share([not outcome.routed for outcome in outcomes if outcome.row.scene is None]),
        layers=_layers(outcomes),
        reasons=dict(Counter(str(one.decision.reason) for one in outcomes if not one.routed).most_common()),
        scenes=_scenes(outcomes, guesses),
        confusions=_confusions(outcomes),
        bad_rules=_bad_rules(outcomes, gate.max_error),
        missed=_missed(evaluation, gate, outcomes),
        labelled_rows=gate.labelled_rows,
        strict=gate.strict,
        tightened=describe_gate(gate, outcomes),
        scene_budgets=tuple(_scene_budget(outcomes, *own) for own in evaluation.catalog.scene_budgets.items()),
        llm=_llm_figures(evaluation, gate, outcomes),
    )


def describe_gate(gate: Gate, outcomes: Sequence[Outcome]) -> str | None:
    """Say how the gate is tightened and how many of the rows that holds back, or return None if it is not."""
    return describe(gate, _share([outcome.decision.detail == HELD_BACK for outcome in outcomes]))


def _scene_budget(outcomes: list[Outcome], scene: str, max_error: float) -> SceneBudget:
    errors = [outcome.wrong for outcome in outcomes if outcome.decision.scene == scene]
    low, high = interval(sum(errors), len(errors))
    budget = SceneBudget(scene, max_error, len(errors), sum(errors), (low, high), "open")
    if low > max_error:
        return replace(budget, status="over")
    if high <= max_error:
        return replace(budget, status="within")
    return budget


def _llm_figures(evaluation: EvaluationSet, gate: Gate, outcomes: list[Outcome]) -> LlmFigures | None:
    if evaluation.chat is None:
        return None
    without = evaluation.outcomes(gate.without_llm())
    decisions = [outcome.decision for outcome in outcomes]
    completions = evaluation.chat.completions
    return LlmFigures(
        asked=sum(one.llm is not None or one.reason in ("llm_invalid", "llm_unavailable") for one in decisions),
        calls=len(completions),
        prompt_tokens=sum(one.prompt_tokens for one in completions),
        completion_tokens=sum(one.completion_tokens for one in completions),
        coverage_without=_share([outcome.right for outcome in without if outcome.row.scene]),
        error_rate_without=_share([outcome.wrong for outcome in without if outcome.routed]),
    )


def _share(flags: Sequence[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None


def _error_interval(evaluation: EvaluationSet, outcomes: list[Outcome]) -> tuple[float, float] | None:
    """Return the error rate's 95% interval. It counts repeats, and the turns of a conversation, as one unit."""
    sizes = Counter(unit for unit, outcome in zip(evaluation.units, outcomes, strict=True) if outcome.routed)
    if not sizes:
        return None
    worth = row_worth(list(sizes.values()))
    return interval(sum(outcome.wrong for outcome in outcomes) * worth, sizes.total() * worth)


def _layers(outcomes: list[Outcome]) -> dict[str, LayerFigures]:
    rows = Counter(outcome.decision.layer for outcome in outcomes)
    wrong = Counter(outcome.decision.layer for outcome in outcomes if outcome.wrong)
    context = ["context"] if any(outcome.row.conversation for outcome in outcomes) else []
    order: tuple[str, ...] = ("exact", "fuzzy", *context, "keyword", "llm", "composite", "fallback")
    return {
        layer: LayerFigures(rows[layer], rows[layer] / len(outcomes), wrong[layer])
        for layer in dict.fromkeys([*order, *rows])
    }


def _scenes(outcomes: list[Outcome], guesses: list[str | None]) -> list[SceneFigures]:
    """Return each scene's figures, starting with the scene that loses most rows."""
    guessed, reached, received = defaultdict(list), defaultdict(list), defaultdict(list)
    for outcome, guess in zip(outcomes, guesses, strict=True):
        guessed[outcome.row.scene].append(guess == outcome.row.scene)
        reached[outcome.row.scene].append(outcome.right)
        received[outcome.decision.scene].append(outcome.right)
    names = sorted(filter(None, {*reached, *received}), key=lambda name: (-reached[name].count(False), name))
    return [
        SceneFigures(
            name,
            rows=len(reached[name]),
            top1=_share(guessed[name]),
            coverage=_share(reached[name]),
            received=len(received[name]),
            precision=_share(received[name]),
        )
        for name in names
    ]


def _confusions(outcomes: list[Outcome]) -> list[Confusion]:
    texts = defaultdict(list)
    for outcome in outcomes:
        if outcome.wrong:
            texts[outcome.row.scene, outcome.decision.scene].append(outcome.row.full_text)
    found = [Confusion(expected, got, len(rows), rows[0]) for (expected, got), rows in texts.items()]
    return sorted(found, key=lambda confusion: -confusion.rows)


def _bad_rules(outcomes: list[Outcome], max_error: float) -> list[BadRule]:
    hits = defaultdict(list)
    for outcome in outcomes:
        if outcome.decision.layer == "exact":
            hits[str(outcome.decision.scene), str(outcome.decision.detail)].append(outcome)
    found = []
    for (scene, rule), taken in hits.items():
        wrong = [outcome.row.full_text for outcome in taken if outcome.wrong]
        if len(wrong) > max_error * len(taken):
            found.append(BadRule(scene, rule, len(taken), len(wrong), wrong[0]))
    return sorted(found, key=lambda bad: -bad.wrong)


def _missed(evaluation: EvaluationSet, gate: Gate, outcomes: list[Outcome]) -> list[Miss]:
    """Return the wrong routings and then the in-scope fallbacks, each by falling confidence."""
    found = [
        Miss(
            row.full_text,
            row.scene,
            decision.scene,
            decision.layer,
            decision.reason,
            guess,
            gate.confidence(state.fuzzy),
        )
        for outcome, guess, state in zip(outcomes, evaluation.best_guesses(), evaluation.states, strict=True)
        for row, decision in [(outcome.row, outcome.decision)]
        if outcome.wrong or (row.scene and not outcome.routed)
    ]
    return sorted(found, key=lambda miss: (miss.layer == "fallback", miss.layer != "exact", -(miss.confidence or 0)))
