"""A catalog's CSV file. What divcap does not change is written back as the user left it."""

import codecs
import csv
import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from divcap.errors import DivcapError
from divcap.files.atomic import atomic_file
from divcap.files.locking import locked
from divcap.library.rows import (
    CAPTION,
    COLUMNS,
    CONFIDENCE,
    EDITABLE_COLUMNS,
    FILE_NAME,
    FIRST_COLUMNS,
    RECORD,
    SECONDS,
    CatalogRow,
)
from divcap.tables.delimited import DELIMITERS, MAX_TITLE_LINES, explain_csv_error
from divcap.tables.documents import read_text

_Result = TypeVar("_Result")
_ATTEMPTS_TO_WRITE = 5


class NotACatalogError(DivcapError):
    """A file has no catalog's header."""


@dataclass(frozen=True)
class TableForm:
    """How the file was saved, so that the user's spreadsheet opens the next version in the same way."""

    title: str = ""
    """The lines above the header."""
    delimiter: str = ","
    encoding: str = "utf-8"


class CatalogTable:
    """A catalog in memory. Those of divcap's columns that `header` lacks are added after its last column."""

    def __init__(self, header: Sequence[str] = (), form: TableForm | None = None) -> None:
        self.form = form or TableForm()
        self.header = list(header)
        self._positions = _find_columns(header)
        self._added_columns = [column for column in COLUMNS if column not in self._positions]
        for column in self._added_columns:
            self._positions[column] = len(self.header)
            self.header.append(column)
        self.rows: list[CatalogRow] = []
        """The rows that stand for files."""
        self._lines: list[list[str]] = []
        """The cells of all rows in their order, with the user's blank rows and notes."""

    def add_row(self, cells: Sequence[str] = (), place: str = "") -> CatalogRow:
        """Add a row as it was read. It joins `rows` only if it stands for a file."""
        padding = [""] * (len(self.header) - len(cells))
        row = CatalogRow([*cells, *padding], self._positions)
        self._lines.append(row.cells)
        is_repeated_header = _heading_key(row.name) == _heading_key(FILE_NAME)
        if is_repeated_header and _heading_key(row[CAPTION]) == CAPTION:
            return row
        row.read_record(place)
        for column in self._added_columns:
            if column in EDITABLE_COLUMNS:
                row.claim(column)  # A column that was deleted has not been edited to blank.
        # A name alone, such as "Outdoors" or "Total", is a note unless it has a suffix.
        names_a_file = "." in row.name or bool(row.name.strip() and row[CAPTION].strip())
        if names_a_file or row.fingerprint:
            self.rows.append(row)
        return row

    def add_file(self, name: str) -> CatalogRow:
        row = self.add_row()
        row[FILE_NAME] = name
        self.rows.append(row)
        return row

    def decimal_mark(self) -> str:
        has_commas = any("," in row[CONFIDENCE] or "," in row[SECONDS] for row in self.rows)
        return "," if has_commas else "."

    def text(self) -> str:
        for row in self.rows:
            row.write_record()
        text = io.StringIO()
        text.write(self.form.title)
        writer = csv.writer(text, delimiter=self.form.delimiter, lineterminator="\n")
        writer.writerow(self.header)
        writer.writerows(self._lines)
        return text.getvalue()

    @property
    def lacked_columns(self) -> bool:
        return bool(self._added_columns)


def _heading_key(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading).lower()


def _find_columns(header: Sequence[str]) -> dict[str, int]:
    """Where divcap's columns are. A heading may have been retyped, as "File Name" for "file_name"."""
    headings = [heading.strip() for heading in header]
    keys = [_heading_key(heading) for heading in header]
    has_records = _heading_key(RECORD) in keys
    positions = {}
    for column in COLUMNS:
        # In a table from before the records, a heading such as "category" is the user's own.
        may_be_retyped = has_records or column in FIRST_COLUMNS
        if column in headings:
            positions[column] = headings.index(column)
        elif may_be_retyped and _heading_key(column) in keys:
            positions[column] = keys.index(_heading_key(column))
    return positions


