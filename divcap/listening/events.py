"""From a tagger's scores over time to what a clip holds, and in what order."""

import torch
from torch import Tensor

from divcap.listening.hearing import EARLY, LATE, THROUGHOUT

_CLEAR, _CANDIDATES = 0.6, 12
_MOSTLY = 0.96
_QUIET = 0.25
"""Of the loudest moment's level."""


def without_pauses(scores: Tensor, silence: int) -> Tensor:
    """(moments, classes), less the moments in which the class `silence` wins, and with no score for it."""
    pauses = scores[:, silence] > scores.amax(dim=1).clamp(max=0.5) - 1e-6
    return (scores if pauses.all() else scores[~pauses]).index_fill(1, torch.tensor(silence), 0)


def clip_scores(scores: Tensor, levels: Tensor, silence: int) -> Tensor:
    """(moments, classes) -> (classes,), as a cubic mean in which pauses and quiet moments count for little.
    In a plain mean, a short sound would be lost in a long quiet take."""
    weights = (levels / (_QUIET * levels.max() + 1e-9)).clamp(max=1).square() * (
        1 - scores[:, silence]
    ) + 1e-9
    return ((weights / weights.sum()) @ scores**3).pow(1 / 3).index_fill(0, torch.tensor(silence), 0)


def phases(scores: Tensor, overall: Tensor) -> Tensor:
    """For each class, whether it is EARLY or LATE. All are THROUGHOUT unless there are two events: some
    moment has one clear sound nearly all before it and another nearly all after it."""
    result = torch.full(overall.shape, THROUGHOUT)
    if len(scores) < 4:
        return result
    strongest = overall.topk(min(_CANDIDATES, len(overall))).indices
    # One moment alone is often the start or the end of another sound, misheard.
    clear = strongest[scores[:, strongest].topk(2, dim=0).values.mean(dim=0) >= _CLEAR]
    if len(clear) < 2:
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
