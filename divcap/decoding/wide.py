"""Top-k and sampling over a whole vocabulary.

On a CPU `topk`, `argmax` and `cumsum` go through a row one number at a time, while `amax` and `sum` are
vectorised. So these reduce blocks of words first, and look inside only the blocks that matter.
"""

import torch
from torch import Tensor

BLOCK = 64


def _per_block(values: Tensor, reduce: str) -> Tensor:
    whole = values.shape[1] // BLOCK * BLOCK
    parts = [values[:, :whole].unflatten(1, (whole // BLOCK, BLOCK)), values[:, None, whole:]]
    return torch.cat([getattr(part, reduce)(dim=2) for part in parts if part.numel()], dim=1)


def _open_blocks(values: Tensor, blocks: Tensor, filler: float) -> tuple[Tensor, Tensor]:
    """The values inside each row's chosen blocks, and their columns."""
    columns = (blocks[..., None] * BLOCK + torch.arange(BLOCK, device=values.device)).flatten(1)
    inside = columns.clamp(max=values.shape[1] - 1)
    return values.gather(1, inside).masked_fill_(columns != inside, filler), inside


def top_words(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`values.topk(count)`, for (rows, words)."""
    if values.shape[1] < 4 * BLOCK * count:
        best = values.topk(count)
        return best.values, best.indices
    inside, columns = _open_blocks(values, _per_block(values, "amax").topk(count).indices, -torch.inf)
    best = inside.topk(count)
    return best.values, columns.gather(1, best.indices)


def _invert(weights: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """The column in which each share of the row's total falls, and how far into that column."""
    ends = weights.double().cumsum(dim=1) if weights.is_cpu else weights.cumsum(dim=1)
    targets = shares.clamp(0, 1 - 1e-7) * ends[:, -1:]
    column = (ends <= targets).sum(dim=1, keepdim=True).clamp(max=weights.shape[1] - 1)
    return column, 1 - (ends.gather(1, column) - targets) / weights.gather(1, column)


def sample_words(weights: Tensor, uniforms: Tensor) -> Tensor:
    """Inverse-transform sampling from (rows, words), with one uniform number per row."""
    block, remainder = _invert(_per_block(weights, "sum"), uniforms[:, None])
    inside, columns = _open_blocks(weights, block, 0.0)
    return columns.gather(1, _invert(inside, remainder)[0]).squeeze(1)
