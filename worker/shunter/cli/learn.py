"""`shunter learn`."""

from pathlib import Path
from typing import Annotated

import typer

from shunter.cli.console import out
from shunter.cli.inputs import published_settings
from shunter.cli.options import CatalogFolder, CatalogName, RedisUrl, SceneColumn, TextColumn
from shunter.settings import load_settings

commands = typer.Typer()


@commands.command()
def learn(
    catalog: CatalogFolder,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Labelled real requests. Default: the answers, corrections and verdicts that wait."),
    ] = None,
    text_column: TextColumn = "text",
    scene_column: SceneColumn = "scene",
    name: CatalogName = None,
    redis_url: RedisUrl = None,
) -> None:
    """Learn the labels in files or, without any, all that wait. Labelled traffic sets the gate."""
    from shunter.catalog.loader import load_catalog
    from shunter.cli.learn_output import print_lesson
    from shunter.learning.label_files import for_catalog, read_labels
    from shunter.learning.learn import learn_and_save, learn_waiting
    from shunter.transport.connection import connect

    loaded = load_catalog(catalog)
    if files:
        labels = for_catalog(read_labels(files, text_column, scene_column), loaded)
        print_lesson(learn_and_save(catalog, labels, load_settings(catalog_name=name)))
        return
    settings = published_settings(name, redis_url)
    lesson = learn_waiting(catalog, settings, connect(settings))
    if lesson:
        print_lesson(lesson)
    else:
        out.print("Nothing new to learn: no answer, correction or LLM verdict is waiting.")
