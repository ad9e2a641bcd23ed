"""A reward for agreeing with what the pretrained generator would say."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from divcap.decoding.rollout import sample
from divcap.registry import register_reward
from divcap.rewards.interfaces import EncodedBatch, Reward, RewardContext
from divcap.text.cider import CiderReferences


@register_reward("consensus")
class ConsensusReward(Reward):
    """CIDEr-D against `samples` captions from the generator as the stage found it, at z = 0.

    Five references are a noisy sample of what people might say, and hold details that the frames do not.
    These vary less from one similar clip to the next, so the policy learns more from each step.
    """

    def __init__(self, context: RewardContext, *, samples: int = 16, temperature: float = 0.65) -> None:
        super().__init__(context)
        if not isinstance(samples, int) or samples < 1 or not temperature >= 0.01:
            raise ValueError("samples must be a whole number from 1, and temperature at least 0.01")
        self.generator, self.frequencies = deepcopy(context.model.generator), context.model.frequencies
        self.samples, self.temperature = samples, temperature
        self._latest: tuple[EncodedBatch, CiderReferences] | None = None

    def _references(self, batch: EncodedBatch) -> CiderReferences:
        """Drawn once for a batch, so that a sample and its baseline meet the same ones."""
        if self._latest is None or self._latest[0] is not batch:
            generator, shape = self.generator, (len(batch.frames), self.samples)
            memory = generator.join(
                batch.frames, batch.padding, torch.zeros(*shape, 1, generator.noise_width)
            )
            uniforms = torch.rand(*shape, generator.max_tokens)
            drawn = sample(generator, memory, uniforms, temperature=self.temperature).flatten(0, 1)
            clips = np.arange(len(drawn)) // self.samples
            self._latest = batch, CiderReferences(drawn.cpu().numpy(), clips, self.frequencies)
        return self._latest[1]

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        tokens = captions.flatten(0, 1).cpu().numpy()
        scores = self._references(batch).score(tokens, np.arange(len(tokens)) // captions.shape[1])
        return torch.from_numpy(scores).float().view(captions.shape[:2]).to(captions.device)
