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
"""A discriminator that hears the clip must reject both generated captions and other clips' human captions.
This is the weight of the second kind in that part of its loss."""
_CLIP_EMBEDDING_NORM = 4.0
"""A clip's embedding, a unit vector, is scaled to this norm so that the projection learns as fast as the
GRU does."""


def _clip_means(values: Tensor, present: Tensor) -> Tensor:
    """Average (clips, captions) values over each clip's `present` captions, and then over the clips.

    Every clip weighs the same, however many captions it has. So if the ranks have equally many clips, DDP
    gives the same gradient as one process would with all their clips in one batch.
    """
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
        self.discriminator = context.discriminator
        self.fakes = fakes
        self.hears_clip = hears_clip
        self._unknown = context.model.vocabulary.unknown
        if hears_clip:
            evaluator = _evaluator(context)
            # The tuple keeps it from becoming a submodule, which would be trained with the critic.
            self._evaluator = (evaluator,)
            clip_width = int(evaluator.options["width"])
            state_width = int(self.discriminator.options["width"])
            self.projection = torch.nn.Parameter(torch.zeros(clip_width, state_width))

    def human_captions(self, batch: EncodedBatch) -> Tensor:
        """The batch's human captions, with a random rare word in place of each <unk>. The generator never
        writes <unk>, so the discriminator could otherwise tell a human caption by that token alone."""
        is_unknown = batch.captions == self._unknown
        if not is_unknown.any():
            return batch.captions
        # Words are numbered from 1 by falling frequency, and <unk> follows them. So the rare words are the
        # last quarter of the ids below <unk>. With a tiny vocabulary, the range is kept from being empty or
        # from including 0, the end token.
        first_rare = max(1, self._unknown * 3 // 4)
        after_last_rare = max(2, self._unknown)
        rare = torch.randint_like(batch.captions, first_rare, after_last_rare)
        return torch.where(is_unknown, rare, batch.captions)

    def _logits(self, batch: EncodedBatch, captions: Tensor) -> tuple[Tensor, Tensor | None]:
        """The logits of each caption with its own clip. If it hears clips, also of each caption with the
        wrong clip, which is the one before its own in the batch."""
        if not self.hears_clip:
            return self.discriminator(captions), None
        states = self.discriminator.reader.last_state(captions)
        (evaluator,) = self._evaluator
        embeddings = _CLIP_EMBEDDING_NORM * evaluator.embed_clips(batch.frames, batch.padding)
        clips = embeddings @ self.projection  # (clips, state width)
        wrong_clips = clips.roll(1, dims=0)
        return self._logits_with(clips, states), self._logits_with(wrong_clips, states)

    def _logits_with(self, clips: Tensor, states: Tensor) -> Tensor:
        """Each caption's logit, plus the dot product of its state with its clip. `clips` is (clips, width),
        `states` is (clips, captions, width), and the result is (clips, captions)."""
        logits = self.discriminator.verdict(states) + states @ clips[..., None]
        return logits.squeeze(-1).float()

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        logits, _ = self._logits(batch, captions)
        return logits.sigmoid()

    def loss(self, batch: EncodedBatch, sampled: Tensor, greedy: Tensor) -> Verdict:
        """Equation 5: −log D(human) − log(1 − D(generated))."""
        generated = {"sampled": sampled, "greedy": greedy}
        fakes = [generated[kind] for kind in self.fakes]
        logits, mismatched = self._logits(batch, join_captions(self.human_captions(batch), *fakes))
        human_count = batch.captions.shape[1]
        human, fake = logits.tensor_split([human_count], dim=1)
        present = batch.captions[..., 0] != EOS  # An empty row fills a clip that has fewer captions.
        log_p_rejected = F.logsigmoid(-fake).mean()
        if mismatched is not None:
            log_p_mismatch_rejected = _clip_means(F.logsigmoid(-mismatched[:, :human_count]), present)
            log_p_rejected = log_p_rejected.lerp(log_p_mismatch_rejected, _MISMATCHED_SHARE)
        log_p_accepted = _clip_means(F.logsigmoid(human), present)
        loss = -log_p_accepted - log_p_rejected
        humans_accepted = _clip_means((human > 0).float(), present)
        fakes_rejected = (fake < 0).float().mean()
        return Verdict(loss, accuracy=(humans_accepted + fakes_rejected) / 2)


@register_reward("semantic")
class SemanticReward(Reward):
    """The paper's s: the frozen semantic evaluator's cosine."""

    def __init__(self, context: RewardContext) -> None:
        super().__init__(context)
        self.evaluator = _evaluator(context)

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        return self.evaluator(batch.frames, batch.padding, captions)
