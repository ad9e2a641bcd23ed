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


def _as_rewards(scores: np.ndarray, captions: Tensor) -> Tensor:
    """The scores as a (clips, captions per clip) tensor, on the captions' device."""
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
        return _as_rewards(self.references.score(captions.flatten(0, 1).cpu().numpy(), clips), captions)


def _length_credit(captions: Tensor) -> np.ndarray:
    """0 for a caption of one word, a half for two words, and 1 for more. The rewards below are for the
    absence of a fault, and without this the way to earn them would be to say almost nothing."""
    words = word_counts(captions.cpu().numpy())
    return np.clip((words - 1) / 2, 0, 1)


@register_reward("distinctness")
class DistinctnessReward(Reward):
    """The share of a caption's 2-, 3- and 4-grams that its clip's other draws lack. It is measured against
    their greedy captions, so sampling differently by chance is not enough: z must make the difference."""

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        rivals = None if batch.greedy is None else batch.greedy.cpu().numpy()
        shared_by_order = shared_ngrams(captions.cpu().numpy(), rivals)
        shared = shared_by_order[..., 1:].mean(axis=-1)  # Single words do not count.
        return _as_rewards(_length_credit(captions) * (1 - shared), captions)


@register_reward("fluency")
class FluencyReward(Reward):
    """1, less a half for a repeated bigram, a half for a repeated trigram, and 1 for a dangling end."""

    def __init__(self, context: RewardContext) -> None:
        super().__init__(context)
        self.vocabulary = context.model.vocabulary

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        tokens = captions.cpu().numpy()
        scores = _length_credit(captions)
        scores[repeats_ngram(tokens, 2)] -= 0.5
        scores[repeats_ngram(tokens, 3)] -= 0.5
        scores[dangles(tokens, self.vocabulary)] -= 1
        return _as_rewards(scores, captions)


@register_reward("soundness")
class SoundnessReward(Reward):
    """1, less the flaw critic's chance that the caption is flawed. It is 0 if a stem comes twice."""

    def __init__(self, context: RewardContext) -> None:
        super().__init__(context)
        self.vocabulary = context.model.vocabulary

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        tokens = captions.cpu().numpy()
        sound = 1 - flaw_chances(tokens, self.vocabulary)
        sound[repeats_stem(tokens, self.vocabulary)] = 0
        return _as_rewards(_length_credit(captions) * sound, captions)
