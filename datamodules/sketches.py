"""Sketches: short summaries of sounds, by which a copy is known after lossy coding, resampling or a gain.

A recording is cut into pieces of 64 ms, and the pieces are added up. Delaying the recording only rotates
this *folded* waveform, and padding it with silence changes nothing. The phases of the folded waveform's
spectrum are as good as random, even for steady rain, so two recordings share them only if they are one.
"""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from divcap.audio.reading import Sound

_RATE = 16_000
_FOLD = 1024
"""Samples in a piece. The spectrum then has a bin every 15.6 Hz, which few harmonics of mains hum fall on."""

_FIRST_BIN = 5
"""78 Hz. Codecs filter out what is lower."""
_PHASE_BINS = 216
"""Up to 3.4 kHz, which a copy at 8 kHz still holds, and where codecs keep the waveform."""
_LEVEL_BINS = 440
"""Up to 7 kHz."""
_SKETCH_BYTES = _LEVEL_BINS + _PHASE_BINS + _PHASE_BINS // 8 + 8

_SHORTEST_SECONDS = 0.05
_LEAST_SHARE_IN_BINS = 1e-3
"""A sound with less of its energy below 7 kHz leaves in the bins only the clicks of its start and its end."""

_AUDIBLE_DB = 60
"""A bin's phase counts for less the further the bin is below the loudest, and for nothing from here on."""
_FEWEST_AUDIBLE_BINS = 30
_LEAST_COHERENCE = 0.6
_MOST_TIMES_LONGER = 1.35

_LOUD_DB = 25
"""Two spectra must agree in every bin that is within this of either one's loudest."""
_DB_APART_AT_PEAK = 5
_DB_APART_FOR_EACH_DB_DOWN = 0.4
_SPECTRUM_END_DB = 40

_TONE_SHARE = 0.9
"""A bare tone has this much of its power within `_TONE_REACH` bins of the loudest."""
_TONE_REACH = 2
_MOST_HERTZ_APART = 0.6

_KEY_BITS = 64
_KEY_REGIONS = ((0, 64), (0, 128), (0, 216), (64, 216))
"""A key draws its bits from one range of bins, since a copy may keep only a sound's strongest range."""
_SORTINGS = 128
_NEIGHBOURS = 3
_MOST_BITS_APART = 14


