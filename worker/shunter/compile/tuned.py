"""A catalogue's tuned/ folder: a saved sentence-transformers model, and a note of where it came from."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from shunter.bundle.parts import pack_arrays, unpack_arrays
from shunter.catalog.model import Catalog
from shunter.compile.fitting.trials import Trials
from shunter.console import warn
from shunter.errors import CatalogError, InvalidMessage
from shunter.messages import from_json, to_json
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
    try:
        tuning = from_json(Tuning, (folder / NOTE).read_bytes())
    except InvalidMessage:
        raise _damaged(folder / NOTE) from None
    if tuning.format > FORMAT:
        raise CatalogError(f"{folder} has format {tuning.format}; upgrade Shunter, or run `shunter tune` again")
    if tuning.base != catalog.config.encoder:
        warn(printable(f"ignoring {folder}, which was tuned from {tuning.base}; run `shunter tune` again or delete it"))
        return None
    return folder


def untuned(catalog: Catalog) -> Catalog:
    """The catalogue as if it had no tuned/ folder."""
    local = catalog.folder / Path(catalog.config.encoder).expanduser()
    config = catalog.config.model_copy(update={"encoder": str(local.resolve())} if local.is_dir() else {})
    return catalog.model_copy(update={"config": config, "folder": catalog.folder / "untuned"})


def load_trials(catalog: Catalog) -> tuple[float, Trials] | None:
    """The share of character n-grams that tuning used, and its trials."""
    folder = tuned_folder(catalog)
    if folder is None:
        return None
    try:
        arrays = unpack_arrays((folder / TRIALS).read_bytes())
        return float(arrays.pop("letters_share")), Trials(**arrays)
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile):
        raise _damaged(folder / TRIALS) from None


def save_tuned(catalog: Catalog, model: Any, trials: Trials, letters_share: float) -> Path:
    """Written aside and then moved in, so that an interrupted save leaves the earlier model whole."""
    target = catalog.folder / FOLDER
    with tempfile.TemporaryDirectory(prefix=".tuning-", dir=catalog.folder) as scratch:
        fresh = Path(scratch, FOLDER)
        model.save(str(fresh), create_model_card=False)
        (fresh / TRIALS).write_bytes(pack_arrays(letters_share=letters_share, **vars(trials)))
        (fresh / NOTE).write_bytes(to_json(Tuning(FORMAT, catalog.config.encoder)))
        if target.exists():
            target.rename(Path(scratch, "earlier"))
        return fresh.rename(target)


def _damaged(file: Path) -> CatalogError:
    return CatalogError(f"{file} is damaged; run `shunter tune` again or delete {file.parent}")
