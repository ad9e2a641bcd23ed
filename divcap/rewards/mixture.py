"""A weighted sum of rewards."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from divcap.errors import DivcapError
from divcap.registry import REWARDS
from divcap.rewards.functions import FunctionReward
from divcap.rewards.interfaces import Critic, EncodedBatch, Reward, RewardContext, Verdict


def paper_weights(lambda_: float) -> dict[str, float]:
    """Equation 3: r = λ(n + s) + (1 − λ)c."""
    return {"naturalness": lambda_, "semantic": lambda_, "cider": 1 - lambda_}


def _build(name: str, options: Mapping[str, Any], context: RewardContext) -> Reward:
    part = REWARDS.find(name)
    if isinstance(part, type):
        return REWARDS.build({"name": name, **options}, context)
    return FunctionReward(context, name, part, dict(options))


class RewardMixture(nn.Module):
    """A reward of weight 0 is still computed and logged; one of weight None is left out."""

    def __init__(
        self,
        context: RewardContext,
        weights: Mapping[str, float | None],
        options: Mapping[str, Mapping[str, Any]],
    ) -> None:
        super().__init__()
        self.weigh(weights)
        unweighted = options.keys() - weights.keys()
        if unweighted:
            raise DivcapError(f"reward_options names {sorted(unweighted)}, which reward_weights does not")
        self.parts = nn.ModuleDict(
            {name: _build(name, options.get(name, {}), context) for name in self.weights}
        )
        self.critics = {name: part for name, part in self.parts.items() if isinstance(part, Critic)}

    def weigh(self, weights: Mapping[str, float | None]) -> None:
        self.weights = {name: weight for name, weight in weights.items() if weight is not None}
        if not any(self.weights.values()):
            raise DivcapError("every reward's weight is 0, so there is nothing to learn from")

    @torch.no_grad()
    def before_training(self, training_clips: Callable[[], Iterable[EncodedBatch]]) -> None:
        for part in self.parts.values():
            if isinstance(part, Reward):
                part.before_training(training_clips)

    @torch.no_grad()
    def forward(self, batch: EncodedBatch, captions: Tensor) -> dict[str, Tensor]:
        """Each reward by name, and their weighted sum as `total`."""
        scores = {name: part(batch, captions).float() for name, part in self.parts.items()}
        total = torch.stack([self.weights[name] * score for name, score in scores.items()]).sum(dim=0)
        return {**scores, "total": total}

    def verdicts(self, batch: EncodedBatch, sampled: Tensor, greedy: Tensor) -> dict[str, Verdict]:
        return {name: critic.loss(batch, sampled, greedy) for name, critic in self.critics.items()}
