"""Whether speech is low or high, by the pitch of its voiced frames (YIN; de Cheveigné and Kawahara, 2002)."""

import torch
from torch import Tensor
from torch.nn import functional as F

_RATE, _FRAME, _HOP = 16_000, 768, 320
_SHORTEST_PERIOD, _LONGEST_PERIOD = _RATE // 400, _RATE // 70
_VOICED = 0.3
"""The most that a voiced frame differs from itself one period later, against its mean difference."""
_LOW_HERTZ, _HIGH_HERTZ = 165, 190
"""Men mostly speak below the first, and women above the second."""
_CLEAR_SPEECH, _FEWEST_FRAMES, _LEAST_SHARE = 0.5, 8, 0.5


def pitches(frames: Tensor) -> Tensor:
    """(frames, samples) -> the pitch in hertz of those that are voiced."""
    size = _FRAME - _LONGEST_PERIOD
    spectra = torch.fft.rfft(frames, 1024) * torch.fft.rfft(frames[:, :size], 1024).conj()
    energy = F.pad(frames.square().cumsum(dim=1), (1, 0))
    energy = energy[:, size:] - energy[:, :-size]
    differences = (energy[:, :1] + energy - 2 * torch.fft.irfft(spectra)[:, : _LONGEST_PERIOD + 1])[:, 1:]
    relative = differences * torch.arange(1, _LONGEST_PERIOD + 1) / differences.cumsum(dim=1)
    relative = relative[:, _SHORTEST_PERIOD - 1 :]
    # Multiples of the period dip too, so the first dip that is nearly the deepest is taken.
    depth = (relative.amin(dim=1, keepdim=True) + 0.08).clamp(max=_VOICED)
    dips = (relative[:, :-1] < depth) & (relative[:, :-1] <= relative[:, 1:])
    return _RATE / (_SHORTEST_PERIOD + dips.byte().argmax(dim=1)[dips.any(dim=1)])


def voice_shares(samples: Tensor, speech: Tensor, step: int) -> Tensor:
    """The shares of low and of high speech, or 0 for one that is in doubt. `speech` has a score for every
    `step` samples at 16 kHz."""
    if speech.max() < _CLEAR_SPEECH or len(samples) < _FRAME:
        return torch.zeros(2)
    frames = samples.unfold(0, _FRAME, _HOP)
    moments = ((torch.arange(len(frames)) * _HOP - step // 2) // step).clamp(0, len(speech) - 1)
    spoken = frames[speech[moments] >= _CLEAR_SPEECH]
    if len(spoken) < _FEWEST_FRAMES or len(hertz := pitches(spoken)) < _FEWEST_FRAMES:
        return torch.zeros(2)
    shares = torch.stack([hertz < _LOW_HERTZ, hertz > _HIGH_HERTZ]).float().mean(dim=1)
    return shares * (shares >= _LEAST_SHARE)
