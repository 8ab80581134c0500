"""Find a catalogue's encoder, exporting it the first time."""

import logging
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Parts, digest
from shunter.catalog.model import Catalog
from shunter.encoders.runtime import Encoder
from shunter.encoders.tuned import tuned_folder
from shunter.errors import CatalogError
from shunter.settings import Settings

log = logging.getLogger(__name__)

# Raise it when the exported graph changes, so that cached exports are made again.
_EXPORT_FORMAT = 2


def prepare_encoder(catalog: Catalog, settings: Settings) -> Encoder:
    source = encoder_source(catalog)
    return _prepare(source, _label(source, catalog.config.device), catalog.config.device, settings.home)


def encoder_source(catalog: Catalog) -> str:
    """The tuned weights, else the folder that `encoder` names, else the hub model of that name."""
    folder = tuned_folder(catalog) or catalog.folder / Path(catalog.config.encoder).expanduser()
    return str(folder.resolve()) if folder.is_dir() else catalog.config.encoder


def load_reference(name: str) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        return SentenceTransformer(name, device="cpu")
    except (OSError, ValueError) as error:
        raise CatalogError(
            f"cannot load the encoder {name!r}: {str(error).splitlines()[0]}\n"
            "Set `encoder` in catalog.yaml to a sentence-transformers model's name or folder."
        ) from None


@lru_cache(maxsize=2)
def _prepare(source: str, label: str, device: str, home: Path) -> Encoder:
    def make() -> Parts:
        log.info(f"Preparing the encoder {source}. This happens once.")
        from shunter.encoders.export import export

        return export(load_reference(source), device)

    exported = BundleCache(home / "encoders").once(label, make)
    return Encoder(exported.parts, threads=int(os.environ.get("OMP_NUM_THREADS", 0)))


def _label(source: str, device: str) -> str:
    files = sorted(Path(source).rglob("*")) if Path(source).is_dir() else []
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return digest(repr((_EXPORT_FORMAT, source, device, stamps)).encode())
