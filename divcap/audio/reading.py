"""Sound files as mono waveforms, whole or window by window.

Each function takes `track`, the number of a sound track counted from 1. Without it, the programme's own track
is read, and a note on standard error says which that was if the file has several.
"""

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


def read_sound(path: Path, *, track: int | None = None) -> Sound:
    """The whole recording, of at most `MAX_CLIP_SECONDS`."""
    stream = open_stream(Path(path), track=track)
    too_long = DivcapError(f"{path}: longer than {MAX_CLIP_SECONDS // 60} minutes, the limit for one clip")
    if stream.seconds is not None and stream.seconds > MAX_CLIP_SECONDS:
        raise too_long
    mixer = Mixer(path)
    parts = []
    length = 0
    with closing(_blocks(path, stream)) as blocks:
        for block in blocks:
            parts.append(mixer.average(block))
            length += len(block)
            if length > MAX_CLIP_SECONDS * stream.rate:
                raise too_long
    channel = mixer.channel_to_keep()
    if channel is not None:
        # Decoding again is rare, and saves holding every channel of every file.
        parts = [block[:, channel].copy() for block in stream.blocks()]
    return Sound(np.concatenate(parts), stream.rate)


def read_windows(
    path: Path, seconds: float, *, track: int | None = None
) -> Generator[tuple[float, Sound], None, None]:
    """Consecutive windows with their start times on a player's clock, in memory that does not grow with the
    recording.

    A remainder under a quarter of a window is too short to describe, and joins the window before it.
    """
    check_window(seconds)
    stream = open_stream(Path(path), track=track, on_the_clock=True)
    window_length = max(1, round(seconds * stream.rate))
    # A window is given out only once a quarter of a window is known to follow it.
    needed_length = window_length + math.ceil(window_length / 4)
    pending = []
    pending_length = 0
    start = 0
    with closing(_blocks(path, stream)) as blocks:
        for block in blocks:
            pending.append(block)
            pending_length += len(block)
            if pending_length < needed_length:
                continue
            frames = np.concatenate(pending)
            pending.clear()
            while len(frames) >= needed_length:
                yield start / stream.rate, Sound(mix_down(frames[:window_length], path), stream.rate)
                frames = frames[window_length:]
                start += window_length
            pending.append(frames.copy())  # A view would keep the whole array alive.
            pending_length = len(frames)
    yield start / stream.rate, Sound(mix_down(np.concatenate(pending), path), stream.rate)


def check_window(seconds: float) -> None:
    if not MIN_WINDOW_SECONDS <= seconds <= MAX_CLIP_SECONDS:
        raise DivcapError(
            f"a window must last from {MIN_WINDOW_SECONDS} to {MAX_CLIP_SECONDS} seconds, not {seconds}"
        )


def sound_seconds(path: Path, *, track: int | None = None) -> float:
    """The length that the header states. Only a file that states none is decoded."""
    stream = open_stream(Path(path), track=track)
    if stream.seconds:
        return stream.seconds
    return sum(len(block) for block in _blocks(path, stream)) / stream.rate


def _blocks(path: Path, stream: Stream) -> Generator[np.ndarray, None, None]:
    """The stream's blocks, of which there must be at least one."""
    is_empty = True
    for block in stream.blocks():
        is_empty = False
        yield block
    if is_empty:
        raise NotSoundError(f"{path}: the file holds no samples")
