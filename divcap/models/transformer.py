"""A post-norm Transformer decoder that computes what `nn.TransformerDecoder` does, with less work.

A clip's keys and values are made once for all its captions. z shifts every key alike, which softmax
ignores, and every value alike, so it is added after attention. Linear layers skip padding.

When a clip has many frames and few captions, no keys or values are made at all: the key projection is
applied to the queries and the value projection after attention, and every head reads the frames themselves.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.models.dropout import Dropout
from divcap.models.interfaces import Decoder, Memory, offsets_at
from divcap.registry import register_decoder

_FEW_CAPTIONS, _MANY_FRAMES = 2, 32


def sinusoids(steps: int, width: int, device: torch.device) -> Tensor:
    rates = torch.exp(torch.arange(0, width, 2, device=device) * (-math.log(10_000.0) / width))
    angles = torch.arange(steps, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


def _spread(packed: Tensor, places: Tensor, size: int) -> Tensor:
    """Put rows at their places among `size` rows of zeros."""
    if len(packed) == size:
        return packed
    return packed.new_zeros(size, *packed.shape[1:]).index_copy_(0, places, packed)


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int, feed_forward: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.self_qkv = nn.Linear(width, 3 * width)
        self.self_out = nn.Linear(width, width)
        self.cross_query = nn.Linear(width, width)
        self.cross_key = nn.Linear(width, width, bias=False)
        self.cross_value = nn.Linear(width, width, bias=False)
        self.cross_out = nn.Linear(width, width)
        self.expand = nn.Linear(width, feed_forward)
        self.contract = nn.Linear(feed_forward, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.dropout = Dropout(dropout)

    def split_heads(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def read_frames(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Keys and values, each (clips, heads, frames, head width)."""
        return self.split_heads(self.cross_key(frames)), self.split_heads(self.cross_value(frames))

    def listen(self, states: Tensor, clips: "_Clips", depth: int, offsets: Tensor) -> Tensor:
        """Cross-attention, on (rows, width). z adds `offsets` to a row's frames."""
        queries = self.cross_query(states).unflatten(1, (self.heads, -1))
        scale = queries.shape[2] ** -0.5
        if clips.projected:
            return clips.attend(queries, depth, scale).flatten(1) + self.cross_value(offsets)
        to_keys, to_values = (
            each.weight.unflatten(0, (self.heads, -1)) for each in (self.cross_key, self.cross_value)
        )
        heard = clips.attend((queries.transpose(0, 1) @ to_keys).transpose(0, 1), 0, scale) + offsets[:, None]
        return (heard.transpose(0, 1) @ to_values.mT).transpose(0, 1).flatten(1)

    def finish(self, states: Tensor, past: Tensor, clips: "_Clips", depth: int, offsets: Tensor) -> Tensor:
        """Everything after self-attention, which gave `past`, on (rows, width)."""
        states = self.norms[0](states + self.dropout(self.self_out(past)))
        heard = self.listen(states, clips, depth, offsets)
        states = self.norms[1](states + self.dropout(self.cross_out(heard)))
        expanded = self.dropout(F.gelu(self.expand(states)))
        return self.norms[2](states + self.dropout(self.contract(expanded)))


@dataclass
class _Clips:
    """What cross-attention reads. Queries sit in a (clips, slots) grid, at `places`."""

    projected: bool
    keys_values: list[tuple[Tensor, Tensor]]  # Each layer's if projected; otherwise one pair, the frames.
    visible: Tensor
    slots: int
    places: Tensor

    def attend(self, queries: Tensor, source: int, scale: float) -> Tensor:
        """(rows, heads, channels) -> the same. Heads that share their keys go through as more queries."""
        keys, values = self.keys_values[source]
        count, heads, _, channels = keys.shape
        grid = _spread(queries, self.places, count * self.slots)
        by_head = grid.reshape(count, -1, heads, channels).transpose(1, 2)
        heard = F.scaled_dot_product_attention(by_head, keys, values, self.visible, scale=scale)
        heard = heard.transpose(1, 2).reshape(grid.shape)
        return heard if len(heard) == len(queries) else heard.index_select(0, self.places)

    def keep(self, rows: Tensor) -> None:
        clips = self.places[rows] // self.slots
        live, owners, counts = torch.unique_consecutive(clips, return_inverse=True, return_counts=True)
        slots = torch.arange(len(rows), device=rows.device) - (counts.cumsum(0) - counts)[owners]
        if 2 * len(live) <= len(self.visible):  # Copying the keys pays only when many clips have ended.
            self.keys_values = [(keys[live], values[live]) for keys, values in self.keys_values]
            self.visible, clips = self.visible[live], owners
        self.slots = int(counts.max())
        self.places = clips * self.slots + slots


