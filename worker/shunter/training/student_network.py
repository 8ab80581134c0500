"""The student's network: a convolution over token embeddings, a weighted sum of the tokens, and one hidden layer.

A request takes about a fortieth of MiniLM's multiplications. On banking77's validation split it is closer to MiniLM
than a trained copy of that model's first layer is. Attention, max pooling and more channels add little.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from shunter.encoders.protocol import Vectors

# The numbers for each token going into and out of the convolution, and for each text in the hidden layer.
_NARROW = 128
_CHANNELS = 256
_HIDDEN = 1024


class TunedEmbeddings(nn.Module):  # type: ignore[misc]
    """The encoder's token embeddings, plus a learned offset for each of the `tuned` tokens.

    Only tokens that several texts have should be tuned, so that a name or a number in one text leaves no mark.
    """

    def __init__(self, table: Vectors, tuned: Sequence[int]) -> None:
        super().__init__()
        self._table = torch.from_numpy(table / table.std())
        self._offset_rows = torch.zeros(len(table), dtype=torch.long)
        self._offset_rows[list(tuned)] = torch.arange(1, len(tuned) + 1)
        zeros = torch.zeros(len(tuned) + 1, table.shape[1])
        self.offsets = nn.Embedding.from_pretrained(zeros, freeze=False, padding_idx=0)

    def forward(self, ids: Any) -> Any:
        return functional.embedding(ids, self._table) + self.offsets(self._offset_rows[ids])

    def as_table(self) -> nn.Embedding:
        """Return a plain table that gives the same embeddings."""
        return nn.Embedding.from_pretrained(self(torch.arange(len(self._table))).detach())


class StudentNetwork(nn.Module):  # type: ignore[misc]
    """Maps padded token ids and their mask to a vector of `dimension` numbers for each text. It is not normalised."""

    def __init__(self, table: Vectors, tuned: Sequence[int], dimension: int) -> None:
        super().__init__()
        width = table.shape[1]
        self.embeddings = TunedEmbeddings(table, tuned)
        self.narrow = nn.Linear(width, _NARROW, bias=False)
        self.convolution = nn.Linear(3 * _NARROW, _CHANNELS, bias=False)
        self.context = nn.Linear(width, _CHANNELS)
        self.importance = nn.Linear(_CHANNELS, 1)
        self.hidden = nn.Linear(width + _CHANNELS, _HIDDEN)
        self.output = nn.Linear(_HIDDEN, dimension, bias=False)
        self.shortcut = nn.Linear(width + _CHANNELS, dimension)
        # Training starts from about the sum of the token embeddings, which is a fair vector already.
        self.output.weight.data *= 0.1
        self.shortcut.weight.data *= 0.1
        self.shortcut.weight.data += 0.3 * torch.eye(dimension, width + _CHANNELS)

    def forward(self, tokens: Any, mask: Any) -> Any:
        # A text's tokens are added up by a product of its own with one row, so no other text affects the rounding.
        real = mask[:, None, 2:].float()
        evenly = real / (real.sum(2, keepdim=True) + 2).sqrt()
        # The marks at a text's start and end serve only as neighbours.
        embedded = self.embeddings(tokens)
        narrow = self.narrow(embedded)
        words = embedded[:, 1:-1]
        windows = torch.cat([narrow[:, :-2], narrow[:, 1:-1], narrow[:, 2:]], 2)
        phrases = functional.relu(self.convolution(windows) + self.context(evenly @ words))
        weights = evenly * 2 * torch.sigmoid(self.importance(phrases)).transpose(1, 2)
        pooled = torch.cat([weights @ words, weights @ phrases], 2)
        return (self.shortcut(pooled) + self.output(functional.relu(self.hidden(pooled))))[:, 0]
