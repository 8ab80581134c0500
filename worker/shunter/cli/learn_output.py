"""The output of `shunter learn`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.table import Table

from shunter.catalog.model import Row
from shunter.cli.console import out
from shunter.evaluation.summary import budget, percent
from shunter.labels.provenance import CLARIFIED, uses
from shunter.learning.forecast import Estimate
from shunter.learning.judge import Scores
from shunter.learning.learn import Lesson
from shunter.learning.revision import Revision
from shunter.learning.trial import Trial
from shunter.text import counted, printable


def print_lesson(lesson: Lesson) -> None:
    if lesson.trial:
        out.print(_trial_table(lesson.trial))
        out.print("\n".join([*_on_trial(lesson.trial), ""]), soft_wrap=True)
    if lesson.before and lesson.after:
        out.print(_figures_table(lesson.before, lesson.after))
        out.print("Each row was scored by a router that had not learned it.\n")
    out.print("\n".join(_outcome(lesson)), soft_wrap=True)


def new_scenes(revision: Revision) -> Iterator[str]:
    """Yield a sentence on each scene that the revision makes."""
    for name, scene in revision.catalog.by_name.items():
        if name not in revision.original.by_name:
            examples = counted(len(scene.examples), "example")
            yield printable(f"New scene {name}, with {examples}. Its queue is {scene.queue}.")


def _outcome(lesson: Lesson) -> Iterator[str]:
    revision = lesson.revision
    if lesson.after or not revision.changes_nothing:
        yield f"Learned {counted(len(revision.added), 'new row')}."
    elif not lesson.trial:
        yield "Nothing new to learn."
    yield from new_scenes(revision)
    if lesson.calibration:
        limit = budget(revision.catalog.config.max_error)
        yield f"The gate is estimated on this traffic for {limit} error. Any certificate has lapsed."
    elif lesson.after and revision.catalog.config.gate == "calibrated":
        yield "The rows are too few, or too alike, to set the gate."
    expected = lesson.expected
    if expected and expected != lesson.after:
        yield (
            "Picked rows are harder than most traffic. On the traffic that they were picked from, expect a coverage "
            f"of {percent(expected.coverage)} and an error rate of {percent(expected.error)} {_interval(expected)}."
        )
    yield from lesson.screening
    yield from lesson.notes
    if expected:
        yield expected.advice.text
    if lesson.calibration or not revision.changes_nothing:
        yield "`shunter publish` serves the result."


def _figures_table(before: Estimate, after: Estimate) -> Table:
    table = Table(f"On {counted(after.rows, 'labelled row')}", "Coverage", "Error rate", "", box=None, pad_edge=False)
    for name, figures in (("before", before), ("after", after)):
        table.add_row(name, percent(figures.coverage), percent(figures.error), _interval(figures))
    return table


def _interval(figures: Estimate) -> str:
    return f"(95% interval {'–'.join(map(percent, figures.error_interval))})" if figures.error_interval else ""


def _trial_table(trial: Trial) -> Table:
    rows = "labelled traffic" if trial.on_traffic else "cross-validated examples"
    columns = ["Top-1", "Routed within max_error"] if trial.on_traffic else ["Top-1"]
    table = Table(f"On {rows}", *columns, "", box=None, pad_edge=False)
    table.add_row("as it was", *_shares(trial.before))
    for one in trial.candidates:
        table.add_row(f"with {_row_counts(one.rows)}", *_shares(one.scores), "worse" if one.objection else "kept")
    return table


def _on_trial(trial: Trial) -> Iterator[str]:
    last = trial.candidates[-1]
    if last.objection:
        yield f"Nothing was learned from this batch, since {last.objection}. It still waits for `shunter review`."
        return
    yield f"Learned {_row_counts(last.rows)}."
    if not trial.on_traffic:
        yield "Examples are a weak check. Once `shunter learn FILE` has labelled traffic, that judges instead."


def _row_counts(rows: Sequence[Row]) -> str:
    kinds = Counter(map(_kind_of, rows))
    return " and ".join(counted(count, kind) for kind, count in sorted(kinds.items()))


def _kind_of(row: Row) -> str:
    if row.source == CLARIFIED:
        return "clarified request"
    return "correction" if uses(row.source).by_person else "LLM verdict"


def _shares(scores: Scores) -> list[str]:
    counts = (count for count in (scores.first, scores.routed) if count is not None)
    return [f"{count:,} ({count / max(scores.in_scope, 1):.1%})" for count in counts]
