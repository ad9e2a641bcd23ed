"""What a waveform's level says without a tagger."""

from torch import Tensor
from torch.nn import functional as F

from divcap.listening.steadiness import texture

_FAINT_PEAK = 1e-3
"""−60 dB of full scale. A recorder's own noise stays under this."""
# Samples count as constant if they stay within these two tolerances of their mean.
_ABSOLUTE_TOLERANCE = 1e-9
_RELATIVE_TOLERANCE = 1e-5

_FRAME_SECONDS = 0.02
_LOUDEST_FRAMES = 4
"""A level must be reached in this many frames, so that a single click does not count as one."""
_TARGET_PEAK = 0.35
"""The share of full scale that every sound's peak is brought to before it is tagged."""
_MOST_CLIPPING = 100
"""The highest sample is never raised above this many times `_TARGET_PEAK`."""

# A frame is loud if it has six times the power of the frame at the 75th percentile. A speaker's own stressed
# syllables seldom do.
_USUAL_LOUD_QUANTILE = 0.75
_LOUD_OVER_USUAL = 6
_GATE_FRAMES = 3
"""This many frames on either side of a loud one are kept with it."""

_CLICK_SECONDS = 0.05
_CLICK_HEIGHT = 8
"""A click is this many times as high as everything else."""


def peak(samples: Tensor) -> float:
    """The greatest distance of a sample from their mean."""
    return float((samples - samples.mean()).abs().max())


def is_faint(samples: Tensor) -> bool:
    """Whether it could be a recorder's own noise, or else a sound that was recorded at a very low gain."""
    return peak(samples) < _FAINT_PEAK


def is_empty(samples: Tensor, rate: int) -> bool:
    """Whether it holds nothing but an offset, rounding errors and dither."""
    height = peak(samples)
    if height < _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * abs(float(samples.mean())):
        return True
    if height >= _FAINT_PEAK:
        return False
    measured = texture(samples, rate)
    return measured is None or measured.is_white


def _frames(samples: Tensor, rate: int) -> Tensor:
    size = min(len(samples), max(1, round(_FRAME_SECONDS * rate)))
    return samples.unfold(0, size, size)


def highest_power(samples: Tensor, rate: int) -> float:
    """The mean power of its few loudest frames."""
    powers = _frames(samples, rate).square().mean(dim=1)
    return float(powers.topk(min(_LOUDEST_FRAMES, len(powers))).values.mean())


def levelled(samples: Tensor, rate: int) -> Tensor:
    """Without its offset, and at the level that taggers hear best. The level is the peak that several frames
    reach, so that a few clicks do not set it."""
    samples = samples - samples.mean()
    magnitudes = samples.abs()
    frame_peaks = _frames(magnitudes, rate).amax(dim=1)
    level = frame_peaks.topk(min(_LOUDEST_FRAMES, len(frame_peaks))).values[-1]
    level = level.clamp(min=magnitudes.max() / _MOST_CLIPPING)
    return (samples * (_TARGET_PEAK / level)).clamp_(-1, 1)


def moment_levels(samples: Tensor, rate: int, moments: int) -> Tensor:
    """The root mean square in each of `moments` equal windows that overlap by half, as a tagger's windows do.
    The samples must have been through `levelled`."""
    powers = _frames(samples.square().clamp_(max=_TARGET_PEAK**2), rate).mean(dim=1)
    halves = F.adaptive_avg_pool1d(powers[None], moments + 1)[0]
    return (halves[:-1] + halves[1:]).sqrt()


def only_the_loudest(samples: Tensor, rate: int) -> Tensor | None:
    """If some stretches are far louder than the rest, the samples with all else muted."""
    frames = _frames(samples - samples.mean(), rate)
    powers = frames.square().mean(dim=1)
    is_loud = powers > _LOUD_OVER_USUAL * powers.quantile(_USUAL_LOUD_QUANTILE)
    if is_loud.sum() < _LOUDEST_FRAMES:
        return None
    # The gate is 1 near a loud frame and 0 elsewhere. Interpolation makes it open and close without a click.
    reach = 2 * _GATE_FRAMES + 1
    gate = F.max_pool1d(is_loud.float()[None], reach, stride=1, padding=_GATE_FRAMES)
    gate = F.interpolate(gate[None], size=frames.numel(), mode="linear")[0, 0]
    return F.pad(frames.flatten() * gate, (0, len(samples) - frames.numel()))


def without_click(samples: Tensor, rate: int) -> Tensor | None:
    """If one instant stands far above all the rest, the samples with it muted and their offset removed."""
    highest = int((samples - samples.mean()).abs().numpy().argmax())
    reach = round(_CLICK_SECONDS * rate / 2)
    instant = slice(max(0, highest - reach), highest + reach + 1)
    other_samples = len(samples) - len(samples[instant])
    offset = (samples.sum() - samples[instant].sum()) / max(1, other_samples)
    rest = samples - offset
    height = float(rest[highest].abs())
    rest[instant] = 0
    return rest if height > _CLICK_HEIGHT * rest.abs().max() else None
