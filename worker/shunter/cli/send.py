"""`shunter send` and `tail`."""

import re
import shlex
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated
from uuid import uuid4

import typer

from shunter.answer_stream import AnswerStream
from shunter.catalog.mail_files import MAIL_SUFFIXES, mail_sources
from shunter.cli.console import note, out, print_json
from shunter.cli.drawing import draw_decision, draw_line
from shunter.cli.inputs import given_rows
from shunter.cli.options import AsJson, MaxTopology, Meta, RedisUrl, Repo, Subject, TextColumn, Topology
from shunter.client import Client
from shunter.errors import ShunterError
from shunter.messages import Limits, Priority, Request, from_json
from shunter.reading.parts import has_attachments
from shunter.settings import load_settings
from shunter.text import is_blank, printable
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.mail_store import MailStore, WithMail, attach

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
    answer: Annotated[bool, typer.Option("--answer", help="Print the agent's answer as it comes.")] = False,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for each decision or answer.")] = 60,
    as_json: AsJson = False,
    text_column: TextColumn = "text",
    redis_url: RedisUrl = None,
) -> None:
    """Put a request on the queue and wait for its decision, or for its agent's answer."""
    if file and id:
        raise ShunterError("--id names one request, so it cannot go with --file")
    if answer and not wait:
        raise ShunterError("--answer waits for the answer, so it cannot go with --no-wait")
    rows = given_rows(text, file, text_column, conversation, subject, meta)
    limits = from_json(Limits, budget, "--budget") if budget else None
    settings = load_settings(redis_url=redis_url, catalog_name=catalog)
    requests = [
        replace(
            row.request(id or uuid4().hex, repo),
            catalog=settings.catalog_name,
            budget=limits,
            priority=priority,
            topology=topology,
            max_topology=max_topology,
            wants_answer=answer,
        )
        for row in rows
    ]
    filled = [one for one, row in zip(_with_mails(requests, file), rows, strict=True) if not is_blank(row.full_text)]
    with Client(redis_url) as client, connect(settings) as redis:
        with MailStore(redis, Keys(settings.prefix)).keeping(filled, settings.mail_ttl):
            ids = client.submit_many([request for request, _ in filled])
        if answer:
            for request_id in ids:
                show_answer(client.follow(request_id, timeout=timeout, catalog=settings.catalog_name), as_json)
            return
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


def _with_mails(requests: list[Request], file: Path | None) -> list[WithMail]:
    """Return each request with its whole mail, if it was read from a mail that has attachments."""
    if file is None or file.suffix.lower() not in MAIL_SUFFIXES:
        return [(request, None) for request in requests]
    return [
        attach(request, source) if has_attachments(source) else (request, None)
        for request, source in zip(requests, mail_sources(file), strict=True)
    ]


def show_answer(stream: AnswerStream, as_json: bool = False) -> None:
    """Print an answer, and note who gave it. Only a terminal gets it in pieces, since a file cannot show a restart."""
    is_live = out.is_terminal and not as_json
    if is_live:
        for piece in stream:
            out.out(_harmless(str(piece)), end="", highlight=False)
    answer = stream.answer()
    if as_json:
        print_json(answer)
        return
    out.out("" if is_live else _harmless(answer.text), highlight=False)
    if answer.decision.question:
        note("Two scenes are close. Send your choice as the conversation's next turn.")
        return
    agent = printable(answer.decision.queue or "the agents of its parts")
    note(f"Answered by {agent}." if answer.text else f"{agent} finished without a reply.")


def _harmless(text: str) -> str:
    """Return the text with its lines and tabs, but without the characters that a terminal would act on."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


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
