"""A mono waveform with its sample rate."""

import hashlib
import math
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import soxr
from numpy.typing import ArrayLike

from divcap.errors import DivcapError

MAX_RATE = 3_072_000
# Floats on the scale of 32-bit integers still pass. Far above that, a power spectrum overflows.
_MAX_AMPLITUDE = 2.0**32


@dataclass(frozen=True, eq=False)
class Sound:
    samples: np.ndarray
    """Mono float32, with full scale at 1."""
    rate: int

    @classmethod
    def from_array(cls, array: ArrayLike, rate: int) -> Self:
        """Integers are PCM and are scaled. Of two axes, the shorter one holds the channels."""
        check_rate(rate, "audio array")
        try:
            values = np.asarray(array)
        except (TypeError, ValueError) as error:
            raise DivcapError(f"audio array: not an array of numbers: {error}") from error
        if values.dtype.kind not in "iuf":
            raise DivcapError(f"audio array: needs integers or floats, not {values.dtype}")
        if values.ndim not in (1, 2):
            raise DivcapError(f"audio array: needs one axis, or two with channels, not shape {values.shape}")
        if values.size == 0:
            raise DivcapError("audio array: holds no samples")
        frames = _full_scale(values).reshape(len(values), -1)
        return cls(
            mix_down(frames.T if frames.shape[0] < frames.shape[1] else frames, "audio array"), int(rate)
        )

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def resampled(self, rate: int) -> np.ndarray:
        """What `librosa.resample` returns by default, without the seconds that its import takes."""
        if rate == self.rate:
            return self.samples
        length = math.ceil(len(self.samples) * (rate / self.rate))
        samples = soxr.resample(self.samples, self.rate, rate, quality="HQ")[:length]
        return np.pad(samples, (0, length - len(samples)))

    def digest(self) -> str:
        """A hash of the rate and the samples, whatever file or array they came from."""
        digest = hashlib.sha256(f"{self.rate}\0".encode())
        # Adding zero turns -0.0, which PCM cannot hold, into 0.0.
        digest.update(np.ascontiguousarray(self.samples + np.float32(0), dtype="<f4").data)
        return digest.hexdigest()[:32]


def check_rate(rate: float, source: object) -> None:
    if not isinstance(rate, Real) or not 1 <= rate <= MAX_RATE or rate != int(rate):
        raise DivcapError(
            f"{source}: the sample rate must be a whole number from 1 to {MAX_RATE:,}, not {rate}"
        )


def mix_down(frames: np.ndarray, source: object) -> np.ndarray:
    """(frames, channels) to mono float32. Files and arrays share it, so that they agree to the bit."""
    if not max(frames.max(), -frames.min()) <= _MAX_AMPLITUDE:
        raise DivcapError(f"{source}: holds samples that are NaN, infinite or far beyond full scale")
    mono = frames[:, 0].astype(np.float32)
    for channel in range(1, frames.shape[1]):
        mono += frames[:, channel].astype(np.float32)
    mono /= frames.shape[1]
    return mono


def _full_scale(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        return values.astype(np.float32) if values.dtype.itemsize < 4 else values
    bits = 8 * values.dtype.itemsize
    if bits == 64:
        # No recorder writes 64-bit PCM: these are narrower samples that went through a Python list.
        bits = 16 if values.min() >= -(2**15) and values.max() < 2**15 else 32
    middle = 2.0 ** (bits - 1)
    return (values - middle if values.dtype.kind == "u" else values) / middle
