"""`shunter route`."""

from pathlib import Path
from typing import Annotated

import typer

from shunter.cli.drawing import draw_decision, draw_table
from shunter.cli.options import AsJson, CatalogFolder, Repo, TextColumn
from shunter.console import out, print_json
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import Request
from shunter.transport.wire import request_fields

commands = typer.Typer()

# Results start to appear after this many requests.
_BATCH = 512


@commands.command()
def route(
    catalog: CatalogFolder,
    text: Annotated[str | None, typer.Argument(help="The request.")] = None,
    file: Annotated[
        Path | None, typer.Option(help="Requests as CSV, XLSX, JSON Lines, or text with one a line.")
    ] = None,
    repo: Repo = None,
    as_json: AsJson = False,
    text_column: TextColumn = "text",
) -> None:
    """Decide requests in this process, with no Redis."""
    from shunter.catalog.rows import read_texts
    from shunter.compile.build import load_router

    if (text is None) == (file is None):
        raise ShunterError("give either a request's text or --file")
    texts = read_texts(file, text_column) if file else [text or ""]
    requests = [Request(str(number), text, repo) for number, text in enumerate(texts, 1)]
    for request in requests:
        # A blank row of a file falls back, so that the output keeps a line for every row.
        if not file or request.text.strip():
            _check(request, f"{file}, request {request.id}: " if file else "")
    router = load_router(catalog)
    router.check_repo(repo)
    for start in range(0, len(requests), _BATCH):
        decisions = router.decide(requests[start : start + _BATCH])
        if as_json:
            print_json(*decisions)
        else:
            out.print(draw_table(decisions) if file else draw_decision(decisions[0]))


def _check(request: Request, place: str) -> None:
    try:
        request_fields(request)
    except InvalidMessage as error:
        raise InvalidMessage(f"{place}{error}") from None
