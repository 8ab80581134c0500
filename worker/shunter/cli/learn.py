"""`shunter learn`."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from shunter.cli.console import note, out, warn
from shunter.cli.inputs import published_settings
from shunter.cli.options import CatalogFolder, CatalogName, RedisUrl, SceneColumn, TextColumn
from shunter.errors import CatalogError, ShunterError
from shunter.settings import Settings, load_settings

commands = typer.Typer()

EVERY = 3600


@commands.command()
def learn(
    catalog: CatalogFolder,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Labelled real requests. Default: the answers, corrections and verdicts that wait."),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep learning what waits, and publish it whenever that is safe.")
    ] = False,
    every: Annotated[
        float | None, typer.Option(min=0.1, max=604_800, help=f"Seconds between rounds of --follow. Default: {EVERY}.")
    ] = None,
    text_column: TextColumn = "text",
    scene_column: SceneColumn = "scene",
    name: CatalogName = None,
    redis_url: RedisUrl = None,
) -> None:
    """Learn the labels in files or, without any, all that wait. Labelled traffic sets the gate.

    A label in a file that looks like a typo stops the command. Another that names no scene counts as `none`, with a
    warning. A row that is already an example is left out. A file without labels saves a strict gate if its requests are
    unlike the examples. Each scene keeps its newest 200 verdicts.

    Under --follow, an audit has stalled once it has stood still for a day or run for 14, or the labels have doubled.
    """
    from shunter.catalog.loader import load_catalog
    from shunter.cli.learn_output import print_lesson
    from shunter.learning.learn import learn_and_save, learn_waiting
    from shunter.review.sheets.reading import for_catalog, read_labels
    from shunter.transport.connection import connect

    if follow and files:
        raise ShunterError("--follow learns from the live traffic; learn the files first, without it")
    if every and not follow:
        raise ShunterError("--every goes with --follow")
    if follow:
        _follow(catalog, load_settings(catalog_name=name, redis_url=redis_url), every or EVERY)
        return
    loaded = load_catalog(catalog)
    if files:
        try:
            labels = read_labels(files, text_column, scene_column)
        except CatalogError as error:
            if (
                len(files) > 1
                or scene_column != "scene"
                or not _learn_unlabelled(catalog, files[0], text_column, error)
            ):
                raise
        else:
            print_lesson(learn_and_save(catalog, for_catalog(labels, loaded), load_settings(catalog_name=name)))
        return
    settings = published_settings(name, redis_url)
    lesson = learn_waiting(catalog, settings, connect(settings))
    if lesson:
        print_lesson(lesson)
    else:
        out.print("Nothing new to learn: no answer, correction or LLM verdict is waiting.")


def _learn_unlabelled(folder: Path, file: Path, text_column: str, why: CatalogError) -> bool:
    """Learn what a file without labels can teach. Return False if it has too few requests for that."""
    from shunter.cli.eval_output import show_unlabelled
    from shunter.evaluation.traffic_shift import enough_unlabelled
    from shunter.learning.unlabelled import learn_unlabelled

    rows = enough_unlabelled(file, text_column)
    if not rows:
        return False
    warn(f"reading the requests without labels, because: {why}")
    figures, saved = learn_unlabelled(folder, rows, load_settings())
    show_unlabelled(figures)
    out.print("Saved the strict gate. `shunter publish` serves it." if saved else "Nothing was changed.")
    return True


def _follow(folder: Path, settings: Settings, every: float) -> None:
    from shunter.catalog.loader import load_catalog
    from shunter.learning.follow import Follower
    from shunter.serving.status_facts import round_line
    from shunter.transport.connection import connect

    load_catalog(folder)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    note(f"Learning every {every:g} s. Ctrl-C stops.")
    with suppress(KeyboardInterrupt):
        for done in Follower(folder, settings, connect(settings), every).follow():
            out.print(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {round_line(done)}", soft_wrap=True)
