"""Sound files as mono waveforms, whole or window by window."""

import math
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import numpy as np

from divcap.audio.sound import Mixer, Sound, mix_down
from divcap.audio.streams import Stream, open_stream
from divcap.errors import DivcapError, NotSoundError

__all__ = ["MAX_CLIP_SECONDS", "Sound", "read_sound", "read_windows", "sound_seconds"]

MAX_CLIP_SECONDS = 1800
"""The most sound that is held in memory at once: a whole clip, or one window."""
MIN_WINDOW_SECONDS = 0.1


def read_sound(path: Path) -> Sound:
    """The whole recording, of at most `MAX_CLIP_SECONDS`."""
    stream = open_stream(Path(path))
    too_long = DivcapError(f"{path}: longer than {MAX_CLIP_SECONDS // 60} minutes, the limit for one clip")
    if (stream.seconds or 0) > MAX_CLIP_SECONDS:
        raise too_long
    parts, length, mixer = [], 0, Mixer(path)
    with closing(_blocks(path, stream)) as blocks:
        for block in blocks:
            parts.append(mixer.average(block))
            length += len(block)
            if length > MAX_CLIP_SECONDS * stream.rate:
                raise too_long
    # Decoding again is rare, and saves holding every channel of every file.
    if (channel := mixer.channel_to_keep()) is not None:
        parts = [block[:, channel].copy() for block in stream.blocks()]
    return Sound(np.concatenate(parts), stream.rate)


def read_windows(path: Path, seconds: float) -> Generator[tuple[float, Sound], None, None]:
    """Consecutive windows with their start times on the container's clock, in memory that does not grow
    with the recording.

    A remainder under a quarter of a window is too short to describe, and joins the window before it.
    """
    check_window(seconds)
    stream = open_stream(Path(path), on_the_clock=True)
    size = max(1, round(seconds * stream.rate))
    enough = size + math.ceil(size / 4)
    parts, length, start = [], 0, 0
    with closing(_blocks(path, stream)) as blocks:
        for block in blocks:
            parts.append(block)
            length += len(block)
            if length < enough:
                continue
            rest = np.concatenate(parts)
            parts.clear()
            while len(rest) >= enough:
                yield start / stream.rate, Sound(mix_down(rest[:size], path), stream.rate)
                rest, start = rest[size:], start + size
            parts, length = [rest.copy()], len(rest)
    yield start / stream.rate, Sound(mix_down(np.concatenate(parts), path), stream.rate)


def check_window(seconds: float) -> None:
    if not MIN_WINDOW_SECONDS <= seconds <= MAX_CLIP_SECONDS:
        raise DivcapError(
            f"a window must last from {MIN_WINDOW_SECONDS} to {MAX_CLIP_SECONDS} seconds, not {seconds}"
        )


def sound_seconds(path: Path) -> float:
    """The length that the header states. Only a file that states none is decoded."""
    stream = open_stream(Path(path))
    return stream.seconds or sum(map(len, _blocks(path, stream))) / stream.rate


def _blocks(path: Path, stream: Stream) -> Generator[np.ndarray, None, None]:
    block = None
    for block in stream.blocks():
        yield block
    if block is None:
        raise NotSoundError(f"{path}: the file holds no samples")
