"""The policy gradient and its baselines."""

from collections.abc import Mapping

from torch import Tensor


def policy_loss(log_probability: Tensor, advantage: Tensor) -> Tensor:
    """Equation 4, as a loss whose gradient is minus the gradient of the expected reward."""
    return -(advantage * log_probability).mean()


def mean_of_others(rewards: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """For each of (clips, draws), the mean reward of the clip's other draws."""
    means = {}
    for name, reward in rewards.items():
        other_draws = reward.shape[1] - 1
        means[name] = (reward.sum(dim=1, keepdim=True) - reward) / other_draws
    return means
