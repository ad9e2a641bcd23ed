"""What an Ogg file's pages say about it. The decoders read past a cut or a damaged page without a word."""

import zlib
from typing import BinaryIO

_PAGE_START = b"OggS\0"
_LARGEST_PAGE = 65_307
_SEARCHED_BYTES = 1 << 24
"""How far to look for the start of a page, to tell damage from an appended tag."""

# A page's header has fixed fields, and then a table with the length of each of its segments.
# These are places and lengths in bytes.
_FLAGS_AT = 5
_STREAM_SERIAL = slice(14, 18)
_CHECKSUM = slice(22, 26)
_SEGMENT_COUNT_AT = 26
_FIXED_FIELDS_LENGTH = 27
_LARGEST_HEADER = _FIXED_FIELDS_LENGTH + 255
_BEGINS_STREAM_FLAG = 0x02

_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _page_length(header: bytes) -> int:
    """The length in bytes that a page's header announces, the header included.

    If the header itself is cut short, this exceeds the bytes given, so the caller still sees a cut page.
    """
    if len(header) < _FIXED_FIELDS_LENGTH:
        return _FIXED_FIELDS_LENGTH
    table_end = _FIXED_FIELDS_LENGTH + header[_SEGMENT_COUNT_AT]
    return table_end + sum(header[_FIXED_FIELDS_LENGTH:table_end])


def _header_at(file: BinaryIO, position: int) -> bytes:
    file.seek(position)
    return file.read(_LARGEST_HEADER)


def _last_page(file: BinaryIO, size: int) -> bytes:
    """The bytes from the start of the last page. They are empty if no page starts near the end."""
    file.seek(max(0, size - _LARGEST_PAGE - len(_PAGE_START)))
    tail = file.read()
    start = tail.rfind(_PAGE_START)
    return b"" if start < 0 else tail[start:]


def ends_inside_a_page(file: BinaryIO, size: int) -> bool:
    page = _last_page(file, size)
    return _page_length(page) > len(page)


def has_several_streams(file: BinaryIO, size: int) -> bool:
    """Streams run side by side in a file with several tracks, and in turn in files that were joined."""
    first = _header_at(file, 0)
    second = _header_at(file, _page_length(first))
    has_a_second_page = second.startswith(_PAGE_START) and len(second) >= _FIXED_FIELDS_LENGTH
    if has_a_second_page and second[_FLAGS_AT] & _BEGINS_STREAM_FLAG:
        return True
    return _last_page(file, size)[_STREAM_SERIAL] != first[_STREAM_SERIAL]


def has_a_damaged_page(file: BinaryIO) -> bool:
    """Whether a page fails its checksum. Tags that a program appended after the last page do not count."""
    position = 0
    while header := _header_at(file, position):
        file.seek(position)
        page = file.read(_page_length(header))
        if not _is_intact(page):
            file.seek(position)
            return _PAGE_START in file.read(_SEARCHED_BYTES)
        position += len(page)
    return False


def _is_intact(page: bytes) -> bool:
    # The checksum covers the page with zeros in its own place. Ogg's CRC is zlib's with the bits of each
    # byte in the opposite order, and without zlib's inversion at the start and the end.
    blanked = page[: _CHECKSUM.start] + bytes(4) + page[_CHECKSUM.stop :]
    reflected = zlib.crc32(blanked.translate(_REVERSED_BITS), 0xFFFF_FFFF) ^ 0xFFFF_FFFF
    checksum = reflected.to_bytes(4, "big").translate(_REVERSED_BITS)
    return page.startswith(_PAGE_START) and checksum == page[_CHECKSUM]
