"""Opens a sound file as a stream of blocks: with libsndfile, or with FFmpeg for what that cannot read.

FFmpeg reads all of these forms, but decodes Vorbis, Opus and MP3 to slightly different samples. The samples
seed a clip's captions, so a form cannot change its decoder without changing them.
"""

import codecs
import io
import os
import stat
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soundfile

from divcap.audio import ogg
from divcap.audio.containers import FileState, check_length, wav_contents
from divcap.audio.sound import check_rate
from divcap.audio.tracks import SoundTrack, check_track_number, choose_track, describe_choice, find_track
from divcap.errors import DivcapError, NotSoundError
from divcap.messages import note

if TYPE_CHECKING:
    from divcap.audio.packets import Damage, TrackDecoder

_BLOCK_SAMPLES = 1 << 18
_UNKNOWN_FRAMES = 1 << 62
"""libsndfile reports at least this many frames for a file whose length it does not know."""
_CODEC_PADDING = 4 * 1152
"""A lossy file may differ from its stated length by this many samples, which is four MP3 frames."""
_DITHER = 2 / 32768
"""A track within two steps of 16-bit audio is empty. Recorders write such tracks for unused inputs."""
_VORBIS_IN_WAV = (0x674F, 0x6750, 0x6751, 0x676F, 0x6770, 0x6771)
"""The format tags of Windows' Vorbis codec."""
_PLAIN_WAV = (0x0000, 0x0001, 0x0003, 0xFFFE)
"""The format tags that name no special codec: none, PCM, float and extensible."""
_ONLY_TRACK = SoundTrack(1)


@dataclass(frozen=True)
class Stream:
    rate: int
    seconds: float | None
    """The length that the header states, if it states one."""
    blocks: Callable[[], Iterator[np.ndarray]]
    """Decodes into float32 arrays shaped (frames, channels)."""
    tracks: tuple[SoundTrack, ...] = (_ONLY_TRACK,)
    track: SoundTrack = _ONLY_TRACK
    """The one of `tracks` that is read."""


def open_stream(path: Path, *, track: int | None = None, on_the_clock: bool = False) -> Stream:
    """Read the header. The content decides the format, not the suffix.

    Args:
        track: The number of a sound track, counted from 1. By default it is the programme's own.
        on_the_clock: Keep to a player's times, with silence where the track starts late or has a gap.
    """
    check_track_number(track)
    with _naming_read_errors(path):
        size = _size_of_sound_file(path)
        with path.open("rb") as file:
            # libsndfile takes the mark that begins UTF-16 text for an MPEG frame.
            may_be_text = file.read(2) == codecs.BOM_UTF16_LE
            state = check_length(path, file, size)
        stream = None
        if state is FileState.WHOLE and not may_be_text:
            stream = _libsndfile_stream(path) or _ogg_inside_wav(path)
        if stream is None:
            stream = _ffmpeg_stream(path, track, state is FileState.UNFINISHED, on_the_clock)
        elif track is not None:
            find_track(path, stream.tracks, track)
    check_rate(stream.rate, path)
    return stream


@contextmanager
def _naming_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DivcapError(f"{path}: cannot read: {error.strerror}") from error


def _size_of_sound_file(path: Path) -> int:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise NotSoundError(f"{path}: is a folder, not a file")
    if not stat.S_ISREG(status.st_mode):
        raise NotSoundError(f"{path}: is a pipe or device, not a file")
    if status.st_size == 0:
        raise NotSoundError(f"{path}: the file is empty")
    if path.suffix.lower() == ".raw":
        raise NotSoundError(f"{path}: raw samples state no rate or depth; convert the file to WAV")
    return status.st_size


def _version_of(path: Path) -> tuple[Path, int, int]:
    """Differs between two files, and for one file after it has changed."""
    with _naming_read_errors(path):
        status = path.stat()
    return path.absolute(), status.st_size, status.st_mtime_ns


# libsndfile


