"""Top-k and sampling over a whole vocabulary.

On a CPU `topk`, `argmax` and `cumsum` go through a row one number at a time, while `amax` and `sum` are
vectorised. So these reduce blocks of words first, and look inside only the blocks that matter.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

BLOCK = 64
_ALMOST_ONE = 1 - 1e-7


def _per_block(values: Tensor, reduce: Callable[..., Tensor]) -> Tensor:
    """(rows, words) -> (rows, blocks). The last block may be short."""
    whole_blocks, left_over = divmod(values.shape[1], BLOCK)
    parts = []
    if whole_blocks:
        parts.append(reduce(values[:, : whole_blocks * BLOCK].unflatten(1, (whole_blocks, BLOCK)), dim=2))
    if left_over:
        parts.append(reduce(values[:, None, -left_over:], dim=2))
    return torch.cat(parts, dim=1)


def _open_blocks(values: Tensor, blocks: Tensor) -> tuple[Tensor, Tensor]:
    """The values inside each row's chosen blocks, and their columns. A short block is filled with −∞."""
    columns = (blocks[..., None] * BLOCK + torch.arange(BLOCK, device=values.device)).flatten(1)
    real_columns = columns.clamp(max=values.shape[1] - 1)
    return values.gather(1, real_columns).masked_fill_(columns != real_columns, -torch.inf), real_columns


def top_words(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`values.topk(count)`, for (rows, words)."""
    if values.shape[1] < 4 * BLOCK * count:  # The chosen blocks would be much of the row.
        best = values.topk(count)
        return best.values, best.indices
    best_blocks = _per_block(values, torch.amax).topk(count).indices
    inside, columns = _open_blocks(values, best_blocks)
    best = inside.topk(count)
    return best.values, columns.gather(1, best.indices)


def likeliest_words(values: Tensor) -> Tensor:
    """`values.argmax(1)`. NumPy's is vectorised."""
    return torch.from_numpy(values.numpy().argmax(axis=1)) if values.is_cpu else values.argmax(dim=1)


def _invert(weights: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column in which each share of the row's total falls, and how far into that column."""
    rows = np.arange(len(weights))
    ends = weights.cumsum(axis=1, dtype=np.float64)
    targets = np.minimum(np.maximum(shares, 0), _ALMOST_ONE) * ends[:, -1]
    column = (ends > targets[:, None]).argmax(axis=1)
    return column, 1 - (ends[rows, column] - targets) / weights[rows, column]


def sample_words_plainly(weights: Tensor, uniforms: Tensor) -> Tensor:
    # A parallel cumsum rounds unevenly, which must not give a word of no weight a chance.
    ends = weights.cumsum(dim=1).masked_fill_(weights == 0, 0)
    targets = uniforms[:, None].clamp(max=_ALMOST_ONE) * ends.amax(dim=1, keepdim=True)
    return (ends > targets).byte().argmax(dim=1)


def sample_words(weights: Tensor, uniforms: Tensor, rows: Tensor | None = None) -> Tensor:
    """Inverse-transform sampling from (rows, words), with one uniform number for each of `rows`, which may
    name a row many times."""
    if not weights.is_cpu:
        return sample_words_plainly(weights if rows is None else weights[rows], uniforms)
    # The rest is many small operations, for which NumPy is the quicker.
    chosen = np.arange(len(weights)) if rows is None else rows.numpy()
    block, remainder = _invert(_per_block(weights, torch.sum).numpy()[chosen], uniforms.numpy())
    columns = block[:, None] * BLOCK + np.arange(BLOCK)
    inside = weights.numpy()[chosen[:, None], np.minimum(columns, weights.shape[1] - 1)]
    inside[columns >= weights.shape[1]] = 0
    place_in_block, _ = _invert(inside, remainder)
    return torch.from_numpy(block * BLOCK + place_in_block)
