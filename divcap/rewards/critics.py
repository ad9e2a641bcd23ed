"""Rewards that come from networks."""

from collections.abc import Sequence
from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.models.critics import SemanticEvaluator
from divcap.models.generator import join_captions
from divcap.registry import register_reward
from divcap.rewards.interfaces import Critic, EncodedBatch, Reward, RewardContext, Verdict
from divcap.text.vocabulary import EOS

Fake = Literal["sampled", "greedy"]
FAKES = get_args(Fake)
_MISMATCHED_SHARE = 0.3
_CLIP_LENGTH = 4.0
"""A clip's embedding has length 1, at which the projection would learn more slowly than the GRU."""


def _clip_means(values: Tensor, present: Tensor) -> Tensor:
    """Every clip weighs the same, so ranks with equal shards average to the joined batch's loss."""
    return ((values * present).sum(dim=1) / present.sum(dim=1)).mean()


def _evaluator(context: RewardContext) -> SemanticEvaluator:
    if context.model.semantic is None:
        raise DivcapError(
            "a reward that hears the clip needs model.generator to be the folder of the semantic stage"
        )
    return context.model.semantic


@register_reward("naturalness")
class NaturalnessCritic(Critic):
    """The paper's n: the discriminator's probability that a person wrote the caption.

    With `hears_clip`, it is the probability that a person wrote it for this clip. The semantic evaluator's
    embedding of the clip is projected onto the GRU's state (Miyato and Koyama, 2018), and other clips' human
    captions are among the fakes.
    """

    def __init__(
        self, context: RewardContext, *, fakes: Sequence[str] = ("sampled",), hears_clip: bool = False
    ) -> None:
        super().__init__(context)
        if context.discriminator is None:
            raise DivcapError(
                "the naturalness reward needs model.discriminator, a pretrained discriminator's folder"
            )
        if not fakes or not set(fakes) <= set(FAKES):
            raise DivcapError(f"fakes is {fakes!r}; list some of {', '.join(FAKES)}")
        self.discriminator, self.fakes, self.hears_clip = context.discriminator, fakes, hears_clip
        self._unknown = context.model.vocabulary.unknown
        if hears_clip:
            evaluator = _evaluator(context)
            self._evaluator = (evaluator,)  # Not a submodule, or it would be trained with the critic.
            widths = evaluator.options["width"], self.discriminator.options["width"]
            self.projection = torch.nn.Parameter(torch.zeros(*map(int, widths)))

    def human_captions(self, batch: EncodedBatch) -> Tensor:
        """<unk> is never generated, and would give a caption away. One of the rarest words stands in."""
        unknown = batch.captions == self._unknown
        if not unknown.any():
            return batch.captions
        rare = torch.randint_like(batch.captions, max(1, self._unknown * 3 // 4), max(2, self._unknown))
        return torch.where(unknown, rare, batch.captions)

    def _logits(self, batch: EncodedBatch, captions: Tensor) -> tuple[Tensor, Tensor | None]:
        """For the captions' own clips and, if it hears them, for the clips before those in the batch."""
        if not self.hears_clip:
            return self.discriminator(captions), None
        states = self.discriminator.reader.last_state(captions)
        clips = _CLIP_LENGTH * self._evaluator[0].embed_clips(batch.frames, batch.padding) @ self.projection
        own, other = (
            (self.discriminator.verdict(states) + states @ each[..., None]).squeeze(-1).float()
            for each in (clips, clips.roll(1, dims=0))
        )
        return own, other

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        return self._logits(batch, captions)[0].sigmoid()

    def loss(self, batch: EncodedBatch, sampled: Tensor, greedy: Tensor) -> Verdict:
        """Equation 5: −log D(human) − log(1 − D(generated))."""
        fakes = [{"sampled": sampled, "greedy": greedy}[kind] for kind in self.fakes]
        logits, mismatched = self._logits(batch, join_captions(self.human_captions(batch), *fakes))
        human, fake = logits.tensor_split([batch.captions.shape[1]], dim=1)
        present = batch.captions[..., 0] != EOS
        rejection = F.logsigmoid(-fake).mean()
        if mismatched is not None:
            wrong = _clip_means(F.logsigmoid(-mismatched[:, : human.shape[1]]), present)
            rejection = rejection.lerp(wrong, _MISMATCHED_SHARE)
        loss = -_clip_means(F.logsigmoid(human), present) - rejection
        return Verdict(loss, (_clip_means(human > 0, present) + (fake < 0).float().mean()) / 2)


@register_reward("semantic")
class SemanticReward(Reward):
    """The paper's s: the frozen semantic evaluator's cosine."""

    def __init__(self, context: RewardContext) -> None:
        super().__init__(context)
        self.evaluator = _evaluator(context)

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        return self.evaluator(batch.frames, batch.padding, captions)
