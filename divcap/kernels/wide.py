"""Top-k and sampling over a whole vocabulary.

On a CPU `topk`, `argmax` and `cumsum` go through a row one number at a time, while `amax` and `sum` are
vectorised. So these reduce blocks of words first, and look inside only the blocks that matter.
"""

import numpy as np
import torch
from torch import Tensor

BLOCK = 64
_ALMOST_ONE = 1 - 1e-7


def _per_block(values: Tensor, reduce: str) -> Tensor:
    whole = values.shape[1] // BLOCK * BLOCK
    parts = [values[:, :whole].unflatten(1, (whole // BLOCK, BLOCK)), values[:, None, whole:]]
    return torch.cat([getattr(part, reduce)(dim=2) for part in parts if all(part.shape[1:])], dim=1)


def _open_blocks(values: Tensor, blocks: Tensor) -> tuple[Tensor, Tensor]:
    """The values inside each row's chosen blocks, and their columns."""
    columns = (blocks[..., None] * BLOCK + torch.arange(BLOCK, device=values.device)).flatten(1)
    inside = columns.clamp(max=values.shape[1] - 1)
    return values.gather(1, inside).masked_fill_(columns != inside, -torch.inf), inside


def top_words(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`values.topk(count)`, for (rows, words)."""
    if values.shape[1] < 4 * BLOCK * count:
        best = values.topk(count)
        return best.values, best.indices
    inside, columns = _open_blocks(values, _per_block(values, "amax").topk(count).indices)
    best = inside.topk(count)
    return best.values, columns.gather(1, best.indices)


def likeliest_words(values: Tensor) -> Tensor:
    """`values.argmax(1)`. NumPy's is vectorised."""
    return torch.from_numpy(values.numpy().argmax(axis=1)) if values.is_cpu else values.argmax(dim=1)


def _invert(weights: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column in which each share of the row's total falls, and how far into that column."""
    rows, ends = np.arange(len(weights)), weights.cumsum(axis=1, dtype=np.float64)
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
    block, remainder = _invert(_per_block(weights, "sum").numpy()[chosen], uniforms.numpy())
    columns = block[:, None] * BLOCK + np.arange(BLOCK)
    inside = weights.numpy()[chosen[:, None], np.minimum(columns, weights.shape[1] - 1)]
    return torch.from_numpy(block * BLOCK + _invert(inside * (columns < weights.shape[1]), remainder)[0])
