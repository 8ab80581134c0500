"""The identity of an encoder, which keys the caches of its vectors and the certificates measured with it.

An id reads `WEIGHTS-SETTINGS-FORMAT`.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson

from shunter.bundle.parts import Parts, digest
from shunter.catalog.model import DEFAULT_ENCODER
from shunter.encoders.exported_encoder import SPEC, TOKENIZER, EncoderSpec
from shunter.encoders.tokenizer import open_tokenizer
from shunter.messages import from_json

# Raise it when the exported graph changes. Every export is then made again, and every certificate lapses.
EXPORT_FORMAT = 2

# The weights and settings of the documented models as their authors publish them. A test computes them again.
_PUBLISHED = {
    DEFAULT_ENCODER: ("7598d3396150bd65", "242aaa51eed9"),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": ("e2df569f8f4375aa", "579332321b77"),
}
# A tokenizer is hashed by what it does, because each version of the library spells tokenizer.json differently.
_TOKENIZER_PROBES = (
    "The Parcel ISN'T here:  e-mail me at 12:30, or call +44 (0)20 7946\tnow!\n",
    "Où est mon COLIS? Ação, Straße, ﬁnal, ２０",
    "Где заказ 取消订单 キャンセル 취소 لغو سفارش रद्द 👍",
    "antidisestablishmentarianism" * 3,
)
# Settings files are smaller than this, and an edit may keep their size and time, so their content is read.
_SMALL_FILE_BYTES = 64 * 1024


def weights_id(model: Any, device: str) -> str:
    """Return a hash of a sentence-transformers model's weights and of the device that will run it."""
    weights = hashlib.sha256(device.encode())
    for tensor in model.state_dict().values():
        weights.update(tensor.float().numpy().tobytes())
    return weights.hexdigest()[:16]


def encoder_id(source: str, exported: Parts, model: Callable[[], Any]) -> str:
    """Return the id of an exported model: its weights, tokenizer, pooling, prompt, length and export format.

    `model` loads the original from `source`. It is not called for a documented model from the hub.
    """
    spec = from_json(EncoderSpec, exported[SPEC])
    weights, settings = _PUBLISHED.get(source, ("", ""))
    if weights != spec.id:
        settings = _settings_digest(model(), spec, exported[TOKENIZER])
    return f"{spec.id}-{settings}-{EXPORT_FORMAT}"


def weights_of(id: str) -> str:
    """Return the part of an id that names the weights."""
    return id.partition("-")[0]


def source_key(source: str, device: str) -> str:
    """Return a key that changes whenever the model at `source` may have changed, without loading the model."""
    files = sorted(path for path in Path(source).rglob("*") if path.is_file()) if Path(source).is_dir() else []
    return digest(repr((EXPORT_FORMAT, source, device, [(str(path), _stamp(path)) for path in files])).encode())


def _stamp(path: Path) -> object:
    stat = path.stat()
    return digest(path.read_bytes()) if stat.st_size < _SMALL_FILE_BYTES else (stat.st_size, stat.st_mtime_ns)


def _settings_digest(model: Any, spec: EncoderSpec, tokenizer_json: bytes) -> str:
    """Hash what shapes the vectors apart from the weights. Normalize modules do not: every vector is normalised."""
    tokenizer = open_tokenizer(tokenizer_json, spec.max_tokens)
    modules = [(type(module).__name__, module.get_config_dict()) for module in list(model)[1:]]
    settings = {
        "vocabulary": tokenizer.get_vocab(),
        "tokens": [found.ids for found in tokenizer.encode_batch(_TOKENIZER_PROBES)],
        "pooling": [(name, config) for name, config in modules if name != "Normalize"],
        "prompt": spec.prompt,
        "max_tokens": spec.max_tokens,
        "dimension": spec.dimension,
    }
    return digest(orjson.dumps(settings, default=str, option=orjson.OPT_SORT_KEYS))[:12]
