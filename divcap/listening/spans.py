"""Where a recording's events begin and end, by how far its level rises above its own background."""

from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from divcap.audio.reading import Sound, read_windows
from divcap.errors import DivcapError

_FRAMES = 20
"""In a second. All lengths below are in frames, and all levels in dB of full scale."""
_BANDS = (0, 100, 500, 1200, 3000, 6000)
_SILENT, _QUIET = -75, -42
_STARTS, _LASTS = 12, 7
"""An event rises this far above the background in some band, and lasts while it stays that far above."""
_AROUND, _BACKGROUND_PERCENTILE = 15 * _FRAMES, 15
_PAUSE, _SHORTEST_CUE, _SHORTEST_BACKGROUND = _FRAMES, 14, 2 * _FRAMES
_LONGEST, _EITHER_SIDE = 8 * _FRAMES, 2 * _FRAMES


class Span(NamedTuple):
    start: float
    end: float
    steady: bool
    """It does not rise above the rest of its take, so it may be room tone."""
    background: bool
    """It is what goes on between the events of a long take."""


def _band_powers(sound: Sound) -> np.ndarray:
    """(frames, bands), less the first band, which holds only an offset and rumble."""
    size, count = max(4, sound.rate // _FRAMES), max(1, round(sound.seconds * _FRAMES))
    padded = np.pad(sound.samples.astype(np.float64), (0, 2 * size), mode="edge")
    frames = padded[(np.arange(count) * sound.rate // _FRAMES)[:, None] + np.arange(size)]
    window = np.hanning(size)
    powers = np.abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window)) ** 2
    bands = np.searchsorted(_BANDS, np.fft.rfftfreq(size, 1 / sound.rate), "right")
    members = bands[:, None] == np.arange(2, len(_BANDS) + 1)
    return (2 * powers @ members / (size * window @ window)).astype(np.float32)


def _decibels(powers: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(powers, 10 ** (_SILENT / 10)))


def _runs(marked: np.ndarray, pause: int = _PAUSE) -> list[tuple[int, int]]:
    """Of marked frames, across pauses that are shorter than that."""
    frames = np.flatnonzero(marked)
    parts = np.split(frames, np.flatnonzero(np.diff(frames) > pause) + 1)
    return [(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]


def _events(levels: np.ndarray) -> list[tuple[int, int]]:
    rises = np.empty(len(levels))
    for at in range(0, len(levels), _FRAMES):
        # The louder side counts, or the start of a long steady sound would be an event in itself.
        before, after = max(0, at + _FRAMES - _AROUND), max(0, min(at, len(levels) - _AROUND))
        sides = [
            np.percentile(levels[each : each + _AROUND], _BACKGROUND_PERCENTILE, axis=0)
            for each in (before, after)
        ]
        rises[at : at + _FRAMES] = (levels[at : at + _FRAMES] - np.maximum(*sides)).max(axis=1)
    sounding = np.zeros(len(levels), bool)
    for start, end in _runs(rises > _LASTS, pause=3):
        sounding[start:end] = rises[start:end].max() > _STARTS
    return _runs(sounding)


def _pieces(levels: np.ndarray, start: int, end: int) -> list[tuple[int, int]]:
    """Short enough to describe, and cut where the sound changes most."""
    cuts = [start]
    while end - cuts[-1] > _LONGEST:
        places = range(cuts[-1] + _EITHER_SIDE, min(cuts[-1] + _LONGEST, end - _EITHER_SIDE))
        steps = (levels[at - _EITHER_SIDE : at] - levels[at : at + _EITHER_SIDE] for at in places)
        cuts.append(places[int(np.argmax([np.abs(step.mean(axis=0)).sum() for step in steps]))])
    return list(pairwise([*cuts, end]))


def _stretches(powers: np.ndarray) -> Iterator[tuple[int, int, bool, bool]]:
    """A take lies between silences. A short one is an event itself, unless it is mostly quiet."""
    totals = _decibels(powers.sum(axis=1))
    for first, last in _runs(totals > _SILENT + 5):
        events = [(first + start, first + end) for start, end in _events(_decibels(powers[first:last]))]
        short = last - first <= max(_LONGEST, min(_AROUND * 2, len(totals) // 2))
        if short and np.percentile(totals[first:last], _BACKGROUND_PERCENTILE) > _QUIET:
            yield first, last, not events, False
            continue
        edges = [first, *(edge for event in events for edge in event), last]
        for number, (start, end) in enumerate(pairwise(edges)):
            if number % 2:
                yield start, end, False, False
            elif end - start >= _SHORTEST_BACKGROUND and np.median(totals[start:end]) > _QUIET:
                yield start, end, True, not short


def _spans(powers: np.ndarray, seconds: float) -> list[Span]:
    levels, spans = _decibels(powers), list[Span]()
    for first, last, *kind in reversed(list(_stretches(powers))):
        for start, end in reversed(_pieces(levels, first, last)):
            long_enough_to_read = max(end, start + _SHORTEST_CUE) / _FRAMES
            limit = spans[-1].start if spans else seconds
            spans.append(Span(start / _FRAMES, min(long_enough_to_read, limit), *kind))
    return spans[::-1]


def _with_sounds(spans: list[Span], windows: Iterator[tuple[float, Sound]]) -> Iterator[tuple[Span, Sound]]:
    held, offset, rate = np.zeros(0, np.float32), 0, 1
    for span in spans:
        while offset + len(held) < span.end * rate and (window := next(windows, None)):
            rate = window[1].rate
            passed = min(len(held), round(span.start * rate) - offset)
            held, offset = np.concatenate([held[passed:], window[1].samples]), offset + passed
        start = min(round(span.start * rate) - offset, len(held) - 1)
        yield span, Sound(held[start : max(start + 1, round(span.end * rate) - offset)], rate)


def read_spans(path: Path, track: int | None = None) -> Iterator[tuple[Span, Sound]]:
    """In order. Silence and a quiet background are in none. It reads the recording twice, and holds only its
    levels. Damage is raised after the spans that come before it."""
    parts, seconds, damage = [], 0.0, None
    try:
        for start, sound in read_windows(path, 10, track=track):
            parts.append(_band_powers(sound))
            seconds = start + sound.seconds
    except DivcapError as error:
        damage = error
    if parts:
        windows = islice(read_windows(path, 10, track=track), len(parts))
        yield from _with_sounds(_spans(np.concatenate(parts), seconds), windows)
    if damage:
        raise damage
