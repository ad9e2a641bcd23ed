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
"""A sketch starts at this bin, which is 78 Hz, because codecs filter out lower frequencies."""
_PHASE_BINS = 216
"""Phases are kept up to 3.4 kHz. A copy at 8 kHz still holds that range, and codecs keep its waveform."""
_LEVEL_BINS = 440
"""The average spectrum is kept up to 7 kHz."""
_SKETCH_BYTES = _LEVEL_BINS + _PHASE_BINS + _PHASE_BINS // 8 + 8
"""A byte for each level and each phase, a bit for each peak, and two 32-bit numbers."""

_SHORTEST_SECONDS = 0.05
_LEAST_SHARE_IN_BINS = 1e-3
"""A sound with less of its energy below 7 kHz leaves in the bins only the clicks of its start and its end."""

_AUDIBLE_DB = 60
"""The weight of a bin's phase falls from 1 in the loudest bin to 0 in a bin that is this much quieter."""
_FEWEST_AUDIBLE_BINS = 30
"""With fewer bins, some delay makes the phases of any two sounds agree."""
_LEAST_COHERENCE = 0.65
"""Copies at low bit rates score about 0.7 or more, and two tones from one instrument up to about 0.6."""
_MOST_TIMES_LONGER = 1.35
"""A codec changes the balance of loud and quiet moments, and so `Sketch.seconds`, by less than this."""

_LOUD_DB = 25
"""Two spectra are compared in the bins that are at most this far below either one's loudest."""
# How far two spectra may differ in such a bin. Quieter bins get more room, as codecs keep them worse.
_DB_APART_AT_PEAK = 5
_DB_APART_FOR_EACH_DB_DOWN = 0.4
_SPECTRUM_END_DB = 40
"""A spectrum is taken to end at its highest bin that is less than this far below its loudest."""

_TONE_SHARE = 0.9
"""A bare tone has this much of its power within `_TONE_REACH` bins of the loudest."""
_TONE_REACH = 2
_MOST_HERTZ_APART = 0.6
"""Bare tones that are further apart than this are different sounds."""

_KEY_BITS = 64
"""The search sorts the sketches by a key, which is this many of their `peaks` in a random order."""
_KEY_REGIONS = ((0, 64), (0, 128), (0, 216), (64, 216))
"""Each key draws on one of these ranges of bins, since a copy may keep only a sound's strongest range."""
_SORTINGS = 128
_NEIGHBOURS = 3
"""After each sorting, a sketch is compared with this many of those that follow it."""
_MOST_BITS_APART = 14
"""Neighbours whose keys differ in more bits are not examined further. Unrelated keys differ in about 32."""


@dataclass(frozen=True, eq=False)
class Sketch:
    depths: np.ndarray
    """How many whole decibels each bin of the average spectrum lies below the loudest."""
    phases: np.ndarray
    """The phase of each bin of the folded waveform's spectrum, in 256ths of a turn."""
    peaks: np.ndarray
    """Whether each bin of the folded spectrum is stronger than those around it. A delay leaves this alone."""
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
    """None for a sound that is too short, that is constant, or that lies above the sketch's range."""
    if sound.seconds < _SHORTEST_SECONDS:
        return None
    centred = sound.samples - sound.samples.mean()
    if not centred.any():
        return None
    centred /= np.abs(centred).max()
    samples = Sound(centred, sound.rate).resampled(_RATE)
    # Pad to a whole number of pieces, with a silent piece at each end so that windows cover every sample.
    missing = -len(samples) % _FOLD
    samples = np.pad(samples, (_FOLD, missing + _FOLD))

    power = _power_spectrogram(samples)
    spectrum = power.sum(axis=0)[: _FIRST_BIN + _LEVEL_BINS]
    energy_in_bins = spectrum.sum() * 2 / _FOLD / _RATE  # By Parseval's theorem.
    if energy_in_bins < _LEAST_SHARE_IN_BINS * np.square(centred).sum() / sound.rate:
        return None
    spectrum = spectrum[_FIRST_BIN:]
    depths = -10 * np.log10(spectrum / spectrum.max() + 1e-12)

    folded = np.fft.rfft(samples.reshape(-1, _FOLD).sum(axis=0))
    phases = np.round(np.angle(folded) / (2 * np.pi) * 256) % 256
    levels = np.log(np.abs(folded) + 1e-12)
    mean_of_nine_bins = np.convolve(levels, np.full(9, 1 / 9), mode="same")
    peaks = levels > mean_of_nine_bins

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
    # This ratio is n for n equally loud frames, and far quieter frames hardly change it.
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
    # Resampling and codecs cut off high frequencies, so stop a fifth short of where either spectrum ends.
    # The range of the phases is always compared, and so is the lower of the two loudest bins.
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
    # A delay turns each bin in proportion to its frequency, so one Fourier transform tries every delay.
    at_each_delay = np.fft.fft(weights * np.exp(2j * np.pi * turns), _FOLD)
    return float(np.abs(at_each_delay).max() / weights.sum())


def find_copies(sketches: Sequence[Sketch]) -> Iterator[tuple[int, int]]:
    """Pairs of positions that hold one sound. Where a sound has many copies, only some of their pairs are
    given, and the rest follow from those."""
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
        key_bytes = np.packbits(peaks.take(bins, axis=1), axis=1)
        keys = key_bytes.view(">u8")[:, 0].astype(np.uint64)  # Each row's eight bytes, as one integer.
        order = np.argsort(keys, kind="stable")
        for distance in range(1, _NEIGHBOURS + 1):
            before, after = order[:-distance], order[distance:]
            close = np.bitwise_count(keys[before] ^ keys[after]) <= _MOST_BITS_APART
            lower, higher = np.sort([before[close], after[close]], axis=0)
            pairs.update(zip(lower.tolist(), higher.tolist(), strict=True))
    return pairs
