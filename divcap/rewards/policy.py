"""The policy gradient and its baselines."""

from collections.abc import Mapping

from torch import Tensor


def policy_loss(log_probability: Tensor, advantage: Tensor) -> Tensor:
    """Equation 4, as a loss whose gradient is minus the gradient of the expected reward."""
    return -(advantage * log_probability).mean()


def mean_of_others(rewards: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """For each of (clips, draws), the mean reward of the clip's other draws."""
    return {
        name: (each.sum(dim=1, keepdim=True) - each) / (each.shape[1] - 1) for name, each in rewards.items()
    }
