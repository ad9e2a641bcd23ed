"""Decodes one sound track with FFmpeg. As a player does, it skips a damaged packet and keeps to the clock."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from divcap.audio.libav import BARE_STREAMS, damage_error, open_container, watching_log

_SIGNS_OF_A_CUT = ("partial file", "ended prematurely")
_MP3_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_MOST_CUT_PACKETS = 3
"""A broadcast can be cut inside a packet, so this many bad packets at its start or end are not damage."""
_MOST_DAMAGED_SHARE = 0.25
"""A track with a larger share of bad packets is refused, because the rest would misrepresent it."""

_JITTER_SECONDS = 0.05
"""Timestamps may wander this far from the count of samples without meaning that sound is missing."""
_ROUNDING_SECONDS = 0.002
"""Matroska rounds its timestamps to milliseconds."""
_NOTED_GAP_SECONDS = 0.2
"""Recorders whose clocks drift leave shorter gaps, which the user need not hear about."""
_LONGEST_BROADCAST_GAP_SECONDS = 10
"""A broadcast's clock that jumps further was set anew, and players go straight on."""


@dataclass
class Damage:
    """What decoding has had to pass over so far."""

    packets: int = 0
    gaps: int = 0
    first_at: float | None = None
    """In seconds from the start."""

    def add(self, at: float, packets: int = 0, gaps: int = 0) -> None:
        self.packets += packets
        self.gaps += gaps
        if self.first_at is None:
            self.first_at = at

    def describe(self) -> str:
        """For a file that is known to be damaged. FFmpeg passes over some damage without reporting it."""
        if self.first_at is None:
            return "skipped a damaged packet, and read the rest"
        minutes, seconds = divmod(round(self.first_at), 60)
        time = f"{minutes}:{seconds:02d}"
        if self.packets == 1:
            return f"skipped a damaged packet at {time}, and read the rest"
        if self.packets > 1:
            return f"skipped {self.packets:,} damaged packets, the first at {time}, and read the rest"
        gaps = f"a gap at {time}" if self.gaps == 1 else f"{self.gaps:,} gaps, the first at {time}"
        return f"its sound has {gaps}, as when a packet is lost or skipped; the rest was read"


@dataclass(frozen=True)
class _TimedFrame:
    frame: av.AudioFrame
    missing_seconds: float
    """For how long the track has been missing before this frame, in all."""


class _Clock:
    """Compares each frame's timestamp with the time at which the frames before it ended."""

    def __init__(self, container: InputContainer) -> None:
        self._format = container.format.name
        self._expected = (container.start_time or 0) / av.time_base
        """The timestamp, in seconds, that the next frame should have."""
        self._drift = 0.0
        """How late the last frame was, if that was too little to correct."""
        self._has_begun = False
        self.missing_seconds = 0.0
        """The length of all gaps so far, including any before the first frame."""
        self.seconds = 0.0
        """A player's time at the end of the last frame."""

    def advance(self, frame: av.AudioFrame, after_damage: bool) -> bool:
        """Move past the frame. Return whether a gap came before it that suggests a lost packet."""
        duration = frame.samples / frame.sample_rate
        late = 0.0 if frame.time is None else frame.time - self._expected
        is_broadcast = self._format in BARE_STREAMS
        was_reset = is_broadcast and self._has_begun and late > _LONGEST_BROADCAST_GAP_SECONDS
        # A transport stream's timestamps are exact, so a jump of about one frame already means a loss.
        shortest_loss = 0.9 * duration if self._format == "mpegts" else _NOTED_GAP_SECONDS
        follows_a_loss = self._has_begun and not was_reset and late - self._drift > shortest_loss

        tolerance = _ROUNDING_SECONDS if after_damage or follows_a_loss else _JITTER_SECONDS
        if abs(late) > tolerance:
            self._expected += late
            self._drift = 0.0
            if late > 0 and not was_reset:
                self.missing_seconds += late
                self.seconds += late
        else:
            self._drift = late
        self._expected += duration
        self.seconds += duration
        self._has_begun = True
        return follows_a_loss


