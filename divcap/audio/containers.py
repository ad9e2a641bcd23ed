"""Looks into files of which libsndfile would silently read only a part."""

import os
from pathlib import Path
from typing import BinaryIO, Literal

_LARGEST_OGG_PAGE = 65_307
_MOST_CHUNKS = 1000
_MPEG1_KILOBITS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG2_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)


def is_cut_short(path: Path) -> bool:
    """Whether a WAV, Wave64, AIFF, AU or Ogg file ends before its own headers say that it does."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        magic = file.read(4)
        if magic in (b"RIFF", b"RF64"):
            return _chunk_overruns(file, size, b"data", "little")
        if magic in (b"RIFX", b"FORM"):
            return _chunk_overruns(file, size, b"data" if magic == b"RIFX" else b"SSND", "big")
        if magic == b"riff":
            # Wave64 states the whole file's length. From a pipe it is all ones, or nearly.
            return size + 8 < int.from_bytes(file.read(20)[12:], "little") < 1 << 62
        if magic == b".snd":
            start, length = int.from_bytes(file.read(4)), int.from_bytes(file.read(4))
            return not _is_placeholder(length) and start + length > size
        return magic == b"OggS" and _ogg_page_overruns(file, size)


def is_chained_ogg(path: Path) -> bool:
    """Whether the file ends in another stream than it begins with, as saved web radio does."""
    with path.open("rb") as file:
        first = file.read(18)
        return first[14:18] != _last_ogg_page(file, os.fstat(file.fileno()).st_size)[14:18]


def measure_mp3(path: Path) -> tuple[int, bool]:
    """The samples in the file's unbroken run of frames, and whether a Xing header states a length."""
    samples, states_length, position = 0, False, 0
    with path.open("rb") as file:
        while len(header := file.read(44)) >= 10:
            if header[:3] == b"ID3":
                position += 10 + (header[6] << 21 | header[7] << 14 | header[8] << 7 | header[9])
            elif header[:3] == b"TAG":
                position += 128
            elif frame := _mp3_frame(header):
                states_length |= not samples and (b"Xing" in header or b"Info" in header)
                samples, position = samples + frame[0], position + frame[1]
            else:
                break
            file.seek(position)
    return samples, states_length


def _mp3_frame(header: bytes) -> tuple[int, int] | None:
    """The samples and bytes of the layer III frame that starts here."""
    version, bitrate, rate = header[1] >> 3 & 3, header[2] >> 4, header[2] >> 2 & 3
    if header[0] != 0xFF or header[1] & 0xE6 != 0xE2 or version == 1 or bitrate in (0, 15) or rate == 3:
        return None
    samples, kilobits = (1152, _MPEG1_KILOBITS) if version == 3 else (576, _MPEG2_KILOBITS)
    hertz = (44_100, 48_000, 32_000)[rate] // {3: 1, 2: 2, 0: 4}[version]
    return samples, 125 * samples * kilobits[bitrate - 1] // hertz + (header[2] >> 1 & 1)


def _chunk_overruns(file: BinaryIO, size: int, wanted: bytes, order: Literal["little", "big"]) -> bool:
    position, long_length = 12, None
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        header = file.read(24)
        name, length = header[:4], int.from_bytes(header[4:8], order)
        if name == b"ds64":
            long_length = int.from_bytes(header[16:24], order)
        if name == wanted:
            if long_length is None and _is_placeholder(length):
                return False
            return position + 8 + (length if long_length is None else long_length) > size + 1
        position += 8 + length + length % 2
        if position >= size:
            break
    return False


def _is_placeholder(length: int) -> bool:
    """A program that writes to a pipe cannot know the length, and puts nearly 2 or 4 GiB."""
    return 0x7E00_0000 <= length <= 0x8000_FFFF or length >= 0xFFFF_0000


def _last_ogg_page(file: BinaryIO, size: int) -> bytes:
    file.seek(max(0, size - _LARGEST_OGG_PAGE - 5))
    _, start, rest = file.read().rpartition(b"OggS\0")
    return start + rest if start else b""


def _ogg_page_overruns(file: BinaryIO, size: int) -> bool:
    page = _last_ogg_page(file, size)
    return len(page) < 27 or 27 + page[26] + sum(page[27 : 27 + page[26]]) > len(page)
