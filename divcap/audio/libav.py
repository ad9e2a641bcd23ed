"""FFmpeg's decoders, through PyAV. The import is slow, so only files that need it load this module."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
import av.logging
import numpy as np

from divcap.errors import DivcapError, NotSoundError

# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told not to.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
# A playlist would make FFmpeg open whatever it names.
_PLAYLISTS = {"concat", "dash", "hls", "imf", "sdp", "webm_dash_manifest"}
_ONLY_THIS_FILE = {
    "format_whitelist": ",".join(sorted(av.formats_available - _PLAYLISTS)),
    "protocol_whitelist": "file",
}
# Runs of frames that state no true length. A recorder may start and stop them inside a frame.
_BARE_STREAMS = ("aac", "ac3", "amr", "dts", "eac3", "loas", "mp3", "mpeg", "mpegts")
_MOST_CUT_PACKETS = 3
_DEFAULT = av.stream.Disposition.default
_JITTER, _LONGEST_BROADCAST_GAP = 0.05, 10
"""In seconds. A broadcast's clock that jumps further was set anew, and players go straight on."""
_ESTIMATED = "Estimating duration"
_LOG_LOCK = threading.Lock()


@contextmanager
def _listening(*phrases: str) -> Iterator[list[str]]:
    """Afterwards the list holds the phrases that FFmpeg logged. Some faults show nowhere else."""
    heard: list[str] = []
    # The level belongs to the whole process.
    with _LOG_LOCK, av.logging.Capture() as log:
        level, skips = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.WARNING)
        av.logging.set_skip_repeated(False)
        try:
            yield heard
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skips)
        heard += [phrase for phrase in phrases if any(phrase in message for _, _, message in log)]


@contextmanager
def _sound_track(path: Path, to_the_end: bool = False) -> Iterator[av.AudioStream]:
    """The default one, or else the first, of those that can be decoded. An error of FFmpeg's in the block
    means damage."""
    options = _ONLY_THIS_FILE | ({"ignore_length": "1"} if to_the_end else {})
    try:
        container = av.open(f"file:{path.absolute()}", "r", container_options=options, **_ANY_TAGS)
    except av.FFmpegError as error:
        raise NotSoundError(f"{path}: not a sound file, or damaged") from error
    with container:
        for track in sorted(container.streams.audio, key=lambda each: not each.disposition & _DEFAULT):
            if (codec := track.codec_context) and codec.sample_rate and codec.layout.nb_channels:
                break
        else:
            cause = (
                "not a sound file, or damaged" if container.streams.audio else "the file has no sound track"
            )
            raise NotSoundError(f"{path}: {cause}")
        try:
            yield track
        except av.error.PatchWelcomeError as error:
            raise DivcapError(
                f"{path}: FFmpeg cannot decode a part of it, as happens where joined recordings "
                "differ in channels; convert it to WAV"
            ) from error
        except av.FFmpegError as error:
            raise _damaged(path, error.strerror) from error


def _packets(track: av.AudioStream) -> Iterator[av.Packet]:
    assert isinstance(track.container, av.container.InputContainer)
    return track.container.demux(track)


def probe(path: Path, to_the_end: bool) -> tuple[int, float | None]:
    """The sound track's rate, and its seconds if the file states them."""
    with _listening(_ESTIMATED) as estimated, _sound_track(path, to_the_end) as track:
        rate, seconds = track.codec_context.sample_rate, float((track.duration or 0) * (track.time_base or 0))
        unsure = to_the_end or track.container.format.name in (*_BARE_STREAMS, "ogg")
    # FFmpeg's estimate can be several times off.
    return rate, None if estimated or unsure or seconds <= 0 else seconds


