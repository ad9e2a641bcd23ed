"""From a tagger's scores for each moment of a clip to what the whole clip holds, and in what order.

A moment is one of the tagger's overlapping windows. YAMNet's last 0.96 s, and one starts every 0.48 s.
"""

import torch
from torch import Tensor

from divcap.listening.hearing import EARLY, LATE, THROUGHOUT

_FULL_WEIGHT_LEVEL = 0.25
"""A moment counts in full if its level is at least this share of the loudest moment's, which is −12 dB."""

# An order needs two classes that score 0.6, among the clip's twelve strongest.
_CLEAR_SCORE = 0.6
_CANDIDATE_CLASSES = 12
_FEWEST_MOMENTS_FOR_AN_ORDER = 4
_NEARLY_ALL = 0.96
"""One of the two must have this share of its squared scores before the cut, and the other after it."""
# Once there is a cut, any class is early or late by the share of it that lies before the cut.
_EARLY_SHARE = 0.8
_LATE_SHARE = 0.2


def pauses(scores: Tensor, silence: int) -> Tensor:
    """For each moment, whether the class `silence` wins or scores 0.5. A clip is never all pauses."""
    is_pause = scores[:, silence] > scores.amax(dim=1).clamp(max=0.5) - 1e-6
    return torch.zeros_like(is_pause) if is_pause.all() else is_pause


def without_pauses(scores: Tensor, silence: int) -> Tensor:
    """(moments, classes), less the pauses, and with no score for `silence`."""
    return scores[~pauses(scores, silence)].index_fill(1, torch.tensor(silence), 0)


def loudness_weights(levels: Tensor) -> Tensor:
    """From 0 to 1: how much each part of a recording counts. A faint part counts by its power."""
    return (levels / (_FULL_WEIGHT_LEVEL * levels.max() + 1e-9)).clamp(max=1).square()


def clip_scores(scores: Tensor, levels: Tensor, silence: int) -> Tensor:
    """(moments, classes) -> (classes,), as a cubic mean in which pauses and quiet moments count for little.
    In a plain mean, a short sound would be lost in a long quiet take."""
    weights = loudness_weights(levels) * (1 - scores[:, silence]) + 1e-9
    cubic_mean = ((weights / weights.sum()) @ scores**3).pow(1 / 3)
    return cubic_mean.index_fill(0, torch.tensor(silence), 0)


def phases(scores: Tensor, overall: Tensor) -> Tensor:
    """For each class, whether it is EARLY, LATE or THROUGHOUT. `overall` has the whole clip's scores.

    Every class is THROUGHOUT unless the clip can be cut so that one clear sound lies nearly all before the
    cut, and another nearly all after it.
    """
    result = torch.full(overall.shape, THROUGHOUT)
    if len(scores) < _FEWEST_MOMENTS_FOR_AN_ORDER:
        return result
    strongest = overall.topk(min(_CANDIDATE_CLASSES, len(overall))).indices
    # A class must be clear in two moments. One alone is often the edge of another sound, misheard.
    two_best = scores[:, strongest].topk(2, dim=0).values
    clear = strongest[two_best.mean(dim=0) >= _CLEAR_SCORE]
    if len(clear) < 2:
        return result

    # (cuts, classes): the share of each class that lies before each cut. There is no cut before the last
    # moment, which is filled up with silence and therefore always sounds different.
    mass = scores.square() + 1e-12
    before = (mass.cumsum(dim=0) / mass.sum(dim=0))[:-2]
    strongest_before = _strongest_on_one_side(before[:, clear], overall[clear])
    strongest_after = _strongest_on_one_side(1 - before[:, clear], overall[clear])
    contrast = strongest_before * strongest_after
    if contrast.max() > 0:
        before_best_cut = before[contrast.argmax()]
        result[before_best_cut >= _EARLY_SHARE] = EARLY
        result[before_best_cut <= _LATE_SHARE] = LATE
    return result


def _strongest_on_one_side(shares: Tensor, scores: Tensor) -> Tensor:
    """For each cut, the best score of the classes that lie nearly all on one side of it, or 0."""
    return torch.where(shares >= _NEARLY_ALL, scores * shares, 0).amax(dim=1)
