"""Formats decisions and plans for the terminal."""

import json
import shlex
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from shunter.messages import DIMENSIONS, Budget, Decision, Plan, Topology
from shunter.plans.control import asked_budget
from shunter.plans.state import PlanRun, StepRun
from shunter.text import printable
from shunter.transport.history_record import HistoryRecord

_LAYER_STYLES = {"fallback": "yellow", "composite": "magenta", "llm": "cyan"}
_NAMES_SHOWN, _FILES_PER_STEP = 8, 3
# A bar for one component of the complexity vector stops at this length.
_MAX_BAR_WIDTH = 24
_COMPONENTS = {
    "d_dep": "dependency chain",
    "n_f": "files",
    "n_s": "symbols",
    "h_t": "tree depth",
    "rho_x": "edges across modules",
}


def outcome(decision: Decision) -> Text:
    """Return where a decision went, in a few words."""
    if decision.layer == "composite" and decision.plan:
        words = " + ".join(step.scene or "fallback" for step in decision.plan.steps)
    elif decision.scene is None:
        words = f"{decision.queue} ({decision.reason})"
    else:
        words = f"{decision.queue} ({decision.topology.name})" if decision.topology else str(decision.queue)
    return Text(printable(words), _LAYER_STYLES.get(decision.layer, "green"))


def draw_table(decisions: Iterable[Decision]) -> Table:
    """Return a table with one row for each decision."""
    table = _table("Request", "Goes to", "Layer", "Confidence")
    for decision in decisions:
        cells = (decision.layer, _percent(decision.confidence))
        table.add_row(Text(printable(decision.read or decision.text, 160)), outcome(decision), *cells)
    return table


def draw_line(decision: Decision) -> Text:
    """Return a decision as one line."""
    return Text.assemble(
        f"{decision.layer:<10}", outcome(decision), "  ", (printable(decision.read or decision.text, 100), "dim")
    )


def draw_record(record: HistoryRecord) -> Text:
    """Return a record of the history: what happened and, on a second line, why."""
    start = Text.assemble((local_time(record.time), "dim"), f"  {printable(record.id)}  ")
    if record.event == "plan_ended":
        ending = ", ".join(filter(None, [f"plan {record.status}", f"{record.tokens or 0:,} tokens", record.cause]))
        return start.append(printable(ending), "green" if record.status == "done" else "yellow")
    if record.event == "rerouted":
        part = f"step {record.step} " if record.step else ""
        start.append(printable(f"{part}rerouted from {record.rerouted_from[-1] or 'fallback'} to") + " ")
    where = record.queue or " + ".join(step.scene or "fallback" for step in record.steps)
    start.append(printable(where), _LAYER_STYLES.get(record.layer, "green"))
    scores = ", ".join(f"{candidate.scene} {candidate.confidence:.2f}" for candidate in record.candidates)
    layer = f"{record.layer} {_percent(record.confidence)}".strip()
    why = (layer, record.reason, record.detail, record.question, record.rule, record.topology, *record.flags, scores)
    start.append(f"  {printable(record.text, 100)}\n    ")
    return start.append(printable("; ".join(filter(None, why))), "dim")


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def draw_decision(decision: Decision) -> RenderableType:
    """Return a decision in full, with its candidates, topology and plan."""
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold")
    facts.add_column(overflow="fold")
    facts.add_row("Goes to", outcome(decision))
    named = {
        "Scene": decision.scene,
        "Layer": decision.layer + (f": {decision.detail}" if decision.detail else ""),
        "Confidence": _percent(decision.confidence),
        "Rule": decision.rule,
        "Read": printable(decision.read or "", 300),
        "Flags": ", ".join(decision.flags),
    }
    for name, value in named.items():
        if value:
            facts.add_row(name, Text(printable(value)))
    for rank, candidate in enumerate(decision.candidates):
        like = f'like "{candidate.nearest}"' if candidate.nearest else ""
        score = f"{printable(candidate.scene)} (score {candidate.confidence:.2f})"
        line = Text.assemble(score, (f"  {printable(like, 90)}", "dim"))
        facts.add_row("" if rank else "Candidates", line)
    if decision.topology:
        _add_topology(facts, decision.topology)
    return Group(facts, "", _draw_plan(decision.plan)) if decision.plan else facts


