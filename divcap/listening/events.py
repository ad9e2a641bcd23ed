"""From a tagger's scores over time to what a clip holds, and in what order."""

import torch
from torch import Tensor

from divcap.listening.hearing import EARLY, LATE, THROUGHOUT

_CLEAR, _STRONG_SHARE, _CANDIDATES = 0.25, 0.35, 8
_MOSTLY = 0.88


def without_pauses(scores: Tensor, silence: int) -> Tensor:
    """(moments, classes), less the moments in which the class `silence` wins, and with no score for it."""
    pauses = scores[:, silence] > scores.amax(dim=1).clamp(max=0.5) - 1e-6
    return (scores if pauses.all() else scores[~pauses]).index_fill(1, torch.tensor(silence), 0)


def clip_scores(scores: Tensor) -> Tensor:
    """(moments, classes) -> (classes,). The mean alone would lose a short sound, and the peak is noisy."""
    return (scores.mean(dim=0) + scores.topk(max(1, len(scores) // 4), dim=0).values.mean(dim=0)) / 2


def phases(scores: Tensor, overall: Tensor) -> Tensor:
    """For each class, whether it is EARLY or LATE. All are THROUGHOUT unless some moment has one clear sound
    nearly all before it and another nearly all after it."""
    result = torch.full(overall.shape, THROUGHOUT)
    strongest = overall.topk(min(_CANDIDATES, len(overall))).indices
    clear = strongest[(overall[strongest] >= _STRONG_SHARE * overall.max()) & (overall[strongest] >= _CLEAR)]
    if len(scores) < 4 or len(clear) < 2:
        return result
    mass = scores.square() + 1e-12
    before = (mass.cumsum(dim=0) / mass.sum(dim=0))[:-1]
    shares, weights = before[:, clear], overall[clear]
    early, late = ((weights * side * (side >= _MOSTLY)).amax(dim=1) for side in (shares, 1 - shares))
    # The last moment is filled up with silence, which makes it sound different.
    contrast = (early * late)[:-1]
    if contrast.max() > 0:
        before = before[contrast.argmax()]
        result[before >= 0.8], result[before <= 0.2] = EARLY, LATE
    return result
