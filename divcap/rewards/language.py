"""Rewards for a caption's words alone."""

import numpy as np
import torch
from torch import Tensor

from divcap.models.flaw_critic import flaw_chances
from divcap.registry import register_reward
from divcap.rewards.interfaces import EncodedBatch, Reward, RewardContext
from divcap.text.cider import CiderReferences, DocumentFrequencies
from divcap.text.flaws import dangles, repeats_ngram, repeats_stem, word_counts
from divcap.text.ngrams import shared_ngrams


def _beside(scores: np.ndarray, captions: Tensor) -> Tensor:
    return torch.from_numpy(scores.astype(np.float32)).view(captions.shape[:2]).to(captions.device)


@register_reward("cider")
class CiderReward(Reward):
    """The paper's c: CIDEr-D against all of a clip's references, with the training split's frequencies."""

    def __init__(self, context: RewardContext) -> None:
        super().__init__(context)
        frequencies = DocumentFrequencies.of(context.references, context.reference_clips)
        self.references = CiderReferences(context.references, context.reference_clips, frequencies)

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        clips = batch.clip_ids.cpu().numpy().repeat(captions.shape[1])
        return _beside(self.references.score(captions.flatten(0, 1).cpu().numpy(), clips), captions)


class _FaultReward(Reward):
    """Rewards the absence of a fault. Saying almost nothing has none, so it must not earn the reward."""

    def __init__(self, context: RewardContext) -> None:
        super().__init__(context)
        self.vocabulary = context.model.vocabulary

    def earned(self, captions: Tensor) -> np.ndarray:
        """The share of the reward on offer: none for one word, and all from three."""
        words = word_counts(captions.cpu().numpy())
        return np.clip((words - 1) / 2, 0, 1)


@register_reward("distinctness")
class DistinctnessReward(_FaultReward):
    """The share of a caption's 2-, 3- and 4-grams that its clip's other draws lack. It is measured against
    their greedy captions, so sampling differently by chance is not enough: z must make the difference."""

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        rivals = None if batch.greedy is None else batch.greedy.cpu().numpy()
        shared = shared_ngrams(captions.cpu().numpy(), rivals)[..., 1:].mean(axis=-1)
        return _beside(self.earned(captions) * (1 - shared), captions)


@register_reward("fluency")
class FluencyReward(_FaultReward):
    """1, less a half for a repeated bigram, a half for a repeated trigram, and 1 for a dangling end."""

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        tokens = captions.cpu().numpy()
        repeats = 0.5 * repeats_ngram(tokens, 2) + 0.5 * repeats_ngram(tokens, 3)
        return _beside(self.earned(captions) - repeats - dangles(tokens, self.vocabulary), captions)


@register_reward("soundness")
class SoundnessReward(_FaultReward):
    """1, less the flaw critic's chance that the caption is flawed. It is 0 if a stem comes twice."""

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        tokens = captions.cpu().numpy()
        sound = (1 - flaw_chances(tokens, self.vocabulary)) * ~repeats_stem(tokens, self.vocabulary)
        return _beside(self.earned(captions) * sound, captions)
