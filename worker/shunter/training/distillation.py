"""Trains a student to give an encoder's vectors."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from shunter.encoders.export import trace
from shunter.encoders.onnx_encoder import graph_inputs
from shunter.encoders.protocol import Encoder, Vectors
from shunter.encoders.quantize import quantize
from shunter.encoders.student import Vocabulary
from shunter.progress import progress
from shunter.training.student_network import StudentNetwork

# Chosen on the validation splits of banking77 and clinc150. A token's offset learns only from the texts that have it.
_RATE = 3e-3
_OFFSET_RATE = 6e-2
_BATCH = 128
_EPOCHS = 6
# The texts are varied until there are this many for each, up to `_MOST_TOKENS`.
_VARIATIONS = 30
# The tokens in one epoch. It bounds the time, to about three minutes of one core.
_MOST_TOKENS = 600_000
# The scales of the int8 graph are measured on this many texts.
_SCALE_SAMPLES = 400
# A student reads the tokens with ids below this, which vocabularies give to the most common, and those of its texts.
# That is all of an English vocabulary, at 12 MB, where a multilingual one has eight times as many.
_COMMON_TOKENS = 32_000
# This share of the variations get random tokens, which teach it to read words that its texts lack. On clinc150's
# validation split, that left the encoder 9% of the requests in place of 16%, for the same accuracy.
_RANDOM_SHARE = 0.6
# Below this id, BERT's vocabulary has special tokens and single characters.
_FIRST_WORD = 2000


def distil(encoder: Encoder, table: Vectors, texts: Sequence[str]) -> tuple[bytes, Vocabulary]:
    """Return the int8 graph and the vocabulary of a student that learned from these texts.

    `table` has the encoder's token embeddings.
    """
    varied = _with_variations(texts, encoder)
    tokens = encoder.tokenize(varied)
    common = min(len(table), _COMMON_TOKENS)
    real = tokens[: len(texts)]
    tokens = real + _with_random_tokens(tokens[len(texts) :], common)
    targets = encoder.encode(varied, tokens)

    known = sorted({*range(common), *chain.from_iterable(tokens)})
    familiar = _repeated_tokens(real)
    own_ids = {token: own for own, token in enumerate(known)}
    own_tokens = [[own_ids[token] for token in ids] for ids in tokens]
    torch.manual_seed(0)
    network = StudentNetwork(table[known], [own_ids[token] for token in familiar], encoder.dimension)
    _train(network, own_tokens, targets)

    network.embeddings = network.embeddings.as_table()
    graph = trace(network)
    quantize(graph, own_tokens[:_SCALE_SAMPLES])
    return graph.SerializeToString(), Vocabulary(tuple(known), tuple(familiar))


def _repeated_tokens(tokens: Sequence[list[int]]) -> list[int]:
    """Return the ids of the tokens that two or more texts have."""
    texts_with = Counter(chain.from_iterable(map(set, tokens)))
    return sorted(token for token, count in texts_with.items() if count > 1)


def _with_variations(texts: Sequence[str], encoder: Encoder) -> list[str]:
    """Return the texts and variations of them, as many as training has time for."""
    rng = random.Random(0)
    mean_tokens = np.mean([len(ids) for ids in encoder.tokenize(texts[:1000])])
    wanted = min(_VARIATIONS * len(texts), int(_MOST_TOKENS / mean_tokens))
    chosen = rng.sample(list(texts), min(wanted, len(texts)))
    while len(chosen) < wanted:
        chosen.append(_variation(rng.choice(texts).split(), rng.choice(texts).split(), rng))
    return chosen


def _variation(words: list[str], other: list[str], rng: random.Random) -> str:
    """Return a text with some words dropped, some replaced by the other's, or its end replaced by the other's."""
    match rng.randrange(3):
        case 0:
            varied = [word for word in words if rng.random() > 0.3]
        case 1:
            varied = [word if rng.random() > 0.25 else rng.choice(other) for word in words]
        case _:
            varied = words[: rng.randint(1, len(words))] + other[rng.randint(1, len(other)) :]
    return " ".join(varied or words)


def _with_random_tokens(tokens: Sequence[list[int]], common: int) -> list[list[int]]:
    """Return the texts' tokens, with one or two in some texts replaced by ids below `common`, mostly low ones."""
    rng = random.Random(0)
    spread = common / _FIRST_WORD
    changed = [list(ids) for ids in tokens]
    for ids in changed:
        if len(ids) > 2 and spread > 1 and rng.random() < _RANDOM_SHARE:
            for _ in range(rng.randint(1, 2)):
                ids[rng.randrange(1, len(ids) - 1)] = int(_FIRST_WORD * spread ** rng.random())
    return changed


def _train(network: StudentNetwork, tokens: Sequence[list[int]], targets: Vectors) -> None:
    """Train the network in place to give each text's target vector from its tokens."""
    batches = _batches(np.array([len(ids) for ids in tokens]))
    offsets = network.embeddings.offsets.weight
    others = [weights for weights in network.parameters() if weights is not offsets]
    groups = [{"params": others, "lr": _RATE}, {"params": [offsets], "lr": _OFFSET_RATE}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (1 + 0.05 * len(batches)), 1 - step / len(batches))
    )
    for batch in progress(batches, "Training the student"):
        texts = [tokens[row] for row in batch]
        inputs = graph_inputs(texts, max(map(len, texts)))
        vectors = functional.normalize(network(torch.from_numpy(inputs["tokens"]), torch.from_numpy(inputs["mask"])))
        (1 - (vectors * torch.from_numpy(targets[batch])).sum(dim=1)).mean().backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()


def _batches(lengths: Any) -> list[Any]:
    """Return shuffled batches of texts of similar length, since padding costs as much as text."""
    rng = np.random.default_rng(0)
    batches = []
    for _ in range(_EPOCHS):
        ordered = np.argsort(lengths + rng.uniform(0, 4, len(lengths)))
        epoch = np.array_split(ordered, -(-len(lengths) // _BATCH))
        batches += [epoch[at] for at in rng.permutation(len(epoch))]
    return batches
