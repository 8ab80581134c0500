"""`shunter review`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from shunter.cli.console import note, out
from shunter.cli.inputs import published_settings
from shunter.cli.learn import learn
from shunter.cli.options import CatalogFolder, CatalogName, RedisUrl, TextColumn
from shunter.errors import ShunterError
from shunter.settings import Settings, load_settings
from shunter.text import counted

if TYPE_CHECKING:
    from shunter.learning.review import Review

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
    web: Annotated[bool, typer.Option("--web", help="Serve a page for labelling in the browser.")] = False,
    host: Annotated[
        str, typer.Option(help="The page's address. Any but loopback needs SHUNTER_REVIEW_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The page's port. 0 takes any free one.")] = 8765,
    text_column: TextColumn = "text",
    name: CatalogName = None,
    redis_url: RedisUrl = None,
) -> None:
    """Label requests in the browser or a sheet, or cluster unmatched traffic to accept or reject it."""
    from shunter.catalog.loader import load_catalog
    from shunter.cli.review_prompt import print_result
    from shunter.learning.picking import is_picked_sheet
    from shunter.learning.review import Review

    if bool(export) + bool(apply) + listing + web > 1:
        raise ShunterError("give only one of --export, --apply, --list and --web")
    settings = load_settings(redis_url=redis_url, catalog_name=name) if files else published_settings(name, redis_url)
    if web:
        _serve_page(catalog, files or [], text_column, host, port, settings)
    if files or pick:
        if not export:
            raise ShunterError("give --export and a file to write the picked requests to, or --web to label them")
        _export_picks(catalog, files or [], text_column, pick or PICK, export, settings)
        return
    if apply and is_picked_sheet(apply):
        if new_scene:
            raise ShunterError("picked rows are learned and make no scene; add it with `shunter import` first")
        learn(catalog, [apply], name=name)
        return
    session = Review(load_catalog(catalog), settings)
    if apply:
        session.apply_sheet(apply, new_scene or ())
        print_result(session)
        return
    _review_clusters(session, export, listing, similarity, settings)


def _review_clusters(
    session: "Review", export: Path | None, listing: bool, similarity: float, settings: Settings
) -> None:
    from shunter.cli.review_prompt import ask_for_labels, list_clusters, print_result
    from shunter.learning.sheet import check_target, write_clusters
    from shunter.transport.connection import connect
    from shunter.transport.traffic_sample import TrafficSample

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


def _serve_page(
    folder: Path, files: list[Path], text_column: str, host: str, port: int, settings: Settings
) -> NoReturn:
    from shunter.learning.picking import unlabelled_requests
    from shunter.review.app import review_page

    rows = unlabelled_requests(files, text_column, settings) if files else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with review_page(folder, settings, rows, host, port) as url:
        out.print(f"Open {url} to label requests. Ctrl-C stops; every answer is already saved.", soft_wrap=True)
        while True:
            signal.pause()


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
    elif not requests:
        out.print(f"Nothing to pick: {'the file has' if files else 'the workers have sampled'} no request.")
    else:
        out.print("Nothing to pick: there is no request that the catalogue does not know already.")
