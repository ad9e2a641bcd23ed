"""What a waveform's level says without a tagger."""

from torch import Tensor
from torch.nn import functional as F

from divcap.listening.steadiness import texture

_FAINT_PEAK = 1e-3
"""−60 dB of full scale. A recorder's own noise stays under this."""
_ROUNDING_PEAK = 1e-9
_ROUNDING_OF_AN_OFFSET = 1e-5

_FRAME_SECONDS = 0.02
_LOUDEST_FRAMES = 4
_TAGGERS_PEAK = 0.35
_MOST_CLIPPING = 100
"""Levelling never raises the highest sample above this many times `_TAGGERS_PEAK`."""
_USUAL_LOUD_QUANTILE = 0.75
_LOUD_OVER_USUAL = 6
"""In power. A speaker's own stressed syllables seldom reach it."""
_GATE_FRAMES = 3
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
    if height < _ROUNDING_PEAK + _ROUNDING_OF_AN_OFFSET * abs(float(samples.mean())):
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
    sizes = samples.abs()
    frame_peaks = _frames(sizes, rate).amax(dim=1)
    level = frame_peaks.topk(min(_LOUDEST_FRAMES, len(frame_peaks))).values[-1]
    level = level.clamp(min=sizes.max() / _MOST_CLIPPING)
    return (samples * (_TAGGERS_PEAK / level)).clamp_(-1, 1)


def moment_levels(samples: Tensor, rate: int, moments: int) -> Tensor:
    """The level of levelled samples in each of a tagger's moments, which are taken to overlap by half."""
    powers = _frames(samples.square().clamp_(max=_TAGGERS_PEAK**2), rate).mean(dim=1)
    halves = F.adaptive_avg_pool1d(powers[None], moments + 1)[0]
    return (halves[:-1] + halves[1:]).sqrt()


def only_the_loudest(samples: Tensor, rate: int) -> Tensor | None:
    """If some stretches are far louder than the rest, the samples with all else muted."""
    frames = _frames(samples - samples.mean(), rate)
    powers = frames.square().mean(dim=1)
    is_loud = powers > _LOUD_OVER_USUAL * powers.quantile(_USUAL_LOUD_QUANTILE)
    if is_loud.sum() < _LOUDEST_FRAMES:
        return None
    # The gate opens a little early and closes late, and does so gradually.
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
