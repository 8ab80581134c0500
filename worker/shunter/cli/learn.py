"""`shunter review` and `learn`."""

from pathlib import Path
from typing import Annotated

import typer

from shunter.cli.console import note, out
from shunter.cli.options import CatalogFolder, RedisUrl
from shunter.errors import ShunterError
from shunter.settings import load_settings

commands = typer.Typer()

SIMILARITY = 0.65


@commands.command()
def review(
    catalog: CatalogFolder,
    export: Annotated[Path | None, typer.Option(help="Write the clusters to an .xlsx, .csv or .jsonl file.")] = None,
    apply: Annotated[Path | None, typer.Option(help="Take the `scene` column of an exported file.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the clusters and ask nothing.")] = False,
    similarity: Annotated[float, typer.Option(min=0, max=1, help="Higher gives tighter clusters.")] = SIMILARITY,
    redis_url: RedisUrl = None,
) -> None:
    """Cluster unmatched traffic, and accept it into scenes or reject it."""
    from shunter.catalog.loader import load_catalog
    from shunter.cli.review_prompt import ask_for_labels, list_clusters, print_result
    from shunter.learning.review import Review
    from shunter.learning.sheet import check_target, read_sheet, write_sheet
    from shunter.transport.connection import connect
    from shunter.transport.traffic_sample import TrafficSample

    if bool(export) + bool(apply) + listing > 1:
        raise ShunterError("give only one of --export, --apply and --list")
    settings = load_settings(redis_url=redis_url)
    session = Review(load_catalog(catalog), settings)
    if apply:
        session.apply(read_sheet(apply))
        print_result(session)
        return
    if export:
        check_target(export)
    clusters = session.clusters(TrafficSample(connect(settings), settings), similarity)
    if not clusters:
        out.print("Nothing waits for review.")
    elif export:
        write_sheet(export, clusters)
        note(f"Wrote {export}. Fill in `scene` (`none` rejects, a new name makes a scene), then give it to --apply.")
    elif listing:
        list_clusters(clusters)
    else:
        ask_for_labels(session, clusters)
        print_result(session)


@commands.command()
def learn(catalog: CatalogFolder, redis_url: RedisUrl = None) -> None:
    """Teach the local model the LLM's verdicts and users' corrections, unless labelled traffic gets worse."""
    from shunter.catalog.loader import load_catalog
    from shunter.cli.learn_output import print_distillation
    from shunter.learning.distil import distil
    from shunter.transport.connection import connect
    from shunter.transport.traffic_sample import TrafficSample

    settings = load_settings(redis_url=redis_url)
    result = distil(load_catalog(catalog), TrafficSample(connect(settings), settings), settings)
    if result:
        print_distillation(result)
    else:
        out.print("Nothing new to learn: no LLM verdict or correction is waiting.")
