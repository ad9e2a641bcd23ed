"""A GRU decoder that reads the mean of the frames at every step."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from divcap.models.interfaces import Decoder, Memory, offsets_at
from divcap.registry import register_decoder


@dataclass
class _GruCache:
    context: Tensor  # (rows, 1 or steps, width)
    state: Tensor | None = None
    step: int = 0


@register_decoder("gru")
class GruDecoder(Decoder):
    def __init__(self, vocabulary_size: int, *, width: int = 256, dropout: float = 0.2) -> None:
        super().__init__()
        self.width = width
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.gru = nn.GRU(2 * width, width, batch_first=True)
        self.dropout = nn.Dropout(dropout)

    def _context(self, memory: Memory) -> Tensor:
        """(rows, 1 or steps, width): the mean of the clip's frames, plus each caption's noise offset."""
        padding = memory.padding[..., None]
        mean = memory.frames.masked_fill(padding, 0).sum(dim=1) / (~padding).sum(dim=1)
        return (mean[:, None, None] + memory.offsets).flatten(0, 1)

    def forward(self, tokens: Tensor, real: Tensor, memory: Memory) -> Tensor:
        words = self.dropout(self.embedding(tokens.flatten(0, 1)))
        steps = tokens.shape[-1]
        # A caption that has one context for all its steps gets a copy for each.
        context = self._context(memory)[:, :steps].expand_as(words)
        self.gru.train()  # cuDNN refuses a backward pass in eval mode, and one layer has no dropout.
        states, _ = self.gru(torch.cat([words, context], dim=-1))
        return self.dropout(states[real.flatten(0, 1)])

    def start(self, memory: Memory, max_tokens: int) -> _GruCache:
        return _GruCache(self._context(memory))

    def step(self, tokens: Tensor, cache: _GruCache) -> Tensor:
        inputs = torch.cat([self.embedding(tokens), offsets_at(cache.context, cache.step)], dim=-1)
        states, cache.state = self.gru(inputs[:, None], cache.state)
        cache.step += 1
        return states[:, 0]

    def select(self, cache: _GruCache, rows: Tensor) -> _GruCache:
        state = None if cache.state is None else cache.state[:, rows]
        return _GruCache(cache.context[rows], state, cache.step)

    fork = select
