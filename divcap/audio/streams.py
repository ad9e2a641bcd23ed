"""Opens a sound file as a stream of blocks: with libsndfile, or with PyAV for what that cannot read.

PyAV reads all of these forms, but decodes Vorbis, Opus and MP3 to slightly different samples. The samples
seed a clip's captions, so a form cannot change its decoder without changing them.
"""

import codecs
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from divcap.audio.containers import check_length
from divcap.audio.sound import check_rate
from divcap.errors import DivcapError, NotSoundError

_BLOCK_SAMPLES = 1 << 18
_UNKNOWN_FRAMES = 1 << 62
_CODEC_PADDING = 4 * 1152  # samples by which a lossy file may differ from its stated length


@dataclass(frozen=True)
class Stream:
    rate: int
    seconds: float | None
    """From the header, if it says."""
    blocks: Callable[[], Iterator[np.ndarray]]
    """Decodes into float32 arrays shaped (frames, channels)."""


class _SoundFile(soundfile.SoundFile):
    def __init__(self, path: Path) -> None:
        # Absolute, because "-" means standard input; bytes, because a name need not be valid UTF-8.
        super().__init__(str(path.absolute()) if os.name == "nt" else os.fsencode(path.absolute()))

    def seekable(self) -> bool:
        # soundfile seeks after each read of a seekable file, which makes an MP3 click at every block.
        return False


def open_stream(path: Path, *, on_the_clock: bool = False) -> Stream:
    """Read the header. The content decides the format, not the suffix. `on_the_clock` keeps to a player's
    times, with silence where a video's sound track starts late or has a gap."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise NotSoundError(
                f"{path}: is {'a folder' if path.is_dir() else 'a pipe or device'}, not a file"
            )
        if status.st_size == 0:
            raise NotSoundError(f"{path}: the file is empty")
        if path.suffix.lower() == ".raw":
            raise NotSoundError(f"{path}: raw samples state no rate or depth; convert the file to WAV")
        with path.open("rb") as file:
            # libsndfile takes the mark that begins UTF-16 text for an MPEG frame.
            may_be_text = file.read(2) == codecs.BOM_UTF16_LE
            fit = check_length(path, file, status.st_size)
    except OSError as error:
        raise DivcapError(f"{path}: cannot read: {error.strerror}") from error
    stream = _sndfile_stream(path) if fit == "whole" and not may_be_text else None
    if stream is None:
        from divcap.audio.libav import decode, probe

        to_the_end = fit == "unfinished"
        stream = Stream(
            *probe(path, to_the_end), partial(decode, path, _BLOCK_SAMPLES, to_the_end, on_the_clock)
        )
    check_rate(stream.rate, path)
    return stream


def _sndfile_stream(path: Path) -> Stream | None:
    """None if libsndfile cannot read all of the file."""
    try:
        with _SoundFile(path) as sound:
            rate, frames, container, codec = sound.samplerate, sound.frames, sound.format, sound.subtype
    except soundfile.SoundFileError:
        return None
    counted, stated = 0, not codec.startswith("MPEG")
    if container == "MP3":
        from divcap.audio.libav import measure_mp3

        seconds, stated, changes_format = measure_mp3(path)
        counted = round(seconds * rate)
        # libsndfile stops where the format changes, and at the length that it expects,
        # which is too early for joined files and some variable bit rates.
        if changes_format or counted > frames + _CODEC_PADDING:
            return None
    if stated and frames < _UNKNOWN_FRAMES:
        return Stream(rate, frames / rate, partial(_sndfile_blocks, path, frames))
    return Stream(rate, None, partial(_sndfile_blocks, path, min(counted, frames)))


def _sndfile_blocks(path: Path, promised: int) -> Iterator[np.ndarray]:
    frames = 0
    try:
        with _SoundFile(path) as file:
            while len(block := file.read(_BLOCK_SAMPLES // file.channels, "float32", always_2d=True)):
                frames += len(block)
                yield block
    except soundfile.SoundFileError as error:
        raise DivcapError(f"{path}: the file is damaged or truncated: {error}") from error
    if frames < promised - _CODEC_PADDING:
        raise DivcapError(f"{path}: the file is damaged or truncated: {frames:,} of {promised:,} samples")
