"""The identity of an encoder, which keys the caches of its vectors and the certificates measured with it."""

import hashlib
from pathlib import Path
from typing import Any

from shunter.bundle.parts import digest

# Raise it when the exported graph changes, so that cached exports are made again.
EXPORT_FORMAT = 2


def weights_id(model: Any, device: str) -> str:
    """Return a hash of a sentence-transformers model's weights and of the device that will run it."""
    weights = hashlib.sha256(device.encode())
    for tensor in model.state_dict().values():
        weights.update(tensor.float().numpy().tobytes())
    return weights.hexdigest()[:16]


def source_key(source: str, device: str) -> str:
    """Return a key that changes whenever the model at `source` may have changed, without loading the model."""
    files = sorted(Path(source).rglob("*")) if Path(source).is_dir() else []
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return digest(repr((EXPORT_FORMAT, source, device, stamps)).encode())
