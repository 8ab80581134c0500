"""`shunter review`."""

import signal
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from shunter.catalog.model import Row
from shunter.catalog.rows import read_unlabelled
from shunter.cli.console import note, out
from shunter.cli.inputs import published_settings
from shunter.cli.options import CatalogFolder, CatalogName, RedisUrl, TextColumn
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
    listing: Annotated[bool, typer.Option("--list", help="Show the clusters of unsure requests. The default.")] = False,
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
    """Label requests in the browser or a sheet, or list the clusters of unsure requests.

    In a sheet of unsure requests, --apply makes examples, and a new name makes a scene. `shunter learn` on the same
    sheet only teaches. On the page, if two people answer one request, the first answer stands and the second person is
    told.
    """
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
    if apply:
        _apply_sheet(catalog, apply, new_scene or [], settings)
        return
    _review_clusters(catalog, export, similarity, settings)


def _apply_sheet(folder: Path, sheet: Path, new_scenes: list[str], settings: Settings) -> None:
    """Learn a sheet of picks. The rows of any other sheet become examples."""
    from shunter.catalog.loader import load_catalog
    from shunter.cli.learn_output import print_lesson
    from shunter.cli.review_output import print_accepted
    from shunter.labels.names import check_labels
    from shunter.learning.learn import learn_and_save
    from shunter.review.clusters import accept_as_examples
    from shunter.review.sheets.reading import for_catalog, read_sheet

    catalog = load_catalog(folder)
    labels = read_sheet(sheet)
    if any(label.uses.certifies for label in labels):
        raise ShunterError(
            f"{sheet} is an audit sheet, whose requests should not become examples; "
            "give it to `shunter audit --apply` to measure, or to `shunter learn` to train"
        )
    if any(label.uses.sets_gate for label in labels):
        print_lesson(learn_and_save(folder, for_catalog(labels, catalog, new_scenes), settings))
        return
    check_labels((label.scene for label in labels), catalog.by_name, new_scenes)
    print_accepted(accept_as_examples(folder, labels, settings), settings)


def _review_clusters(folder: Path, export: Path | None, similarity: float, settings: Settings) -> None:
    from shunter.catalog.loader import load_catalog
    from shunter.cli.review_output import list_clusters
    from shunter.review.clusters import cluster, collect_requests, export_clusters
    from shunter.review.sheets.writing import check_target
    from shunter.transport.connection import connect
    from shunter.transport.traffic_sample import TrafficSample

    catalog = load_catalog(folder)
    if export:
        check_target(export)
    requests = collect_requests(catalog, TrafficSample(connect(settings), settings), settings)
    clusters = cluster(requests, catalog, settings, similarity)
    if not clusters:
        out.print("Nothing waits for review.")
    elif export:
        export_clusters(export, clusters, catalog)
        note(f"Wrote {export}. Fill in `scene` (`none` rejects, a new name makes a scene), then give it to --apply.")
    else:
        list_clusters(clusters)


def _serve_page(
    folder: Path, files: list[Path], text_column: str, host: str, port: int, settings: Settings
) -> NoReturn:
    from shunter.review.app import review_page

    rows = _requests(files, text_column, settings) if files else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with review_page(folder, settings, rows, host, port) as url:
        out.print(f"Open {url} to label requests. Ctrl-C stops; every answer is already saved.", soft_wrap=True)
        while True:
            signal.pause()


def _export_picks(
    folder: Path, files: list[Path], text_column: str, count: int, sheet: Path, settings: Settings
) -> None:
    from shunter.catalog.loader import load_catalog
    from shunter.review.sheets.pick_sheet import export_picks
    from shunter.review.sheets.writing import check_target

    check_target(sheet)
    catalog = load_catalog(folder)
    requests = _requests(files, text_column, settings)
    picked = export_picks(sheet, requests, count, catalog, settings)
    if picked:
        note(
            f"Wrote {picked:,} of {counted(len(requests), 'request')} to {sheet}, the most useful first. "
            "Fill in `scene` (`none` if no scene owns a request), then give the file to `shunter learn`."
        )
    elif not requests:
        out.print(f"Nothing to pick: {'the file has' if files else 'the workers have sampled'} no request.")
    else:
        out.print("Nothing to pick: there is no request that the catalogue does not know already.")


def _requests(files: list[Path], text_column: str, settings: Settings) -> list[Row]:
    """Return the requests in the files or, with no file, the workers' uniform sample of all decisions."""
    from shunter.transport.audit_sample import AuditSample
    from shunter.transport.connection import connect

    if files:
        return [row for path in files for row in read_unlabelled(path, text_column)]
    return AuditSample(connect(settings), settings).openings()
