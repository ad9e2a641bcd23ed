"""What a reward must offer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from divcap.models.caption_model import CaptionModel
from divcap.models.critics import Discriminator


@dataclass(frozen=True)
class EncodedBatch:
    frames: Tensor
    """(clips, frames, width)"""
    padding: Tensor
    """(clips, frames), true on padding."""
    captions: Tensor
    """(clips, captions per clip, tokens), written by people. An all-zero row fills a clip that has fewer."""
    clip_ids: Tensor
    """(clips,), each clip's place in its split."""
    greedy: Tensor | None = None
    """(clips, draws, tokens): in adversarial training, what each z decodes to without sampling."""


@dataclass(frozen=True)
class RewardContext:
    """What a reward's constructor may draw on."""

    model: CaptionModel
    discriminator: Discriminator | None
    references: np.ndarray
    """(captions, tokens): every training caption."""
    reference_clips: np.ndarray
    """(captions,): the clip id of each, in rising order."""


@dataclass(frozen=True)
class Verdict:
    """How a critic did on one batch. Both are scalars, and the loss is what trains it."""

    loss: Tensor
    accuracy: Tensor


class Reward(nn.Module):
    """Scores captions. Its parameters stay frozen. The constructor takes a context, then options."""

    def __init__(self, context: RewardContext) -> None:
        super().__init__()

    def before_training(self, training_clips: Callable[[], Iterable[EncodedBatch]]) -> None:
        """A hook for work that is done once for each training clip. `training_clips()` gives all those clips,
        with no augmentation. Every process calls this, with the same random numbers, and calls it again
        when a run resumes."""

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        """(clips, captions per clip, tokens) -> (clips, captions per clip); higher is better."""
        raise NotImplementedError


class Critic(Reward):
    """A reward that keeps training, one step before each step of the generator."""

    def loss(self, batch: EncodedBatch, sampled: Tensor, greedy: Tensor) -> Verdict:
        raise NotImplementedError
