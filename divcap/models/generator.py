"""The caption generator: frames joined with noise, a decoder, and the output layer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.models.interfaces import Decoder, Memory
from divcap.models.output import OutputLayer, TiedOutput, WordShares, word_losses
from divcap.registry import DECODERS
from divcap.text.vocabulary import EOS, Vocabulary


def real_tokens(captions: Tensor) -> Tensor:
    """True up to and including each caption's first <eos>."""
    ended = captions == EOS
    return ended.cumsum(dim=-1) == ended


def trim(captions: Tensor) -> Tensor:
    """Drop the columns that are padding in every caption."""
    return captions[..., : int(real_tokens(captions).sum(dim=-1).max())]


def join_captions(*groups: Tensor) -> Tensor:
    """Concatenate (clips, captions, tokens) along the captions, padding the tokens."""
    width = max(group.shape[-1] for group in groups)
    return torch.cat([F.pad(group, (0, width - group.shape[-1]), value=EOS) for group in groups], dim=1)


@dataclass(frozen=True)
class Likelihood:
    log_probability: Tensor
    """(clips, captions), summed over the tokens."""
    entropy: Tensor
    """The mean over all tokens, in nats, without a gradient."""


class Generator(nn.Module):
    def __init__(
        self,
        vocabulary: Vocabulary,
        frame_width: int,
        *,
        decoder: Mapping[str, Any],
        noise_width: int = 64,
        max_tokens: int = 30,
        tie_embeddings: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(max_tokens, int) or not 1 <= max_tokens <= 1000:
            raise DivcapError(f"max_tokens is {max_tokens!r}, and must be from 1 to 1000")
        self.start_token, self.noise_width, self.max_tokens = vocabulary.start, noise_width, max_tokens
        self.decoder: Decoder = DECODERS.build(decoder, len(vocabulary))
        width = self.decoder.width
        self.adapter = nn.Sequential(
            nn.Linear(frame_width, frame_width),
            nn.ReLU(),
            nn.Linear(frame_width, width),
            nn.ReLU(),
            nn.LayerNorm(width, elementwise_affine=False),  # So that σ means the same for every encoder.
        )
        # One linear layer over [frames; z], kept as its two halves.
        joined = nn.Linear(width + noise_width, width)
        self.frame_weight = nn.Parameter(joined.weight.detach()[:, :width].clone())
        self.noise_weight = nn.Parameter(joined.weight.detach()[:, width:].clone())
        self.join_bias = joined.bias
        if tie_embeddings and self.decoder.embedding.embedding_dim != width:
            raise DivcapError("tie_embeddings needs a decoder whose embeddings are as wide as its states")
        words = vocabulary.output_size
        self.output: OutputLayer = (
            TiedOutput(self.decoder.embedding, words) if tie_embeddings else nn.Linear(width, words)
        )

    def draw_noise(
        self, clips: int, captions: int, *, per_step: bool, rng: torch.Generator | None = None
    ) -> Tensor:
        """Standard normal z, on the CPU so that it is the same on every device."""
        return torch.randn(
            clips, captions, self.max_tokens if per_step else 1, self.noise_width, generator=rng
        )

    def join(self, frames: Tensor, padding: Tensor, noise: Tensor) -> Memory:
        """`noise` is (clips, captions per clip, 1 or max_tokens, noise width)."""
        offsets = F.linear(noise.to(frames.device), self.noise_weight, self.join_bias)
        return Memory(F.linear(self.adapter(frames), self.frame_weight), padding, offsets)

    def join_without_noise(self, frames: Tensor, padding: Tensor, captions: int) -> Memory:
        """z = 0, for that many captions of each clip."""
        zeros = self.noise_weight.new_zeros(len(frames), captions, 1, self.noise_width)
        return self.join(frames, padding, zeros)

    def states(self, captions: Tensor, real: Tensor, memory: Memory) -> Tensor:
        """Teacher forcing: (real tokens, width), from which `output` predicts `captions[real]`."""
        return self.decoder(F.pad(captions[..., :-1], (1, 0), value=self.start_token), real, memory)

    def logits(self, captions: Tensor, real: Tensor, memory: Memory) -> Tensor:
        return self.output(self.states(captions, real, memory)).float()

    def likelihood(self, captions: Tensor, memory: Memory, temperature: float = 1.0) -> Likelihood:
        real = real_tokens(captions)
        states = self.states(captions, real, memory)
        losses, entropy = word_losses(states, self.output, captions[real], temperature=temperature)
        return Likelihood(-losses.new_zeros(real.shape).masked_scatter(real, losses).sum(dim=-1), entropy)

    def cross_entropy(
        self,
        captions: Tensor,
        memory: Memory,
        label_smoothing: float,
        related: WordShares | None = None,
        boost: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The summed loss on human captions, and how many tokens it covers. Skips empty rows and <unk>.
        `related` is (clips, captions, tokens, words): other words that take shares of each target."""
        real = real_tokens(captions) & (captions[..., :1] != EOS)
        targets = captions[real]
        known = targets != self.output.out_features
        states = self.states(captions, real, memory)
        if related is not None:
            related = WordShares(related.words[real], related.shares[real])
        losses, _ = word_losses(
            states, self.output, targets * known, smoothing=label_smoothing, related=related, boost=boost
        )
        return (losses * known).sum(), known.sum()
