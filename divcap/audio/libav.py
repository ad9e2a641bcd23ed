"""Opens files with FFmpeg, through PyAV. The import is slow, so only files that need it load this module."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import av.logging
from av.container import InputContainer
from av.stream import Disposition

from divcap.audio.tracks import COMMENTARY, DESCRIPTION, SoundTrack, role_by_name
from divcap.errors import DivcapError, NotSoundError

BARE_STREAMS = ("aac", "ac3", "amr", "dts", "eac3", "loas", "mp3", "mpeg", "mpegts")
"""Formats that are just a run of frames. They state no length, and a recorder may cut them anywhere."""

_PYAV_MAJOR_VERSION = int(av.__version__.split(".")[0])
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told not to.
_OPEN_KEYWORDS: dict[str, Any] = {"metadata_errors": "ignore"} if _PYAV_MAJOR_VERSION < 19 else {}
# A playlist would make FFmpeg open whatever it names.
_PLAYLISTS = {"concat", "dash", "hls", "imf", "sdp", "webm_dash_manifest"}
_ONLY_THIS_FILE = {
    "format_whitelist": ",".join(sorted(av.formats_available - _PLAYLISTS)),
    "protocol_whitelist": "file",
}
_LENGTH_IS_ESTIMATED = "Estimating duration"
_LONGEST_TITLE = 60
_MP3_MONO_CHANNEL_MODE = 3
_LOG_LOCK = threading.Lock()


@dataclass(frozen=True)
class TrackHeader:
    track: SoundTrack
    rate: int
    seconds: float | None
    """None unless the file states its length."""


@dataclass(frozen=True)
class Mp3Facts:
    seconds: float
    """The length, counted from the frames."""
    states_its_length: bool
    changes_format: bool
    """It changes its sample rate, its layer, or from mono to stereo, as files that were joined may."""


@contextmanager
def watching_log(*phrases: str) -> Iterator[list[str]]:
    """After the block, the list holds those phrases that FFmpeg logged. Some faults show nowhere else."""
    logged: list[str] = []
    # The log level belongs to the whole process, so one thread at a time may change it.
    with _LOG_LOCK, av.logging.Capture() as log:
        level = av.logging.get_level()
        skips_repeats = av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.WARNING)
        av.logging.set_skip_repeated(False)
        try:
            yield logged
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skips_repeats)
        text = "\n".join(message for _, _, message in log)
        logged.extend(phrase for phrase in phrases if phrase in text)


@contextmanager
def open_container(path: Path, ignore_length: bool = False) -> Iterator[InputContainer]:
    """Open a file, and report any FFmpeg error in the block as damage to it.

    With `ignore_length`, a WAV file is read past the end that its header states.
    """
    options = dict(_ONLY_THIS_FILE)
    if ignore_length:
        options["ignore_length"] = "1"
    try:
        container = av.open(f"file:{path.absolute()}", "r", container_options=options, **_OPEN_KEYWORDS)
    except av.FFmpegError as error:
        raise NotSoundError(f"{path}: not a sound file, or damaged") from error
    with container:
        try:
            yield container
        except av.error.PatchWelcomeError as error:
            raise DivcapError(
                f"{path}: FFmpeg cannot decode a part of it, as happens where joined recordings "
                "differ in channels; convert it to WAV"
            ) from error
        except av.FFmpegError as error:
            raise damage_error(path, error.strerror) from error


def damage_error(path: Path, cause: str | None) -> DivcapError:
    return DivcapError(f"{path}: the file is damaged or truncated (FFmpeg: {cause})")


def read_headers(path: Path, ignore_length: bool = False) -> list[TrackHeader]:
    """A header for each sound track. A file in which no track can be decoded is refused."""
    with watching_log(_LENGTH_IS_ESTIMATED) as estimated, open_container(path, ignore_length) as container:
        streams = container.streams.audio
        if not streams:
            raise NotSoundError(f"{path}: the file has no sound track")
        if not any(stream.codec_context for stream in streams):
            raise NotSoundError(f"{path}: its sound is in a codec that FFmpeg cannot decode")
        headers = [_header(number, stream) for number, stream in enumerate(streams, start=1)]
        # An Ogg header has no length either. FFmpeg infers one from the timestamps on the last pages.
        states_no_length = ignore_length or container.format.name in (*BARE_STREAMS, "ogg")
    if not any(header.track.decodable for header in headers):
        raise NotSoundError(f"{path}: not a sound file, or damaged")
    # FFmpeg's estimate of a length can be several times off.
    if estimated or states_no_length:
        return [TrackHeader(header.track, header.rate, None) for header in headers]
    return headers


def _header(number: int, stream: av.AudioStream) -> TrackHeader:
    codec = stream.codec_context
    decodable = codec is not None and codec.sample_rate > 0 and codec.layout.nb_channels > 0
    tags = {key.lower(): _printable(value) for key, value in stream.metadata.items()}
    language = tags.get("language", "")
    if language == "und":  # The code for "undetermined".
        language = ""
    title = tags.get("title", tags.get("name", ""))
    if stream.disposition & (Disposition.visual_impaired | Disposition.descriptions):
        role = DESCRIPTION
    elif stream.disposition & Disposition.comment:
        role = COMMENTARY
    else:
        # Some MP4 writers put the title in the name of the track's handler.
        role = role_by_name(language, f"{title} {tags.get('handler_name', '')}")
    is_default = bool(stream.disposition & Disposition.default)
    track = SoundTrack(number, decodable, is_default, language, title, role)
    seconds = None
    if stream.duration and stream.duration > 0 and stream.time_base:
        seconds = float(stream.duration * stream.time_base)
    return TrackHeader(track, codec.sample_rate if decodable else 0, seconds)


def _printable(tag: str) -> str:
    """A tag is shown on the terminal, so it loses its control characters."""
    return "".join(letter for letter in tag[:_LONGEST_TITLE] if letter.isprintable())


def measure_mp3(path: Path) -> Mp3Facts:
    """Reads the frames' headers, and decodes nothing."""
    ticks = 0
    formats = set()
    with watching_log(_LENGTH_IS_ESTIMATED) as estimated, open_container(path) as container:
        if not container.streams.audio:
            raise NotSoundError(f"{path}: the file has no sound track")
        stream = container.streams.audio[0]
        for packet in container.demux(stream):
            header = bytes(packet)[:4]
            # Tags and cover art come as packets too, but do not begin with a frame's sync byte.
            if len(header) < 4 or header[0] != 0xFF:
                continue
            ticks += packet.duration or 0
            version_and_layer = header[1] & 0x1E
            rate_index = header[2] & 0x0C
            channel_mode = header[3] >> 6
            is_mono = channel_mode == _MP3_MONO_CHANNEL_MODE
            formats.add((version_and_layer, rate_index, is_mono))
        seconds = float(ticks * stream.time_base) if stream.time_base else 0.0
    return Mp3Facts(seconds, states_its_length=not estimated, changes_format=len(formats) > 1)
