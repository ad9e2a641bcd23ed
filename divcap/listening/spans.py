"""Cuts a recording into spans that may hold an event, by how far its level rises above its own background.

Lengths here are in frames of a twentieth of a second, and levels are in dB of full scale.
"""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from divcap.audio.reading import Sound, read_windows
from divcap.errors import DivcapError

_FRAMES_IN_A_SECOND = 20
_READ_SECONDS = 10
_BAND_EDGES = (100, 500, 1200, 3000, 6000)
"""In hertz, where each band starts. Below the first there is only an offset and rumble."""

_FLOOR = -75
"""Levels under this all count as this."""
_SILENT = -70
"""Frames under this are the silences between takes."""
_QUIET = -42
"""A background under this is taken for room tone."""
_USUAL_LOUDEST = -30
"""A recording whose loudest frame is under this was made at a low gain, and is raised to this."""
_FAINTEST_LOUDEST = -180
"""A recording whose loudest frame is no higher than this is all silence."""

# An event must rise 12 dB above the background, and goes on while it stays 7 dB above.
_RISE_TO_START = 12
_RISE_TO_GO_ON = 7
_BACKGROUND_LENGTH = 15 * _FRAMES_IN_A_SECOND
_BACKGROUND_PERCENTILE = 15
_LONGEST_DIP = 3
"""A rise may fall back for this long and still be one rise."""
_LONGEST_PAUSE = _FRAMES_IN_A_SECOND
"""Rises that are no further apart than this are one event."""
_SHORTEST_BACKGROUND = 2 * _FRAMES_IN_A_SECOND
_SHORTEST_TO_HEAR = 14
"""A shorter span is lengthened to this, which is 0.7 s, if the next span leaves room."""
_LONGEST_SPAN = 8 * _FRAMES_IN_A_SECOND
_SHORTEST_PIECE = 2 * _FRAMES_IN_A_SECOND


class SpanKind(Enum):
    """How a span stands to its take, which is the stretch of the recording between two silences."""

    EVENT = auto()
    """It rises above the rest of its take."""
    STEADY = auto()
    """It is in a short take, and does not rise above the rest of it."""
    BACKGROUND = auto()
    """It is what goes on between the events of a long take."""
    FAINT = auto()
    """It does not rise, and is as quiet as room tone. The whole recording is quiet, so it may be a sound."""


class Span(NamedTuple):
    start: float
    """In seconds, like `end`."""
    end: float
    kind: SpanKind
    sound: Sound


class _Stretch(NamedTuple):
    """A span in frames, before it has its samples."""

    start: int
    end: int
    kind: SpanKind


class SpanReader:
    """Gives a recording's spans in order. Silence and a quiet background are in none.

    It reads the recording twice, and holds only its levels. If the file is damaged part of the way through,
    it gives the spans before that, and `damage` has the error.
    """

    def __init__(self, path: Path, track: int | None = None) -> None:
        self._path = path
        self._track = track
        self._powers: list[np.ndarray] = []
        self.seconds = 0.0
        """How much of the recording could be read."""
        self.damage: DivcapError | None = None
        try:
            for start, sound in read_windows(path, _READ_SECONDS, track=track):
                self._powers.append(_band_powers(sound))
                self.seconds = start + sound.seconds
        except DivcapError as error:
            self.damage = error

    def __iter__(self) -> Iterator[Span]:
        if not self._powers:
            return
        stretches = _short_stretches(np.concatenate(self._powers))
        windows = read_windows(self._path, _READ_SECONDS, track=self._track)
        cutter = _Cutter(sound for _, sound in islice(windows, len(self._powers)))
        for number, stretch in enumerate(stretches):
            # A very short sound is heard better with what follows it.
            end = max(stretch.end, stretch.start + _SHORTEST_TO_HEAR)
            if number + 1 < len(stretches):
                end = min(end, stretches[number + 1].start)
            start_seconds = stretch.start / _FRAMES_IN_A_SECOND
            end_seconds = min(end / _FRAMES_IN_A_SECOND, self.seconds)
            yield Span(start_seconds, end_seconds, stretch.kind, cutter.cut(start_seconds, end_seconds))


class _Cutter:
    """Cuts sounds from consecutive windows, in order of time, and forgets what lies before each."""

    def __init__(self, windows: Iterator[Sound]) -> None:
        self._windows = windows
        first = next(windows)
        self._rate = first.rate
        self._held = first.samples
        self._held_from = 0

    def cut(self, start_seconds: float, end_seconds: float) -> Sound:
        """It has at least one sample."""
        start = round(start_seconds * self._rate)
        end = round(end_seconds * self._rate)
        while self._held_from + len(self._held) < end:
            window = next(self._windows, None)
            if window is None:
                break
            passed = min(len(self._held), start - self._held_from)
            self._held = np.concatenate([self._held[passed:], window.samples])
            self._held_from += passed
        first = min(start - self._held_from, len(self._held) - 1)
        last = max(first + 1, end - self._held_from)
        return Sound(self._held[first:last], self._rate)


