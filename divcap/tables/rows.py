"""The checked rows of a table in any form."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from divcap.errors import DivcapError
from divcap.files.suffixes import is_file_name
from divcap.tables.columns import (
    PREDICTIONS,
    USUAL_COLUMNS,
    ColumnChoice,
    Columns,
    RawRow,
    TableKind,
    split_caption_number,
)
from divcap.tables.conversations import SeveralAnswers
from divcap.tables.delimited import delimited_rows
from divcap.tables.documents import as_text, excerpt, items_of, json_documents, read_text, yaml_documents
from divcap.tables.listings import LISTING_COLUMNS, listing_rows, subtitle_rows
from divcap.tables.records import record_rows
from divcap.text.markers import without_markers

MAX_CAPTION_CHARACTERS = 10_000
MAX_CAPTIONS_PER_CLIP = 1_000

_BEGINS_AS_JSON = re.compile(r'[\s\[]*\{\s*"')
_BEGINS_AS_A_LISTING = re.compile(r".+\n  ")  # A name, and a caption indented under it.
# What a spreadsheet leaves of a name that begins with "-" or "=", as many YouTube ids do.
_SPREADSHEET_ERRORS = ("#NAME?", "#VALUE!", "#REF!", "#N/A", "#ERROR!")
_UNUSABLE_CHARACTER = re.compile("[\0\x1b\ud800-\udfff]")
# What pandas and Hugging Face datasets make of a list of strings or of objects when they write CSV.
_PRINTED_LIST = re.compile(r"""\[ ?['"].*['"] ?\]|\[ ?\{ ?['"].*\} ?\]""")
_NAME_IN_A_PRINTED_LIST = re.compile(r"""^[\[(](['"])(?P<name>(?:(?!\1).)+)\1,?[\])]$""")


class CheckedRow(NamedTuple):
    place: str
    """Such as "table.csv, line 3", for messages."""
    name: str
    values: list[str]
    columns: Columns
    split: str = ""
    start: str = ""
    end: str = ""
    key: str = ""
    """An id by which predictions may call the clip."""
    source: str = ""
    """The recording that the clip was cut from."""


def read_rows(path: Path, kind: TableKind, choice: ColumnChoice = USUAL_COLUMNS) -> list[CheckedRow]:
    """At least one row. Values are tidied, and all Unicode forms of a name become its first."""
    raw_rows = _raw_rows(Path(path), kind, choice)
    rows = [_checked(raw, number) for number, raw in enumerate(raw_rows, 1)]
    if not rows:
        raise DivcapError(f"{path}: the table has no rows")
    if choice.say is not None and rows[0].columns is not LISTING_COLUMNS:
        descriptions = dict.fromkeys(row.columns.describe() for row in rows)
        choice.say(f"{path}: {'; '.join(descriptions)}")
    return _with_one_spelling(_without_caption_numbers(rows))


def check_count(row: CheckedRow, captions: list[str]) -> None:
    if len(captions) > MAX_CAPTIONS_PER_CLIP:
        raise DivcapError(
            f"{row.place}: {row.name!r} has more than the limit of {MAX_CAPTIONS_PER_CLIP:,} captions"
        )


def _raw_rows(path: Path, kind: TableKind, choice: ColumnChoice) -> Iterator[RawRow]:
    text = read_text(path)
    suffix = path.suffix.lower()
    if not text.strip():
        raise DivcapError(f"{path}: the file is empty")
    if suffix in (".json", ".jsonl", ".ndjson") or _BEGINS_AS_JSON.match(text):
        return record_rows(path, list(json_documents(path, text)), kind, choice)
    if suffix in (".yaml", ".yml"):
        return record_rows(path, yaml_documents(path, text), kind, choice)
    if kind is PREDICTIONS and suffix in (".srt", ".vtt"):
        return subtitle_rows(path, text)
    rows = delimited_rows(path, text, kind, choice)
    if rows is not None:
        return rows
    if kind is PREDICTIONS and _BEGINS_AS_A_LISTING.match(text):
        return listing_rows(path, text)
    first_line = text.lstrip()[:120].partition("\n")[0]
    raise DivcapError(
        f"{path}: no header with the columns {choice.wanted(kind)}; "
        f"the table begins {first_line!r}. Add that header{choice.offer('name', 'caption', instead=True)}"
    )


def _checked(raw: RawRow, number: int) -> CheckedRow:
    place, columns, cells = raw
    first_value = min(columns.values)
    if len(cells) <= first_value:
        raise DivcapError(
            f"{place}: the row ends before the column {columns.header[first_value]!r}, at "
            f"{cells[-1][:60]!r}; use the header's delimiter"
        )
    cells = list(cells) + [""] * (len(columns.header) - len(cells))

    name = str(number) if columns.name is None else _name(place, cells[columns.name])
    values = []
    for position in columns.values:
        values += _values(place, cells[position])
    others = {}
    for field, position in columns.others.items():
        cell = _only_item(cells[position])
        others[field] = _source(cell) if field == "source" else _label(place, cell)
    return CheckedRow(place, name, values, columns, **others)


def _without_caption_numbers(rows: list[CheckedRow]) -> list[CheckedRow]:
    """Rows called `rain.wav#0` and `rain.wav#1` become those of `rain.wav`, in order of their numbers.

    Without a suffix, `take#1` and `take#2` may be two sounds. They are one clip's captions only in a table
    where every name has a number, and every clip has a `#0`.
    """
    parts = [split_caption_number(row.name) for row in rows]
    if all(number is None for _, number in parts):
        return rows
    have_a_zero = {clip for clip, number in parts if number == 0}
    all_are_numbered = all(number is not None and clip in have_a_zero for clip, number in parts)

    rows_by_clip: dict[str, list[tuple[int, CheckedRow]]] = {}
    for row, (clip, number) in zip(rows, parts, strict=True):
        if number is not None and (all_are_numbered or is_file_name(clip)):
            rows_by_clip.setdefault(clip, []).append((number, row._replace(name=clip)))
        else:
            rows_by_clip.setdefault(row.name, []).append((0, row))
    ordered: list[CheckedRow] = []
    for numbered_rows in rows_by_clip.values():
        numbered_rows.sort(key=lambda pair: pair[0])
        ordered.extend(row for _, row in numbered_rows)
    return ordered


def _with_one_spelling(rows: list[CheckedRow]) -> list[CheckedRow]:
    first_spellings: dict[str, str] = {}
    respelled = []
    for row in rows:
        name = first_spellings.setdefault(unicodedata.normalize("NFC", row.name), row.name)
        respelled.append(row if name == row.name else row._replace(name=name))
    return respelled


def _text(place: str, cell: Any) -> str:
    text = cell if isinstance(cell, str) else as_text(place, cell)
    if _UNUSABLE_CHARACTER.search(text):
        raise DivcapError(
            f"{place}: {text[:60]!a} holds a NUL, a terminal's escape code or half of a Unicode character"
        )
    return text


def _only_item(cell: Any) -> Any:
    """A batch of one clip leaves its values in lists."""
    return cell[0] if isinstance(cell, list) and len(cell) == 1 else cell


def _label(place: str, cell: Any) -> str:
    """A split, a time or a key."""
    return str(cell) if isinstance(cell, float) else _text(place, cell).strip()


def _source(cell: Any) -> str:
    """Only splitting reads this column, so a cell that is not a name or a number is no fault."""
    return str(cell).strip() if isinstance(cell, str | int | float) else ""


def _name(place: str, cell: Any) -> str:
    cell = _only_item(cell)
    if isinstance(cell, list):
        raise DivcapError(f"{place}: a caption belongs to one file, and this names {excerpt(cell)}")
    if isinstance(cell, dict) and "path" in cell:  # Hugging Face datasets write audio so.
        cell = cell["path"]
    name = _NAME_IN_A_PRINTED_LIST.sub(r"\g<name>", _text(place, cell).rstrip())
    if not name:
        raise DivcapError(f"{place}: the file name is empty")
    if name in _SPREADSHEET_ERRORS:
        raise DivcapError(
            f"{place}: a spreadsheet replaced the file name with {name}; import that column as text"
        )
    return name


def _values(place: str, cell: Any) -> list[str]:
    if isinstance(cell, SeveralAnswers):
        raise cell.refusal(place)
    return [_value(place, item) for item in items_of(cell)]


def _value(place: str, item: Any) -> str:
    text = _text(place, item)
    if len(text) > MAX_CAPTION_CHARACTERS:
        raise DivcapError(
            f"{place}: a cell is longer than the limit of {MAX_CAPTION_CHARACTERS:,} characters"
        )
    value = unicodedata.normalize("NFC", " ".join(without_markers(text).split()))
    if _PRINTED_LIST.fullmatch(value):
        raise DivcapError(
            f"{place}: {value[:60]!r} is a list written as text; "
            "give each item its own row or column, or save the table as JSON Lines"
        )
    return value
