"""The requests that `route` and `send` are given: one text, or a file of them."""

from pathlib import Path

from shunter.catalog.rows import read_texts
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import Request
from shunter.text import clean
from shunter.transport.wire import as_received


def given_texts(text: str | None, file: Path | None, text_column: str) -> list[str]:
    """Return the texts, after checking that a worker would accept them. A file's blank rows are kept."""
    if text is not None and file is None:
        as_received(Request("", text))
        return [text]
    if text is not None or file is None:
        raise ShunterError("give either a request's text or --file")
    texts = read_texts(file, text_column)
    filled = {number: row for number, row in enumerate(texts, 1) if clean(row)}
    if not filled:
        raise ShunterError(f"{file} holds no request")
    for number, row in filled.items():
        try:
            as_received(Request("", row))
        except InvalidMessage as error:
            raise InvalidMessage(f"{file}, request {number}: {error}") from None
    return texts
