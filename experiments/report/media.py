"""Sounds and pictures as data addresses, so that a report is one file."""

import base64
import io
import math
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import librosa
import numpy as np
import soundfile
from matplotlib.figure import Figure

from divcap.audio.reading import Sound, read_windows, sound_seconds
from experiments.report.drawing import figure_bytes

PLAYED_SECONDS = 30
_RATE = 32_000
_WINDOW = 1024
_FEWEST_SAMPLES = 2 * _WINDOW
_SHORTEST_HOP = 64
_MELS = 96
_SPECTROGRAM_COLUMNS = 600
_DECIBELS = 80


@dataclass(frozen=True)
class Recording:
    audio: str
    spectrogram: str
    cut: bool
    """Whether the sound goes on past `PLAYED_SECONDS`."""


def _data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def picture(figure: Figure, kind: str = "png", dpi: int = 150) -> str:
    return _data_address(f"image/{kind}", figure_bytes(figure, kind, dpi))


def embed_recording(path: Path) -> Recording:
    with closing(read_windows(path, PLAYED_SECONDS)) as windows:
        _, first = next(windows)
    samples = Sound(first.samples[: PLAYED_SECONDS * first.rate], first.rate).resampled(_RATE)
    samples = np.pad(samples, (0, max(0, _FEWEST_SAMPLES - len(samples))))
    samples = samples / max(1, np.abs(samples).max())  # A float file can peak above what MP3 holds.
    audio = io.BytesIO()
    soundfile.write(audio, samples, _RATE, format="MP3")
    return Recording(
        _data_address("audio/mpeg", audio.getvalue()),
        picture(spectrogram_figure(samples), "jpeg"),
        cut=sound_seconds(path) > PLAYED_SECONDS,
    )


def spectrogram_figure(samples: np.ndarray) -> Figure:
    """Mel bands against time, over the 80 dB below the loudest."""
    hop = int(np.clip(math.ceil(len(samples) / _SPECTROGRAM_COLUMNS), _SHORTEST_HOP, _WINDOW))
    power = librosa.feature.melspectrogram(y=samples, sr=_RATE, n_fft=_WINDOW, hop_length=hop, n_mels=_MELS)
    decibels = librosa.power_to_db(power, ref=max(power.max(), 0.01), top_db=None)  # Silence stays dark.
    figure = Figure(figsize=(3.3, 1.4))
    axes = figure.add_axes((0.14, 0.17, 0.82, 0.8))
    extent = (0, len(samples) / _RATE, 0, float(librosa.hz_to_mel(_RATE / 2)))
    axes.imshow(decibels, origin="lower", aspect="auto", cmap="magma", vmin=-_DECIBELS, vmax=0, extent=extent)
    axes.set_yticks(librosa.hz_to_mel([1000, 3000, 10_000]), ["1 kHz", "3 kHz", "10 kHz"])
    axes.xaxis.set_major_formatter("{x:g} s")
    axes.locator_params(axis="x", nbins=5)
    axes.tick_params(labelsize=7, length=2, pad=2)
    return figure