class _SoundFile(soundfile.SoundFile):
    def __init__(self, source: Path | bytes) -> None:
        if isinstance(source, bytes):
            super().__init__(io.BytesIO(source))
        elif os.name == "nt":
            super().__init__(str(source.absolute()))
        else:
            # Absolute, because "-" means standard input; bytes, because a name need not be valid UTF-8.
            super().__init__(os.fsencode(source.absolute()))

    def seekable(self) -> bool:
        # soundfile seeks after each read of a seekable file, which makes an MP3 click at every block.
        return False

    def all_blocks(self) -> Iterator[np.ndarray]:
        while True:
            block = self.read(_BLOCK_SAMPLES // self.channels, "float32", always_2d=True)
            if len(block) == 0:
                return
            yield block


def _libsndfile_stream(path: Path) -> Stream | None:
    """None if libsndfile cannot read all of the file."""
    try:
        with _SoundFile(path) as file:
            rate = file.samplerate
            stated_frames = file.frames
            form = file.format
            states_its_length = not file.subtype.startswith("MPEG")
    except soundfile.SoundFileError:
        return None
    counted_frames = 0
    if form == "MP3":
        from divcap.audio.libav import measure_mp3

        mp3 = measure_mp3(path)
        counted_frames = round(mp3.seconds * rate)
        states_its_length = mp3.states_its_length
        # libsndfile stops where the format changes, and at the length that it expects,
        # which is too early for joined files and some variable bit rates.
        if mp3.changes_format or counted_frames > stated_frames + _CODEC_PADDING:
            return None
    if states_its_length and stated_frames < _UNKNOWN_FRAMES:
        seconds, expected_frames = stated_frames / rate, stated_frames
    else:
        seconds, expected_frames = None, min(counted_frames, stated_frames)
    return Stream(rate, seconds, partial(_libsndfile_blocks, path, form, rate, expected_frames))


def _libsndfile_blocks(path: Path, form: str, rate: int, expected_frames: int) -> Iterator[np.ndarray]:
    if form == "OGG":
        yield from _ogg_blocks(path, rate)
        return
    frames = 0
    try:
        with _SoundFile(path) as sound:
            for block in sound.all_blocks():
                frames += len(block)
                yield block
    except soundfile.SoundFileError as error:
        if form not in ("FLAC", "MP3"):
            raise DivcapError(f"{path}: the file is damaged or truncated: {error}") from error
        frames, damage = yield from _rest_from_ffmpeg(path, rate, frames)
        # MP3 frames have no timestamps, so a hole makes the file shorter. In FLAC, only a cut does.
        if form == "FLAC" or damage.packets == 0:
            _require_frames(path, frames, expected_frames)
        _note_damage(path, damage)
    else:
        _require_frames(path, frames, expected_frames)


def _require_frames(path: Path, frames: int, expected_frames: int) -> None:
    if frames < expected_frames - _CODEC_PADDING:
        raise DivcapError(
            f"{path}: the file is damaged or truncated: {frames:,} of {expected_frames:,} samples"
        )


def _ogg_blocks(path: Path, rate: int) -> Iterator[np.ndarray]:
    """Damage to an Ogg file is judged by its pages' checksums.

    Its stated length is no guide, because that includes any pauses that its timestamps jump over.
    """
    with _naming_read_errors(path), path.open("rb") as file:
        is_damaged = ogg.has_a_damaged_page(file)
    if is_damaged:  # libsndfile would close the hole, and so shift all later times.
        _, damage = yield from _rest_from_ffmpeg(path, rate, 0)
        _note_damage(path, damage)
        return
    frames = 0
    try:
        with _SoundFile(path) as sound:
            for block in sound.all_blocks():
                frames += len(block)
                yield block
    except soundfile.SoundFileError:  # libsndfile gives up on intact Opus whose timestamps are uneven.
        _, damage = yield from _rest_from_ffmpeg(path, rate, frames)
        if damage.packets:
            _note_damage(path, damage)


def _ogg_inside_wav(path: Path) -> Stream | None:
    """Music programs' sample packs hold WAV files whose sound is a whole Ogg Vorbis file."""
    contents = wav_contents(path)
    if contents is None or contents.format_tag not in _VORBIS_IN_WAV:
        return None
    chunk = contents.sound
    with path.open("rb") as file:
        file.seek(chunk.start)
        inner = file.read(chunk.length)
    unreadable = DivcapError(
        f"{path}: holds Vorbis inside WAV, but no whole Ogg file; convert it in the program that made it"
    )

    def blocks() -> Iterator[np.ndarray]:
        try:
            with _SoundFile(inner) as sound:
                yield from sound.all_blocks()
        except soundfile.SoundFileError as error:
            raise unreadable from error

    try:
        with _SoundFile(inner) as sound:
            return Stream(sound.samplerate, None, blocks)
    except soundfile.SoundFileError as error:
        raise unreadable from error


# FFmpeg


def _ffmpeg_stream(path: Path, number: int | None, ignore_length: bool, on_the_clock: bool) -> Stream:
    from divcap.audio.libav import read_headers
    from divcap.audio.packets import TrackDecoder

    try:
        headers = read_headers(path, ignore_length)
    except NotSoundError:
        _refuse_unknown_wav_codec(path)
        raise
    tracks = tuple(header.track for header in headers)

    def decoder_of(track: SoundTrack, on_the_clock: bool = False) -> TrackDecoder:
        return TrackDecoder(path, track.number, headers[track.number - 1].rate, ignore_length, on_the_clock)

    if number is None:
        chosen = choose_track(tracks, lambda track: _is_silent(decoder_of(track), _version_of(path)))
        if len(tracks) > 1:
            note(describe_choice(path, tracks, chosen), _version_of(path))
    else:
        chosen = find_track(path, tracks, number)
    header = headers[chosen.number - 1]
    blocks = partial(_ffmpeg_blocks, decoder_of(chosen, on_the_clock))
    return Stream(header.rate, header.seconds, blocks, tracks, chosen)


def _refuse_unknown_wav_codec(path: Path) -> None:
    contents = wav_contents(path)
    if contents is not None and contents.format_tag not in _PLAIN_WAV:
        raise DivcapError(
            f"{path}: is a WAV file in a codec that cannot be decoded "
            f"(format tag 0x{contents.format_tag:04X}); convert it in the program that made it"
        )


@lru_cache(maxsize=64)
def _is_silent(decoder: "TrackDecoder", file_version: object) -> bool:
    """Decodes up to the track's first sound. The answer is cached, because a file is opened several times."""
    from divcap.audio.packets import Damage

    try:
        with closing(decoder.blocks(_BLOCK_SAMPLES, Damage())) as blocks:
            return all(np.abs(block).max() <= _DITHER for block in blocks)
    except DivcapError:
        return False  # Reading the track will say what is wrong with it.


def _ffmpeg_blocks(decoder: "TrackDecoder") -> Iterator[np.ndarray]:
    from divcap.audio.packets import Damage

    damage = Damage()
    yield from decoder.blocks(_BLOCK_SAMPLES, damage)
    if damage.first_at is not None:
        _note_damage(decoder.path, damage)


def _rest_from_ffmpeg(
    path: Path, rate: int, frames_read: int
) -> Generator[np.ndarray, None, tuple[int, "Damage"]]:
    """The blocks after the frames that libsndfile has read, from FFmpeg, which skips damage.

    Returns the number of frames in the whole file, and what was skipped.
    """
    from divcap.audio.packets import Damage, TrackDecoder

    damage = Damage()
    position = 0
    for block in TrackDecoder(path, 1, rate, on_the_clock=True).blocks(_BLOCK_SAMPLES, damage):
        unread = block[max(0, frames_read - position) :]
        position += len(block)
        if len(unread):
            yield unread
    return position, damage


def _note_damage(path: Path, damage: "Damage") -> None:
    note(f"{path}: {damage.describe()}", _version_of(path))