@dataclass
class _Cache:
    clips: _Clips
    offsets: Tensor  # (rows, 1 or steps, width)
    past: Tensor  # (steps, rows, layers, 2, heads, head width)
    spare: Tensor  # Selecting rows copies `past` into this, and the two swap.
    positions: Tensor
    step: int = 0


@register_decoder("transformer")
class TransformerDecoder(Decoder):
    def __init__(
        self,
        vocabulary_size: int,
        *,
        width: int = 128,
        layers: int = 2,
        heads: int = 4,
        feed_forward: int = 2048,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        if min(width, layers, heads, feed_forward) < 1:
            raise DivcapError("the decoder's width, layers, heads and feed_forward must each be at least 1")
        if width % (2 * heads):
            raise DivcapError(f"the decoder's width ({width}) must be a multiple of twice its {heads} heads")
        self.width, self.heads = width, heads
        self.embedding = nn.Embedding(vocabulary_size, width)
        nn.init.normal_(self.embedding.weight, std=0.5 / math.sqrt(width))
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(_Layer(width, heads, feed_forward, dropout) for _ in range(layers))

    def _each_layer(self) -> list[_Layer]:
        return [layer for layer in self.layers if isinstance(layer, _Layer)]

    def _embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.dropout(self.embedding(tokens) * math.sqrt(self.width) + positions)

    def _clips(self, memory: Memory, slots: int, places: Tensor) -> _Clips:
        projected = memory.offsets.shape[1] > _FEW_CAPTIONS or memory.frames.shape[1] < _MANY_FRAMES
        keys_values = [(memory.frames[:, None],) * 2]
        if projected:
            keys_values = [layer.read_frames(memory.frames) for layer in self._each_layer()]
        return _Clips(projected, keys_values, ~memory.padding[:, None, None, :], slots, places)

    def forward(self, tokens: Tensor, real: Tensor, memory: Memory) -> Tensor:
        count, captions, steps = tokens.shape
        places = real.flatten().nonzero().squeeze(1)
        clips = self._clips(memory, captions * steps, places)
        positions = sinusoids(steps, self.width, tokens.device)[places % steps]
        states = self._embed(tokens.flatten()[places], positions)
        offsets = offsets_at(memory.offsets, slice(steps))
        offsets = offsets.flatten(0, 2).index_select(
            0, places if offsets.shape[2] == steps else places // steps
        )
        for depth, layer in enumerate(self._each_layer()):
            qkv = _spread(layer.self_qkv(states), places, tokens.numel()).view(count * captions, steps, -1)
            queries, keys, values = map(layer.split_heads, qkv.chunk(3, dim=-1))
            past = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
            past = past.transpose(1, 2).reshape(-1, self.width).index_select(0, places)
            states = layer.finish(states, past, clips, depth, offsets)
        return states

    def start(self, memory: Memory, max_tokens: int) -> _Cache:
        offsets = memory.offsets.flatten(0, 1)
        places = torch.arange(len(offsets), device=offsets.device)
        shape = (max_tokens, len(offsets), len(self.layers), 2, self.heads, self.width // self.heads)
        return _Cache(
            self._clips(memory, memory.offsets.shape[1], places),
            offsets,
            offsets.new_empty(shape),
            offsets.new_empty(shape),
            sinusoids(max_tokens, self.width, offsets.device),
        )

    def step(self, tokens: Tensor, cache: _Cache) -> Tensor:
        rows, now = len(tokens), cache.step
        states = self._embed(tokens, cache.positions[now])
        offsets = offsets_at(cache.offsets, now)
        for depth, layer in enumerate(self._each_layer()):
            qkv = layer.self_qkv(states).view(rows, 3, self.heads, -1)
            cache.past[now, :rows, depth] = qkv[:, 1:]
            keys, values = cache.past[: now + 1, :rows, depth].unbind(2)
            # With one query and a few keys, plain products beat batched matrix multiplies.
            weights = (keys * (qkv[:, 0] * keys.shape[-1] ** -0.5)).sum(-1, keepdim=True).softmax(0)
            past = (weights * values).sum(0).flatten(1)
            states = layer.finish(states, past, cache.clips, depth, offsets)
        cache.step += 1
        return states

    def select(self, cache: _Cache, rows: Tensor) -> _Cache:
        if len(rows) != len(cache.offsets):
            cache.clips.keep(rows)
        for step in range(cache.step):
            torch.index_select(cache.past[step], 0, rows, out=cache.spare[step, : len(rows)])
        cache.past, cache.spare = cache.spare, cache.past
        cache.offsets = cache.offsets.index_select(0, rows)
        return cache
