"""Fits the judge's head."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch.nn import functional as F

from divcap.files.atomic import write_bytes
from divcap.metrics.judge.flaws import SUMMARIES, evidence

_STATE_SCALE = 0.05
"""There are thousands of these numbers, so each is held far closer to 0 than a summary is."""


def fit_head(captions: Sequence[str], flawed: Sequence[bool], path: Path) -> None:
    """A logistic regression with an L2 penalty, stored with its standardisation folded in."""
    found = {place: numbers for places, numbers in evidence(captions) for place in places}
    table = np.stack([found[place] for place in range(len(captions))])
    means, scales = table.mean(axis=0), 1 / (table.std(axis=0) + 1e-6)
    scales[SUMMARIES:] *= _STATE_SCALE
    inputs, targets = torch.from_numpy((table - means) * scales), torch.tensor(flawed).double()
    line = torch.nn.Linear(table.shape[1], 1, dtype=torch.float64)
    torch.nn.init.zeros_(line.weight), torch.nn.init.zeros_(line.bias)
    optimizer = torch.optim.LBFGS(line.parameters(), max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = F.binary_cross_entropy_with_logits(line(inputs)[:, 0], targets, reduction="sum")
        (total := total + line.weight.square().sum() / 2).backward()
        return total

    optimizer.step(loss)
    weight = line.weight.detach().numpy()[0] * scales
    write_bytes(
        path, safetensors.numpy.save({"weight": weight, "bias": np.array(line.bias.item() - weight @ means)})
    )
