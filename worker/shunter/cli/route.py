"""`shunter route`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from shunter.cli.console import out, print_json
from shunter.cli.drawing import draw_decision, draw_table
from shunter.cli.inputs import given_rows
from shunter.cli.options import AsJson, CatalogFolder, MaxTopology, Meta, Repo, Subject, TextColumn, Topology

commands = typer.Typer()

# Results start to appear after this many requests.
_BATCH = 512


@commands.command()
def route(
    catalog: CatalogFolder,
    text: Annotated[str | None, typer.Argument(help="The request.")] = None,
    file: Annotated[
        Path | None, typer.Option(help="Requests as CSV, XLSX, JSON Lines, .eml, .mbox, or text with one a line.")
    ] = None,
    repo: Repo = None,
    subject: Subject = None,
    meta: Meta = "{}",
    topology: Topology = None,
    max_topology: MaxTopology = None,
    as_json: AsJson = False,
    text_column: TextColumn = "text",
) -> None:
    """Decide requests in this process, with no Redis. Rows with a `conversation` column are read in order."""
    from shunter.compile.build import load_router

    rows = given_rows(text, file, text_column, None, subject, meta)
    # A blank row of a file falls back, so that the output keeps a line for every row.
    requests = [
        replace(row.request(str(number), repo), topology=topology, max_topology=max_topology)
        for number, row in enumerate(rows, 1)
    ]
    replies = [row.reply for row in rows]
    router = load_router(catalog)
    router.check_repo(repo)
    for start in range(0, len(requests), _BATCH):
        decisions = router.decide(requests[start : start + _BATCH], replies=replies[start : start + _BATCH])
        if as_json:
            print_json(*decisions)
        else:
            out.print(draw_table(decisions) if file else draw_decision(decisions[0]))