@dataclass(frozen=True)
class TrackDecoder:
    path: Path
    track_number: int
    rate: int
    """Parts of the track that have another rate are resampled to this one."""
    ignore_length: bool = False
    """Read past the end that a WAV's header states."""
    on_the_clock: bool = False
    """Give silence where the track has yet to start, and in its gaps."""

    def blocks(self, block_samples: int, damage: Damage) -> Generator[np.ndarray, None, None]:
        """Float32 arrays shaped (frames, channels). What is skipped on the way is added to `damage`."""
        blocks = self._blocks(block_samples, damage)
        while True:
            # The log is watched for one block at a time, because watching it holds a lock.
            with watching_log(*_SIGNS_OF_A_CUT) as signs:
                block = next(blocks, None)
            if signs:
                raise damage_error(self.path, signs[0])
            if block is None:
                return
            yield block

    def _blocks(self, block_samples: int, damage: Damage) -> Iterator[np.ndarray]:
        with open_container(self.path, self.ignore_length) as container:
            stream = container.streams.audio[self.track_number - 1]
            layout = stream.codec_context.layout
            channels = layout.nb_channels
            block_frames = block_samples // channels
            frames_of_silence = 0
            for _, run in groupby(self._frames(container, stream, damage), self._run_key):
                resampler = av.AudioResampler("flt", layout, self.rate, frame_size=block_frames)
                for timed in run:
                    silence_due = round(timed.missing_seconds * self.rate) if self.on_the_clock else 0
                    while frames_of_silence < silence_due:
                        count = min(block_frames, silence_due - frames_of_silence)
                        frames_of_silence += count
                        yield np.zeros((count, channels), np.float32)
                    for block in resampler.resample(timed.frame):
                        yield block.to_ndarray().reshape(-1, channels)
                for block in resampler.resample(None):  # None flushes it.
                    yield block.to_ndarray().reshape(-1, channels)

    def _run_key(self, timed: _TimedFrame) -> tuple[object, ...]:
        """Consecutive frames with the same key share a resampler.

        A resampler takes only one format of frame, and must be flushed before silence is put in.
        """
        frame = timed.frame
        missing_seconds = timed.missing_seconds if self.on_the_clock else 0.0
        return missing_seconds, frame.format.name, frame.layout.name, frame.sample_rate

    def _frames(
        self, container: InputContainer, stream: av.AudioStream, damage: Damage
    ) -> Iterator[_TimedFrame]:
        may_be_cut_anywhere = self.ignore_length or container.format.name in BARE_STREAMS
        harmless_at_an_end = _MOST_CUT_PACKETS if may_be_cut_anywhere else 0
        clock = _Clock(container)
        good_packets = 0
        bad_in_a_row = 0
        for packet in container.demux(stream):
            if packet.is_corrupt and not may_be_cut_anywhere:
                raise damage_error(self.path, "a packet is incomplete")
            frames = self._decode(packet, container.format.name)
            if frames is None:
                bad_in_a_row += 1
                continue
            after_damage = False
            if frames and packet.size:  # The last packet is empty, and only flushes the decoder.
                harmless = harmless_at_an_end if good_packets == 0 else 0
                after_damage = bad_in_a_row > harmless
                if after_damage:
                    damage.add(clock.seconds, packets=bad_in_a_row)
                good_packets += 1
                bad_in_a_row = 0
            for frame in frames:
                time_before = clock.seconds
                if clock.advance(frame, after_damage):
                    damage.add(time_before, gaps=1)
                yield _TimedFrame(frame, clock.missing_seconds)
        if bad_in_a_row > harmless_at_an_end:
            damage.add(clock.seconds, packets=bad_in_a_row)
        all_packets = good_packets + damage.packets
        if damage.packets > _MOST_DAMAGED_SHARE * all_packets:
            raise damage_error(self.path, f"{damage.packets:,} of {all_packets:,} packets cannot be decoded")

    def _decode(self, packet: av.Packet, container_format: str) -> list[av.AudioFrame] | None:
        """The packet's frames, or None if it is damaged."""
        try:
            return [frame for frame in packet.decode() if isinstance(frame, av.AudioFrame)]
        except av.FFmpegError:
            # Joined MP3 files have the tags of the later ones among their frames.
            is_a_tag = container_format == "mp3" and bytes(packet).startswith(_MP3_TAGS)
            return [] if is_a_tag else None
