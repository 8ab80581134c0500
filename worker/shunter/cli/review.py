"""`shunter review`."""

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
    new_scene: Annotated[
        list[str] | None, typer.Option(help="With --apply, a new scene whose name looks like a mistake. Repeatable.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the clusters and ask nothing.")] = False,
    similarity: Annotated[float, typer.Option(min=0, max=1, help="Higher gives tighter clusters.")] = SIMILARITY,
    redis_url: RedisUrl = None,
) -> None:
    """Cluster unmatched traffic, and accept it into scenes or reject it."""
    from shunter.catalog.loader import load_catalog
    from shunter.cli.review_prompt import ask_for_labels, list_clusters, print_result
    from shunter.learning.review import Review
    from shunter.learning.sheet import check_target, write_clusters
    from shunter.transport.connection import connect
    from shunter.transport.traffic_sample import TrafficSample

    if bool(export) + bool(apply) + listing > 1:
        raise ShunterError("give only one of --export, --apply and --list")
    settings = load_settings(redis_url=redis_url)
    session = Review(load_catalog(catalog), settings)
    if apply:
        session.apply_sheet(apply, new_scene or ())
        print_result(session)
        return
    if export:
        check_target(export)
    clusters = session.clusters(TrafficSample(connect(settings), settings), similarity)
    if not clusters:
        out.print("Nothing waits for review.")
    elif export:
        write_clusters(export, clusters, session.catalog)
        note(f"Wrote {export}. Fill in `scene` (`none` rejects, a new name makes a scene), then give it to --apply.")
    elif listing:
        list_clusters(clusters)
    else:
        ask_for_labels(session, clusters)
        print_result(session)
