"""Reading .eml and .mbox files as rows."""

import mailbox
from contextlib import closing
from pathlib import Path

from shunter.catalog.model import Row
from shunter.errors import CatalogError
from shunter.reading.mime import parse_mail

MAIL_SUFFIXES = (".eml", ".mbox")


def read_mail_file(path: Path) -> list[Row]:
    """Return a row without a scene for each mail. Its `meta` holds the main headers, such as `from` and `to`."""
    # Apple Mail exports a folder NAME.mbox, which holds the file itself.
    path = path / "mbox" if (path / "mbox").is_file() else path
    try:
        sources = [path.read_bytes()] if path.suffix.lower() == ".eml" else _split_mbox(path)
    except OSError as error:
        raise CatalogError(f"cannot read {path}: {error.strerror}") from None
    mails = [parse_mail(source.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")) for source in sources]
    if not any(mail.subject or mail.headers for mail in mails):
        raise CatalogError(f"{path} holds no mail with headers; export it from the mail program as .eml or .mbox")
    return [Row(text=mail.body, scene=None, subject=mail.subject or None, meta=mail.headers or None) for mail in mails]


def _split_mbox(path: Path) -> list[bytes]:
    path.stat()  # For a missing file, the mailbox module raises an error without a cause.
    with closing(mailbox.mbox(path, create=False)) as box:
        # The format writes ">From " for a line of the body that starts with "From ".
        return [box.get_bytes(key).replace(b"\n>From ", b"\nFrom ") for key in box.iterkeys()]
