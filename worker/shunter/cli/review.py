"""`shunter review`."""

from pathlib import Path
from typing import Annotated

import typer

from shunter.cli.console import note, out
from shunter.cli.learn import learn
from shunter.cli.options import CatalogFolder, RedisUrl, TextColumn
from shunter.errors import ShunterError
from shunter.settings import Settings, load_settings
from shunter.text import counted

commands = typer.Typer()

SIMILARITY = 0.65
PICK = 200


@commands.command()
def review(
    catalog: CatalogFolder,
    files: Annotated[
        list[Path] | None, typer.Argument(help="Unlabelled requests to pick from. Default: the workers' sample.")
    ] = None,
    pick: Annotated[
        int | None, typer.Option(min=1, help="With --export, write this many of the requests most useful to label.")
    ] = None,
    export: Annotated[Path | None, typer.Option(help="Write a sheet to label: an .xlsx, .csv or .jsonl file.")] = None,
    apply: Annotated[Path | None, typer.Option(help="Take the `scene` column of an exported file.")] = None,
    new_scene: Annotated[
        list[str] | None, typer.Option(help="With --apply, a new scene whose name looks like a mistake. Repeatable.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the clusters and ask nothing.")] = False,
    similarity: Annotated[float, typer.Option(min=0, max=1, help="Higher gives tighter clusters.")] = SIMILARITY,
    text_column: TextColumn = "text",
    redis_url: RedisUrl = None,
) -> None:
    """Pick the requests most worth labelling, or cluster unmatched traffic to accept it into scenes or reject it."""
    from shunter.catalog.loader import load_catalog
    from shunter.cli.review_prompt import ask_for_labels, list_clusters, print_result
    from shunter.learning.picking import is_picked_sheet
    from shunter.learning.review import Review
    from shunter.learning.sheet import check_target, write_clusters
    from shunter.transport.connection import connect
    from shunter.transport.traffic_sample import TrafficSample

    if bool(export) + bool(apply) + listing > 1:
        raise ShunterError("give only one of --export, --apply and --list")
    settings = load_settings(redis_url=redis_url)
    if files or pick:
        if not export:
            raise ShunterError("give --export and a file to write the picked requests to")
        _export_picks(catalog, files or [], text_column, pick or PICK, export, settings)
        return
    if apply and is_picked_sheet(apply):
        learn(catalog, [apply])
        return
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


def _export_picks(
    folder: Path, files: list[Path], text_column: str, count: int, sheet: Path, settings: Settings
) -> None:
    from shunter.catalog.loader import load_catalog
    from shunter.learning.picking import export_picks, unlabelled_requests
    from shunter.learning.sheet import check_target

    check_target(sheet)
    catalog, requests = load_catalog(folder), unlabelled_requests(files, text_column, settings)
    if picked := export_picks(sheet, requests, count, catalog, settings):
        note(
            f"Wrote {picked:,} of {counted(len(requests), 'request')} to {sheet}, the most useful first. "
            "Fill in `scene` (`none` if no scene owns a request), then give the file to `shunter learn`."
        )
    else:
        out.print("Nothing to pick: there is no request that the catalogue does not know already.")
