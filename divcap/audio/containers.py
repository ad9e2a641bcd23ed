"""Signs of a file that was cut short, which libsndfile would read as a shorter recording."""

import os
from pathlib import Path
from typing import BinaryIO, Literal

_LARGEST_OGG_PAGE = 65_307
_MOST_CHUNKS = 1000


def is_cut_short(path: Path) -> bool:
    """Whether a WAV, AIFF or Ogg file ends before its own headers say that it does."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        magic = file.read(4)
        if magic in (b"RIFF", b"RF64"):
            return _chunk_overruns(file, size, b"data", "little")
        if magic in (b"RIFX", b"FORM"):
            return _chunk_overruns(file, size, b"data" if magic == b"RIFX" else b"SSND", "big")
        return magic == b"OggS" and _ogg_page_overruns(file, size)


def mp3_states_length(path: Path) -> bool:
    """Without a Xing header, an MP3's length is only a guess from its first frame."""
    with path.open("rb") as file:
        while (tag := file.read(10))[:3] == b"ID3" and len(tag) == 10:
            file.seek(sum(byte << shift for byte, shift in zip(tag[6:], (21, 14, 7, 0), strict=True)), 1)
        first_frame = tag + file.read(54)
    return b"Xing" in first_frame or b"Info" in first_frame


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


def _ogg_page_overruns(file: BinaryIO, size: int) -> bool:
    file.seek(max(0, size - _LARGEST_OGG_PAGE - 5))
    tail = file.read()
    start = tail.rfind(b"OggS\0")
    if start < 0 or len(page := tail[start:]) < 27:
        return True
    body = 27 + page[26]
    return body + sum(page[27:body]) > len(page)
