"""The checked rows of a table in any form."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from divcap.errors import DivcapError
from divcap.tables.columns import PREDICTIONS, USUAL_COLUMNS, ColumnChoice, Columns, Kind, Row
from divcap.tables.delimited import NoHeaderError, delimited_rows
from divcap.tables.documents import is_json, is_yaml, json_documents, yaml_documents
from divcap.tables.encoding import read_text
from divcap.tables.listings import is_listing, is_subtitles, listing_rows, subtitle_rows
from divcap.tables.records import record_rows
from divcap.text.markers import without_markers

MAX_CAPTION_CHARACTERS = 10_000
MAX_CAPTIONS_PER_CLIP = 1_000

# What a spreadsheet leaves of a name that begins with "-" or "=", as many YouTube ids do.
_SPREADSHEET_ERRORS = ("#NAME?", "#VALUE!", "#REF!", "#N/A", "#ERROR!")
_CONTROL = re.compile("[\0\x1b]")
# What pandas and Hugging Face datasets make of a list when they write CSV.
_PRINTED_LIST = re.compile(r"""\[ ?['"].*['"] ?\]""")
_LISTED_NAME = re.compile(r"""^[\[(](['"])((?:(?!\1).)+)\1,?[\])]$""")


def read_rows(path: Path, kind: Kind, choice: ColumnChoice = USUAL_COLUMNS) -> Iterator[Row]:
    """At least one row. Values are tidied, and all Unicode forms of a name become its first."""
    path = Path(path)
    text = read_text(path)
    if not text.strip():
        raise DivcapError(f"{path}: the file is empty")
    spellings: dict[str, str] = {}
    read: list[Columns] = []
    for row in _rows_of_any_form(path, text, kind, choice):
        if row.columns and row.columns not in read[-1:]:
            read.append(row.columns)
        name = _LISTED_NAME.sub(r"\2", row.name.rstrip())
        _check_name(row.place, name)
        name = spellings.setdefault(unicodedata.normalize("NFC", name), name)
        values = [_tidy_value(row.place, value) for value in row.values]
        yield Row(row.place, name, values, *row[3:])
    if not spellings:
        raise DivcapError(f"{path}: the table has no rows")
    if choice.say and read:
        choice.say(f"{path}: {'; '.join(dict.fromkeys(columns.describe() for columns in read))}")


def _rows_of_any_form(path: Path, text: str, kind: Kind, choice: ColumnChoice) -> Iterator[Row]:
    if is_json(path, text):
        yield from record_rows(path, list(json_documents(path, text)), kind, choice)
    elif is_yaml(path):
        yield from record_rows(path, yaml_documents(path, text), kind, choice)
    elif kind is PREDICTIONS and is_subtitles(path):
        yield from subtitle_rows(path, text)
    else:
        try:
            yield from delimited_rows(path, text, kind, choice)
        except NoHeaderError:
            if kind is not PREDICTIONS or not is_listing(text):
                raise
            yield from listing_rows(path, text)


def check_count(row: Row, captions: list[str]) -> None:
    if len(captions) > MAX_CAPTIONS_PER_CLIP:
        raise DivcapError(
            f"{row.place}: {row.name!r} has more than the limit of {MAX_CAPTIONS_PER_CLIP:,} captions"
        )


def _check_name(place: str, name: str) -> None:
    if not name:
        raise DivcapError(f"{place}: the file name is empty")
    if name in _SPREADSHEET_ERRORS:
        raise DivcapError(
            f"{place}: a spreadsheet replaced the file name with {name}; import that column as text"
        )
    _check_characters(place, name)


def _check_characters(place: str, text: str) -> None:
    if _CONTROL.search(text):
        raise DivcapError(f"{place}: {text[:60]!r} holds a NUL or a terminal's escape code; remove it")


def _tidy_value(place: str, value: str) -> str:
    if len(value) > MAX_CAPTION_CHARACTERS:
        raise DivcapError(
            f"{place}: a cell is longer than the limit of {MAX_CAPTION_CHARACTERS:,} characters"
        )
    _check_characters(place, value)
    value = unicodedata.normalize("NFC", " ".join(without_markers(value).split()))
    if _PRINTED_LIST.fullmatch(value):
        raise DivcapError(
            f"{place}: {value[:60]!r} is a list written as text; "
            "give each item its own row or column, or save the table as JSON Lines"
        )
    return value
