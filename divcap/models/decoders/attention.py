"""What a Transformer layer attends to: the words before each one, and its clip's frames.

The layers hold one row for each real token, and none for padding. Attention needs a rectangular grid, so it
spreads the rows out to their `places` in one, and gathers them back afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.kernels.dropout import Dropout
from divcap.models.interfaces import Memory


def _spread(rows: Tensor, places: Tensor, size: int) -> Tensor:
    """Put the rows at their places among `size` rows of zeros."""
    if len(rows) == size:
        return rows
    return rows.new_zeros(size, *rows.shape[1:]).index_copy_(0, places, rows)


class SelfAttention(Protocol):
    def attend(self, qkv: Tensor, dropout: Dropout | None) -> Tensor:
        """Causal attention: queries, keys and values as (rows, 3, heads, head width) -> (rows, width)."""


@dataclass
class WholeCaptions:
    """Self-attention in teacher forcing. The rows sit at `places` in a (captions, steps) grid."""

    captions: int
    steps: int
    places: Tensor

    def attend(self, qkv: Tensor, dropout: Dropout | None) -> Tensor:
        size = self.captions * self.steps
        grid = _spread(qkv, self.places, size).unflatten(0, (self.captions, self.steps))
        queries, keys, values = (each.transpose(1, 2) for each in grid.unbind(2))
        if dropout is None:
            attended = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        else:
            scores = queries @ keys.mT * queries.shape[-1] ** -0.5
            future = scores.new_full(scores.shape[-2:], -torch.inf).triu(1)
            attended = dropout((scores + future).softmax(-1)) @ values
        return attended.transpose(1, 2).reshape(size, -1).index_select(0, self.places)


@dataclass
class WordsSoFar:
    """Self-attention in decoding. `cache` holds keys and values as (steps, rows, 2, heads, head width), and
    this step fills its last entry."""

    cache: Tensor

    def attend(self, qkv: Tensor, dropout: Dropout | None) -> Tensor:
        queries = qkv[:, 0]
        self.cache[-1] = qkv[:, 1:]
        keys, values = self.cache.unbind(2)
        # With one query and a few keys, plain products beat batched matrix multiplies.
        scores = (keys * queries).sum(-1, keepdim=True).mul_(qkv.shape[-1] ** -0.5)
        return (scores.softmax(0) * values).sum(0).flatten(1)


class FrameAttention:
    """Cross-attention to the frames, for every layer. A clip's keys and values are made once, for all of its
    captions. z shifts every key alike, which softmax ignores. It also shifts every value alike, so that shift
    is added after attention.

    Args:
        projections: Each layer's key and value projections.
        slots: The most queries that one clip has.
        places: Each query's index in a flattened (clips, slots) grid.
    """

    def __init__(
        self,
        memory: Memory,
        projections: Sequence[tuple[nn.Linear, nn.Linear]],
        heads: int,
        slots: int,
        places: Tensor,
    ) -> None:
        self.slots = slots
        self.places = places
        self.mask = torch.where(memory.padding[:, None, None, :], -torch.inf, 0.0)

        def by_head(projection: nn.Linear) -> Tensor:
            return F.linear(memory.frames, projection.weight).unflatten(-1, (heads, -1)).transpose(1, 2)

        self.keys_and_values = [(by_head(to_keys), by_head(to_values)) for to_keys, to_values in projections]

    def attend(self, queries: Tensor, depth: int, shifts: Tensor, dropout: Dropout | None) -> Tensor:
        """(rows, heads, head width) -> (rows, width). `shifts` is what z adds to each row's values."""
        keys, values = self.keys_and_values[depth]
        clips, heads, _, head_width = keys.shape
        scale = head_width**-0.5
        grid = _spread(queries, self.places, clips * self.slots)
        by_head = grid.reshape(clips, -1, heads, head_width).transpose(1, 2)
        mask = self.mask.to(grid.dtype)
        if dropout is None:
            attended = self._rows_of(F.scaled_dot_product_attention(by_head, keys, values, mask, scale=scale))
            return (shifts + attended).flatten(1)

        # After dropout the weights no longer sum to 1, and the shift must be scaled by their sum. A last
        # channel of ones finds that sum.
        weights = dropout((by_head @ keys.mT * scale + mask).softmax(-1))
        with_sums = self._rows_of(weights @ F.pad(values, (0, 1), value=1))
        attended = with_sums[..., :-1]
        weight_sums = with_sums[..., -1:]
        return (weight_sums * shifts + attended).flatten(1)

    def _rows_of(self, grid: Tensor) -> Tensor:
        """(clips, heads, slots, channels) -> (rows, heads, channels)."""
        rows = grid.transpose(1, 2).reshape(-1, grid.shape[1], grid.shape[3])
        return rows if len(rows) == len(self.places) else rows.index_select(0, self.places)

    def keep(self, rows: Tensor) -> None:
        """Go on with these rows alone. They must be grouped by clip. Each clip's rows move to that clip's
        first slots."""
        clips = self.places[rows] // self.slots
        live_clips, owners, counts = torch.unique_consecutive(clips, return_inverse=True, return_counts=True)
        first_rows = counts.cumsum(0) - counts
        slots = torch.arange(len(rows), device=rows.device) - first_rows[owners]
        # Copying the keys and values is worth it only when half of the clips have ended.
        if 2 * len(live_clips) <= len(self.mask):
            self.keys_and_values = [
                (keys[live_clips], values[live_clips]) for keys, values in self.keys_and_values
            ]
            self.mask = self.mask[live_clips]
            clips = owners
        self.slots = int(counts.max())
        self.places = clips * self.slots + slots
