"""Measures the range that int8 must span in each channel of a graph's activations."""

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, helper
from tokenizers import Tokenizer

from shunter.bundle.encoder import graph_inputs, open_session
from shunter.compile.fitting.sample import chatter

# A few channels are far larger than the rest. At 1 the weights would bear all of that, and at 0 the activations.
# With the room for unseen text, it was chosen for fidelity in the MiniLM, MPNet and E5 models.
_SMOOTHING, _ROOM = 0.6, 1.3
# A channel that stayed quiet on the samples may not on other text, so none counts as smaller than this quantile.
_QUIET = 0.1
# The start of the letters of Latin, its accented forms, Greek, Cyrillic, Hebrew, Arabic, Devanagari, Thai, Kana,
# Han and Hangul, and of digits and signs.
_SCRIPTS = "aàαаאاकกぁ一가!"
_SCRIPT_LETTERS = 26


def varied_tokens(tokenizer: Tokenizer, longest: int) -> list[list[int]]:
    """Everyday requests, gibberish in many scripts, and random tokens at every scale of length."""
    chance = random.Random(0)

    def gibberish(script: str) -> str:
        return "".join(chr(ord(script) + chance.randrange(_SCRIPT_LETTERS)) for _ in range(chance.randint(1, 7)))

    texts = [" ".join(gibberish(script) for _ in range(words)) for script in _SCRIPTS for words in (1, 3, 9)]
    first, *_, last = tokenizer.encode("a a").ids
    vocabulary = tokenizer.get_vocab_size(with_added_tokens=False)
    lengths = np.geomspace(1, longest - 2, 24).astype(int).tolist()
    noise = [[first, *chance.choices(range(vocabulary), k=length), last] for length in lengths]
    return [found.ids for found in tokenizer.encode_batch(chatter() + texts)] + noise


def channel_ranges(model: ModelProto, names: list[str], samples: Sequence[list[int]]) -> dict[str, NDArray[np.float32]]:
    outputs = model.graph.output
    outputs.extend(helper.make_empty_tensor_value_info(name) for name in names)
    session = open_session(model.SerializeToString(), threads=0)
    del outputs[len(outputs) - len(names) :]
    peaks = dict.fromkeys(names, np.zeros(1, np.float32))
    for tokens in samples:
        for name, values in zip(names, session.run(names, graph_inputs([tokens], len(tokens))), strict=True):
            peaks[name] = np.maximum(peaks[name], np.abs(values).reshape(-1, values.shape[-1]).max(axis=0))
    return {name: _ranges(found) for name, found in peaks.items()}


def _ranges(peaks: NDArray[np.float32]) -> NDArray[np.float32]:
    peaks = peaks.clip(max(float(np.quantile(peaks, _QUIET)), 1e-6))
    ranges: NDArray[np.float32] = peaks**_SMOOTHING * peaks.max() ** (1 - _SMOOTHING) * _ROOM
    return ranges