def measure_mp3(path: Path) -> tuple[float, bool, bool]:
    """Without decoding: its seconds, whether it states them, and whether it changes its sample rate,
    its layer, or from mono to stereo, as files that were joined may."""
    ticks, forms = 0, set()
    with _listening(_ESTIMATED) as estimated, _sound_track(path) as track:
        for packet in _packets(track):
            # Tags and cover art come as packets too, but do not begin with a frame's sync byte.
            if len(header := bytes(packet)[:4]) == 4 and header[0] == 0xFF:
                ticks += packet.duration or 0
                forms.add((header[1] & 0x1E, header[2] & 0x0C, header[3] >> 6 == 3))
        seconds = float(ticks * (track.time_base or 0))
    return seconds, not estimated, len(forms) > 1


def decode(
    path: Path, block_samples: int, to_the_end: bool, on_the_clock: bool = False
) -> Iterator[np.ndarray]:
    """Float32 blocks shaped (frames, channels). `to_the_end` ignores the length that a WAV states.
    `on_the_clock` gives silence where the track has yet to start, and in its gaps."""
    blocks = _blocks(path, block_samples, to_the_end, on_the_clock)
    while True:
        with _listening("partial file", "ended prematurely") as faults:
            block = next(blocks, None)
        if faults:
            raise _damaged(path, faults[0])
        if block is None:
            return
        yield block


def _blocks(path: Path, block_samples: int, to_the_end: bool, on_the_clock: bool) -> Iterator[np.ndarray]:
    with _sound_track(path, to_the_end) as track:
        layout, rate = track.codec_context.layout, track.codec_context.sample_rate
        channels, filled = layout.nb_channels, 0
        size, frames = block_samples // channels, _frames(path, track, to_the_end)
        timed = _with_gaps(frames, track) if on_the_clock else ((0.0, frame) for frame in frames)
        # The parts of a joined file may differ in form, and a resampler takes only one.
        for (gaps, *_), run in groupby(
            timed, lambda pair: (pair[0], pair[1].format.name, pair[1].layout.name, pair[1].sample_rate)
        ):
            while (missing := min(size, round(gaps * rate) - filled)) > 0:
                filled += missing
                yield np.zeros((missing, channels), np.float32)
            resampler = av.AudioResampler("flt", layout, rate, frame_size=size)
            for frame in chain((frame for _, frame in run), [None]):  # None flushes it.
                yield from (block.to_ndarray().reshape(-1, channels) for block in resampler.resample(frame))


def _with_gaps(
    frames: Iterator[av.AudioFrame], track: av.AudioStream
) -> Iterator[tuple[float, av.AudioFrame]]:
    """Each frame, with the seconds for which the track has been missing so far."""
    container = track.container
    assert isinstance(container, av.container.InputContainer)
    broadcast = container.format.name in _BARE_STREAMS
    expected, gaps, begun = (container.start_time or 0) / av.time_base, 0.0, False
    for frame in frames:
        late = 0 if frame.time is None else frame.time - expected
        if abs(late) > _JITTER:
            expected += late
            if late > 0 and not (broadcast and begun and late > _LONGEST_BROADCAST_GAP):
                gaps += late
        expected, begun = expected + frame.samples / frame.sample_rate, True
        yield gaps, frame


def _frames(path: Path, track: av.AudioStream, to_the_end: bool) -> Iterator[av.AudioFrame]:
    """A bad packet is damage, except at either end of a recording that may start and stop anywhere."""
    form = track.container.format.name
    allowed = _MOST_CUT_PACKETS if to_the_end or form in _BARE_STREAMS else 0
    bad, begun = 0, False
    for packet in _packets(track):
        if packet.is_corrupt and not allowed:
            raise _damaged(path, "a packet is incomplete")
        try:
            frames = packet.decode()
        except av.FFmpegError:
            # Joined MP3 files have the tags of the later ones among their frames.
            bad += not (form == "mp3" and bytes(packet).startswith((b"ID3", b"TAG", b"APETAGEX")))
            if bad > allowed:
                raise
            continue
        if frames and packet.size:
            if bad and begun:
                raise _damaged(path, "a packet cannot be decoded")
            bad, begun = 0, True
        yield from frames


def _damaged(path: Path, cause: str | None) -> DivcapError:
    return DivcapError(f"{path}: the file is damaged or truncated (FFmpeg: {cause})")
