"""The checked rows of a table in any form."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from divcap.errors import DivcapError
from divcap.tables.columns import PREDICTIONS, USUAL_COLUMNS, Cells, ColumnChoice, Columns, Kind
from divcap.tables.delimited import delimited_cells
from divcap.tables.documents import as_text, items_of, json_documents, read_text, yaml_documents
from divcap.tables.listings import UNHEADED, listing_cells, subtitle_cells
from divcap.tables.records import record_cells
from divcap.text.markers import without_markers

MAX_CAPTION_CHARACTERS = 10_000
MAX_CAPTIONS_PER_CLIP = 1_000

# What a spreadsheet leaves of a name that begins with "-" or "=", as many YouTube ids do.
_SPREADSHEET_ERRORS = ("#NAME?", "#VALUE!", "#REF!", "#N/A", "#ERROR!")
_UNUSABLE = re.compile("[\0\x1b\ud800-\udfff]")
# What pandas and Hugging Face datasets make of a list when they write CSV.
_PRINTED_LIST = re.compile(r"""\[ ?['"].*['"] ?\]""")
_LISTED_NAME = re.compile(r"""^[\[(](['"])((?:(?!\1).)+)\1,?[\])]$""")


class Row(NamedTuple):
    place: str  # "table.csv, line 3", for messages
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


def read_rows(path: Path, kind: Kind, choice: ColumnChoice = USUAL_COLUMNS) -> Iterator[Row]:
    """At least one row. Values are tidied, and all Unicode forms of a name become its first."""
    spellings: dict[str, str] = {}
    read: dict[int, Columns] = {}
    for number, (place, columns, cells) in enumerate(_cells(Path(path), kind, choice), 1):
        if len(cells) <= min(columns.values):
            raise DivcapError(
                f"{place}: the row ends before the column {columns.header[min(columns.values)]!r}, at "
                f"{cells[-1][:60]!r}; use the header's delimiter"
            )
        read[id(columns)] = columns
        cells = [*cells, *[""] * (len(columns.header) - len(cells))]
        name = str(number) if columns.name is None else _name(place, cells[columns.name])
        name = spellings.setdefault(unicodedata.normalize("NFC", name), name)
        values = [_value(place, item) for position in columns.values for item in items_of(cells[position])]
        extras = {role: cells[position] for role, position in columns.others.items()}
        source = _source(extras.pop("source", None))
        others = {role: _label(place, cell) for role, cell in extras.items()}
        yield Row(place, name, values, columns, source=source, **others)
    if not read:
        raise DivcapError(f"{path}: the table has no rows")
    if choice.say and UNHEADED not in read.values():
        choice.say(f"{path}: {'; '.join(dict.fromkeys(map(Columns.describe, read.values())))}")


def _cells(path: Path, kind: Kind, choice: ColumnChoice) -> Iterator[Cells]:
    text, suffix = read_text(path), path.suffix.lower()
    if not text.strip():
        raise DivcapError(f"{path}: the file is empty")
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'[\s\[]*\{\s*"', text):
        return record_cells(path, list(json_documents(path, text)), kind, choice)
    if suffix in (".yaml", ".yml"):
        return record_cells(path, yaml_documents(path, text), kind, choice)
    if kind is PREDICTIONS and suffix in (".srt", ".vtt"):
        return subtitle_cells(path, text)
    if cells := delimited_cells(path, text, kind, choice):
        return cells
    if kind is PREDICTIONS and re.match(r".+\n  ", text):  # A name, and a caption indented under it.
        return listing_cells(path, text)
    first = text.lstrip()[:120].partition("\n")[0]
    raise DivcapError(
        f"{path}: no header with the columns {choice.wanted(kind)}; "
        f"the table begins {first!r}. Add that header{choice.offer('name', 'caption', instead=True)}"
    )


def check_count(row: Row, captions: list[str]) -> None:
    if len(captions) > MAX_CAPTIONS_PER_CLIP:
        raise DivcapError(
            f"{row.place}: {row.name!r} has more than the limit of {MAX_CAPTIONS_PER_CLIP:,} captions"
        )


def _text(place: str, cell: Any) -> str:
    if _UNUSABLE.search(text := cell if isinstance(cell, str) else as_text(place, cell)):
        raise DivcapError(
            f"{place}: {text[:60]!a} holds a NUL, a terminal's escape code or half of a Unicode character"
        )
    return text


def _single(cell: Any) -> Any:
    """A batch of one clip leaves its values in lists."""
    return cell[0] if isinstance(cell, list) and len(cell) == 1 else cell


def _label(place: str, cell: Any) -> str:
    """A split, a time or a key."""
    value = _single(cell)
    return str(value) if isinstance(value, float) else _text(place, value).strip()


def _source(cell: Any) -> str:
    """Only splitting reads this column, so a cell that is not a name or a number is no fault."""
    value = _single(cell)
    return str(value).strip() if isinstance(value, str | int | float) else ""


def _name(place: str, cell: Any) -> str:
    if not (name := _LISTED_NAME.sub(r"\2", _text(place, _single(cell)).rstrip())):
        raise DivcapError(f"{place}: the file name is empty")
    if name in _SPREADSHEET_ERRORS:
        raise DivcapError(
            f"{place}: a spreadsheet replaced the file name with {name}; import that column as text"
        )
    return name


def _value(place: str, item: Any) -> str:
    if len(value := _text(place, item)) > MAX_CAPTION_CHARACTERS:
        raise DivcapError(
            f"{place}: a cell is longer than the limit of {MAX_CAPTION_CHARACTERS:,} characters"
        )
    value = unicodedata.normalize("NFC", " ".join(without_markers(value).split()))
    if _PRINTED_LIST.fullmatch(value):
        raise DivcapError(
            f"{place}: {value[:60]!r} is a list written as text; "
            "give each item its own row or column, or save the table as JSON Lines"
        )
    return value
