"""The output of `shunter learn`."""

from collections import Counter

from rich.table import Table

from shunter.cli.console import out
from shunter.evaluation.summary import budget, percent
from shunter.learning.baseline import BaselineScores
from shunter.learning.distil import Attempt, LearningResult
from shunter.learning.labelled import LabelsLearned
from shunter.text import counted


def print_labels_learned(result: LabelsLearned) -> None:
    table = Table(
        f"On {counted(result.after.rows, 'labelled row')}", "Coverage", "Error rate", "", box=None, pad_edge=False
    )
    for name, figures in (("before", result.before), ("after", result.after)):
        interval = f"(95% interval {'–'.join(map(percent, figures.error_interval))})" if figures.error_interval else ""
        table.add_row(name, percent(figures.coverage), percent(figures.error), interval)
    out.print(table)
    lines = [
        "",
        f"Learned {counted(result.new_rows, 'new row')}. Each row was scored by a router that had not learned it.",
    ]
    limit = budget(result.gate.max_error)
    if result.calibration:
        lines.append(f"The gate is estimated on this traffic for {limit} error, not certified.")
    else:
        lines.append("The rows are too few, or too alike, to set the gate. It is still only estimated, not certified.")
    lines += [*result.notes, result.after.advice.text, "`shunter publish` serves the result."]
    out.print("\n".join(lines), soft_wrap=True)


def print_distillation(result: LearningResult) -> None:
    rows = "labelled traffic" if result.on_traffic else "cross-validated examples"
    table = Table(f"On {rows}", "Top-1", "Routed within max_error", "", box=None, pad_edge=False)
    table.add_row("as it was", *_shares(result.before))
    for attempt in result.attempts:
        table.add_row(f"with {_row_counts(attempt)}", *_shares(attempt.scores), "kept" if attempt.kept else "worse")
    out.print(table)
    out.print(_outcome(result), soft_wrap=True)


def _outcome(result: LearningResult) -> str:
    if not result.attempts[-1].kept:
        return "Nothing was learned or changed. The requests still wait: `shunter review` lets you pick among them."
    gate = (
        "Any certificate has lapsed: the gate is now estimated from the same traffic, until `shunter calibrate`."
        if result.on_traffic
        else "Examples are a weak check. Once `shunter learn FILE` has labelled traffic, that judges instead."
    )
    return f"Learned {_row_counts(result.attempts[-1])}. `shunter publish` serves the result.\n{gate}"


def _row_counts(attempt: Attempt) -> str:
    sources = Counter("LLM verdict" if row.source == "llm" else "correction" for row in attempt.rows)
    return " and ".join(counted(count, source) for source, count in sorted(sources.items()))


def _shares(scores: BaselineScores) -> list[str]:
    return [f"{count:,} ({count / max(scores.in_scope, 1):.1%})" for count in (scores.first, scores.routed)]