@dataclass(frozen=True, eq=False)
class Sketch:
    depths: np.ndarray
    """How many whole decibels each bin of the average spectrum lies below the loudest."""
    phases: np.ndarray
    """Of the folded waveform's spectrum, in 256ths of a turn."""
    peaks: np.ndarray
    """Whether each bin of that spectrum is stronger than the bins around it. No delay changes this."""
    seconds: float
    """How long the sound would last if it were always at its typical level. Silence adds nothing."""
    tone_hertz: float
    """The frequency of a sound that is one bare tone, and 0 for any other."""

    def as_text(self) -> str:
        numbers = np.array([self.seconds, self.tone_hertz], dtype="<f4")
        parts = (self.depths, self.phases, np.packbits(self.peaks), numbers)
        return base64.b64encode(b"".join(part.tobytes() for part in parts)).decode("ascii")

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Raises ValueError for anything that `as_text` did not write."""
        data = np.frombuffer(base64.b64decode(text, validate=True), dtype=np.uint8)
        if len(data) != _SKETCH_BYTES:
            raise ValueError(f"a sketch has {_SKETCH_BYTES} bytes, not {len(data)}")
        phases_end = _LEVEL_BINS + _PHASE_BINS
        seconds, tone_hertz = data[-8:].view("<f4").tolist()
        return cls(
            depths=data[:_LEVEL_BINS],
            phases=data[_LEVEL_BINS:phases_end],
            peaks=np.unpackbits(data[phases_end:-8]).view(bool),
            seconds=seconds,
            tone_hertz=tone_hertz,
        )


def sketch_sound(sound: Sound) -> Sketch | None:
    """None for a sound that gives too little to go by."""
    if sound.seconds < _SHORTEST_SECONDS:
        return None
    centred = sound.samples - sound.samples.mean()
    if not centred.any():
        return None
    centred /= np.abs(centred).max()
    samples = Sound(centred, sound.rate).resampled(_RATE)
    samples = np.pad(samples, (_FOLD, _FOLD + -len(samples) % _FOLD))

    power = _power_spectrogram(samples)
    spectrum = power.sum(axis=0)[: _FIRST_BIN + _LEVEL_BINS]
    energy_in_bins = spectrum.sum() * 2 / _FOLD / _RATE
    if energy_in_bins < _LEAST_SHARE_IN_BINS * np.square(centred).sum() / sound.rate:
        return None
    spectrum = spectrum[_FIRST_BIN:]
    depths = -10 * np.log10(spectrum / spectrum.max() + 1e-12)

    folded = np.fft.rfft(samples.reshape(-1, _FOLD).sum(axis=0))
    phases = np.round(np.angle(folded) / (2 * np.pi) * 256) % 256
    levels = np.log(np.abs(folded) + 1e-12)
    peaks = levels > np.convolve(levels, np.full(9, 1 / 9), mode="same")

    kept = slice(_FIRST_BIN, _FIRST_BIN + _PHASE_BINS)
    return Sketch(
        depths=np.round(depths).astype(np.uint8),
        phases=phases[kept].astype(np.uint8),
        peaks=peaks[kept],
        seconds=_sounding_seconds(power[:, kept].sum(axis=1, dtype=np.float64)),
        tone_hertz=_tone_hertz(spectrum),
    )


def _sounding_seconds(frame_energies: np.ndarray) -> float:
    smoothed = np.convolve(frame_energies, np.hanning(7))  # A click may fall into one frame or into two.
    frames = smoothed.sum() ** 2 / np.square(smoothed).sum()
    return float(frames * _FOLD / 2 / _RATE)


def _tone_hertz(spectrum: np.ndarray) -> float:
    """The bins are too wide to tell two close tones apart, but the centre of the peak is exact."""
    loudest = int(spectrum.argmax())
    if loudest < _TONE_REACH or loudest + _TONE_REACH >= len(spectrum):
        return 0.0
    bins = np.arange(loudest - _TONE_REACH, loudest + _TONE_REACH + 1)
    if spectrum[bins].sum() < _TONE_SHARE * spectrum.sum():
        return 0.0
    return float((_FIRST_BIN + np.average(bins, weights=spectrum[bins])) * _RATE / _FOLD)


def _power_spectrogram(samples: np.ndarray) -> np.ndarray:
    """(frames, bins). Half-overlapping sine windows give every sample the same weight, wherever it falls."""
    window = np.sin(np.pi * (np.arange(_FOLD, dtype=np.float32) + 0.5) / _FOLD)
    frames = np.lib.stride_tricks.sliding_window_view(samples, _FOLD)[:: _FOLD // 2]
    return np.abs(np.fft.rfft(frames * window)) ** 2


def are_copies(first: Sketch, second: Sketch) -> bool:
    return (
        _last_as_long(first, second)
        and not _are_different_tones(first, second)
        and _have_one_spectrum(first, second)
        and coherence(first, second) >= _LEAST_COHERENCE
    )


def _last_as_long(first: Sketch, second: Sketch) -> bool:
    """This tells a sound from a loop of it."""
    shorter, longer = sorted((first.seconds, second.seconds))
    return longer <= _MOST_TIMES_LONGER * shorter


def _are_different_tones(first: Sketch, second: Sketch) -> bool:
    """Away from its own frequency a bare tone is only two clicks, whose phases any other tone shares."""
    if first.tone_hertz == 0 or second.tone_hertz == 0:
        return False
    return abs(first.tone_hertz - second.tone_hertz) > _MOST_HERTZ_APART


def _have_one_spectrum(first: Sketch, second: Sketch) -> bool:
    """This tells apart two sounds that were laid over one background."""
    # Resampling and codecs cut off the top, so compare only well below where either sound ends.
    end = min(np.flatnonzero(sketch.depths < _SPECTRUM_END_DB)[-1] for sketch in (first, second))
    lower_peak = min(first.depths.argmin(), second.depths.argmin())
    bins = max(_PHASE_BINS, int(0.8 * end), lower_peak + 1)
    ours = first.depths[:bins].astype(int) - first.depths[:bins].min()
    theirs = second.depths[:bins].astype(int) - second.depths[:bins].min()
    depths = np.minimum(ours, theirs)
    allowed = _DB_APART_AT_PEAK + _DB_APART_FOR_EACH_DB_DOWN * depths
    too_far_apart = np.abs(ours - theirs) > allowed
    return not too_far_apart[depths <= _LOUD_DB].any()


def coherence(first: Sketch, second: Sketch) -> float:
    """How well the phases agree at the best delay: 1 for equal sounds, and about 0.2 for unrelated ones."""
    depths = np.maximum(first.depths, second.depths)[:_PHASE_BINS]
    weights = np.clip(1 - depths / _AUDIBLE_DB, 0, 1)
    if np.count_nonzero(weights) < _FEWEST_AUDIBLE_BINS:
        return 0.0
    turns = (first.phases.astype(int) - second.phases) / 256
    at_each_delay = np.fft.fft(weights * np.exp(2j * np.pi * turns), _FOLD)
    return float(np.abs(at_each_delay).max() / weights.sum())


def find_copies(sketches: Sequence[Sketch]) -> Iterator[tuple[int, int]]:
    """Pairs of positions that hold one sound. A sound's copies are all linked, if not each with each."""
    for first, second in sorted(_candidate_pairs(sketches)):
        if are_copies(sketches[first], sketches[second]):
            yield first, second


def _candidate_pairs(sketches: Sequence[Sketch]) -> set[tuple[int, int]]:
    """Charikar's search (2002): sort by the `peaks` in many random orders, and look only at neighbours.

    Each sketch thus meets a fixed number of others, however many there are.
    """
    pairs: set[tuple[int, int]] = set()
    if len(sketches) < 2:
        return pairs
    peaks = np.array([sketch.peaks for sketch in sketches])
    random = np.random.RandomState(0)  # Unlike a Generator's, its draws are the same in every NumPy.
    for sorting in range(_SORTINGS):
        start, end = _KEY_REGIONS[sorting % len(_KEY_REGIONS)]
        bins = start + random.permutation(end - start)[:_KEY_BITS]
        keys = np.packbits(peaks.take(bins, axis=1), axis=1).view(">u8")[:, 0].astype(np.uint64)
        order = np.argsort(keys, kind="stable")
        for distance in range(1, _NEIGHBOURS + 1):
            before, after = order[:-distance], order[distance:]
            close = np.bitwise_count(keys[before] ^ keys[after]) <= _MOST_BITS_APART
            lower, higher = np.sort([before[close], after[close]], axis=0)
            pairs.update(zip(lower.tolist(), higher.tolist(), strict=True))
    return pairs
