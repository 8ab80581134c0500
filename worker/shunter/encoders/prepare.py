"""Find a catalogue's encoder, exporting it the first time."""

import logging
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Parts
from shunter.catalog.model import Catalog
from shunter.encoders.identity import source_key
from shunter.encoders.protocol import Encoder
from shunter.encoders.runtime import open_encoder
from shunter.encoders.tuned import tuned_folder
from shunter.errors import CatalogError
from shunter.settings import Settings

log = logging.getLogger(__name__)


def prepare_encoder(catalog: Catalog, settings: Settings) -> Encoder:
    """Return the catalogue's encoder. Its export is cached under SHUNTER_HOME."""
    source = encoder_source(catalog)
    return _prepare(source, source_key(source, catalog.config.device), catalog.config.device, settings.home)


def encoder_source(catalog: Catalog) -> str:
    """Return where the model comes from: the tuned/ folder, else the folder that `encoder` names, else the hub."""
    folder = tuned_folder(catalog) or catalog.folder / Path(catalog.config.encoder).expanduser()
    return str(folder.resolve()) if folder.is_dir() else catalog.config.encoder


def load_reference(name: str) -> Any:
    """Load the original sentence-transformers model of a hub name or a folder."""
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
    return open_encoder(exported.parts, threads=int(os.environ.get("OMP_NUM_THREADS", 0)))