def _band_powers(sound: Sound) -> np.ndarray:
    """(frames, bands)"""
    size = max(4, sound.rate // _FRAMES_IN_A_SECOND)
    count = max(1, round(sound.seconds * _FRAMES_IN_A_SECOND))
    padded = np.pad(sound.samples.astype(np.float64), (0, 2 * size), mode="edge")
    starts = np.arange(count) * sound.rate // _FRAMES_IN_A_SECOND
    frames = padded[starts[:, None] + np.arange(size)]
    window = np.hanning(size)
    powers = np.abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window)) ** 2
    band_of_bin = np.searchsorted(_BAND_EDGES, np.fft.rfftfreq(size, 1 / sound.rate), "right") - 1
    in_band = band_of_bin[:, None] == np.arange(len(_BAND_EDGES))
    return (2 * powers @ in_band / (size * window @ window)).astype(np.float32)


def _decibels(powers: np.ndarray, gain: float = 0.0, floor: float = _FLOOR) -> np.ndarray:
    return 10 * np.log10(np.maximum(powers, 10 ** ((floor - gain) / 10))) + gain


def _short_stretches(powers: np.ndarray) -> list[_Stretch]:
    """Of the whole recording, each short enough to describe."""
    total_powers = powers.sum(axis=1)
    loudest = float(_decibels(total_powers, floor=_FAINTEST_LOUDEST).max())
    if loudest < _FAINTEST_LOUDEST + 1:
        return []
    gain = max(0.0, _USUAL_LOUDEST - loudest)
    levels = _decibels(powers, gain)
    stretches = []
    for stretch in _stretches(levels, _decibels(total_powers, gain), gain):
        for start, end in _pieces(levels, stretch.start, stretch.end):
            stretches.append(_Stretch(start, end, stretch.kind))
    return stretches


def _stretches(levels: np.ndarray, totals: np.ndarray, gain: float) -> Iterator[_Stretch]:
    """The events of each take, and the background between them. The levels have been raised by `gain`."""
    longest_short_take = max(_LONGEST_SPAN, min(2 * _BACKGROUND_LENGTH, len(totals) // 2))
    for first, last in runs(totals > _SILENT, _LONGEST_PAUSE):
        events = [(first + start, first + end) for start, end in _events(levels[first:last])]
        is_short = last - first <= longest_short_take
        low_level = np.percentile(totals[first:last], _BACKGROUND_PERCENTILE)
        if events or last - first == len(totals):
            low_level -= gain  # Room tone is like this too, and must not pass for a sound by being raised.
        if is_short and low_level > _QUIET:  # It is one sound between two silences.
            yield _Stretch(first, last, SpanKind.EVENT if events else SpanKind.STEADY)
            continue
        kind = SpanKind.STEADY if is_short else SpanKind.BACKGROUND
        previous_end = first
        for start, end in events:
            yield from _background(totals, _Stretch(previous_end, start, kind), gain)
            yield _Stretch(start, end, SpanKind.EVENT)
            previous_end = end
        yield from _background(totals, _Stretch(previous_end, last, kind), gain)


def _background(totals: np.ndarray, stretch: _Stretch, gain: float) -> Iterator[_Stretch]:
    """The stretch, if it is long and loud enough to be worth listening to."""
    if stretch.end - stretch.start < _SHORTEST_BACKGROUND:
        return
    level = np.median(totals[stretch.start : stretch.end])
    if level - gain > _QUIET:
        yield stretch
    elif level > _QUIET:
        yield stretch._replace(kind=SpanKind.FAINT)


def runs(marked: np.ndarray, longest_gap: int) -> list[tuple[int, int]]:
    """The start and end of each run of marked frames, in which each is within `longest_gap` of the last."""
    frames = np.flatnonzero(marked)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > longest_gap) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def _events(levels: np.ndarray) -> list[tuple[int, int]]:
    """An event rises far above the background in some band, and lasts while it stays well above it."""
    rises = np.empty(len(levels))
    for start in range(0, len(levels), _FRAMES_IN_A_SECOND):
        second = slice(start, start + _FRAMES_IN_A_SECOND)
        # The louder side counts, or the start of a long steady sound would be an event in itself.
        before = _background_from(levels, second.stop - _BACKGROUND_LENGTH)
        after = _background_from(levels, min(start, len(levels) - _BACKGROUND_LENGTH))
        rises[second] = (levels[second] - np.maximum(before, after)).max(axis=1)
    sounding = np.zeros(len(levels), bool)
    for start, end in runs(rises > _RISE_TO_GO_ON, _LONGEST_DIP):
        sounding[start:end] = rises[start:end].max() > _RISE_TO_START
    return runs(sounding, _LONGEST_PAUSE)


def _background_from(levels: np.ndarray, start: int) -> np.ndarray:
    """Each band's low level over the 15 seconds from that frame."""
    start = max(0, start)
    return np.percentile(levels[start : start + _BACKGROUND_LENGTH], _BACKGROUND_PERCENTILE, axis=0)


def _pieces(levels: np.ndarray, start: int, end: int) -> list[tuple[int, int]]:
    """A stretch in pieces of at most 8 seconds, cut where the sound changes most."""

    def change_at(frame: int) -> float:
        differences = levels[frame - _SHORTEST_PIECE : frame] - levels[frame : frame + _SHORTEST_PIECE]
        return np.abs(differences.mean(axis=0)).sum()

    cuts = [start]
    while end - cuts[-1] > _LONGEST_SPAN:
        earliest = cuts[-1] + _SHORTEST_PIECE
        latest = min(cuts[-1] + _LONGEST_SPAN, end - _SHORTEST_PIECE)
        cuts.append(max(range(earliest, latest), key=change_at))
    return list(pairwise([*cuts, end]))
