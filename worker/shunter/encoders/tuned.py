"""A catalogue's tuned/ folder: a saved sentence-transformers model, and a record of what it was tuned from."""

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
TUNING_FILE = "tuning.json"


@dataclass(frozen=True)
class Tuning:
    """The content of tuning.json. `base` names the encoder that was tuned."""

    format: int
    base: str


def tuned_folder(catalog: Catalog) -> Path | None:
    """Return the tuned model's folder, or None if there is none or it was tuned from another encoder."""
    folder = catalog.folder / FOLDER
    if not (folder / TUNING_FILE).exists():
        return None
    try:
        tuning = from_json(Tuning, (folder / TUNING_FILE).read_bytes())
    except InvalidMessage:
        raise damaged(folder / TUNING_FILE) from None
    if tuning.format > FORMAT:
        raise CatalogError(f"{folder} has format {tuning.format}; upgrade Shunter, or run `shunter tune` again")
    if tuning.base != catalog.config.encoder:
        log.warning(
            printable(f"ignoring {folder}, which was tuned from {tuning.base}; run `shunter tune` again or delete it")
        )
        return None
    return folder


def untuned(catalog: Catalog) -> Catalog:
    """Return the catalogue as if it had no tuned/ folder."""
    local = catalog.folder / Path(catalog.config.encoder).expanduser()
    config = catalog.config.model_copy(update={"encoder": str(local.resolve())} if local.is_dir() else {})
    return catalog.model_copy(update={"config": config, "folder": catalog.folder / "untuned"})


def damaged(file: Path) -> CatalogError:
    """Return the error to raise for an unreadable file in tuned/."""
    return CatalogError(f"{file} is damaged; run `shunter tune` again or delete {file.parent}")
