"""A table's bytes as text."""

import codecs
import re
from pathlib import Path

from divcap.errors import DivcapError

MAX_TABLE_BYTES = 512 * 2**20

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1": "a Parquet file",
}
# Any bytes decode as Windows-1252. Long runs of high bytes mean another script's code page, and
# these symbols after a small letter are Mac Roman's or DOS's accents.
_NOT_WESTERN = re.compile(rb"[\xa1-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|[a-z][\x82-\x8c\x8e\x9f]", re.ASCII)
_ELLIPSIS = b"\x85"
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]")


def read_text(path: Path) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, and make every line end a line feed."""
    content = _read_bytes(path)
    encoding = _unicode_form(content)
    try:
        text = content.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            line = content[: error.start].decode(encoding, "replace").count("\n") + 1
            raise DivcapError(f"{path}, line {line}: damaged {encoding.upper()} text") from error
        text = _decode_western(path, content, error.start)
    if "\0" in text:
        raise DivcapError(f"{path}: holds binary data, not a table")
    # Files that were joined have a mark in the middle; DOS programs end on Ctrl-Z.
    return re.sub(r"\r+\n|\r", "\n", text).replace("\ufeff", "").rstrip("\x1a")


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe reports no size, so the read is bounded too.
            too_large = path.stat().st_size > MAX_TABLE_BYTES
            content = b"" if too_large else file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise DivcapError(f"{path}: cannot read: {error.strerror or error}") from error
    if too_large or len(content) > MAX_TABLE_BYTES:
        raise DivcapError(f"{path}: larger than the limit of {MAX_TABLE_BYTES // 2**20} MiB for a table")
    for signature, kind in _NOT_TEXT.items():
        if content.startswith(signature):
            raise DivcapError(f"{path}: this is {kind}; save it as CSV")
    return content


def _unicode_form(content: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each ASCII character.
    even, odd = content[0:200:2].count(0), content[1:200:2].count(0)
    if max(even, odd) > 4 * min(even, odd) + 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _decode_western(path: Path, content: bytes, first_non_utf8: int) -> str:
    if b"\0" in content:
        raise DivcapError(f"{path}: holds binary data, not a table")
    if _UTF8_CHARACTER.search(content):
        position, cause = first_non_utf8, "is not UTF-8, though other parts of the file are"
    elif foreign := _NOT_WESTERN.search(content.replace(_ELLIPSIS, b".")):
        position, cause = foreign.start(), "is neither UTF-8, UTF-16 nor Windows-1252"
    else:
        return content.decode("cp1252")
    line = len(content[: position + 1].splitlines())
    raise DivcapError(f"{path}, line {line}: the text {cause}; save the file as UTF-8")
