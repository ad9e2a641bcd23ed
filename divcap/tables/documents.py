"""A file's text, and the values in it if it is JSON, JSON Lines or YAML."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from divcap.errors import DivcapError
from divcap.messages import tell

MAX_TABLE_BYTES = 512 * 2**20

_UTF_8 = ["ascii", "utf_8"]
_ENCODINGS = [*_UTF_8, "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_MOST_CHAOS = 0.5  # charset-normalizer's own limit refuses French or Finnish that is rich in accents.
_BINARY_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1")  # zip, xls, gzip, Parquet
_WHITESPACE = re.compile(r"\s*")
_KEYS_OF_A_CAPTION = ("caption", "sentence", "text", "raw", "description")


class Located(NamedTuple):
    """A value in a JSON or YAML file."""

    place: str
    """Where it was found, for messages."""
    value: Any


def read_text(path: Path) -> str:
    """With a line feed for every kind of line end."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TABLE_BYTES + 1)  # A pipe reports no size.
    except OSError as error:
        cause = error.strerror if error.strerror else error
        raise DivcapError(f"{path}: cannot read: {cause}") from error
    if len(content) > MAX_TABLE_BYTES:
        raise DivcapError(f"{path}: larger than the limit of {MAX_TABLE_BYTES // 2**20} MiB for a table")
    if content.startswith(_BINARY_SIGNATURES):
        raise DivcapError(f"{path}: this is a workbook, or a zip, gzip or Parquet file; save it as CSV")
    text = re.sub(r"\r+\n|\r", "\n", _decode(path, content))
    # Files that were joined have a byte-order mark in the middle, and DOS programs end a file with Ctrl-Z.
    return text.replace("\ufeff", "").rstrip("\x1a")


def _decode(path: Path, content: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # Whatever decodes as UTF-8 is UTF-8, however messy it looks.
    fitting = [match for match in matches if match.encoding in _UTF_8 and "\0" not in str(match)]
    fitting += [match for match in matches if match.bom or match.chaos < _MOST_CHAOS]
    if not fitting or "\0" in str(fitting[0]):
        raise DivcapError(
            f"{path}: is damaged, binary, or neither UTF-8, UTF-16 nor Windows-1252; save the table as UTF-8"
        )
    text = str(fitting[0])
    if fitting[0].encoding == "cp1252":
        accent = re.search(r"[^\0-\x7f]", text)
        if accent:
            example = " ".join(text[max(0, accent.start() - 12) : accent.end() + 12].split())
            tell(f"{path}: read as Windows-1252. If {example!r} looks wrong, save the table as UTF-8")
    return text


def json_documents(path: Path, text: str) -> Iterator[Located]:
    """One for JSON, many for JSON Lines."""
    line = 1
    decoder = json.JSONDecoder(
        object_pairs_hook=lambda pairs: _without_repeated_keys(path, line, pairs),
        parse_constant=lambda _: None,  # Python writes a missing cell as NaN.
    )
    previous_start = 0
    start = _after_whitespace(text, 0)
    while start < len(text):
        line += text.count("\n", previous_start, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise DivcapError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from error
        except (RecursionError, ValueError) as error:
            raise DivcapError(f"{path}, line {line}: a value is too long or nested too deeply") from error
        yield Located(f"{path}, line {line}", value)
        previous_start = start
        start = _after_whitespace(text, end)


def _after_whitespace(text: str, position: int) -> int:
    whitespace = _WHITESPACE.match(text, position)
    return whitespace.end() if whitespace else position


def yaml_documents(path: Path, text: str) -> list[Located]:
    """Every value stays text, so that `007` and `no` keep their spelling."""
    import yaml

    class TextLoader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
        def construct_scalar(self, node: Any) -> str:
            is_quoted = bool(node.style)
            return "" if node.value in ("null", "~") and not is_quoted else node.value

        def construct_mapping(self, node: Any, deep: bool = False) -> dict[str, Any]:
            pairs = [(str(key), value) for key, value in self.construct_pairs(node, deep)]
            return _without_repeated_keys(path, node.start_mark.line + 1, pairs)

    try:
        return [Located(str(path), value) for value in yaml.load_all(text, TextLoader) if value]
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        cause = getattr(error, "problem", None)
        if not cause:
            cause = str(error).partition("\n")[0]
        raise DivcapError(f"{place}: not valid YAML: {cause}") from error


def _without_repeated_keys(path: Path, line: int, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise DivcapError(f"{path}, from line {line}: an object has the key {repeated!r} twice")
    return record


def items_of(cell: Any) -> list[Any]:
    """A cell's captions. Each may lie in an object of its own, as in MACS and in Karpathy's split files."""
    if not isinstance(cell, list):
        return [_caption_in(cell)]
    return [_caption_in(item) for item in cell]


def _caption_in(item: Any) -> Any:
    """An object's caption. Anything else, and an object that has none, stays as it is."""
    if not isinstance(item, dict):
        return item
    fields = {key.lower(): value for key, value in item.items()}
    for key in _KEYS_OF_A_CAPTION:
        if key in fields:
            return fields[key]
    tokens = fields.get("tokens")
    if isinstance(tokens, list) and all(isinstance(token, str) for token in tokens):
        return " ".join(tokens)
    return tokens if isinstance(tokens, str) else item


def as_text(place: str, value: Any) -> str:
    """A whole number is text too, since clips are often called by one."""
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise DivcapError(f"{place}: expected text, found {excerpt(value)}")
    return str(value)


def excerpt(value: Any) -> str:
    """The first characters of a value as JSON, without encoding all of a large one."""
    return "".join(islice(json.JSONEncoder().iterencode(value), 60))[:60]
