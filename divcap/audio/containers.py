"""What a file's headers say and the decoders do not: whether it is as long as it claims, and what it wraps.

Both decoders read a cut file as a shorter one, and a longer one only as far as its header says.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO, Literal

from divcap.audio import ogg
from divcap.errors import DivcapError

ByteOrder = Literal["little", "big"]


class FileState(Enum):
    WHOLE = auto()
    CUT_SHORT = auto()
    UNFINISHED = auto()
    """It holds more sound than its header says, as a recorder that crashed leaves it."""
    JOINED = auto()
    """Other sound files follow the first one."""
    SEVERAL_OGG_STREAMS = auto()


@dataclass(frozen=True)
class Chunk:
    """A part of a WAV or AIFF file. `start` and `length` are those of its content, in bytes."""

    name: bytes
    start: int
    length: int


@dataclass(frozen=True)
class WavContents:
    format_tag: int
    """The number that names the codec."""
    sound: Chunk


_WAV_MAGIC = (b"RIFF", b"RF64")
_BIG_ENDIAN_MAGIC = (b"RIFX", b"FORM")
_MOST_CHUNKS = 1000
_HARMLESS_BYTES = 1024
"""Up to this many stray bytes after the samples are ignored."""
_TAGS = (b"ID3", b"id3 ", b"TAG", b"APETAGEX", b"LIST")

# The positions of header fields, in bytes.
_RF64_SOUND_LENGTH_AT = 8  # In the ds64 chunk, after the file's length.
_WAVE64_FILE_SIZE_AT = 16  # After the GUID that opens the file.
_AU_SOUND_START_AT = 4
_AU_SOUND_LENGTH_AT = 8

_MIB = 1 << 20
_GIB = 1 << 30
_64_KIB = 1 << 16


def check_length(path: Path, file: BinaryIO, size: int) -> FileState:
    """Refuse a WAV, Wave64, AIFF, AU or Ogg file that cannot be read whole. Other forms pass."""
    file.seek(0)
    magic = file.read(4)
    state = _state(file, size, magic)
    if state is FileState.CUT_SHORT:
        raise DivcapError(f"{path}: the file is truncated: it ends before its header says")
    if state is FileState.JOINED:
        raise DivcapError(f"{path}: holds several sound files joined end to end; join them in a sound editor")
    if state is FileState.UNFINISHED and magic not in _WAV_MAGIC:
        raise DivcapError(f"{path}: holds more sound than its header says; mend it in a sound editor")
    return state


def wav_contents(path: Path) -> WavContents | None:
    """None for a file that is not a WAV file with sound."""
    with path.open("rb") as file:
        if file.read(4) not in _WAV_MAGIC:
            return None
        format_tag = None
        for chunk in _chunks(file, "little"):
            if chunk.name == b"fmt ":
                format_tag = _number_at(file, chunk.start, 2, "little")
            if chunk.name == b"data" and format_tag is not None:
                return WavContents(format_tag, chunk)
    return None


def _number_at(file: BinaryIO, position: int, size: int, order: ByteOrder) -> int:
    file.seek(position)
    return int.from_bytes(file.read(size), order)


def _state(file: BinaryIO, size: int, magic: bytes) -> FileState:
    if magic in _WAV_MAGIC:
        return _chunked_state(file, size, "little")
    if magic in _BIG_ENDIAN_MAGIC:
        return _chunked_state(file, size, "big")
    if magic == b"riff":
        return _wave64_state(file, size)
    if magic == b".snd":
        return _au_state(file, size)
    if magic == b"OggS":
        return _ogg_state(file, size)
    return FileState.WHOLE


def _chunks(file: BinaryIO, order: ByteOrder) -> Iterator[Chunk]:
    position = 12  # After the magic, the file's length and its type.
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        header = file.read(8)
        if not header:
            return
        chunk = Chunk(header[:4], position + 8, int.from_bytes(header[4:], order))
        yield chunk
        position = chunk.start + chunk.length + chunk.length % 2  # An odd length is padded.


def _chunked_state(file: BinaryIO, size: int, order: ByteOrder) -> FileState:
    rf64_length = None
    for chunk in _chunks(file, order):
        if chunk.name == b"ds64":
            rf64_length = _number_at(file, chunk.start + _RF64_SOUND_LENGTH_AT, size=8, order=order)
        if chunk.name not in (b"data", b"SSND"):
            continue
        if rf64_length is not None:
            return _state_after_samples(file, size, chunk.start, rf64_length, order)
        if _is_placeholder(chunk.length):
            return FileState.WHOLE
        return _state_after_samples(file, size, chunk.start, chunk.length, order)
    return FileState.WHOLE


def _wave64_state(file: BinaryIO, size: int) -> FileState:
    stated_size = _number_at(file, _WAVE64_FILE_SIZE_AT, size=8, order="little")
    written_to_a_pipe = stated_size >= 1 << 62
    padding = 8
    if stated_size > size + padding and not written_to_a_pipe:
        return FileState.CUT_SHORT
    return FileState.WHOLE


def _au_state(file: BinaryIO, size: int) -> FileState:
    start = _number_at(file, _AU_SOUND_START_AT, size=4, order="big")
    length = _number_at(file, _AU_SOUND_LENGTH_AT, size=4, order="big")
    if _is_placeholder(length):
        return FileState.WHOLE
    return _state_after_samples(file, size, start, length, "big")


def _ogg_state(file: BinaryIO, size: int) -> FileState:
    if ogg.ends_inside_a_page(file, size):
        return FileState.CUT_SHORT
    if ogg.has_several_streams(file, size):
        return FileState.SEVERAL_OGG_STREAMS
    return FileState.WHOLE


def _state_after_samples(file: BinaryIO, size: int, start: int, length: int, order: ByteOrder) -> FileState:
    """What follows the stated samples is more of them, unless it is a chunk, a tag or padding."""
    end = start + length
    bytes_after = size - end
    if bytes_after < -1:  # The last byte of padding may be missing.
        return FileState.CUT_SHORT
    header_says_empty = length == 0
    tolerated_bytes = 0 if header_says_empty else _HARMLESS_BYTES
    if bytes_after <= tolerated_bytes:
        return FileState.WHOLE
    file.seek(end)
    following = file.read(16)
    # Not every writer pads an odd length, so the next header can be in either place.
    for header in (following, following[length % 2 :]):
        if header.startswith((b"RIFF", b"FORM", b".snd")):
            return FileState.JOINED
        if header.startswith(_TAGS) or _is_chunk_header(header, bytes_after, order):
            return FileState.WHOLE
    if header_says_empty or not _only_zeros_from(file, end):
        return FileState.UNFINISHED
    return FileState.WHOLE


def _is_chunk_header(header: bytes, room: int, order: ByteOrder) -> bool:
    has_a_name = re.match(rb"[\w ]{4}", header) is not None
    return has_a_name and int.from_bytes(header[4:8], order) <= room


def _only_zeros_from(file: BinaryIO, position: int) -> bool:
    file.seek(position)
    while piece := file.read(1 << 16):
        if piece.strip(b"\0"):
            return False
    return True


def _is_placeholder(length: int) -> bool:
    """A program that writes to a pipe cannot know the length, and puts nearly 2 or 4 GiB.

    Programs differ in the exact value, so each is a range. The first reaches further down, because SoX puts
    about 16 MiB less than 2 GiB in an AIFF file.
    """
    is_near_2_gib = 2 * _GIB - 32 * _MIB <= length < 2 * _GIB + _64_KIB
    is_near_4_gib = length >= 4 * _GIB - _64_KIB
    return is_near_2_gib or is_near_4_gib
