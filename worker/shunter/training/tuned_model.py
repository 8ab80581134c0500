"""Saving a fine-tuned model in the catalogue, with the held-out scores from which its gate is estimated."""

import tempfile
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from shunter.bundle.parts import pack_arrays, unpack_arrays
from shunter.catalog.model import Catalog
from shunter.encoders.tuned import FOLDER, FORMAT, TUNING_FILE, Tuning, damaged, tuned_folder
from shunter.messages import to_json
from shunter.training.cross_validation import HeldOutScores

# The heads' scores on the examples that tuning held out, and the key under which each field is stored there.
HELD_OUT_FILE = "trials.npz"
_KEYS = {
    "kinds": "kinds",
    "confidence_inputs": "clues",
    "right": "right",
    "quick_inputs": "quick_clues",
    "quick_right": "quick_right",
}


def load_held_out(catalog: Catalog) -> tuple[float, HeldOutScores] | None:
    """Return the share of character n-grams and the held-out scores that tuning saved, or None if it is untuned."""
    folder = tuned_folder(catalog)
    if folder is None:
        return None
    try:
        arrays = unpack_arrays((folder / HELD_OUT_FILE).read_bytes())
        scores = HeldOutScores(**{field: arrays[key] for field, key in _KEYS.items()})
        return float(arrays["letters_share"]), scores
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile):
        raise damaged(folder / HELD_OUT_FILE) from None


def save_tuned(catalog: Catalog, model: Any, held_out: HeldOutScores, letters_share: float) -> Path:
    """Save the model and return its folder. It is renamed into place, so an interruption keeps the earlier one."""
    target = catalog.folder / FOLDER
    with tempfile.TemporaryDirectory(prefix=".tuning-", dir=catalog.folder) as scratch:
        fresh = Path(scratch, FOLDER)
        model.save(str(fresh), create_model_card=False)
        arrays = {key: getattr(held_out, field) for field, key in _KEYS.items()}
        (fresh / HELD_OUT_FILE).write_bytes(pack_arrays(letters_share=letters_share, **arrays))
        (fresh / TUNING_FILE).write_bytes(to_json(Tuning(FORMAT, catalog.config.encoder)))
        if target.exists():
            target.rename(Path(scratch, "earlier"))
        return fresh.rename(target)
