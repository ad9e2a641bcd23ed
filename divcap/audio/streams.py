"""Opens a sound file as a stream of blocks: with libsndfile, or with PyAV for what that cannot read."""

import codecs
import os
import stat
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from divcap.audio.containers import check_fit
from divcap.errors import DivcapError, NotSoundError

_BLOCK_SAMPLES = 1 << 18
_UNKNOWN_FRAMES = 1 << 62
_CODEC_PADDING = 4 * 1152  # samples by which a lossy file may differ from its stated length


@dataclass(frozen=True)
class Stream:
    rate: int
    seconds: float | None
    """From the header, if it says."""
    blocks: Callable[[], Generator[np.ndarray, None, None]]
    """Decodes into float32 arrays shaped (frames, channels)."""


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        # soundfile seeks after each read of a seekable file, which makes an MP3 click at every block.
        return False


def open_stream(path: Path) -> Stream:
    """Read the header. The content decides the format, not the suffix."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if path.is_dir() else "a pipe or device"
            raise NotSoundError(f"{path}: is {kind}, not a file")
        if status.st_size == 0:
            raise NotSoundError(f"{path}: the file is empty")
        fit = check_fit(path)
        with path.open("rb") as file:
            # libsndfile takes the mark that begins UTF-16 text for an MPEG frame.
            may_be_text = file.read(2) == codecs.BOM_UTF16_LE
    except OSError as error:
        raise DivcapError(f"{path}: cannot read: {error.strerror}") from error
    if fit != "whole" or may_be_text:
        return _libav_stream(path, to_the_end=fit == "unfinished")
    try:
        with _open_sndfile(path) as sound:
            rate, frames, container, codec = sound.samplerate, sound.frames, sound.format, sound.subtype
    except soundfile.SoundFileError:
        return _libav_stream(path)
    counted, stated = 0, False
    if container == "MP3":
        from divcap.audio.libav import measure_mp3

        mp3 = measure_mp3(path)
        counted, stated = round(mp3.seconds * rate), mp3.length_is_stated
        # libsndfile stops where the format changes, and at the length that it expects,
        # which is too early for joined files and some variable bit rates.
        if mp3.changes_format or counted > frames + _CODEC_PADDING:
            return _libav_stream(path)
    if frames >= _UNKNOWN_FRAMES or (codec.startswith("MPEG") and not stated):
        return Stream(rate, None, partial(_sndfile_blocks, path, min(counted, frames)))
    return Stream(rate, frames / rate, partial(_sndfile_blocks, path, frames))


@contextmanager
def _open_sndfile(path: Path) -> Iterator[soundfile.SoundFile]:
    if path.suffix.lower() == ".raw":
        raise NotSoundError(f"{path}: raw samples state no rate or depth; convert the file to WAV")
    # Absolute, because "-" means standard input; bytes, because a name need not be valid UTF-8.
    name = str(path.absolute())
    with _Sequential(name if os.name == "nt" else os.fsencode(name)) as file:
        yield file


def _sndfile_blocks(path: Path, promised_frames: int) -> Generator[np.ndarray, None, None]:
    frames = 0
    try:
        with _open_sndfile(path) as file:
            while len(block := file.read(_BLOCK_SAMPLES // file.channels, "float32", always_2d=True)):
                frames += len(block)
                yield block
    except soundfile.SoundFileError as error:
        raise DivcapError(f"{path}: the file is damaged or truncated: {error}") from error
    if frames < promised_frames - _CODEC_PADDING:
        raise DivcapError(
            f"{path}: the file is damaged or truncated: {frames:,} of {promised_frames:,} samples"
        )


def _libav_stream(path: Path, *, to_the_end: bool = False) -> Stream:
    from divcap.audio.libav import decode, probe

    rate, seconds = probe(path, to_the_end=to_the_end)
    return Stream(rate, seconds, partial(decode, path, _BLOCK_SAMPLES, to_the_end=to_the_end))