def draw_run(run: PlanRun) -> RenderableType:
    """Return the state of a plan, with one row for each step."""
    ladder = [*run.escalations, run.decision.topology.name] if run.decision.topology else []
    heading = ", ".join(filter(None, [f"Plan {run.id}: {run.status}", " → ".join(ladder), run.cause]))
    table = _table("Step", "Queue", "After", "Status", "Attempts", "Tokens", "Note")
    for state in run.steps:
        step, tokens = state.step, f"{state.spent.tokens:,}/{state.budget.tokens:,}"
        status = "queued" if state.queued else state.status
        cells = (step.id, state.destination.queue, ", ".join(step.after), status, str(state.attempt), tokens)
        table.add_row(*(Text(printable(cell, 120)) for cell in (*cells, _latest_note(state))))
    spent = ", ".join(f"{name} {_amount(run.spent, name)}/{_amount(run.budget, name)}" for name in DIMENSIONS)
    request = ": ".join(filter(None, [run.decision.subject, run.decision.text]))
    lines = [Text(printable(heading), "bold"), Text(printable(request, 160))]
    if run.status == "awaiting_approval":
        asked = asked_budget(run)
        amounts = " and ".join(f"{amount:,} {name}" for name, amount in asked.items())
        command = shlex.join(["shunter", "approve", run.id, "--budget", json.dumps(asked)])
        lines.append(Text(f"It asks for {amounts}. Cancel it, or run:\n{printable(command)}", "yellow"))
    return Group(*lines, table, Text(f"Spent: {spent}", "dim"))


def _latest_note(state: StepRun) -> str:
    """Return a running step's last progress note with its age, and otherwise why the step last failed."""
    if state.status == "running" and state.progress_at and state.progress_at >= state.released:
        return f"{time.time() - state.progress_at:,.0f} s ago: {state.progress}"
    return state.cause or (f"sent back: {state.rework}" if state.rework else "")


def _add_topology(facts: Table, topology: Topology) -> None:
    shape = f" ({topology.shape})" if topology.name == "MULTIAGENT" else ""
    facts.add_row(
        "Topology", Text(f"{topology.name}{shape}, {_percent(topology.confidence)}. {printable(topology.why)}")
    )
    if not topology.files:
        return
    for row, (name, value) in enumerate(asdict(topology.vector).items()):
        bar = "▇" * min(round(value * _MAX_BAR_WIDTH if name == "rho_x" else value), _MAX_BAR_WIDTH)
        line = Text.assemble(f"{name:<6}", (f"{_COMPONENTS[name]:<22}", "dim"), f"{value:>6,g} ", (bar, "blue"))
        facts.add_row("" if row else "Vector", line)
    facts.add_row("Files" if topology.settled else "Likely files", _listed(topology.files, _NAMES_SHOWN))
    if topology.commit:
        facts.add_row("Commit", Text(printable(topology.commit)))


def _draw_plan(plan: Plan) -> RenderableType:
    table = _table("Step", "Scene", "After", "Work", "Tokens", "Seconds")
    for step in plan.steps:
        budget = step.contract.budget if step.contract else Budget()
        work = _listed(step.files, _FILES_PER_STEP) if step.files else Text(printable(step.text, 120))
        names = (Text(printable(step.id)), Text(printable(step.scene or "fallback")), _listed(step.after, _NAMES_SHOWN))
        table.add_row(*names, work, _amount(budget, "tokens"), _amount(budget, "seconds"))
    amounts = ", ".join(f"{name} {_amount(plan.budget, name)}" for name in DIMENSIONS)
    return Group(table, Text(f"Budget: {amounts}", "dim"))


def _listed(names: Sequence[str], shown: int) -> Text:
    more = [f"and {len(names) - shown} more"] * (len(names) > shown)
    return Text("\n".join([*map(printable, names[:shown]), *more]))


def _table(*headers: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    return table


def _percent(probability: float | None) -> str:
    return "" if probability is None else f"{min(probability, 0.999):.1%}"


def _amount(budget: Budget, dimension: str) -> str:
    return f"{getattr(budget, dimension):,.0f}"
