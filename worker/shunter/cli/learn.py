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
        typer.Argument(help="Labelled real requests. Default: the LLM's verdicts and users' corrections in Redis."),
    ] = None,
    text_column: TextColumn = "text",
    scene_column: SceneColumn = "scene",
    name: CatalogName = None,
    redis_url: RedisUrl = None,
) -> None:
    """Learn from labelled traffic and set the gate on it, or learn the verdicts and corrections that wait."""
    from shunter.catalog.loader import load_catalog
    from shunter.cli.learn_output import print_distillation, print_labels_learned
    from shunter.learning.distil import distil
    from shunter.learning.labelled import learn_labels, read_labels
    from shunter.transport.connection import connect
    from shunter.transport.traffic_sample import TrafficSample

    loaded = load_catalog(catalog)
    settings = load_settings(catalog_name=name) if files else published_settings(name, redis_url)
    if files:
        learned = learn_labels(loaded, read_labels(files, loaded, text_column, scene_column), settings)
        learned.save()
        print_labels_learned(learned)
    elif result := distil(loaded, TrafficSample(connect(settings), settings), settings):
        print_distillation(result)
    else:
        out.print("Nothing new to learn: no LLM verdict or correction is waiting.")
