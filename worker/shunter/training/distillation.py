"""Trains one layer of a sentence-transformers model to give the whole model's vectors."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from shunter.encoders.onnx_encoder import graph_inputs
from shunter.encoders.protocol import Encoder, Vectors
from shunter.errors import CatalogError
from shunter.progress import progress

# Chosen on the validation split of banking77.
_RATE = 1.5e-3
_BATCH = 48
_EPOCHS = 2
# The texts are varied until there are this many for each, up to `_MOST_TOKENS`. A new variation costs a third of a
# training step, and teaches more than a repeat does.
_VARIATIONS = 8
# The tokens in one epoch. It bounds the time, to about two minutes of one core.
_MOST_TOKENS = 400_000
# The ids below this keep their places. They hold the special tokens, and those that tracing uses.
_FIXED_IDS = 200


def choose_vocabulary(tokens: Sequence[list[int]]) -> list[int]:
    """Return the ids of the tokens that two or more texts have. A name or a number in one text is left out."""
    texts_with = Counter(chain.from_iterable(map(set, tokens)))
    return sorted({*range(_FIXED_IDS), *(token for token, count in texts_with.items() if count > 1)})


def with_variations(texts: Sequence[str], encoder: Encoder) -> list[str]:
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


def shrink(model: Any, vocabulary: Sequence[int]) -> None:
    """Cut the model down, in place, to its first layer and this vocabulary, and add a linear map after its pooling."""
    from sentence_transformers.sentence_transformer.modules import Dense

    transformer = getattr(model[0], "auto_model", None)
    if not hasattr(getattr(transformer, "encoder", None), "layer"):
        raise CatalogError("a student is made from an encoder like BERT, such as MiniLM; this one has no such layers")
    assert transformer is not None
    transformer.encoder.layer = transformer.encoder.layer[:1]
    transformer.config.num_hidden_layers = 1
    table = transformer.get_input_embeddings().weight.detach()[list(vocabulary)]
    transformer.set_input_embeddings(torch.nn.Embedding.from_pretrained(table, freeze=False))
    width = model.get_embedding_dimension()
    linear = Dense(width, width, activation_function=None, init_weight=torch.eye(width), init_bias=torch.zeros(width))
    model.append(linear)


def distil(model: Any, tokens: Sequence[list[int]], targets: Vectors) -> None:
    """Train the model in place to give each text's target vector from its tokens."""
    torch.manual_seed(0)
    batches = _batches(np.array([len(ids) for ids in tokens]))
    optimiser = torch.optim.AdamW(model.parameters(), lr=_RATE, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.05 * len(batches)), 1 - step / len(batches))
    )
    # Dropout stays off: the targets have no noise to guard against.
    model.eval()
    for batch in progress(batches, "Training the student"):
        texts = [tokens[row] for row in batch]
        inputs = graph_inputs(texts, max(map(len, texts)))
        features = {"input_ids": torch.from_numpy(inputs["tokens"]), "attention_mask": torch.from_numpy(inputs["mask"])}
        vectors = functional.normalize(model(features)["sentence_embedding"])
        (1 - (vectors * torch.from_numpy(targets[batch])).sum(dim=1)).mean().backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()


def _batches(lengths: Any) -> list[Any]:
    """Return shuffled batches of texts of similar length, since padding costs as much as text."""
    rng = np.random.default_rng(0)
    batches = []
    for _ in range(_EPOCHS):
        ordered = np.argsort(lengths + rng.uniform(0, 2, len(lengths)))
        epoch = np.array_split(ordered, -(-len(lengths) // _BATCH))
        batches += [epoch[at] for at in rng.permutation(len(epoch))]
    return batches
