"""Whether a file is as long as its headers say.

Neither decoder reports this. Both read a cut file as a shorter one, and a longer one only as far as it says.
"""

import re
from pathlib import Path
from typing import BinaryIO, Literal

from divcap.errors import DivcapError

Fit = Literal["whole", "cut short", "unfinished", "joined"]
"""An unfinished file holds more sound than its header says, as a recorder that crashed leaves it."""

_FAULTS = {
    "cut short": "the file is truncated: it ends before its header says",
    "unfinished": "holds more sound than its header says; mend it in a sound editor",
    "joined": "holds several sound files joined end to end; join them in a sound editor",
}
_READABLE = {(b"RIFF", "unfinished"), (b"RF64", "unfinished"), (b"OggS", "joined")}
_LARGEST_OGG_PAGE = 65_307
_MOST_CHUNKS = 1000
_HARMLESS_BYTES = 1024
_TAGS = (b"ID3", b"id3 ", b"TAG", b"APETAGEX", b"LIST")


def check_length(path: Path, file: BinaryIO, size: int) -> Fit:
    """Refuse a WAV, Wave64, AIFF, AU or Ogg file that cannot be read whole. Other forms pass."""
    file.seek(0)
    magic = file.read(4)
    fit = _fit(file, size, magic)
    if fit != "whole" and (magic, fit) not in _READABLE:
        raise DivcapError(f"{path}: {_FAULTS[fit]}")
    return fit


def _fit(file: BinaryIO, size: int, magic: bytes) -> Fit:
    if magic in (b"RIFF", b"RF64", b"RIFX", b"FORM"):
        return _chunk_fit(file, size, "big" if magic in (b"RIFX", b"FORM") else "little")
    if magic == b"riff":
        # Wave64 states the whole file's length. From a pipe it is all ones, or nearly.
        return "cut short" if size + 8 < int.from_bytes(file.read(20)[12:], "little") < 1 << 62 else "whole"
    if magic == b".snd":
        start, length = int.from_bytes(file.read(4)), int.from_bytes(file.read(4))
        return "whole" if _is_placeholder(length) else _sound_fit(file, size, start, length, "big")
    return _ogg_fit(file, size) if magic == b"OggS" else "whole"


def _chunk_fit(file: BinaryIO, size: int, order: Literal["little", "big"]) -> Fit:
    position, long_length = 12, None
    for _ in range(_MOST_CHUNKS):
        file.seek(position)
        header = file.read(24)
        name, length = header[:4], int.from_bytes(header[4:8], order)
        if name == b"ds64":
            long_length = int.from_bytes(header[16:24], order)
        if name in (b"data", b"SSND"):
            if long_length is None and _is_placeholder(length):
                return "whole"
            return _sound_fit(file, size, position + 8, length if long_length is None else long_length, order)
        position += 8 + length + length % 2
        if position >= size:
            break
    return "whole"


def _sound_fit(file: BinaryIO, size: int, start: int, length: int, order: Literal["little", "big"]) -> Fit:
    """What follows the stated samples is more of them, unless it is a chunk, a tag or padding."""
    end = start + length
    if end > size + 1:
        return "cut short"
    if size - end <= (_HARMLESS_BYTES if length else 0):
        return "whole"
    file.seek(end)
    following = file.read(16)
    # Not every writer pads an odd length.
    for header in (following, following[length % 2 :]):
        if header.startswith((b"RIFF", b"FORM", b".snd")):
            return "joined"
        fits = int.from_bytes(header[4:8], order) <= size - end
        if header.startswith(_TAGS) or (fits and re.match(rb"[\w ]{4}", header)):
            return "whole"
    file.seek(end)
    has_sound = any(piece.strip(b"\0") for piece in iter(lambda: file.read(1 << 16), b""))
    return "unfinished" if has_sound or not length else "whole"


def _is_placeholder(length: int) -> bool:
    """A program that writes to a pipe cannot know the length, and puts nearly 2 or 4 GiB."""
    return 0x7E00_0000 <= length <= 0x8000_FFFF or length >= 0xFFFF_0000


def _ogg_fit(file: BinaryIO, size: int) -> Fit:
    """Only the last page shows a cut: PyAV and libsndfile both take a cut Ogg file for a shorter one."""
    first_stream = file.read(14)[10:]
    file.seek(max(0, size - _LARGEST_OGG_PAGE - 5))
    _, start, rest = file.read().rpartition(b"OggS\0")
    page = start + rest if start else b""
    if len(page) < 27 or 27 + page[26] + sum(page[27 : 27 + page[26]]) > len(page):
        return "cut short"
    return "whole" if page[14:18] == first_stream else "joined"
