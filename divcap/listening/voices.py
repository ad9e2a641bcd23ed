"""Whose speech it is: a low voice, a high voice or a crowd's.

Pitch is found with YIN (de Cheveigné and Kawahara, 2002). Samples are at 16 kHz.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

_RATE = 16_000
_FRAME = 768
_HOP = 320
_FFT = 1024
_SHORTEST_PERIOD = _RATE // 400
_LONGEST_PERIOD = _RATE // 70
_VOICED_DIFFERENCE = 0.3
"""The most that a voiced frame differs from itself one period later, against its mean difference."""
_NEARLY_DEEPEST = 0.08
"""A dip counts as nearly the deepest if its relative difference is within this of the lowest."""

_LOW_HERTZ = 165
"""Men mostly speak below this."""
_HIGH_HERTZ = 190
"""Women mostly speak above this."""
_CLEAR_SPEECH = 0.5
"""Only the frames in which the tagger gives speech this score are measured."""
_FEWEST_FRAMES = 8
_LEAST_SHARE = 0.5

# A crowd talks for at least two seconds, and has a speech score of 0.2 for at least 60% of the time.
_SHORTEST_CROWD = 2 * _RATE
_SOME_SPEECH = 0.2
_CROWD_SPEECH_SHARE = 0.6
# In a dense crowd, the voices hide each other's pitch and fill each other's pauses. Few frames are voiced,
# and the level has a narrow range. One speaker in a quiet room has about 60% and 30 dB.
_DENSE_VOICED_SHARE = 0.12
_DENSE_LEVEL_RANGE = 11.5
# In a thinner crowd, a few more frames are voiced, but the pitch keeps leaping from one voice to another.
_THIN_VOICED_SHARE = 0.2
_THIN_LEAP_SHARE = 0.3
_LEAP_OCTAVES = 0.15
_FEWEST_FRAMES_FOR_LEAPS = 25
_CROWD_BAND_SHARE = 0.8
"""A crowd has this share of its power from 200 to 2,000 Hz. One speaker in loud noise has less."""


class Voices(NamedTuple):
    low_share: float = 0.0
    """The share of the voiced frames that are low, or 0 if that is under a half."""
    high_share: float = 0.0
    is_crowd: bool = False


def pitches(frames: Tensor) -> Tensor:
    """(frames, samples) -> the pitch in hertz of those that are voiced."""
    # For each lag, the squared difference between a frame's start and the same stretch that much later.
    size = _FRAME - _LONGEST_PERIOD
    spectra = torch.fft.rfft(frames, _FFT) * torch.fft.rfft(frames[:, :size], _FFT).conj()
    products = torch.fft.irfft(spectra)[:, : _LONGEST_PERIOD + 1]
    cumulative_energy = F.pad(frames.square().cumsum(dim=1), (1, 0))
    energies = cumulative_energy[:, size:] - cumulative_energy[:, :-size]
    differences = (energies[:, :1] + energies - 2 * products)[:, 1:]

    # Each difference, against the mean of those at shorter lags.
    relative = differences * torch.arange(1, _LONGEST_PERIOD + 1) / differences.cumsum(dim=1)
    relative = relative[:, _SHORTEST_PERIOD - 1 :]

    # Multiples of the period dip too, so the first dip that is nearly the deepest is taken.
    depth = (relative.amin(dim=1, keepdim=True) + _NEARLY_DEEPEST).clamp(max=_VOICED_DIFFERENCE)
    is_dip = (relative[:, :-1] < depth) & (relative[:, :-1] <= relative[:, 1:])
    periods = _SHORTEST_PERIOD + is_dip.byte().argmax(dim=1)
    return _RATE / periods[is_dip.any(dim=1)]


def voices_in(samples: Tensor, speech: Tensor, step: int) -> Voices:
    """`speech` has a tagger's score for speech in every `step` samples."""
    if speech.max() < _CLEAR_SPEECH or len(samples) < _FRAME:
        return Voices()
    frames = samples.unfold(0, _FRAME, _HOP)
    moment_of_frame = (torch.arange(len(frames)) * _HOP - step // 2) // step
    spoken = frames[speech[moment_of_frame.clamp(0, len(speech) - 1)] >= _CLEAR_SPEECH]
    if len(spoken) < _FEWEST_FRAMES:
        return Voices()
    hertz = pitches(spoken)

    never_stops = len(samples) >= _SHORTEST_CROWD and _share(speech >= _SOME_SPEECH) >= _CROWD_SPEECH_SHARE
    if never_stops and _has_no_single_voice(spoken, hertz):
        return Voices(is_crowd=_voice_band_share(spoken) >= _CROWD_BAND_SHARE)
    if len(hertz) < _FEWEST_FRAMES:
        return Voices()
    return Voices(_share_if_most(hertz < _LOW_HERTZ), _share_if_most(hertz > _HIGH_HERTZ))


def _has_no_single_voice(frames: Tensor, hertz: Tensor) -> bool:
    """`hertz` has the pitches of those frames that are voiced."""
    voiced_share = len(hertz) / len(frames)
    if voiced_share < _DENSE_VOICED_SHARE and _level_range(frames) < _DENSE_LEVEL_RANGE:
        return True
    if voiced_share >= _THIN_VOICED_SHARE or len(hertz) < _FEWEST_FRAMES_FOR_LEAPS:
        return False
    return _share(hertz.log2().diff().abs() > _LEAP_OCTAVES) >= _THIN_LEAP_SHARE


def _share(marked: Tensor) -> float:
    return float(marked.float().mean())


def _share_if_most(marked: Tensor) -> float:
    share = _share(marked)
    return share if share >= _LEAST_SHARE else 0.0


def _powers_between(low_hertz: int, high_hertz: int, frames: Tensor) -> Tensor:
    """Each frame's power in that band."""
    spectra = torch.fft.rfft(frames * torch.hann_window(_FRAME))
    band = spectra[:, round(low_hertz * _FRAME / _RATE) : round(high_hertz * _FRAME / _RATE)]
    return band.abs().square().sum(dim=1)


def _level_range(frames: Tensor) -> float:
    """In dB, between the frames at the 10th and at the 90th percentile."""
    levels = 10 * (_powers_between(300, 3000, frames) + 1e-20).log10()
    return float(levels.quantile(0.9) - levels.quantile(0.1))


def _voice_band_share(frames: Tensor) -> float:
    """The share of the power above 80 Hz that lies where voices have most of theirs."""
    return float(_powers_between(200, 2000, frames).sum() / _powers_between(80, _RATE // 2, frames).sum())
