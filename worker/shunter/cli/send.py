"""`shunter send` and `tail`."""

import shlex
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from shunter.cli.console import note, out, print_json
from shunter.cli.drawing import draw_decision, draw_line
from shunter.cli.inputs import given_texts
from shunter.cli.options import AsJson, RedisUrl, Repo, TextColumn
from shunter.client import Client
from shunter.errors import ShunterError
from shunter.messages import Limits, Priority, Request, from_json
from shunter.text import clean, printable

commands = typer.Typer()


@commands.command()
def send(
    text: Annotated[str | None, typer.Argument(help="The request.")] = None,
    file: Annotated[Path | None, typer.Option(help="Send every request of a file instead.")] = None,
    id: Annotated[str, typer.Option(help="An idempotency key for one request.")] = "",
    repo: Repo = None,
    budget: Annotated[str | None, typer.Option(help='JSON, such as {"tokens": 20000}.')] = None,
    meta: Annotated[str, typer.Option(help="JSON to hand through to the agent.")] = "{}",
    conversation: Annotated[str | None, typer.Option(help="The conversation that the request is a turn of.")] = None,
    subject: Annotated[str | None, typer.Option(help="The subject of an e-mail, or the title of a ticket.")] = None,
    priority: Annotated[Priority | None, typer.Option(help="`high` passes a backlog.")] = None,
    wait: Annotated[bool, typer.Option(help="Wait for the decision, or print only the id.")] = True,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for each decision.")] = 60,
    as_json: AsJson = False,
    text_column: TextColumn = "text",
    redis_url: RedisUrl = None,
) -> None:
    """Put a request on the queue and wait for its decision."""
    if file and id:
        raise ShunterError("--id names one request, so it cannot go with --file")
    texts = list(filter(clean, given_texts(text, file, text_column)))
    limits = from_json(Limits, budget, "--budget") if budget else None
    handed: Any = from_json(object, meta, "--meta")
    with Client(redis_url) as client:
        ids = client.submit_many(
            [Request(id, text, repo, limits, handed, conversation, subject, priority) for text in texts]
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
