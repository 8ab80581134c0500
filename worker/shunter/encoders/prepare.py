"""Find a catalogue's encoder, exporting it the first time."""

import logging
import os
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Parts
from shunter.catalog.model import Catalog
from shunter.encoders.exported_encoder import ID
from shunter.encoders.identity import encoder_id, source_key
from shunter.encoders.plugin_encoder import PLUGIN_PREFIX, plugin_parts
from shunter.encoders.protocol import Encoder
from shunter.encoders.runtime import open_encoder
from shunter.encoders.tuned import tuned_folder
from shunter.errors import CatalogError
from shunter.settings import Settings

log = logging.getLogger(__name__)


def prepare_encoder(catalog: Catalog, settings: Settings) -> Encoder:
    """Return the catalogue's encoder. Its export is cached under SHUNTER_HOME."""
    source, device = encoder_source(catalog), catalog.config.device
    if source.startswith(PLUGIN_PREFIX):
        return open_encoder(plugin_parts(source.removeprefix(PLUGIN_PREFIX)))
    return _prepare(source, source_key(source, device), device, settings.home, settings.cache_mb)


def encoder_source(catalog: Catalog) -> str:
    """Return where the model comes from: the tuned/ folder, else the folder that `encoder` names, else the hub."""
    folder = tuned_folder(catalog) or catalog.folder / Path(catalog.config.encoder).expanduser()
    return str(folder.resolve()) if folder.is_dir() else catalog.config.encoder


def load_reference(name: str) -> Any:
    """Load the original sentence-transformers model of a hub name or a folder."""
    if name.startswith(PLUGIN_PREFIX):
        raise CatalogError(f"the encoder {name!r} is a plugin, and only a sentence-transformers model can be tuned")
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
def _prepare(source: str, key: str, device: str, home: Path, cache_mb: int) -> Encoder:
    model = cache(lambda: load_reference(source))

    def export_model() -> Parts:
        log.info(f"Preparing the encoder {source}. This happens once.")
        from shunter.encoders.export import export

        return export(model(), device)

    def with_id() -> Parts:
        exported = exports.once(key, export_model).parts
        return {**exported, ID: encoder_id(source, exported, model).encode()}

    # The export has a label of its own, under which the releases stored it too.
    exports = BundleCache(home / "encoders", cache_mb)
    threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    return open_encoder(exports.once(f"{key}-with-id", with_id).parts, threads)
