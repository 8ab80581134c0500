"""Saving a fine-tuned model in the catalogue, with the held-out scores from which its gate is estimated."""

import tempfile
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from shunter.bundle.parts import pack_arrays, unpack_arrays
from shunter.catalog.model import Catalog
from shunter.encoders.tuned import FOLDER, FORMAT, NOTE, Tuning, damaged, tuned_folder
from shunter.messages import to_json
from shunter.training.cross_validation import HeldOutScores

# How the heads did on examples that tuning had not yet seen.
TRIALS = "trials.npz"


def load_trials(catalog: Catalog) -> tuple[float, HeldOutScores] | None:
    """The share of character n-grams that tuning used, and its trials."""
    folder = tuned_folder(catalog)
    if folder is None:
        return None
    try:
        arrays = unpack_arrays((folder / TRIALS).read_bytes())
        return float(arrays.pop("letters_share")), HeldOutScores(**arrays)
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile):
        raise damaged(folder / TRIALS) from None


def save_tuned(catalog: Catalog, model: Any, trials: HeldOutScores, letters_share: float) -> Path:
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
