"""Rewards for staying close to the pretrained generator."""

from collections.abc import Callable, Iterable
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from divcap.decoding.selection import sample_candidates
from divcap.models.decoding_options import Select
from divcap.registry import register_reward
from divcap.rewards.interfaces import EncodedBatch, Reward, RewardContext
from divcap.text.cider import CiderReferences
from divcap.text.vocabulary import EOS


@register_reward("anchor")
class AnchorReward(Reward):
    """A caption's log-probability at z = 0, under a frozen copy of the generator from the stage's start.

    CIDEr-D rewards the right words even in a poor order, and this reward does not. It is a sum over the
    tokens, because a mean would reward predictable filler.
    """

    def __init__(self, context: RewardContext) -> None:
        super().__init__(context)
        self.generator = deepcopy(context.model.generator)

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        memory = self.generator.join_without_noise(batch.frames, batch.padding, captions.shape[1])
        return self.generator.likelihood(captions, memory).log_probability


@register_reward("consensus")
class ConsensusReward(Reward):
    """CIDEr-D against `samples` captions, sampled at z = 0 from the generator as it was at the stage's start.

    Five references are a noisy sample of what people might say, and hold details that the frames do not.
    The sampled captions vary less between similar clips, so the policy learns more from each step.
    """

    def __init__(self, context: RewardContext, *, samples: int = 24, temperature: float = 0.9) -> None:
        super().__init__(context)
        if not isinstance(samples, int) or samples < 1 or not temperature >= 0.01:
            raise ValueError("samples must be a whole number from 1, and temperature at least 0.01")
        # The checkpoint holds this frozen copy, so a resumed run draws the same captions again.
        self.generator = deepcopy(context.model.generator)
        self.frequencies = context.model.frequencies
        self.sampling = Select(temperature=temperature)
        clips = int(context.reference_clips[-1]) + 1
        self.drawn = np.full((clips, samples, self.generator.max_tokens), EOS, np.int32)

    def before_training(self, training_clips: Callable[[], Iterable[EncodedBatch]]) -> None:
        """Draw each clip's captions once. Drawing them in every step would take a third of the step."""
        generator = self.generator
        _, samples, max_tokens = self.drawn.shape
        for batch in training_clips():
            memory = generator.join_without_noise(batch.frames, batch.padding, samples)
            uniforms = torch.rand(len(batch.frames), samples, max_tokens)
            written, _ = sample_candidates(generator, memory, uniforms, self.sampling)
            captions = generator.words(written).cpu().numpy()
            self.drawn[batch.clip_ids.cpu().numpy(), :, : captions.shape[-1]] = captions

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        drawn = self.drawn[batch.clip_ids.cpu().numpy()]
        longest = (drawn != EOS).sum(axis=-1).max()
        drawn = drawn[..., : longest + 1]
        clips = np.arange(len(captions))
        references = CiderReferences(np.concatenate(drawn), clips.repeat(drawn.shape[1]), self.frequencies)
        scores = references.score(captions.flatten(0, 1).cpu().numpy(), clips.repeat(captions.shape[1]))
        return torch.from_numpy(scores).float().view(captions.shape[:2]).to(captions.device)
