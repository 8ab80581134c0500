"""The sentences that describe an evaluation, shared by the terminal output and the HTML report."""

from dataclasses import dataclass
from typing import Literal

from shunter.encoders.tuned import tuned_folder
from shunter.evaluation.comparison import COSTS, Comparison
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.figures import Figures
from shunter.evaluation.traffic import load_traffic
from shunter.evaluation.units import independent_units
from shunter.layers.fuzzy.shift import TrafficShift
from shunter.text import counted, printable, quoted


@dataclass(frozen=True, slots=True)
class Headline:
    name: str
    value: str
    meaning: str


@dataclass(frozen=True, slots=True)
class BudgetStatus:
    """Whether the error rate is within the budget, over it, or still open, and a sentence that says so."""

    tone: Literal["within", "open", "over"]
    text: str


def percent(share: float | None) -> str:
    """Format a share as a percentage. Only exactly 0 and 1 are shown as 0% and 100%."""
    if share is None:
        return "n/a"
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def budget(max_error: float) -> str:
    return f"{max_error * 100:g}%"


def heading(figures: Figures) -> str:
    rows = f"{counted(figures.rows, 'row')}, {figures.rows - figures.in_scope:,} out of scope"
    if figures.strict:
        return f"{rows}, against a strict gate for {budget(figures.max_error)} error"
    basis = " on labelled traffic" if figures.gate == "estimated" and figures.labelled_rows else ""
    gate = (
        "a fixed gate"
        if figures.gate == "fixed"
        else f"a gate {figures.gate}{basis} for {budget(figures.max_error)} error"
    )
    return f"{rows}, against {gate}"


def headlines(figures: Figures) -> list[Headline]:
    errors = f"of {figures.routed:,} routed requests go wrong"
    if figures.error_interval:
        errors += f" (95% interval {'–'.join(map(percent, figures.error_interval))})"
    return [
        Headline("Coverage", percent(figures.coverage), "of in-scope requests reach their scene"),
        Headline("Error rate", percent(figures.error_rate), errors),
        Headline("Top-1", percent(figures.top1), "of in-scope requests would reach their scene with no gate"),
        Headline("Out-of-scope recall", percent(figures.oos_recall), "of out-of-scope requests fall back"),
    ]


def budget_status(figures: Figures) -> BudgetStatus:
    limit = f"the budget of {budget(figures.max_error)}"
    if figures.error_rate is None or figures.error_interval is None:
        return BudgetStatus("open", "No row was routed, so there is no error rate to hold against the budget.")
    low, high = figures.error_interval
    if high <= figures.max_error:
        return BudgetStatus("within", f"The error rate is within {limit}, and so is its whole interval.")
    if figures.error_rate <= figures.max_error:
        rows = counted(figures.routed, "routed row")
        return BudgetStatus("open", f"With {rows}, the error rate may be as high as {percent(high)}, against {limit}.")
    fix = "Set `gate: calibrated` and run" if figures.gate == "fixed" else "Run"
    advice = f"{fix} `shunter learn` or `shunter calibrate` on traffic like this."
    if low <= figures.max_error:
        return BudgetStatus("open", f"The error rate is over {limit}, by no more than chance could explain. {advice}")
    return BudgetStatus("over", f"The error rate is over {limit}. {advice}")


def scene_budget_statuses(figures: Figures) -> list[BudgetStatus]:
    """Return the status of each scene that has a budget of its own."""
    found = []
    for scene in figures.scene_budgets:
        name = f"The scene {printable(scene.scene)}"
        limit = f"its own budget of {budget(scene.max_error)}"
        wrong = f"{scene.wrong:,} of {counted(scene.routed, 'request')} routed to it went wrong"
        if scene.status == "open":
            found.append(BudgetStatus("open", f"{name} has too few rows to hold against {limit}: {wrong}."))
        else:
            found.append(BudgetStatus(scene.status, f"{name} is {scene.status} {limit}: {wrong}."))
    return found


def breaks_budget(figures: Figures) -> bool:
    """Return whether the error rate is over the budget beyond chance, in all or for a scene that has its own."""
    return any(status.tone == "over" for status in (budget_status(figures), *scene_budget_statuses(figures)))


