"""What `shunter eval` and `shunter calibrate` print."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from shunter.cli.console import out
from shunter.compile.saved_calibration import CALIBRATION_FILE
from shunter.evaluation.comparison import Comparison, Route
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.figures import Figures
from shunter.evaluation.summary import (
    budget,
    budget_status,
    caveats,
    comparison_sentence,
    error_sources,
    heading,
    headlines,
    percent,
    scene_budget_statuses,
    scene_or,
    shift_sentence,
)
from shunter.evaluation.traffic import TRAFFIC_FILE
from shunter.evaluation.traffic_shift import UnlabelledFigures
from shunter.learning.calibrate import CalibrationResult
from shunter.learning.certify import Certification
from shunter.learning.fixed_sequence import MOST_ROWS
from shunter.text import counted, printable

_SHOWN = 8
_MOVES_SHOWN = 100
_NUMBERS = {"Rows", "Share", "Wrong", "Top-1", "Coverage", "Precision"}
_COLOURS = {"within": "green", "open": "yellow", "over": "red"}


def show_figures(evaluation: EvaluationSet, figures: Figures) -> None:
    out.print(heading(figures), style="bold")
    _show_headlines(figures)
    for verdict in (budget_status(figures), *scene_budget_statuses(figures)):
        _say(verdict.text, _COLOURS[verdict.tone])
    _show_remarks(evaluation, figures)
    if figures.baseline:
        _show_comparison(figures.baseline)
    else:
        _show_details(figures)
    _say("\nFor every scene and row, add --html report.html or --json.", "dim")


def show_unlabelled(figures: UnlabelledFigures) -> None:
    routed = percent(figures.routed / figures.rows)
    _say(f"Of {counted(figures.rows, 'request')}, {routed} are routed. How many rightly takes labels to tell.", "bold")
    _say(shift_sentence(figures.shift), "yellow" if figures.shift and figures.shift.unlike else None)
    for sentence in filter(None, [figures.tightened, figures.language_warning]):
        _say(sentence)


def show_calibration(calibration: CalibrationResult, figures: Figures) -> None:
    limit = budget(calibration.gate.max_error)
    if calibration.gate.status == "certified":
        _say(f"The gate is certified for {limit} error.", "bold green")
        _say(_certificate(calibration.attempt, limit))
    else:
        _say(f"The gate is estimated for {limit} error from these rows, with no certificate.", "bold yellow")
        _say("\n".join(_shortfall(calibration, figures.rows, limit)))
    if calibration.gate.llm_cutoff >= 1:
        _say("The LLM adds nothing within the budget, so it does not decide and will not be called.")
    _show_headlines(figures)
    _show_remarks(calibration.evaluation, figures)
    _say(f"\nSaved {CALIBRATION_FILE} and {TRAFFIC_FILE} in the catalogue. `shunter publish` updates running workers.")


def _certificate(attempt: Certification, limit: str) -> str:
    aside = f"; {len(attempt.set_aside):,} more chose its other settings" if attempt.set_aside else ""
    return (
        f"With 95% confidence, at most {limit} of routed requests go wrong on traffic like this. "
        f"The certificate rests on {counted(len(attempt.certifying), 'distinct row')}{aside}."
    )


def _shortfall(calibration: CalibrationResult, rows: int, limit: str) -> Iterator[str]:
    attempt = calibration.attempt
    if len(attempt.certifying) < rows:
        barred = "rows set aside to choose, " * bool(attempt.set_aside) + "repeats and the catalogue's own examples"
        yield f"{len(attempt.certifying):,} of {counted(rows, 'row')} can count for a certificate ({barred} cannot)."
    if tightest := calibration.tightest_budget():
        yield f"These rows can certify a max_error of {budget(tightest)} now: add --max-error {tightest:g}."
    elif attempt.certifying:
        yield "These rows can certify no max_error yet."
    else:
        yield "To certify from one file, keep some of it out of the catalogue with `shunter import --holdout`."
    if lacking := calibration.rows_lacking():
        more = counted(lacking, "more labelled row")
        yield f"To certify {limit} takes about {more} of real traffic, if those fare as well as these."
    else:
        yield f"To certify {limit} takes over {MOST_ROWS:,} labelled rows, if it can be done at all."
    yield "`shunter learn` on these rows would also improve the router, and sets an estimated gate."


def _show_headlines(figures: Figures) -> None:
    table = Table(Column(no_wrap=True), Column(justify="right", style="bold", no_wrap=True), Column(), box=None)
    for headline in headlines(figures):
        table.add_row(headline.name, headline.value, headline.meaning)
    out.print(table, "")


def _show_remarks(evaluation: EvaluationSet, figures: Figures) -> None:
    for source in error_sources(figures):
        _say(source, "red")
    for caveat in caveats(evaluation, figures):
        _say(caveat)


def _show_details(figures: Figures) -> None:
    layers = (
        (name, f"{one.rows:,}", percent(one.share), f"{one.wrong:,}" if name != "fallback" else "")
        for name, one in figures.layers.items()
        if one.rows
    )
    _show_table("Who decided", ("Layer", "Rows", "Share", "Wrong"), layers)
    scenes = (
        (printable(one.scene, 40), f"{one.rows:,}", percent(one.top1), percent(one.coverage), percent(one.precision))
        for one in figures.scenes
    )
    _show_table("Scenes that lose most rows", ("Scene", "Rows", "Top-1", "Coverage", "Precision"), scenes)
    confusions = (
        (scene_or(one.expected, "none"), scene_or(one.got, "split"), f"{one.rows:,}", printable(one.example, 60))
        for one in figures.confusions
    )
    _show_table("Worst confusions", ("Label", "Routed to", "Rows", "For example"), confusions)
    missed = (
        (printable(one.text, 60), scene_or(one.expected, "none"), scene_or(one.got, one.reason or "split"))
        for one in figures.missed
    )
    _show_table("Missed rows", ("Request", "Label", "Routed to"), missed)


def _show_comparison(comparison: Comparison) -> None:
    moves = (
        (printable(one.text, 60), scene_or(one.expected, "none"), _route(one.before), _route(one.after))
        for one in comparison.moved
    )
    _show_table("Requests that moved", ("Request", "Label", "Before", "After"), moves, _MOVES_SHOWN)
    _say("\n" + comparison_sentence(comparison), "bold red" if comparison.worse else "bold green")


def _route(route: Route) -> str:
    return f"{route.result}: {scene_or(route.scene, route.layer)}"


def _show_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]], most: int = _SHOWN) -> None:
    lines = list(rows)
    if not lines:
        return
    columns = [Column(heading, justify="right" if heading in _NUMBERS else "left") for heading in headings]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for line in lines[:most]:
        table.add_row(*map(Text, line))
    _say(f"\n{title}" + (f" ({most} of {len(lines):,})" if len(lines) > most else ""), "bold")
    out.print(table)


def _say(text: str, style: str | None = None) -> None:
    out.print(text, style=style, soft_wrap=not out.is_terminal)
