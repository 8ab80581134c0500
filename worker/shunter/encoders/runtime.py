"""Opening the encoder that a bundle holds."""

from weakref import WeakValueDictionary

from shunter.bundle.parts import Bundle, Parts
from shunter.encoders.onnx_encoder import GRAPH, OnnxEncoder
from shunter.encoders.plugin_encoder import PLUGIN, PluginEncoder
from shunter.encoders.protocol import Encoder
from shunter.encoders.torch_encoder import TorchEncoder
from shunter.migrations.split_graph import FIRST_HALF

_in_use: WeakValueDictionary[frozenset[str], Encoder] = WeakValueDictionary()


def open_encoder(parts: Parts, threads: int = 1) -> Encoder:
    """Return the kind of encoder that the parts hold. `threads` applies to ONNX Runtime."""
    if PLUGIN in parts:
        return PluginEncoder(parts)
    if GRAPH in parts or FIRST_HALF in parts:
        return OnnxEncoder(parts, threads)
    return TorchEncoder(parts)


def shared_encoder(bundle: Bundle) -> Encoder:
    """Return the bundle's encoder, reusing it if another bundle has it open. A second copy would cost over 50 MB."""
    key = frozenset(name + digest for name, digest in bundle.digests.items() if name.startswith("encoder/"))
    encoder = _in_use[key] = _in_use.get(key) or open_encoder(bundle.parts)
    return encoder
