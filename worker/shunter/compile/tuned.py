"""A catalogue's tuned/ folder: a saved sentence-transformers model, and a note of where it came from."""

from dataclasses import dataclass
from pathlib import Path

from shunter.catalog.model import Catalog
from shunter.console import warn
from shunter.errors import CatalogError
from shunter.messages import from_json
from shunter.text import printable

FORMAT = 1
FOLDER = "tuned"
NOTE = "tuning.json"
# How the heads did on examples that tuning had not yet seen. The gate is estimated from these.
TRIALS = "trials.npz"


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
    tuning = from_json(Tuning, (folder / NOTE).read_bytes(), str(folder / NOTE))
    if tuning.format > FORMAT:
        raise CatalogError(f"{folder} has format {tuning.format}; upgrade Shunter, or run `shunter tune` again")
    if tuning.base != catalog.config.encoder:
        warn(printable(f"ignoring {folder}, which was tuned from {tuning.base}; run `shunter tune` again or delete it"))
        return None
    return folder
