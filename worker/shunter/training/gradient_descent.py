"""Fine-tunes a sentence-transformers model, so that each scene's examples move towards one centre."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from shunter.layers.fuzzy.features import Indices
from shunter.progress import progress
from shunter.training.training_set import TrainingSet

# Chosen on the validation splits of banking77 and clinc150.
_RATE, _SCALE, _BATCH = 1e-4, 16.0, 32
# A reject is trained to be less similar than this to every centre.
_REJECT_SIMILARITY = 0.4
# A longer example is cut short, which bounds the time of a step.
_MOST_TOKENS = 64


def train(model: Any, training: TrainingSet, rows: Indices, epochs: int, most_steps: int) -> None:
    """Train the model in place, with a cosine softmax over the scenes' centres.

    The token embeddings stay frozen, because most tokens occur in no example.
    """
    torch.manual_seed(0)
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.requires_grad_(False)
    sums = np.zeros((len(training.scenes) + 1, training.embeddings.shape[1]), np.float32)
    np.add.at(sums, training.labels[rows], training.embeddings[rows])
    centres = torch.nn.Parameter(functional.normalize(torch.tensor(sums[:-1], device=model.device)))
    # A scene that is left out has no centre to learn.
    absent = torch.tensor(~sums[:-1].any(axis=1), device=model.device)

    batches = list(islice(_batches(training, rows, epochs), most_steps))
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW([*weights, centres], lr=_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.1 * len(batches)), 1 - step / len(batches))
    )
    model.train()
    for batch in progress(batches, "Tuning"):
        vectors = _embed(model, [training.encoder_texts[row] for row in batch])
        cosines = (vectors @ functional.normalize(centres).T).masked_fill(absent, -1)
        logits = functional.pad(cosines, (0, 1), value=_REJECT_SIMILARITY) * _SCALE
        functional.cross_entropy(logits, torch.tensor(training.labels[batch], device=model.device)).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    model.eval()


def _embed(model: Any, texts: list[str]) -> Any:
    prompt = model.prompts.get(model.default_prompt_name)
    inputs = model.preprocess(texts, prompt=prompt, processing_kwargs={"text": {"max_length": _MOST_TOKENS}})
    inputs = {name: value.to(model.device) if torch.is_tensor(value) else value for name, value in inputs.items()}
    return functional.normalize(model(inputs)["sentence_embedding"])


def _batches(training: TrainingSet, rows: Indices, epochs: int) -> Iterator[Indices]:
    """Yield shuffled batches of texts of similar length, since padding costs as much as text."""
    random = np.random.default_rng(0)
    lengths = np.array([len(training.tokens[row]) for row in rows])
    for _ in range(epochs):
        ordered = rows[np.argsort(lengths * random.uniform(0.8, 1.2, len(rows)))]
        batches = np.array_split(ordered, -(-len(rows) // _BATCH))
        yield from (batches[at] for at in random.permutation(len(batches)))
