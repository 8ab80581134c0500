"""`shunter history`."""

from contextlib import suppress
from typing import Annotated

import typer

from shunter.cli.console import note, out, print_json
from shunter.cli.drawing import draw_record, local_time
from shunter.cli.options import AsJson, RedisUrl
from shunter.errors import ShunterError
from shunter.origin import meta_hashes
from shunter.settings import load_settings
from shunter.transport.connection import connect
from shunter.transport.history import History
from shunter.transport.history_query import HistoryQuery, parse_time
from shunter.transport.history_record import HistoryRecord
from shunter.transport.keys import Keys

commands = typer.Typer()

_DEFAULT_LIMIT = 100


@commands.command()
def history(
    request: Annotated[str | None, typer.Argument(metavar="ID", help="The id of a request.")] = None,
    id: Annotated[str | None, typer.Option(help="The same as the argument.")] = None,
    conversation: Annotated[str | None, typer.Option(help="The id of a conversation.")] = None,
    meta: Annotated[
        list[str] | None, typer.Option(help="KEY=VALUE, or a JSON object. If repeated, a request must have them all.")
    ] = None,
    scene: Annotated[str | None, typer.Option(help="The scene that got the request, or a part of it.")] = None,
    queue: Annotated[str | None, typer.Option(help="The queue that got it.")] = None,
    layer: Annotated[str | None, typer.Option(help="The layer that decided, or `fallback` or `composite`.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why it fell back, such as `low_confidence`.")] = None,
    status: Annotated[str | None, typer.Option(help="How its plan ended, such as `failed`.")] = None,
    text: Annotated[str | None, typer.Option(help="Words in the masked text that is kept.")] = None,
    since: Annotated[str | None, typer.Option(help="An age such as 10m, 2h or 3d, or an ISO 8601 time.")] = None,
    until: Annotated[str | None, typer.Option(help="The latest time, written as for --since.")] = None,
    name: Annotated[
        str | None, typer.Option(help="Only this catalogue. Default: SHUNTER_CATALOG_NAME, or all of them.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"How many of the newest matches to show. Default: {_DEFAULT_LIMIT}.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep showing records as they come.")] = False,
    reader: Annotated[
        str | None, typer.Option("--as", help="Read under this name, from where it last stopped.")
    ] = None,
    as_json: AsJson = False,
    redis_url: RedisUrl = None,
) -> None:
    """Find where requests went and why, with their reroutes and how their plans ended.

    A record must meet every filter. A time without an offset is local, and --since makes a search faster. Requests that
    are waiting or are dead letters have no record.

    With --json, each line has its `event` (`decided`, `rerouted` or `plan_ended`), `position` and `time`, the
    decision's main fields, and the first 300 characters of its `text`, or 2,000 if it was unsure. A `meta` of over 500
    bytes is left out, but can still be searched.
    """
    if reader == "":
        raise ShunterError("--as needs the reader's name, such as `--as warehouse`")
    if (follow or reader) and (limit or until):
        raise ShunterError("--follow and --as read on to the newest record, so they cannot go with --limit or --until")
    settings = load_settings(redis_url=redis_url, catalog_name=name)
    query = HistoryQuery(
        id=request or id,
        conversation=conversation,
        meta=meta_hashes(meta or ()),
        scene=scene,
        queue=queue,
        layer=layer,
        reason=reason,
        status=status,
        text=text,
        since=parse_time(since) if since else None,
        until=parse_time(until) if until else None,
        catalogs=(settings.catalog_name,) if settings.catalog_name else None,
    )
    with connect(settings) as redis:
        store = History(redis, Keys(settings.prefix, settings.catalog_name))
        if follow or reader:
            _read_on(store, query, reader, follow, as_json)
        else:
            _search(store, query, limit or _DEFAULT_LIMIT, as_json)


def _search(store: History, query: HistoryQuery, limit: int, as_json: bool) -> None:
    records = store.search(query, limit)
    _print(records, as_json)
    if sum(map(query.matches, records)) >= limit:
        note("There may be earlier ones; raise --limit.")
    elif not records:
        oldest = store.oldest_time()
        kept = f"History goes back to {local_time(oldest)}." if oldest else "History is empty."
        note(f"Nothing matches. {kept} Requests that are waiting or are dead letters are not in it.")


def _read_on(store: History, query: HistoryQuery, reader: str | None, follow: bool, as_json: bool) -> None:
    if reader:
        pages = store.pages_for(reader, query.start, follow)
    else:
        pages = store.pages_after(query.start if query.since else store.end(), follow)
    with suppress(KeyboardInterrupt):
        for page in pages:
            _print(list(filter(query.matches, page)), as_json)


def _print(records: list[HistoryRecord], as_json: bool) -> None:
    if as_json:
        print_json(*records)
    else:
        for record in records:
            out.print(draw_record(record), soft_wrap=True)
