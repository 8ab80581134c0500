"""`shunter send` and `tail`."""

import shlex
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from shunter.cli.console import note, out, print_json
from shunter.cli.drawing import draw_decision, draw_line
from shunter.cli.inputs import given_rows
from shunter.cli.options import AsJson, MaxTopology, Meta, RedisUrl, Repo, Subject, TextColumn, Topology
from shunter.client import Client
from shunter.errors import ShunterError
from shunter.messages import Limits, Priority, from_json
from shunter.settings import load_settings
from shunter.text import is_blank, printable

commands = typer.Typer()


@commands.command()
def send(
    text: Annotated[str | None, typer.Argument(help="The request.")] = None,
    file: Annotated[Path | None, typer.Option(help="Send every request of a file instead.")] = None,
    id: Annotated[str, typer.Option(help="An idempotency key for one request.")] = "",
    catalog: Annotated[
        str | None,
        typer.Option(
            "--catalog", "--name", help="The name of the catalogue that decides. Default: SHUNTER_CATALOG_NAME."
        ),
    ] = None,
    repo: Repo = None,
    budget: Annotated[str | None, typer.Option(help='JSON, such as {"tokens": 20000}.')] = None,
    meta: Meta = "{}",
    conversation: Annotated[str | None, typer.Option(help="The conversation that the request is a turn of.")] = None,
    subject: Subject = None,
    priority: Annotated[Priority | None, typer.Option(case_sensitive=False, help="`high` passes a backlog.")] = None,
    topology: Topology = None,
    max_topology: MaxTopology = None,
    wait: Annotated[bool, typer.Option(help="Wait for the decision, or print only the id.")] = True,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for each decision.")] = 60,
    as_json: AsJson = False,
    text_column: TextColumn = "text",
    redis_url: RedisUrl = None,
) -> None:
    """Put a request on the queue and wait for its decision."""
    if file and id:
        raise ShunterError("--id names one request, so it cannot go with --file")
    rows = given_rows(text, file, text_column, conversation, subject, meta)
    limits = from_json(Limits, budget, "--budget") if budget else None
    catalog = load_settings(catalog_name=catalog).catalog_name
    requests = [replace(row.request(id, repo), catalog=catalog) for row in rows if not is_blank(row.full_text)]
    with Client(redis_url) as client:
        ids = client.submit_many(
            [
                replace(request, budget=limits, priority=priority, topology=topology, max_topology=max_topology)
                for request in requests
            ]
        )
        if not wait:
            out.print("\n".join(map(printable, ids)), soft_wrap=True)
            return
        for request_id in ids:
            decision = client.wait(request_id, timeout)
            if as_json:
                print_json(decision)
            else:
                out.print(draw_line(decision) if file else draw_decision(decision), soft_wrap=bool(file))
        if not as_json and not file and decision.plan:
            note(f"Follow the plan with: shunter status {printable(shlex.quote(ids[0]))}")


@commands.command()
def tail(
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: AsJson = False,
    redis_url: RedisUrl = None,
) -> None:
    """Watch decisions as they are published. Nothing is taken from any queue."""
    note("Watching decisions. Ctrl-C stops.")
    with Client(redis_url) as client, suppress(KeyboardInterrupt):
        for decision in islice(client.watch(), count):
            if as_json:
                print_json(decision)
            else:
                out.print(draw_line(decision), soft_wrap=True)
