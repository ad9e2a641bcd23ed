"""Sounds that a tagger is easily wrong about, made from a seed: room tone, hum, hiss, speech, crowds, tunes.

Speech and crowds need the `espeak-ng` program.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from divcap import DivcapError
from divcap.audio.reading import read_sound

RATE = 16_000
_VOICES = ("m1", "f2", "m3", "f4", "m2", "f1", "m7", "f3")
_SUBJECTS = ("the council", "my neighbour", "our first guest", "a young teacher", "the whole village")
_VERBS = ("has described", "will never forget", "was asked about", "wrote to us about", "still remembers")
_OBJECTS = ("the new bridge", "last winter", "a long journey north", "the price of bread", "an old map")


def at_level(samples: np.ndarray, decibels: float) -> np.ndarray:
    """With that root mean square, in dB of full scale."""
    return samples / samples.std() * 10 ** (decibels / 20)


def at_peak(samples: np.ndarray, decibels: float) -> np.ndarray:
    return samples * 10 ** (decibels / 20) / np.abs(samples).max()


def coloured_noise(seconds: float, slope: float, seed: int = 0) -> np.ndarray:
    """Its power falls with the frequency to the power of `slope`: 0 is white, 1 is pink and 2 is brown."""
    count = round(seconds * RATE)
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=count))
    hertz = np.maximum(np.fft.rfftfreq(count, 1 / RATE), 20)
    return at_level(np.fft.irfft(spectrum / hertz ** (slope / 2), count), 0)


def room_tone(seconds: float, decibels: float, seed: int = 0) -> np.ndarray:
    """Pink noise with a little mains hum, at that level."""
    noise = coloured_noise(seconds, 1, seed)
    return at_level(noise + 0.3 * np.sin(2 * np.pi * 100 * np.arange(len(noise)) / RATE), decibels)


def hiss(seconds: float, seed: int) -> np.ndarray:
    """Noise of any colour from white to brown, at −58 to −30 dB."""
    random = np.random.default_rng(seed)
    return at_level(coloured_noise(seconds, random.uniform(0, 2), seed), random.uniform(-58, -30))


def mains_hum(seconds: float, seed: int) -> np.ndarray:
    """Up to 30 harmonics of about 50 or 60 Hz, over noise that is 15 to 60 dB weaker."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * RATE)) / RATE
    hertz = random.choice([50, 60]) + random.uniform(-0.1, 0.1)
    decay = random.uniform(0.5, 2)
    hum = np.zeros(len(time))
    for harmonic in range(1, random.choice([2, 4, 6, 12, 31])):
        size = random.uniform(0.2, 1) / harmonic**decay
        hum += size * np.sin(2 * np.pi * (hertz * harmonic * time + random.uniform()))
    noise = at_level(coloured_noise(seconds, 1, seed), random.uniform(-60, -15))
    return at_level(at_level(hum, 0) + noise, random.uniform(-50, -20))


def speech(seconds: float, seed: int) -> np.ndarray:
    """One synthetic voice that never stops for long. Even seeds are men, and odd ones women."""
    if shutil.which("espeak-ng") is None:
        raise DivcapError("speech is made with espeak-ng, which is not installed")
    random = np.random.default_rng(seed)
    sentences = [
        " ".join(random.choice(words) for words in (_SUBJECTS, _VERBS, _OBJECTS))
        for _ in range(round(seconds) + 1)
    ]
    voice = f"en-us+{_VOICES[seed % len(_VOICES)]}"
    speed = str(random.integers(150, 190))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        subprocess.run(["espeak-ng", "-v", voice, "-s", speed, "-w", path, ", ".join(sentences)], check=True)
        return read_sound(path).resampled(RATE)[: round(seconds * RATE)].astype(np.float64)


def crowd(seconds: float, seed: int) -> np.ndarray:
    """Six to sixteen voices at different distances, in a room that echoes for 0.3 to 1 second."""
    random = np.random.default_rng(seed)
    count = round(seconds * RATE)
    voices = np.zeros(count)
    for _ in range(random.integers(6, 17)):
        start = random.integers(RATE)
        voice = speech(seconds + 1, int(random.integers(10_000)))[start : start + count]
        voices += at_level(voice, random.uniform(-9, 0))
    decay_seconds = random.uniform(0.3, 1)
    echo = random.normal(size=RATE) * 10 ** (-3 * np.arange(RATE) / RATE / decay_seconds)
    echo[0] = np.linalg.norm(echo)
    size = count + RATE
    return at_level(np.fft.irfft(np.fft.rfft(voices, size) * np.fft.rfft(echo, size), size)[:count], -26)


def tune(seconds: float, seed: int) -> np.ndarray:
    """Random chords of one key, each of which fades into the next."""
    random = np.random.default_rng(seed)
    samples = np.zeros(round((seconds + 2) * RATE))
    start = 0.0
    while start < seconds:
        length = random.choice([0.25, 0.5, 0.5, 1])
        root = 261.6 * 2 ** (random.choice([-5, -3, 0, 2, 4, 5, 7, 9, 11, 12]) / 12)
        time = np.arange(round(1.8 * length * RATE)) / RATE
        for hertz in (root / 2, root, 1.5 * root):
            for harmonic in (1, 2, 3):
                partial = np.sin(2 * np.pi * hertz * harmonic * time) * np.exp(-2 * time) / harmonic
                lay(samples, start, partial)
        start += length
    return at_peak(samples[: round(seconds * RATE)], -8)


def lay(take: np.ndarray, seconds: float, samples: np.ndarray) -> None:
    """Adds the samples to the take, from that time."""
    start = round(seconds * RATE)
    take[start : start + len(samples)] += samples
