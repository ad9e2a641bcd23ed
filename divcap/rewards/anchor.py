"""A reward that holds the generator to the language that it learnt from people."""

from copy import deepcopy

import torch
from torch import Tensor

from divcap.registry import register_reward
from divcap.rewards.interfaces import EncodedBatch, Reward, RewardContext


@register_reward("anchor")
class AnchorReward(Reward):
    """A caption's log-probability under the generator as the stage found it, at z = 0. CIDEr-D pays for
    the right words in any order, and this does not. A mean over tokens would pay for predictable filler."""

    def __init__(self, context: RewardContext) -> None:
        super().__init__(context)
        self.generator = deepcopy(context.model.generator)

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        no_noise = torch.zeros(*captions.shape[:2], 1, self.generator.noise_width)
        memory = self.generator.join(batch.frames, batch.padding, no_noise)
        return self.generator.likelihood(captions, memory).log_probability
