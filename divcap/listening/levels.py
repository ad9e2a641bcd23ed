"""What a waveform's level says without a tagger."""

from torch import Tensor

_SILENT_PEAK = 1e-3  # −60 dB of full scale.
_LEAST_PEAK = 0.25
_BRIEF_SECONDS = 0.15


def is_silent(samples: Tensor) -> bool:
    return bool(samples.std(correction=0) == 0 or (samples - samples.mean()).abs().max() < _SILENT_PEAK)


def audible(samples: Tensor) -> Tensor:
    """Taggers learnt from loud videos, and call a quiet recording silence."""
    return samples * max(1.0, _LEAST_PEAK / float(samples.abs().max()))


def is_brief(samples: Tensor, rate: int) -> bool:
    """Whether all that is within 26 dB of the peak lies in one instant."""
    loud = (samples.abs() > samples.abs().max() / 20).nonzero()
    return int(loud[-1] - loud[0]) <= _BRIEF_SECONDS * rate
