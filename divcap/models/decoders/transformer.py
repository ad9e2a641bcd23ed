"""A post-norm Transformer decoder that computes what `nn.TransformerDecoder` does, with less work.

Linear layers skip padding, and a clip's captions share its frames. Training and decoding both run
`Layer.forward`, and differ only in the attention that they hand to it.
"""

import math
from collections.abc import Sequence
from copy import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.kernels.dropout import Dropout
from divcap.models.decoders.attention import FrameAttention, SelfAttention, WholeCaptions, WordsSoFar
from divcap.models.interfaces import Decoder, Memory, offsets_at
from divcap.registry import register_decoder


def sinusoids(steps: int, width: int, device: torch.device) -> Tensor:
    rates = torch.exp(torch.arange(0, width, 2, device=device) * (-math.log(10_000.0) / width))
    angles = torch.arange(steps, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class Layer(nn.Module):
    def __init__(
        self, width: int, heads: int, feed_forward: int, dropout: float, attention_dropout: float
    ) -> None:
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
        self.attention_dropout = Dropout(attention_dropout)

    def forward(
        self, states: Tensor, words: SelfAttention, frames: FrameAttention, depth: int, shifts: Tensor
    ) -> Tensor:
        """(rows, width) -> (rows, width). `shifts` is what z adds to each row's cross-attention values."""
        drops_weights = self.training and self.attention_dropout.p > 0
        weight_dropout = self.attention_dropout if drops_weights else None
        self_norm, cross_norm, feed_forward_norm = self.norms

        qkv = self.self_qkv(states).view(len(states), 3, self.heads, -1)
        from_words = words.attend(qkv, weight_dropout)
        states = self_norm(states + self._dropped(self.self_out(from_words)))

        queries = self.cross_query(states).view(len(states), self.heads, -1)
        from_frames = frames.attend(queries, depth, shifts.view(queries.shape), weight_dropout)
        states = cross_norm(states + self._dropped(self.cross_out(from_frames)))

        expanded = self._dropped(F.gelu(self.expand(states)))
        return feed_forward_norm(states + self._dropped(self.contract(expanded)))

    def _dropped(self, states: Tensor) -> Tensor:
        return self.dropout(states) if self.training else states

    def without_dropout(self) -> "Layer":
        """A shallow copy, which shares the weights. This layer may stay in training mode."""
        layer = copy(self)
        layer.training = False
        return layer


class DecodingCache:
    """Runs the layers one word at a time, with no dropout and no gradient.

    Args:
        offsets: What z adds to each row's frames, as (rows, 1 or steps, width).
        positions: (steps, width)
    """

    def __init__(
        self, layers: Sequence[Layer], frames: FrameAttention, offsets: Tensor, positions: Tensor
    ) -> None:
        self.layers = [layer.without_dropout() for layer in layers]
        self.frames = frames
        self.positions = positions
        self.steps_done = 0
        self.shifts = torch.stack([layer.cross_value(offsets) for layer in layers], dim=1)
        """What z adds to each layer's values, as (rows, layers, 1 or steps, width)."""
        heads = layers[0].heads
        shape = (len(positions), len(offsets), len(layers), 2, heads, offsets.shape[-1] // heads)
        self.past = offsets.new_empty(shape)
        """The keys and values of the words so far."""
        self.spare = offsets.new_empty(shape)
        """`select` copies into this and then swaps the two, so that it allocates nothing."""

    def advance(self, embedded: Tensor) -> Tensor:
        states = embedded + self.positions[self.steps_done]
        shifts = offsets_at(self.shifts, self.steps_done)
        self.steps_done += 1
        past = self.past[: self.steps_done, : len(states)]
        for depth, layer in enumerate(self.layers):
            states = layer.forward(
                states, WordsSoFar(past[:, :, depth]), self.frames, depth, shifts[:, depth]
            )
        return states

    def select(self, rows: Tensor, *, regroup: bool) -> None:
        """Go on with these rows. `regroup` is needed if any clip's number of rows changes."""
        if regroup:
            self.frames.keep(rows)
        for step in range(self.steps_done):
            torch.index_select(self.past[step], 0, rows, out=self.spare[step, : len(rows)])
        self.past, self.spare = self.spare, self.past
        self.shifts = self.shifts.index_select(0, rows)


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
        attention_dropout: float | None = None,
    ) -> None:
        """`attention_dropout` acts on the attention weights, and is `dropout` unless it is given."""
        super().__init__()
        if min(width, layers, heads, feed_forward) < 1:
            raise DivcapError("the decoder's width, layers, heads and feed_forward must each be at least 1")
        if width % (2 * heads):
            raise DivcapError(f"the decoder's width ({width}) must be a multiple of twice its {heads} heads")
        if attention_dropout is None:
            attention_dropout = dropout
        self.width = width
        self.heads = heads
        self.embedding = nn.Embedding(vocabulary_size, width)
        nn.init.normal_(self.embedding.weight, std=0.5 / math.sqrt(width))
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(
            Layer(width, heads, feed_forward, dropout, attention_dropout) for _ in range(layers)
        )

    def _each_layer(self) -> list[Layer]:
        """`self.layers`, with the type that a ModuleList loses."""
        return [layer for layer in self.layers if isinstance(layer, Layer)]

    def _embed(self, tokens: Tensor) -> Tensor:
        return self.embedding(tokens) * math.sqrt(self.width)

    def _frame_attention(self, memory: Memory, slots: int, places: Tensor) -> FrameAttention:
        projections = [(layer.cross_key, layer.cross_value) for layer in self._each_layer()]
        return FrameAttention(memory, projections, self.heads, slots, places)

    def forward(self, tokens: Tensor, real: Tensor, memory: Memory) -> Tensor:
        clips, captions, steps = tokens.shape
        places = real.flatten().nonzero().squeeze(1)
        frames = self._frame_attention(memory, captions * steps, places)
        words = WholeCaptions(clips * captions, steps, places)

        positions = sinusoids(steps, self.width, tokens.device)[places % steps]
        states = self.dropout(self._embed(tokens.flatten()[places]) + positions)

        # Each token reads its own draw of z, or else the one of its caption.
        offsets = offsets_at(memory.offsets, slice(steps))
        has_draw_per_step = offsets.shape[2] == steps
        draws = places if has_draw_per_step else places // steps
        offsets = offsets.flatten(0, 2).index_select(0, draws)

        for depth, layer in enumerate(self._each_layer()):
            states = layer(states, words, frames, depth, layer.cross_value(offsets))
        return states

    def start(self, memory: Memory, max_tokens: int) -> DecodingCache:
        offsets = memory.offsets.flatten(0, 1)
        places = torch.arange(len(offsets), device=offsets.device)
        frames = self._frame_attention(memory, memory.offsets.shape[1], places)
        positions = sinusoids(max_tokens, self.width, offsets.device)
        return DecodingCache(self._each_layer(), frames, offsets, positions)

    def step(self, tokens: Tensor, cache: DecodingCache) -> Tensor:
        return cache.advance(self._embed(tokens))

    def select(self, cache: DecodingCache, rows: Tensor) -> DecodingCache:
        cache.select(rows, regroup=len(rows) != len(cache.shifts))
        return cache

    def fork(self, cache: DecodingCache, rows: Tensor) -> DecodingCache:
        cache.select(rows, regroup=True)
        return cache
