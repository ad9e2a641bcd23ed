"""Opens a sound file as a stream of blocks: with libsndfile, or with ffmpeg for what that cannot read."""

import json
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from divcap.audio.containers import is_chained_ogg, is_cut_short, measure_mp3
from divcap.errors import DivcapError

SOUNDFILE_SUFFIXES = frozenset(
    [
        ".wav",
        ".wave",
        ".w64",
        ".rf64",
        ".flac",
        ".ogg",
        ".oga",
        ".opus",
        ".mp3",
        ".aif",
        ".aiff",
        ".aifc",
        ".au",
    ]
)
FFMPEG_SUFFIXES = frozenset(
    [".m4a", ".m4b", ".aac", ".caf", ".wma", ".amr", ".3gp", ".mp4", ".m4v", ".mov", ".mkv", ".mka", ".webm"]
) | {".avi", ".wmv", ".mpg", ".mpeg", ".ogv"}

_BLOCK_SAMPLES = 1 << 18
_UNKNOWN_FRAMES = 1 << 62
_CODEC_PADDING = 4 * 1152  # samples by which a lossy file may differ from its stated length
# Playlist formats are left out, because they make ffmpeg open whatever they name.
_LOCAL_INPUT = [
    *("-v", "error", "-protocol_whitelist", "file", "-format_whitelist"),
    "mov,matroska,avi,asf,aac,amr,caf,mpeg,mpegts,ogg,wav,w64,aiff,flac,mp3",
]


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


def has_ffmpeg() -> bool:
    return bool(shutil.which("ffmpeg") and shutil.which("ffprobe"))


def open_stream(path: Path) -> Stream:
    """Read the header. The content decides the format, not the suffix."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DivcapError(f"{path}: is {'a folder' if path.is_dir() else 'a pipe or device'}, not a file")
        if status.st_size == 0:
            raise DivcapError(f"{path}: the file is empty")
        if is_cut_short(path):
            raise DivcapError(f"{path}: the file is truncated: it ends before its header says")
    except OSError as error:
        raise DivcapError(f"{path}: cannot read: {error.strerror}") from error
    try:
        with _open_sndfile(path) as file:
            rate, frames, container, codec = file.samplerate, file.frames, file.format, file.subtype
    except soundfile.SoundFileError as error:
        if has_ffmpeg():
            return _probe(path)
        if path.suffix.lower() in FFMPEG_SUFFIXES:
            raise DivcapError(
                f"{path}: reading {path.suffix} files needs ffmpeg, which is not installed"
            ) from error
        raise DivcapError(f"{path}: not a sound file, or damaged, or in a form that needs ffmpeg") from error
    counted, stated = measure_mp3(path) if container == "MP3" else (0, False)
    # libsndfile stops at the length that it expects: too early for joined files and some variable bit rates.
    if counted > frames + _CODEC_PADDING or (container == "OGG" and is_chained_ogg(path)):
        if has_ffmpeg():
            return _probe(path)
        raise DivcapError(f"{path}: its header covers only a part of it; reading the rest needs ffmpeg")
    if frames >= _UNKNOWN_FRAMES or (codec.startswith("MPEG") and not stated):
        return Stream(rate, None, partial(_sndfile_blocks, path, counted))
    return Stream(rate, frames / rate, partial(_sndfile_blocks, path, frames))


@contextmanager
def _open_sndfile(path: Path) -> Iterator[soundfile.SoundFile]:
    if path.suffix.lower() == ".raw":
        raise DivcapError(f"{path}: raw samples state no rate or depth; convert the file to WAV")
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


def _probe(path: Path) -> Stream:
    command = ["ffprobe", *_LOCAL_INPUT, "-select_streams", "a:0", "-of", "json"]
    command += [
        "-show_entries",
        "stream=sample_rate,channels,duration:format=format_name",
        f"file:{path.absolute()}",
    ]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode:
        raise DivcapError(f"{path}: not a sound file, or damaged")
    facts = json.loads(result.stdout)
    tracks = facts.get("streams")
    if not tracks:
        raise DivcapError(f"{path}: the file has no sound track")
    rate, channels = int(tracks[0].get("sample_rate", 0)), int(tracks[0].get("channels", 0))
    if not rate or not channels:
        raise DivcapError(f"{path}: not a sound file, or damaged")
    # For these formats ffprobe only guesses the length, and can be several times off.
    guessed = facts["format"]["format_name"] in ("aac", "amr", "mp3", "ogg")
    seconds = None if guessed else float(tracks[0].get("duration", 0)) or None
    return Stream(rate, seconds, partial(_ffmpeg_blocks, path, rate, channels))


def _ffmpeg_blocks(path: Path, rate: int, channels: int) -> Generator[np.ndarray, None, None]:
    command = [
        "ffmpeg",
        "-nostdin",
        "-xerror",
        *_LOCAL_INPUT,
        "-i",
        f"file:{path.absolute()}",
        "-map",
        "0:a:0",
    ]
    # Fresh time stamps, because those of joined files start again, which -xerror would take for damage.
    command += ["-af", "asetpts=N/SR/TB", "-ar", str(rate), "-ac", str(channels), "-f", "f32le", "pipe:1"]
    frame_bytes = 4 * channels
    # The log goes to a file, because a second pipe could fill up and stall the decoder.
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        assert process.stdout is not None
        try:
            while len(data := process.stdout.read(_BLOCK_SAMPLES // channels * frame_bytes)) >= frame_bytes:
                yield np.frombuffer(data, "<f4", len(data) // frame_bytes * channels).reshape(-1, channels)
            failed = process.wait() != 0
        finally:
            process.kill()
        log.seek(0)
        said = log.read(1 << 16).decode(errors="replace").strip()
    # ffmpeg reports these two and still exits with status 0.
    if failed or "partial file" in said or "ended prematurely" in said:
        cause = said.partition("\n")[0].rpartition("] ")[2].removeprefix(f"file:{path.absolute()}: ")
        raise DivcapError(f"{path}: the file is damaged or truncated (ffmpeg: {cause or 'no reason given'})")
