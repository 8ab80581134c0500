"""A catalogue's tuned/ folder: a saved sentence-transformers model, and a note of where it came from."""

import logging
from dataclasses import dataclass
from pathlib import Path

from shunter.catalog.model import Catalog
from shunter.errors import CatalogError, InvalidMessage
from shunter.messages import from_json
from shunter.text import printable

log = logging.getLogger(__name__)

FORMAT = 1
FOLDER = "tuned"
NOTE = "tuning.json"


@dataclass(frozen=True)
class Tuning:
    """`base` is the encoder that was tuned."""

    format: int
    base: str


def tuned_folder(catalog: Catalog) -> Path | None:
    """The tuned model to serve in place of the catalogue's encoder, if there is one and it was tuned from that."""
    folder = catalog.folder / FOLDER
    if not (folder / NOTE).exists():
        return None
    try:
        tuning = from_json(Tuning, (folder / NOTE).read_bytes())
    except InvalidMessage:
        raise damaged(folder / NOTE) from None
    if tuning.format > FORMAT:
        raise CatalogError(f"{folder} has format {tuning.format}; upgrade Shunter, or run `shunter tune` again")
    if tuning.base != catalog.config.encoder:
        log.warning(
            printable(f"ignoring {folder}, which was tuned from {tuning.base}; run `shunter tune` again or delete it")
        )
        return None
    return folder


def untuned(catalog: Catalog) -> Catalog:
    """The catalogue as if it had no tuned/ folder."""
    local = catalog.folder / Path(catalog.config.encoder).expanduser()
    config = catalog.config.model_copy(update={"encoder": str(local.resolve())} if local.is_dir() else {})
    return catalog.model_copy(update={"config": config, "folder": catalog.folder / "untuned"})


def damaged(file: Path) -> CatalogError:
    return CatalogError(f"{file} is damaged; run `shunter tune` again or delete {file.parent}")
