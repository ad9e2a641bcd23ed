"""What a layer attends to: the words before each one, and its clip's frames. Rows are real tokens only."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from divcap.kernels.dropout import Dropout
from divcap.models.interfaces import Memory


def spread(packed: Tensor, places: Tensor, size: int) -> Tensor:
    """Put rows at their places among `size` rows of zeros."""
    if len(packed) == size:
        return packed
    return packed.new_zeros(size, *packed.shape[1:]).index_copy_(0, places, packed)


@dataclass
class WholeCaptions:
    """Teacher forcing. The rows sit at `places` in a (captions, steps) grid."""

    captions: int
    steps: int
    places: Tensor

    def attend(self, qkv: Tensor, dropout: Dropout | None) -> Tensor:
        grid = spread(qkv, self.places, self.captions * self.steps).unflatten(0, (self.captions, self.steps))
        queries, keys, values = (each.transpose(1, 2) for each in grid.unbind(2))
        if dropout is None:
            said = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        else:
            scores = queries @ keys.mT * queries.shape[-1] ** -0.5
            future = scores.new_full(scores.shape[-2:], -torch.inf).triu(1)
            said = dropout((scores + future).softmax(-1)) @ values
        return said.transpose(1, 2).reshape(self.captions * self.steps, -1).index_select(0, self.places)


@dataclass
class WordsSoFar:
    """Decoding. `cache` is (steps, rows, 2, heads, head width), and this step fills its last entry."""

    cache: Tensor

    def attend(self, qkv: Tensor, dropout: Dropout | None) -> Tensor:
        self.cache[-1] = qkv[:, 1:]
        keys, values = self.cache.unbind(2)
        # With one query and a few keys, plain products beat batched matrix multiplies.
        weights = (keys * qkv[:, 0]).sum(-1, keepdim=True).mul_(qkv.shape[-1] ** -0.5).softmax(0)
        return (weights * values).sum(0).flatten(1)


class Clips:
    """The frames. Queries sit in a (clips, slots) grid, at `places`."""

    def __init__(
        self, memory: Memory, projections: Sequence[Sequence[Tensor]], slots: int, places: Tensor
    ) -> None:
        """`projections` has each layer's key and value weights, as (heads, head width, width)."""
        frames, self.slots, self.places = memory.frames, slots, places
        self.mask = torch.where(memory.padding[:, None, None, :], -torch.inf, 0.0)
        self.keys_values = [
            [
                F.linear(frames, each.flatten(0, 1)).unflatten(-1, each.shape[:2]).transpose(1, 2)
                for each in pair
            ]
            for pair in projections
        ]

    def attend(self, queries: Tensor, depth: int, shifts: Tensor, dropout: Dropout | None) -> Tensor:
        """(rows, heads, head width) -> (rows, width)."""
        (keys, values), scale = self.keys_values[depth], queries.shape[2] ** -0.5
        count, heads, _, channels = keys.shape
        grid = spread(queries, self.places, count * self.slots)
        by_head, mask = grid.reshape(count, -1, heads, channels).transpose(1, 2), self.mask.to(grid.dtype)
        if dropout is None:
            heard = F.scaled_dot_product_attention(by_head, keys, values, mask, scale=scale)
        else:  # The weights no longer sum to 1, so a last channel finds how much of the shift they pass on.
            heard = dropout((by_head @ keys.mT * scale + mask).softmax(-1)) @ F.pad(values, (0, 1), value=1)
        heard = heard.transpose(1, 2).reshape(*grid.shape[:2], -1)
        heard = heard if len(heard) == len(queries) else heard.index_select(0, self.places)
        if dropout is not None:
            heard, shifts = heard[..., :-1], heard[..., -1:] * shifts
        return (shifts + heard).flatten(1)

    def keep(self, rows: Tensor) -> None:
        clips = self.places[rows] // self.slots
        live, owners, counts = torch.unique_consecutive(clips, return_inverse=True, return_counts=True)
        slots = torch.arange(len(rows), device=rows.device) - (counts.cumsum(0) - counts)[owners]
        if 2 * len(live) <= len(self.mask):  # Copying the keys is worth it only when many clips have ended.
            self.keys_values = [[each[live] for each in pair] for pair in self.keys_values]
            self.mask, clips = self.mask[live], owners
        self.slots = int(counts.max())
        self.places = clips * self.slots + slots
