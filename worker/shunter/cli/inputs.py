"""Checks what commands are given: a catalogue's name, and the requests for `route` and `send`."""

from pathlib import Path

from shunter.catalog.model import Row
from shunter.catalog.rows import read_unlabelled
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import from_json
from shunter.settings import Settings, load_settings
from shunter.text import is_blank
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.wire import as_received


def published_settings(name: str | None, redis_url: str | None) -> Settings:
    """Return the settings for `--name`. Raises UnknownCatalog for a name that is not published."""
    settings = load_settings(redis_url=redis_url, catalog_name=name)
    if settings.catalog_name:
        BundleRegistry(connect(settings), Keys(settings.prefix, settings.catalog_name)).require_published()
    return settings


def given_rows(
    text: str | None, file: Path | None, text_column: str, conversation: str | None, subject: str | None, meta: str
) -> list[Row]:
    """Return the requests as rows, after checking that a worker would accept them. A file's blank rows are kept.

    `conversation`, `subject` and the JSON in `meta` apply to each row that has no value of its own.
    """
    flags = Row(
        text=text or "", scene=None, conversation=conversation, subject=subject, meta=from_json(object, meta, "--meta")
    )
    if file is None and (text is not None or subject):
        as_received(flags.request(""))
        return [flags]
    if text is not None or file is None:
        raise ShunterError("give either a request's text or --file")
    rows = [
        row if is_blank(row.full_text) else _with_defaults(row, flags) for row in read_unlabelled(file, text_column)
    ]
    filled = {number: row for number, row in enumerate(rows, 1) if not is_blank(row.full_text)}
    if not filled:
        raise ShunterError(f"{file} holds no request")
    for number, row in filled.items():
        try:
            as_received(row.request(""), whole_mail=True)
        except InvalidMessage as error:
            raise InvalidMessage(f"{file}, request {number}: {error}") from None
    return rows


def _with_defaults(row: Row, flags: Row) -> Row:
    both_have_keys = isinstance(flags.meta, dict) and row.meta
    return row.model_copy(
        update={
            "conversation": row.conversation or flags.conversation,
            "subject": row.subject or flags.subject,
            "meta": flags.meta | row.meta if both_have_keys else row.meta or flags.meta,
        }
    )
