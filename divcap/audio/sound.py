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
_MAX_AMPLITUDE = 2.0**32
"""Floats on the scale of 32-bit integers still pass. Far above that, a power spectrum overflows."""
_CANCELLED_SHARE = 0.1
"""Channels cancel each other if their sum has less than this share of their energy."""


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
        if frames.shape[0] < frames.shape[1]:
            frames = frames.T
        return cls(mix_down(frames, "audio array"), int(rate))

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
    is_in_range = isinstance(rate, Real) and 1 <= rate <= MAX_RATE
    if not is_in_range or rate != int(rate):
        raise DivcapError(
            f"{source}: the sample rate must be a whole number from 1 to {MAX_RATE:,}, not {rate}"
        )


def mix_down(frames: np.ndarray, source: object) -> np.ndarray:
    """(frames, channels) to mono float32. Files and arrays share it, so that they agree to the bit."""
    mixer = Mixer(source)
    mono = mixer.average(frames)
    channel = mixer.channel_to_keep()
    return mono if channel is None else frames[:, channel].astype(np.float32)


class Mixer:
    """Averages the channels of a sound's blocks, and notices if they cancel, as miswired stereo does."""

    def __init__(self, source: object) -> None:
        self._source = source
        self._energies = np.zeros(1)
        """One for each channel, once a block has said how many there are."""
        self._energy_of_sum = 0.0

    def average(self, frames: np.ndarray) -> np.ndarray:
        peak = max(frames.max(), -frames.min())
        if np.isnan(peak) or peak > _MAX_AMPLITUDE:
            raise DivcapError(
                f"{self._source}: holds samples that are NaN, infinite or far beyond full scale"
            )
        mono = frames[:, 0].astype(np.float32)
        if frames.shape[1] == 1:
            return mono
        energies = [_energy(mono)]
        for channel in range(1, frames.shape[1]):
            samples = frames[:, channel].astype(np.float32)
            energies.append(_energy(samples))
            mono += samples
        self._energies = self._energies + energies
        self._energy_of_sum += _energy(mono)
        mono /= frames.shape[1]
        return mono

    def channel_to_keep(self) -> int | None:
        """The first loud channel, if the average has lost the sound."""
        if self._energy_of_sum >= _CANCELLED_SHARE * self._energies.sum():
            return None
        loud_channels = np.flatnonzero(self._energies >= self._energies.max() / 2)
        return int(loud_channels[0])


def _energy(samples: np.ndarray) -> float:
    return float(np.einsum("i,i", samples, samples))  # `np.dot` would start BLAS's threads.


def _full_scale(values: np.ndarray) -> np.ndarray:
    """Floats with full scale at 1."""
    if values.dtype.kind == "f":
        return values.astype(np.float32) if values.dtype.itemsize < 4 else values
    bits = 8 * values.dtype.itemsize
    if bits == 64:
        # No recorder writes 64-bit PCM: these are narrower samples that went through a Python list.
        fits_16_bits = values.min() >= -(2**15) and values.max() < 2**15
        bits = 16 if fits_16_bits else 32
    half_range = 2.0 ** (bits - 1)
    if values.dtype.kind == "u":
        return (values - half_range) / half_range
    return values / half_range
