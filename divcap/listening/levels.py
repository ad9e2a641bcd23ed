"""What a waveform's level says without a tagger."""

from torch import Tensor
from torch.nn import functional as F

_SILENT_PEAK = 1e-3  # −60 dB of full scale.
_FRAME_SECONDS, _LOUDEST_FRAMES = 0.02, 4
_TAGGERS_PEAK, _MOST_OVER_IT = 0.35, 100
_CLICK_SECONDS, _CLICK_HEIGHT = 0.05, 8


def is_silent(samples: Tensor) -> bool:
    return bool((samples - samples.mean()).abs().max() < _SILENT_PEAK or samples.std(correction=0) == 0)


def _frames(samples: Tensor, rate: int) -> Tensor:
    size = min(len(samples), max(1, round(_FRAME_SECONDS * rate)))
    return samples.unfold(0, size, size)


def levelled(samples: Tensor, rate: int) -> Tensor:
    """Without its offset, and at the level that taggers hear best. The level is the peak that several frames
    reach, so that a few clicks do not set it."""
    samples = samples - samples.mean()
    sizes = samples.abs()
    peaks = _frames(sizes, rate).amax(dim=1)
    peak = peaks.topk(min(_LOUDEST_FRAMES, len(peaks))).values[-1].clamp(min=sizes.max() / _MOST_OVER_IT)
    return (samples * (_TAGGERS_PEAK / peak)).clamp_(-1, 1)


def moment_levels(samples: Tensor, rate: int, moments: int) -> Tensor:
    """Of levelled samples, for each of a tagger's moments, which are taken to overlap by half."""
    powers = _frames(samples.square().clamp_(max=_TAGGERS_PEAK**2), rate).mean(dim=1)
    halves = F.adaptive_avg_pool1d(powers[None], moments + 1)[0]
    return (halves[:-1] + halves[1:]).sqrt()


def without_click(samples: Tensor, rate: int) -> Tensor | None:
    """If one instant stands far above all the rest, the samples with it muted."""
    peak, reach = int((samples - samples.mean()).abs().numpy().argmax()), round(_CLICK_SECONDS * rate / 2)
    instant = slice(max(0, peak - reach), peak + reach + 1)
    offset = (samples.sum() - samples[instant].sum()) / max(1, len(samples) - len(samples[instant]))
    rest = samples - offset
    size, rest[instant] = float(rest[peak].abs()), 0
    return rest if size > _CLICK_HEIGHT * rest.abs().max() else None
