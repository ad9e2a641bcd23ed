"""The output layer and its cross-entropy as one step.

Autograd fills and reads four (tokens, words) tables to differentiate them, which on a CPU costs half as much
as the products do. One table is enough: the probabilities less the targets are the logits' gradient.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_ENTROPY_STRIDE = 8
"""The entropy is only logged, so every eighth token is enough."""


def _entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * probabilities.clamp(min=1e-30).log_()).sum(dim=1).mean()


class _FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, words: Tensor, smoothing: float
    ) -> tuple[Tensor, Tensor]:
        table = F.linear(states, weight, bias)
        wanted = (1 - smoothing) * table.gather(1, words[:, None])[:, 0]
        if smoothing:
            wanted += smoothing * table.mean(dim=1)
        highest = table.amax(dim=1)
        torch.softmax(table, dim=1, out=table)
        # The likeliest word gives softmax's denominator, and its probability cannot underflow.
        losses = highest - table.amax(dim=1).log() - wanted
        entropy = _entropy(table[::_ENTROPY_STRIDE])
        table[torch.arange(len(words)), words] -= 1 - smoothing
        if smoothing:
            table -= smoothing / len(weight)
        ctx.save_for_backward(states, weight, table)
        ctx.mark_non_differentiable(entropy)
        return losses, entropy

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        states, weight, table = ctx.saved_tensors
        scale = gradient[:, None]
        return scale * (table @ weight), table.T @ (scale * states), gradient @ table, None, None


def word_losses(
    states: Tensor, output: nn.Linear, words: Tensor, *, temperature: float = 1.0, smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Each token's cross-entropy, and the mean entropy in nats, which has no gradient."""
    if states.is_cpu and states.dtype == torch.float32 and not torch.is_autocast_enabled("cpu"):
        return _FusedLoss.apply(
            states / temperature, output.weight, output.bias / temperature, words, smoothing
        )
    logits = output(states).float() / temperature
    losses = F.cross_entropy(logits, words, label_smoothing=smoothing, reduction="none")
    return losses, _entropy(logits.detach()[::_ENTROPY_STRIDE].softmax(dim=1))
