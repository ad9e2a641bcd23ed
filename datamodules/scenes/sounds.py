"""Ten synthetic kinds of sound. Each draws its own pitch and pace, within a range that keeps it distinct."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

RATE = 44_100
_FULL_TURN = 6.3
"""Random phases are drawn up to this. It is 2π, rounded; another value would change every seed's scenes."""
_RELEASE_SAMPLES = RATE // 50
"""Each event dies away over its last 20 ms."""


def _time(length: int) -> np.ndarray:
    return np.arange(length, dtype=np.float32) / RATE


def _tone(hertz: np.ndarray, harmonics: Sequence[float]) -> np.ndarray:
    """A tone whose pitch follows `hertz`, with the given amplitude for each harmonic."""
    phase = (np.cumsum(hertz, dtype=np.float64) * (2 * np.pi / RATE)).astype(np.float32)
    return np.sum([level * np.sin(k * phase) for k, level in enumerate(harmonics, 1) if level], axis=0)


def _noise(rng: Generator, length: int, low: float, high: float) -> np.ndarray:
    """Noise of unit power, with soft edges at `low` and `high` hertz."""
    size = 1 << (length - 1).bit_length()  # The next power of two.
    hertz = np.linspace(1, RATE / 2, size // 2 + 1, dtype=np.float32)
    # A fourth-order fall on each side of the band.
    too_low = np.square(np.square(low / hertz))
    too_high = np.square(np.square(hertz / high))
    gain = 1 / (1 + too_low + too_high)
    # Each two random numbers are read as one complex number.
    spectrum = (rng.random(2 * len(hertz), dtype=np.float32) - 0.5).view(np.complex64) * gain
    noise = np.fft.irfft(spectrum)[:length]
    return noise / noise.std()


def _struck(length: int, modes: Sequence[tuple[float, float, float]]) -> np.ndarray:
    """An object that rings in modes of (hertz, amplitude, seconds to decay)."""
    t = _time(length)
    return np.sum(
        [level * np.sin(2 * np.pi * hertz * t) * np.exp(-t / decay) for hertz, level, decay in modes], 0
    )


def _repeat(rng: Generator, length: int, every: float, jitter: float, *sounds: np.ndarray) -> np.ndarray:
    """The sounds in turn, one about `every` seconds, each at a slightly different level."""
    track = np.zeros(length, np.float32)
    start = 0
    count = 0
    while start < length:
        part = sounds[count % len(sounds)][: length - start]
        track[start : start + len(part)] += rng.uniform(1 - 2 * jitter, 1) * part
        start += int(RATE * every * rng.uniform(1 - jitter, 1 + jitter))
        count += 1
    return track


def _gate(length: int, edge: float) -> np.ndarray:
    """A gain that fades in and out over `edge` seconds."""
    t = _time(length)
    return np.minimum(np.minimum(t, t[::-1]) / edge, 1)


def _wobble(rng: Generator, length: int, slowest: float, fastest: float) -> np.ndarray:
    """A slow sine wave, with a random rate in hertz and a random phase."""
    hertz = rng.uniform(slowest, fastest)
    phase = rng.uniform(0, _FULL_TURN)
    return np.sin(2 * np.pi * hertz * _time(length) + phase)


def _siren(rng: Generator, length: int) -> np.ndarray:
    sweep = _wobble(rng, length, 1.5, 3.2)
    pitch = rng.uniform(850, 1100)
    depth = rng.uniform(0.25, 0.35)
    return _tone(pitch * (1 + depth * sweep), [1, 0.3, 0.15])


def _knocking(rng: Generator, length: int) -> np.ndarray:
    pitch = rng.uniform(130, 220)
    size = RATE // 6
    knock = _struck(size, [(pitch, 1, 0.025), (2.3 * pitch, 0.7, 0.015), (4.1 * pitch, 0.4, 0.008)])
    knock += 0.25 * _noise(rng, size, 200, 1500) * np.exp(-_time(size) / 0.005)
    return _repeat(rng, length, rng.uniform(0.15, 0.22), 0.1, knock)


def _rain(rng: Generator, length: int) -> np.ndarray:
    rain = _noise(rng, length, rng.uniform(1200, 2200), rng.uniform(9000, 14000))
    for _ in range(3):
        drop = _struck(RATE // 100, [(rng.uniform(2000, 6000), rng.uniform(4, 8), 0.001)])
        rain += _repeat(rng, length, rng.uniform(0.03, 0.07), 0.45, drop)
    return rain


def _engine(rng: Generator, length: int) -> np.ndarray:
    idle_pitch = rng.uniform(48, 75)
    drift_depth = rng.uniform(0, 0.08)
    drift_hertz = rng.uniform(0.5, 1.5)
    pitch = idle_pitch * (1 + drift_depth * np.sin(2 * np.pi * drift_hertz * _time(length)))
    firing = 1 + 0.6 * _tone(pitch / 4, [1])
    hum = _tone(pitch, [1, 0.9, 0.7, 0.5, 0.4, 0.3, 0.2, 0.15])
    return firing * (hum + 0.25 * _noise(rng, length, 60, 500))


def _birds(rng: Generator, length: int) -> np.ndarray:
    chirps = []
    for _ in range(3):
        size = int(RATE * rng.uniform(0.05, 0.09))
        along = np.linspace(0, 1, size, dtype=np.float32)
        depth = rng.uniform(700, 1400)
        half_turns = rng.uniform(0.8, 1.6)
        start = int(rng.integers(2))  # From the top or from the bottom.
        glide = depth * np.cos(np.pi * (half_turns * along + start))
        chirps.append(_tone(rng.uniform(4000, 5200) + glide, [1, 0.08]) * np.sin(np.pi * along))
    return _repeat(rng, length, rng.uniform(0.1, 0.16), 0.25, *chirps)


def _bell(rng: Generator, length: int) -> np.ndarray:
    pitch = rng.uniform(520, 760)
    decay = rng.uniform(0.3, 0.5)
    partials = [(1, 1), (2.01, 0.6), (2.76, 0.7), (4.07, 0.4), (5.4, 0.35), (8.93, 0.2)]
    strike = _struck(length, [(ratio * pitch, level, decay / ratio**0.5) for ratio, level in partials])
    return _repeat(rng, length, rng.uniform(0.55, 0.9), 0.03, strike)


def _alarm(rng: Generator, length: int) -> np.ndarray:
    every = rng.uniform(0.14, 0.22)
    size = int(RATE * every * rng.uniform(0.5, 0.6))
    beep = _tone(np.full(size, rng.uniform(1900, 2500)), [1, 0, 0.25, 0, 0.1]) * _gate(size, 0.004)
    return _repeat(rng, length, every, 0, beep)


def _wind(rng: Generator, length: int) -> np.ndarray:
    centre = rng.uniform(380, 560)
    gust = 0.5 + 0.5 * _wobble(rng, length, 0.6, 1.3)
    lull = _noise(rng, length, 0.5 * centre, 1.2 * centre)
    howl = _noise(rng, length, 1.3 * centre, 2 * centre)
    return (0.5 * (1 - gust) * lull + gust * howl) * _gate(length, 0.12)


def _clock(rng: Generator, length: int) -> np.ndarray:
    pitch = rng.uniform(2800, 3800)
    size = RATE // 25
    click = 0.5 * _noise(rng, size, 3000, 12000) * np.exp(-_time(size) / 0.002)
    low_pitch = 0.75 * pitch
    tick = click + _struck(size, [(pitch, 1, 0.005), (1.9 * pitch, 0.6, 0.003)])
    tock = click + _struck(size, [(low_pitch, 1, 0.005), (1.9 * low_pitch, 0.6, 0.003)])
    return _repeat(rng, length, rng.uniform(0.2, 0.28), 0, tick, tock)


def _horn(rng: Generator, length: int) -> np.ndarray:
    pitch = rng.uniform(330, 420)
    every = rng.uniform(0.4, 0.6)
    size = int(RATE * every * 0.8)
    brass = [0.7, 1, 0.8, 0.6, 0.6, 0.5, 0.4, 0.3, 0.2]
    honk = _tone(np.full(size, pitch), brass) + _tone(np.full(size, 1.25 * pitch), brass)
    return _repeat(rng, length, every, 0.08, honk * _gate(size, 0.015))


SOUNDS: dict[str, Callable[[Generator, int], np.ndarray]] = {
    "siren": _siren,
    "knocking": _knocking,
    "rain": _rain,
    "engine": _engine,
    "birds": _birds,
    "bell": _bell,
    "alarm": _alarm,
    "wind": _wind,
    "clock": _clock,
    "horn": _horn,
}


def render_scene(rng: Generator, kinds: Sequence[str], seconds: float) -> np.ndarray:
    """The events one after another, with small gaps or overlaps, over faint noise."""
    length = round(seconds * RATE)
    scene = (rng.random(length, dtype=np.float32) - 0.5) * rng.uniform(0.001, 0.004)
    shares = rng.uniform(0.85, 1.15, len(kinds))
    edges = np.concatenate([[0], np.cumsum(shares) / shares.sum()]) * length
    for kind, begin, end in zip(kinds, edges[:-1], edges[1:], strict=True):
        start = int(begin + (end - begin) * rng.uniform(0, 0.06))
        stop = min(length, int(end + (end - begin) * rng.uniform(-0.06, 0.15)))
        event = SOUNDS[kind](rng, stop - start) * _gate(stop - start, 0.002)  # No click at either end.
        event[-_RELEASE_SAMPLES:] *= np.linspace(1, 0, _RELEASE_SAMPLES, dtype=np.float32)
        # Two overlapping events stay below full scale.
        scene[start:stop] += event * (rng.uniform(0.2, 0.48) / np.abs(event).max())
    return scene
