"""`shunter eval` and `calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from shunter.catalog.files import write_together
from shunter.catalog.loader import load_catalog
from shunter.cli.console import note, warn
from shunter.cli.options import AsJson, CatalogFolder, CatalogName, SceneColumn, TextColumn
from shunter.errors import CatalogError, ShunterError
from shunter.messages import to_json
from shunter.settings import load_settings

commands = typer.Typer()


@commands.command("eval")
def evaluate(
    file: Annotated[Path, typer.Argument(help="Rows, with or without labels: CSV, XLSX or JSON Lines.")],
    folder: CatalogFolder,
    as_json: AsJson = False,
    html: Annotated[Path | None, typer.Option(help="Also write a report with charts to this file.")] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(help="An earlier catalogue. List the requests that moved, and exit 1 if worse beyond chance."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 if the error rate is over a budget beyond chance.")
    ] = False,
    text_column: TextColumn = "text",
    scene_column: SceneColumn = "scene",
) -> None:
    """Score a catalogue against labelled rows, under the gate that workers would use for such traffic.

    With --json, shares run from 0 to 1, and a share of no rows is null. The keys include `coverage`, `error_rate` with
    its 95% `error_interval`, `top1`, `oos_recall`, `layers`, `reasons`, `scenes`, `confusions`, `missed`, `bad_rules`,
    `scene_budgets`, `llm`, `strict`, `tightened`, `shift` and `baseline`. Splitting a labelled row counts as wrong.

    For --baseline, a wrong route counts as five misses, and beyond chance is a paired test at 5%. So at least five
    requests must fare worse. A scene that you delete loses its rows: label them `none` if you mean that.
    """
    from shunter.catalog.rows import resolve_labels
    from shunter.cli.eval_output import show_figures, show_unlabelled
    from shunter.evaluation.evaluation_set import EvaluationSet
    from shunter.evaluation.report import render
    from shunter.evaluation.summary import breaks_budget
    from shunter.evaluation.traffic import check_unknown_labels, read_labelled
    from shunter.evaluation.traffic_shift import enough_unlabelled, summarise_as_served, summarise_unlabelled
    from shunter.llm.http_client import open_chat

    catalog = load_catalog(folder)
    old_catalog = load_catalog(baseline) if baseline else None
    settings = load_settings()
    try:
        written = read_labelled([file], text_column, scene_column)
        rows = resolve_labels(written, catalog)
    except CatalogError as error:
        needs_labels = html or baseline or strict or scene_column != "scene"
        rows = [] if needs_labels else enough_unlabelled(file, text_column)
        if not rows:
            raise
        warn(f"reading the requests without labels, because: {error}")
        unlabelled = summarise_unlabelled(EvaluationSet(catalog, rows, settings), settings)
        if as_json:
            typer.echo(to_json(unlabelled))
        else:
            show_unlabelled(unlabelled)
        return
    check_unknown_labels(rows, catalog)
    chat = open_chat(settings)
    evaluation = EvaluationSet(catalog, rows, settings, chat)
    if evaluation.gate.warning:
        warn(evaluation.gate.warning)
    old_evaluation = None
    if old_catalog:
        old_evaluation = EvaluationSet(old_catalog, resolve_labels(written, old_catalog), settings, chat)
    figures = summarise_as_served(evaluation, settings, old_evaluation)
    # First, since a pipe into `head` ends the command at the next print.
    if html:
        write_together({html: render(evaluation, figures)})
        note(f"Wrote {html}")
    if as_json:
        typer.echo(to_json(figures))
    else:
        show_figures(evaluation, figures)
    if (figures.baseline and figures.baseline.worse) or (strict and breaks_budget(figures)):
        raise typer.Exit(1)


@commands.command()
def calibrate(
    folder: CatalogFolder,
    files: Annotated[
        list[Path] | None, typer.Argument(help="Labelled real traffic. Default: the rows saved in the catalogue.")
    ] = None,
    max_error: Annotated[
        float | None, typer.Option(help="The share of routed requests that may be wrong. Saved in catalog.yaml.")
    ] = None,
    repo: Annotated[
        str | None,
        typer.Option(help="Instead, fit this repository's topologies: to FILES, or its history and outcomes."),
    ] = None,
    text_column: TextColumn = "text",
    scene_column: SceneColumn = "scene",
    name: CatalogName = None,
) -> None:
    """Fit the gate to labelled traffic, and certify its error budget if there are enough rows.

    The rows are saved as traffic.jsonl. To add to them, name that file too. No cut-off stops a pattern or keyword, so
    one that is wrong too often is named. Rows with nothing out of scope never loosen an estimated gate. With an LLM, a
    fifth of the rows are set aside to fit its weights, and nothing is saved if it does not answer.

    With --repo, the history is the last 2,000 commits of a full clone. A file has the columns `text`, `files`
    (separated by `;`), and `lines` or `topology`, oldest first.
    """
    from shunter.cli.eval_output import show_calibration
    from shunter.cli.learn_output import print_lesson
    from shunter.evaluation.figures import summarise
    from shunter.evaluation.traffic import read_traffic, saved_traffic
    from shunter.learning import calibrate as calibration
    from shunter.learning.learn import learn_and_save, rests_on_picked_rows
    from shunter.llm.http_client import open_chat

    catalog, settings = load_catalog(folder), load_settings(catalog_name=name)
    if repo is not None:
        from shunter.cli.selector_output import show_selector_fit
        from shunter.topology.training.calibrate import calibrate_selector
        from shunter.transport.outcomes import read_outcomes

        if max_error is not None:
            raise ShunterError("--max-error is the budget for routing to scenes, so it cannot go with --repo")
        outcomes = [] if files else read_outcomes(settings, repo)
        show_selector_fit(calibrate_selector(catalog, repo, settings, files or [], outcomes, text_column))
        return
    if max_error is not None:
        if not 0 < max_error < 1:
            raise ShunterError(f"--max-error is a share between 0 and 1, such as 0.05 for 5%, not {max_error:g}")
        catalog = catalog.model_copy(update={"config": catalog.config.model_copy(update={"max_error": max_error})})
    if not files and rests_on_picked_rows(catalog):
        print_lesson(learn_and_save(folder, [], settings, max_error))
        return
    rows = read_traffic(files, catalog, text_column, scene_column) if files else saved_traffic(catalog)
    found = calibration.calibrate(catalog, rows, settings, open_chat(settings))
    found.save(with_max_error=max_error is not None)
    show_calibration(found, summarise(found.evaluation, found.gate))
