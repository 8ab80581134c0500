"""A bundle: named, immutable parts, and a version that is the hash of them all."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import orjson

from shunter.errors import BundleError

if TYPE_CHECKING:
    from numpy.typing import NDArray

FORMAT = 1
Parts = Mapping[str, bytes]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Bundle:
    """The content of each part by name, and its SHA-256 digest."""

    digests: Mapping[str, str]
    parts: Parts

    @classmethod
    def of(cls, parts: Parts) -> "Bundle":
        return cls({name: digest(data) for name, data in parts.items()}, parts)

    @property
    def manifest(self) -> bytes:
        return orjson.dumps({"format": FORMAT, "parts": dict(self.digests)}, option=orjson.OPT_SORT_KEYS)

    @property
    def version(self) -> str:
        return digest(self.manifest)[:12]


def read_manifest(version: str, manifest: bytes) -> dict[str, str]:
    """Return the digest of each part. Raises BundleError if the manifest's hash is not `version`."""
    if digest(manifest)[:12] != version:
        raise BundleError(f"the manifest of bundle {version} is damaged; publish the catalogue again")
    content = orjson.loads(manifest)
    if content["format"] > FORMAT:
        raise BundleError(f"bundle {version} has format {content['format']}; upgrade Shunter to read it")
    return dict(content["parts"])


def pack_arrays(**arrays: Any) -> bytes:
    """Return the arrays as the bytes of an .npz file, which holds no pickle."""
    import numpy as np  # A client reads a bundle's catalogue, and may be installed without NumPy.

    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack_arrays(data: bytes) -> dict[str, "NDArray[Any]"]:
    import numpy as np

    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        return dict(arrays)