def read_table(path: Path) -> CatalogTable:
    """An empty file is an empty catalog."""
    text = read_text(path)
    if not text.strip():
        return CatalogTable()
    lines = io.StringIO(text).readlines()
    title_lines, delimiter = _find_header(path, lines)
    records = _records(path, lines, title_lines, delimiter)
    place, header = next(records)
    _check_header(place, header)
    table = CatalogTable(header, TableForm("".join(lines[:title_lines]), delimiter, _encoding_for(path)))
    for place, cells in records:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise DivcapError(
                f"{place}: {len(cells)} cells, but the header has {len(header)}. Give each column a "
                f"heading, and put double quotes around a cell that contains {delimiter!r}"
            )
        if len(cells) == 1 and cells[0].count(delimiter) >= len(FIRST_COLUMNS) - 1:
            raise DivcapError(f"{place}: the whole row is in one cell; split it into its columns")
        if cells:
            table.add_row(cells[: len(header)], place)
    return table


def refuse_to_replace_catalog(path: Path) -> None:
    """Raise if `path` is a catalog. A command calls this before it writes another kind of output there."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(2**16).replace(b"\0", b"")  # Without the zeros, ASCII in UTF-16 is found too.
    if RECORD.encode() in start:
        raise DivcapError(
            f"{path}: not replaced, because it is a catalog and holds your edits. "
            "Give --format catalog to update it, or name another file"
        )


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The number of lines above the header, and the delimiter."""
    for number, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            found = _find_columns(cells)
            is_only_captions = found.keys() == {FILE_NAME, CAPTION}
            if RECORD in found and len(cells) > 1:
                return number, delimiter
            if FILE_NAME in found and CAPTION in found and not is_only_captions:
                return number, delimiter
    raise NotACatalogError(
        f"{path}: is not a catalog, whose header begins {','.join(FIRST_COLUMNS)}. "
        "`divcap caption FOLDER --format catalog -o FILE` makes one"
    )


def _check_header(place: str, header: list[str]) -> None:
    found = _find_columns(header)
    for column in (FILE_NAME, CAPTION):
        if column not in found:
            raise DivcapError(f"{place}: the catalog has lost its column {column}; put that heading back")
    headings = [heading.strip() for heading in header]
    for column in COLUMNS:
        if headings.count(column) > 1:
            raise DivcapError(f"{place}: two columns are headed {column}; give yours another heading")


def _records(path: Path, lines: list[str], skipped: int, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    """The cells of each row, from the header on, with its place for messages."""
    has_spaces_after_delimiters = lines[skipped].count(delimiter) == lines[skipped].count(f"{delimiter} ")
    reader = csv.reader(
        islice(lines, skipped, None),
        delimiter=delimiter,
        skipinitialspace=has_spaces_after_delimiters,
        strict=True,
    )
    while True:
        place = f"{path}, line {skipped + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise DivcapError(f"{place}: {explain_csv_error(error)}") from error
        if cells is None:
            return
        yield place, cells


def _encoding_for(path: Path) -> str:
    """The encoding in which to write the file back: the one that it has, unless that is Windows-1252.

    Windows-1252 cannot hold every name. It becomes UTF-8 with a byte-order mark, which Excel recognises.
    """
    content = path.read_bytes()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    is_utf_8 = content.decode(errors="ignore").encode() == content
    if is_utf_8 and not content.startswith(codecs.BOM_UTF8):
        return "utf-8"
    return "utf-8-sig"


class _SavedMeanwhile(Exception):
    """Another program saved the file after divcap had read it."""


def edit_table(
    path: Path, edit: Callable[[CatalogTable], _Result], read: Callable[[Path], CatalogTable] = read_table
) -> _Result:
    """Read the table, let `edit` change it, and replace the file in one step.

    A spreadsheet takes no notice of divcap's lock. If it saves meanwhile, `edit` runs again on what it saved.
    """
    target = path.resolve()
    with locked(target):
        for _ in range(_ATTEMPTS_TO_WRITE):
            content = _content_of(target)
            table = read(path)
            text_before = table.text()
            result = edit(table)
            text = table.text()
            if text == text_before and not table.lacked_columns:
                return result
            try:
                _replace(target, content, text.encode(table.form.encoding))
            except _SavedMeanwhile:
                continue
            return result
    raise DivcapError(f"{path}: not written, because another program keeps changing it")


def _content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _replace(path: Path, expected: bytes | None, content: bytes) -> None:
    # The draft has a fixed name, so that the next writer clears what a kill leaves.
    with atomic_file(path, path.with_name(f".{path.name}.draft")) as draft:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            # Syncing is slow. Doing it first leaves almost no time between the check and the replacing.
            os.fsync(file.fileno())
        if _content_of(path) != expected:
            raise _SavedMeanwhile
