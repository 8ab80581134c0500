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
# A student reads the tokens with ids below this, which vocabularies give to the most common, and those of its texts.
# That is all of an English vocabulary, at 12 MB, where a multilingual one has eight times as many.
_COMMON_TOKENS = 32_000
# This share of the variations get random tokens, which teach it to read words that its texts lack. On clinc150's
# validation split, that left the encoder 9% of the requests in place of 16%, for the same accuracy.
_RANDOM_SHARE = 0.6
# Below this id, BERT's vocabulary has special tokens and single characters.
_FIRST_WORD = 2000


def repeated_tokens(tokens: Sequence[list[int]]) -> list[int]:
    """Return the ids of the tokens that two or more texts have."""
    texts_with = Counter(chain.from_iterable(map(set, tokens)))
    return sorted(token for token, count in texts_with.items() if count > 1)


def choose_vocabulary(model: Any, tokens: Sequence[list[int]]) -> list[int]:
    """Return the ids of the tokens that a student reads, for texts with these tokens."""
    return sorted({*range(_common_count(model)), *chain.from_iterable(tokens)})


def _common_count(model: Any) -> int:
    return min(len(model.tokenizer), _COMMON_TOKENS)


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


def with_random_tokens(model: Any, tokens: Sequence[list[int]]) -> list[list[int]]:
    """Return the texts' tokens, with one or two of them replaced in some texts. Common tokens are drawn most."""
    rng = random.Random(0)
    spread = _common_count(model) / _FIRST_WORD
    changed = [list(ids) for ids in tokens]
    for ids in changed:
        if len(ids) > 2 and spread > 1 and rng.random() < _RANDOM_SHARE:
            for _ in range(rng.randint(1, 2)):
                ids[rng.randrange(1, len(ids) - 1)] = int(_FIRST_WORD * spread ** rng.random())
    return changed


class _Embeddings(torch.nn.Module):  # type: ignore[misc]
    """Token embeddings in training: a linear map of the encoder's, plus an offset for each of the `tuned` tokens."""

    def __init__(self, table: Any, tuned: Sequence[int]) -> None:
        super().__init__()
        width = table.shape[1]
        self._table = table
        self._offset_rows = torch.zeros(len(table), dtype=torch.long)
        self._offset_rows[list(tuned)] = torch.arange(1, len(tuned) + 1)
        self.offsets = torch.nn.Embedding.from_pretrained(
            torch.zeros(len(tuned) + 1, width), freeze=False, padding_idx=0
        )
        self.linear = torch.nn.Parameter(torch.eye(width))

    def forward(self, ids: Any) -> Any:
        return self._table[ids] @ self.linear + self.offsets(self._offset_rows[ids])


def shrink(model: Any, tuned: Sequence[int]) -> None:
    """Cut the model down, in place, to its first layer, and add a linear map after its pooling.

    Only the `tuned` tokens get embeddings of their own, so a name or a number in one text leaves no mark.
    """
    from sentence_transformers.sentence_transformer.modules import Dense

    transformer = getattr(model[0], "auto_model", None)
    if not hasattr(getattr(transformer, "encoder", None), "layer"):
        raise CatalogError("a student is made from an encoder like BERT, such as MiniLM; this one has no such layers")
    assert transformer is not None
    transformer.encoder.layer = transformer.encoder.layer[:1]
    transformer.config.num_hidden_layers = 1
    transformer.set_input_embeddings(_Embeddings(transformer.get_input_embeddings().weight.detach(), tuned))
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


def keep_vocabulary(model: Any, vocabulary: Sequence[int]) -> None:
    """Give a trained student a plain table of these tokens. Their positions in it are their new ids."""
    transformer = model[0].auto_model
    table = transformer.get_input_embeddings()(torch.tensor(vocabulary)).detach()
    transformer.set_input_embeddings(torch.nn.Embedding.from_pretrained(table))


def _batches(lengths: Any) -> list[Any]:
    """Return shuffled batches of texts of similar length, since padding costs as much as text."""
    rng = np.random.default_rng(0)
    batches = []
    for _ in range(_EPOCHS):
        ordered = np.argsort(lengths + rng.uniform(0, 2, len(lengths)))
        epoch = np.array_split(ordered, -(-len(lengths) // _BATCH))
        batches += [epoch[at] for at in rng.permutation(len(epoch))]
    return batches
