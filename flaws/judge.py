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
"""The pooled states are thousands of features. Scaling them down strengthens their L2 penalty."""


def fit_head(captions: Sequence[str], flawed: Sequence[bool], path: Path) -> None:
    """A logistic regression with an L2 penalty, stored with its standardisation folded in."""
    features = _feature_table(captions)
    means = features.mean(axis=0)
    scales = 1 / (features.std(axis=0) + 1e-6)
    scales[SUMMARIES:] *= _STATE_SCALE
    inputs = torch.from_numpy((features - means) * scales)
    targets = torch.tensor(flawed).double()

    regression = torch.nn.Linear(features.shape[1], 1, dtype=torch.float64)
    torch.nn.init.zeros_(regression.weight)
    torch.nn.init.zeros_(regression.bias)
    optimizer = torch.optim.LBFGS(regression.parameters(), max_iter=300, line_search_fn="strong_wolfe")

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        error = F.binary_cross_entropy_with_logits(regression(inputs)[:, 0], targets, reduction="sum")
        loss = error + regression.weight.square().sum() / 2
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    weight = regression.weight.detach().numpy()[0] * scales
    bias = np.array(regression.bias.item() - weight @ means)
    write_bytes(path, safetensors.numpy.save({"weight": weight, "bias": bias}))


def _feature_table(captions: Sequence[str]) -> np.ndarray:
    """A row for each caption, in their order."""
    rows = {}
    for places, features in evidence(captions):
        for place in places:
            rows[place] = features
    return np.stack([rows[place] for place in range(len(captions))])
