"""A file's text, and the values in it if it is JSON, JSON Lines or YAML."""

import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError
from divcap.messages import tell

MAX_TABLE_BYTES = 512 * 2**20

Record = tuple[str, Any]  # its place, and what was found there

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_MOST_MESS = 0.5  # The library's default refuses French or Finnish that is rich in accents.
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1")
_SPACE = re.compile(r"\s*")
_INNER_KEYS = ("caption", "sentence", "text")


def read_text(path: Path) -> str:
    """With a line feed for every kind of line end."""
    from charset_normalizer import from_bytes

    try:
        with path.open("rb") as file:
            content = file.read(MAX_TABLE_BYTES + 1)  # A pipe reports no size.
    except OSError as error:
        raise DivcapError(f"{path}: cannot read: {error.strerror or error}") from error
    if len(content) > MAX_TABLE_BYTES:
        raise DivcapError(f"{path}: larger than the limit of {MAX_TABLE_BYTES // 2**20} MiB for a table")
    if content.startswith(_NOT_TEXT):
        raise DivcapError(f"{path}: this is a workbook, or a zip, gzip or Parquet file; save it as CSV")
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # Whatever decodes as UTF-8 is UTF-8, however messy it looks.
    fitting = [each for each in matches if each.encoding in _ENCODINGS[:2] and "\0" not in str(each)]
    fitting += [each for each in matches if each.bom or each.chaos < _MOST_MESS]
    if not fitting or "\0" in (text := str(match := fitting[0])):
        raise DivcapError(
            f"{path}: is damaged, binary, or neither UTF-8, UTF-16 nor Windows-1252; save the table as UTF-8"
        )
    if match.encoding == "cp1252" and (odd := re.search(r"[^\0-\x7f]", text)):
        example = " ".join(text[max(0, odd.start() - 12) : odd.end() + 12].split())
        tell(f"{path}: read as Windows-1252. If {example!r} looks wrong, save the table as UTF-8")
    # Files that were joined have a byte-order mark in the middle; DOS programs end on Ctrl-Z.
    return re.sub(r"\r+\n|\r", "\n", text).replace("\ufeff", "").rstrip("\x1a")


def json_documents(path: Path, text: str) -> Iterator[Record]:
    """One for JSON, many for JSON Lines."""
    line, start, end = 1, 0, 0
    # Python writes a missing cell as NaN.
    decoder = json.JSONDecoder(
        object_pairs_hook=lambda pairs: _unique(path, line, pairs), parse_constant=lambda _: None
    )
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise DivcapError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from error
        except (RecursionError, ValueError) as error:
            raise DivcapError(f"{path}, line {line}: a value is too long or nested too deeply") from error
        yield f"{path}, line {line}", value


def yaml_documents(path: Path, text: str) -> list[Record]:
    """Every value stays text, so that `007` and `no` keep their spelling."""
    import yaml

    class Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
        def construct_scalar(self, node: Any) -> str:
            return "" if not node.style and node.value in ("null", "~") else node.value

        def construct_mapping(self, node: Any, deep: bool = False) -> dict[str, Any]:
            pairs = [(str(key), value) for key, value in self.construct_pairs(node, deep)]
            return _unique(path, node.start_mark.line + 1, pairs)

    try:
        return [(str(path), value) for value in yaml.load_all(text, Loader) if value]
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise DivcapError(f"{place}: not valid YAML: {cause}") from error


def _unique(path: Path, line: int, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        twice = next(key for key, kept in zip(keys, [*record, None], strict=False) if key != kept)
        raise DivcapError(f"{path}, from line {line}: an object has the key {twice!r} twice")
    return record


def items_of(cell: Any) -> list[Any]:
    """A cell's captions. Each may lie in an object of its own, as in MACS."""
    return [
        next((item[key] for key in _INNER_KEYS if key in item), item) if isinstance(item, dict) else item
        for item in (cell if isinstance(cell, list) else [cell])
    ]


def as_text(place: str, value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) not in (str, int, type(None)):
        raise DivcapError(f"{place}: expected text, found {excerpt(value)}")
    return "" if value is None else str(value)


def excerpt(value: Any) -> str:
    return "".join(islice(json.JSONEncoder().iterencode(value), 60))[:60]
