"""The caption generator: frames joined with noise, a decoder, and the output layer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.models.interfaces import Decoder, Memory
from divcap.models.output import (
    OutputLayer,
    TiedOutput,
    UntiedOutput,
    WordShares,
    on_first_pieces,
    word_losses,
)
from divcap.registry import DECODERS
from divcap.text.vocabulary import EOS, Vocabulary

MOST_TOKENS = 1000


def real_tokens(captions: Tensor) -> Tensor:
    """True up to and including each caption's first <eos>."""
    is_end = captions == EOS
    ends_so_far = is_end.cumsum(dim=-1)
    return ends_so_far == is_end  # No end yet, or this token is the first.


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


def _root_mean_square(frames: Tensor, padding: Tensor) -> Tensor:
    """The root mean square of each clip's frames, without the padding."""
    norms = torch.linalg.vector_norm(frames.float().masked_fill(padding[..., None], 0), dim=(1, 2))
    return norms / ((~padding).sum(dim=1) * frames.shape[2]).sqrt()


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
        self.decoder: Decoder = DECODERS.build(decoder, len(vocabulary))
        self.pieces = self.decoder.pieces(vocabulary)
        self.tokenizer = vocabulary if self.pieces is None else self.pieces
        self.start_token = self.tokenizer.start
        self.noise_width = noise_width
        self.limit_to(max_tokens)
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
        scale = 1.0
        if self.pieces and noise_width:
            # For a pretrained decoder, `join` scales z by the size of the frames. With this further scale,
            # the offset that z adds at σ=1 starts at about a third of that size.
            scale = ((width + noise_width) / (3 * noise_width)) ** 0.5
        self.noise_weight = nn.Parameter(joined.weight.detach()[:, width:] * scale)
        self.join_bias = joined.bias
        if tie_embeddings and self.decoder.embedding.embedding_dim != width:
            raise DivcapError("tie_embeddings needs a decoder whose embeddings are as wide as its states")
        self.output: OutputLayer
        if tie_embeddings or self.pieces:
            self.output = TiedOutput(self.decoder.embedding, self.tokenizer.output_size)
        else:
            self.output = UntiedOutput(width, self.tokenizer.output_size)

    def limit_to(self, max_tokens: int) -> None:
        most = min(MOST_TOKENS, self.decoder.most_tokens)
        if not isinstance(max_tokens, int) or not 1 <= max_tokens <= most:
            fault = f"max_tokens is {max_tokens!r}, and must be from 1 to {most}"
            if most < MOST_TOKENS:
                fault += ", which is what the decoder's context holds beside the frames"
            raise DivcapError(fault)
        self.max_tokens = max_tokens

    def words(self, tokens: Tensor) -> Tensor:
        """Convert the generator's tokens to the word ids that critics, rewards and metrics read."""
        if self.pieces is None:
            return tokens
        return tokens.new_tensor(self.pieces.to_words(tokens.cpu().numpy()))

    def tokens(self, words: Tensor) -> Tensor:
        """Convert word ids to the tokens that the generator writes. This is the inverse of `words`."""
        if self.pieces is None:
            return words
        return words.new_tensor(self.pieces.from_words(words.cpu().numpy()))

    def draw_noise(
        self, clips: int, captions: int, *, per_step: bool, rng: torch.Generator | None = None
    ) -> Tensor:
        """Standard normal z, on the CPU so that it is the same on every device."""
        steps = self.max_tokens if per_step else 1
        return torch.randn(clips, captions, steps, self.noise_width, generator=rng)

    def join(self, frames: Tensor, padding: Tensor, noise: Tensor) -> Memory:
        """Combine the frames with the noise z, into the Memory that the decoder attends to.
        `noise` is (clips, captions per clip, 1 or max_tokens, noise width)."""
        frames = F.linear(self.adapter(frames), self.frame_weight)
        noise = noise.to(frames.device)
        if self.pieces:
            # With a pretrained decoder, MLE training changes the size of the frames manyfold, but never
            # trains the weights that read z. So z is scaled to stay in proportion to the frames.
            noise = noise * _root_mean_square(frames, padding)[:, None, None, None]
        return Memory(frames, padding, F.linear(noise, self.noise_weight, self.join_bias))

    def join_without_noise(self, frames: Tensor, padding: Tensor, captions: int) -> Memory:
        """Like `join` with z = 0. `captions` is the number of captions for each clip."""
        zeros = self.noise_weight.new_zeros(len(frames), captions, 1, self.noise_width)
        return self.join(frames, padding, zeros)

    def states(self, captions: Tensor, real: Tensor, memory: Memory) -> Tensor:
        """Teacher forcing: (real tokens, width), from which `output` predicts `captions[real]`."""
        previous_tokens = F.pad(captions[..., :-1], (1, 0), value=self.start_token)
        return self.decoder(previous_tokens, real, memory)

    def logits(self, captions: Tensor, real: Tensor, memory: Memory) -> Tensor:
        return self.output(self.states(captions, real, memory)).float()

    def likelihood(self, captions: Tensor, memory: Memory, temperature: float = 1.0) -> Likelihood:
        """The likelihood of captions that are given as word ids. For a decoder that writes pieces, a word
        outside the vocabulary counts as the vocabulary's rarest word."""
        if self.pieces:
            known = captions.clamp(max=self.pieces.vocabulary.unknown - 1)
            captions = self.tokens(known)[..., : self.max_tokens]
        return self.token_likelihood(captions, memory, temperature)

    def token_likelihood(self, captions: Tensor, memory: Memory, temperature: float = 1.0) -> Likelihood:
        real = real_tokens(captions)
        states = self.states(captions, real, memory)
        losses, entropy = word_losses(states, self.output, captions[real], temperature=temperature)
        losses_in_place = losses.new_zeros(real.shape).masked_scatter(real, losses)
        return Likelihood(-losses_in_place.sum(dim=-1), entropy)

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
        if self.pieces:
            words = captions
            captions = self.tokens(words)[..., : self.max_tokens]
            if related is not None:
                related = on_first_pieces(related, words, self.pieces, captions.shape[-1])
        is_empty = captions[..., :1] == EOS
        real = real_tokens(captions) & ~is_empty
        # <unk> comes just after the words that have a logit. Any word may stand in, as its loss is dropped.
        is_unknown = captions[real] == self.output.out_features
        targets = captions[real].masked_fill(is_unknown, EOS)
        states = self.states(captions, real, memory)
        if related is not None:
            related = WordShares(related.words[real], related.shares[real])
        losses, _ = word_losses(
            states, self.output, targets, smoothing=label_smoothing, related=related, boost=boost
        )
        return losses.masked_fill(is_unknown, 0).sum(), (~is_unknown).sum()
