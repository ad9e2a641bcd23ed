"""What a waveform's spectrum says about sounds that never change, such as hum and hiss.

A tagger is poor at these once they are amplified. It takes hum for an organ, and hiss for a waterfall.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

_FRAME_SECONDS = 0.128
_FEWEST_FRAMES = 8
_SHORTEST_FRAME = 64
_BANDS = 16
_HANN_CORRELATION = 1.94
"""A Hann window makes neighbouring bins alike, which multiplies the variance of their mean by this."""
_FADED_POWER = 0.6
"""A frame at either end with under this share of the median frame's power is part of a fade."""
_WHITE_RANGE = 2.0
"""Noise is white if its strongest band has under this many times the power of its weakest."""
_LOWEST_HERTZ = 30

# A tone is a peak of the spectrum that is narrower than nine bins and has four times the power around it.
_TONE_BINS = 9
_TONE_HEIGHT = 4
_OVER_A_TONE = 6
"""A tone's bin holds another sound too while it has this many times its median power."""

_MAINS_HERTZ = (50, 60)
# The fundamental is sought within 1% of those, in 41 steps.
_MAINS_DRIFT = 0.01
_MAINS_STEPS = 41
_HUM_HARMONICS = 40
_HUM_LINE_HERTZ = 1.5
"""How far to either side of a harmonic its power may lie."""
_LEAST_HUM_SHARE = 0.5
# A bell's note can lie on a high harmonic by chance, so some of the power must be in the lowest ones.
_LOW_HARMONICS = 3
_LEAST_LOW_SHARE = 0.1


class Texture(NamedTuple):
    unsteadiness: float
    """How much the power in each band varies over time, as a multiple of how much that of pure noise does.
    Hiss has 1, hum has less, rain has 2 or more, and speech has about 100."""
    is_white: bool
    """Whether all bands have the same power to within 3 dB, as rounding errors and dither do."""
    tone_share: float
    """The share of the power that is in steady tones."""
    tone_hertz: float
    """The frequency of the strongest tone."""


def texture(samples: Tensor, rate: int) -> Texture | None:
    """None if there are too few samples to tell."""
    size = min(round(_FRAME_SECONDS * rate), len(samples) // _FEWEST_FRAMES)
    if size < _SHORTEST_FRAME:
        return None
    centred = samples - samples.mean()
    frames = (centred / centred.abs().max()).unfold(0, size, size) * torch.hann_window(size)
    band_width = size // 2 // _BANDS
    powers = torch.view_as_real(torch.fft.rfft(frames)).square().sum(dim=-1)[:, : _BANDS * band_width]
    powers = _without_fades(powers)
    spectrum = powers.mean(dim=0)

    # Bins that are 70 dB under the strongest hold nothing but leakage, and so count for little.
    relative = powers / (spectrum + 1e-7 * spectrum.max() + 1e-30)
    band_means = relative.view(len(powers), _BANDS, band_width).mean(dim=2)
    unsteadiness = band_means.var(dim=0).mean() * band_width / _HANN_CORRELATION

    # The top two bands are left out, because resampling cuts into them.
    band_powers = spectrum.view(_BANDS, band_width).sum(dim=1)[:-2]
    is_white = band_powers.max() < _WHITE_RANGE * band_powers.min()

    bin_hertz = rate / size
    lowest = math.ceil(_LOWEST_HERTZ / bin_hertz)
    tones = (spectrum - _TONE_HEIGHT * _without_peaks(spectrum)).clamp(min=0)[lowest:]
    tone_share = tones.sum() / (spectrum[lowest:].sum() + 1e-30)
    tone_hertz = (lowest + int(tones.argmax())) * bin_hertz
    return Texture(float(unsteadiness), bool(is_white), float(tone_share), tone_hertz)


def _without_fades(powers: Tensor) -> Tensor:
    """(frames, bins), less the quieter frames at either end. At least half of the frames stay."""
    totals = powers.sum(dim=1)
    loud = (totals >= _FADED_POWER * totals.median()).nonzero()[:, 0]
    return powers[loud[0] : loud[-1] + 1]


def _without_peaks(spectrum: Tensor) -> Tensor:
    """A running minimum and then a running maximum, which removes narrow peaks and keeps slopes."""
    minima = -F.max_pool1d(-spectrum[None], _TONE_BINS, stride=1, padding=_TONE_BINS // 2)
    return F.max_pool1d(minima, _TONE_BINS, stride=1, padding=_TONE_BINS // 2)[0]


def is_mostly_mains_hum(samples: Tensor, rate: int) -> bool:
    """Whether most of the power lies on the harmonics of about 50 or 60 Hz."""
    if len(samples) < rate:  # The harmonics could not be told from what lies between them.
        return False
    powers = torch.fft.rfft((samples - samples.mean()).double()).abs().square()
    share_below = F.pad(powers.cumsum(dim=0), (1, 0)) / powers.sum()
    hertz = torch.fft.rfftfreq(len(samples), 1 / rate)

    drifts = torch.linspace(1 - _MAINS_DRIFT, 1 + _MAINS_DRIFT, _MAINS_STEPS)
    fundamentals = torch.cat([mains * drifts for mains in _MAINS_HERTZ])
    harmonics = fundamentals[:, None] * torch.arange(1, _HUM_HARMONICS + 1)
    starts = torch.searchsorted(hertz, harmonics - _HUM_LINE_HERTZ)
    ends = torch.searchsorted(hertz, harmonics + _HUM_LINE_HERTZ)
    shares = share_below[ends] - share_below[starts]
    best = shares[shares.sum(dim=1).argmax()]
    return bool(best.sum() >= _LEAST_HUM_SHARE and best[:_LOW_HARMONICS].sum() >= _LEAST_LOW_SHARE)


def without_steady_tones(samples: Tensor, rate: int) -> Tensor:
    """The samples, of which there must be a second or more, with their steady tones muted.

    A tone's bins are left alone while another sound rises above the tone. A notch filter would be simpler,
    but would make a short sound ring like a note.
    """
    size = round(_FRAME_SECONDS * rate) * 2
    window = torch.hann_window(size)
    spectra = torch.stft(samples - samples.mean(), size, window=window, return_complex=True)
    powers = spectra.abs().square()
    usual = powers.median(dim=1).values
    is_tone = usual > _TONE_HEIGHT * _without_peaks(usual)
    is_only_tone = is_tone[:, None] & (powers < _OVER_A_TONE * usual[:, None])
    rest = torch.istft(spectra.masked_fill(is_only_tone, 0), size, window=window, length=len(samples))
    # A tone's abrupt start and end spread over all bins, and so are still there.
    rest[: size // 2] = 0
    rest[-size // 2 :] = 0
    return rest