def comparison_sentence(comparison: Comparison) -> str:
    """Say how a catalogue differs from its baseline, and whether it is worse."""
    if not comparison.moved:
        return "No request moved: every row goes where the baseline sends it."
    changes = ", ".join(f"{name} {comparison.before[name]:,} to {count:,}" for name, count in comparison.after.items())
    verdict = "worse than the baseline beyond chance" if comparison.worse else "not shown to be worse than the baseline"
    return (
        f"{counted(len(comparison.moved), 'request')} moved: {changes}. "
        f"Counting a wrong route as {COSTS['wrong']} misses, the catalogue is {verdict} (p = {comparison.p_value:.3f})."
    )


def llm_sentence(figures: Figures) -> str | None:
    """Say what the LLM adds and what it costs, if there is one."""
    llm = figures.llm
    if llm is None:
        return None
    return (
        f"Without the LLM, coverage would be {percent(llm.coverage_without)} and the error rate "
        f"{percent(llm.error_rate_without)}. It was asked about {percent(llm.asked / figures.rows)} of the rows, which "
        f"took {counted(llm.calls, 'call')}, {llm.prompt_tokens:,} prompt tokens and {llm.completion_tokens:,} "
        "completion tokens."
    )


def error_sources(figures: Figures) -> list[str]:
    """Return a sentence for each cause of errors that no cut-off can stop: bad rules and needless splitting."""
    found = [
        f"The {printable(bad.rule, 90)} of scene {printable(bad.scene)} breaks the budget: it is wrong on "
        f"{bad.wrong:,} of {counted(bad.rows, 'row')}, such as {quoted(bad.example)}. Narrow it or remove it."
        for bad in figures.bad_rules[:5]
    ]
    split = figures.layers["composite"].rows
    if split > figures.max_error * figures.routed / 2:
        found.append(
            f"Splitting broke up {counted(split, 'row')} with one label, which uses over half of the budget. "
            "If your messages hold one request each, set `split: false`."
        )
    return found


def caveats(evaluation: EvaluationSet, figures: Figures) -> list[str]:
    """Return a sentence for each limit on how far the figures can be trusted."""
    found = [shift_sentence(figures.shift)] if figures.shift and figures.shift.unlike else []
    found += filter(None, [figures.tightened, figures.language_warning, llm_sentence(figures)])
    if figures.cross_validated:
        untuned = ", and with the encoder as it was before `tune`" if tuned_folder(evaluation.catalog) else ""
        found.append(
            f"Cross-validated {counted(figures.cross_validated, 'row')} that the catalogue was fitted on: "
            f"each was routed by a router fitted without it{untuned}."
        )
    traffic = set(independent_units(load_traffic(evaluation.catalog.folder)))
    if figures.gate != "fixed" and (reused := sum(unit in traffic for unit in evaluation.units)):
        found.append(f"The gate was calibrated on {reused:,} of these rows, so new traffic may fare a little worse.")
    if figures.conversations:
        found.append(
            f"Read {counted(figures.conversations, 'conversation')} in order. The rates count turns, and the interval "
            "counts each conversation once."
        )
        if evaluation.gate.lacks_conversations and figures.gate == "estimated":
            found.append("The certificate does not cover conversations. Run `shunter calibrate` on some to get one.")
    if figures.repeats:
        found.append(f"Found {counted(figures.repeats, 'repeat')}: they count in the rates, but not as new evidence.")
    if figures.in_scope == figures.rows:
        found.append("No row is out of scope, so nothing here shows what becomes of such requests. Label some `none`.")
    return found


def shift_sentence(shift: TrafficShift | None) -> str:
    """Return a sentence on how unlike the rows are to the catalogue's own."""
    if shift is None:
        return "There are too few distinct new requests, or too few examples, to compare the two."
    if shift.unlike:
        return f"Warning: {shift.warning}."
    return f"The AUC against the catalogue's {shift.compared_with} is {shift.auc:.2f}, which calls for no warning."


def scene_or(scene: str | None, otherwise: str) -> str:
    return f"({otherwise})" if scene is None else printable(scene, 40)
