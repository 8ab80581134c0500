"""An encoder that another package registers, such as the client of a hosted embedding service.

The entry point is a class that takes no arguments. `id` must change whenever the vectors would, since it keys the
cached vectors and the certificate, and a worker refuses a bundle that was compiled with another. `dimension` is the
length of a vector. `encode(texts)` returns a vector for each of up to about 500 texts, and threads share it. A worker
that starts while it raises takes no requests. A plugin has no quick head or student, and cannot be tuned.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from shunter.bundle.parts import Parts, digest
from shunter.encoders.protocol import Encoder, Vectors
from shunter.errors import BundleError, EncoderFailure
from shunter.plugins import load_plugin

# What `encoder` in catalog.yaml starts with when it names an entry point.
PLUGIN_PREFIX = "plugin:"
PLUGIN = "encoder/plugin.json"
FORMAT = 1


def plugin_parts(name: str) -> Parts:
    """Return the bundle parts for the entry point `name`. They hold its id, and no code or credentials."""
    return {PLUGIN: orjson.dumps({"format": FORMAT, "name": name, "id": str(_open(name).id)})}


class PluginEncoder(Encoder):
    """Makes an `Encoder` of an object that has only `id`, `dimension` and `encode(texts)`."""

    def __init__(self, parts: Parts) -> None:
        stored = orjson.loads(parts[PLUGIN])
        name = stored["name"]
        if stored["format"] > FORMAT:
            raise BundleError(f"the bundle's encoder has format {stored['format']}; upgrade Shunter to read it")
        self._model = _open(name)
        if str(self._model.id) != stored["id"]:
            raise BundleError(
                f"the bundle was compiled with {stored['id']!r}, but the encoder {name!r} is {self._model.id!r} here; "
                "install the same version everywhere and publish again"
            )
        self.dimension = int(self._model.dimension)
        self.id = digest(orjson.dumps([name, stored["id"], self.dimension]))[:16]
        self.parts = parts

    def encode(self, texts: Sequence[str], tokens: Sequence[list[int]] | None = None) -> Vectors:
        try:
            vectors = np.array(self._model.encode(list(texts)) if texts else [], np.float32)
            vectors = vectors.reshape(len(texts), self.dimension)
        except Exception as error:  # The plugin's own code may fail in any way.
            raise EncoderFailure(error) from error
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise EncoderFailure(FloatingPointError("a vector is zero or not finite"))
        vectors /= lengths
        return vectors

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Return a hash for each word, since the model's own tokens are not known."""
        return [[zlib.crc32(word.encode()) for word in text.lower().split()] for text in texts]

    def fits(self, text: str) -> bool:
        return True


def _open(name: str) -> Any:
    return load_plugin("shunter.encoders", name)()
