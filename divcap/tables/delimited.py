"""Rows of CSV and its relatives."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from divcap.errors import DivcapError
from divcap.tables.columns import Columns, Kind, Row, find_columns
from divcap.tables.formulas import unguard

MAX_TITLE_LINES = 50
_DELIMITERS = ",;\t|"


def delimited_rows(path: Path, text: str, kind: Kind) -> Iterator[Row]:
    lines = io.StringIO(text)
    header_line, header, delimiter, columns = _find_header(path, lines, kind)
    for repeated in (columns.names, columns.splits):
        if len(repeated) > 1:
            heading = header[repeated[0]].strip()
            raise DivcapError(f"{path}, line {header_line}: two columns are called {heading!r}; keep one")
    width = max(position for position, heading in enumerate(header) if heading.strip()) + 1
    # Only a header typed as "a, b" shows that the space after a delimiter is not part of the cell.
    spaced = all(heading.startswith(" ") for heading in header[1:width])
    # In tab-separated text a quote is often just a character.
    quote = None if delimiter == "\t" and _has_bare_quotes(text) else '"'
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True, quotechar=quote)
    headings = [heading.strip() for heading in header[:width]]
    while True:
        place = f"{path}, line {header_line + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise DivcapError(f"{place}: {_explain(error)}") from error
        if cells is None:
            return
        stripped = [cell.strip() for cell in cells]
        if not any(stripped) or stripped[:width] == headings:
            continue
        if any(stripped[width:]):
            raise DivcapError(
                f"{place}: {len(cells)} cells, but the header has {width}; "
                f"put double quotes around a cell that contains {delimiter!r}"
            )
        if len(cells) <= min(columns.values):
            raise DivcapError(
                f"{place}: the row {delimiter.join(cells)[:60]!r} ends before the column "
                f"{headings[min(columns.values)]!r}; the header's columns are separated by {delimiter!r}"
            )
        cells += [""] * (width - len(cells))
        yield Row(
            place,
            unguard(cells[columns.names[0]]),
            [unguard(cells[position]) for position in columns.values],
            cells[columns.splits[0]] if columns.splits else "",
            "" if columns.start is None else cells[columns.start].strip(),
        )


def _find_header(path: Path, lines: io.StringIO, kind: Kind) -> tuple[int, list[str], str, Columns]:
    """The delimiter is the one that makes a header, so the captions' own commas cannot mislead."""
    first = ""
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        first = first or line.strip()
        for delimiter in _DELIMITERS:
            header = next(csv.reader([line[:100_000].rstrip("\n")], delimiter=delimiter), [])
            if columns := find_columns(header, kind):
                return number, header, delimiter, columns
    raise DivcapError(
        f"{path}: no header with the columns file_name and {kind.column}; the table begins {first[:80]!r}"
    )


def _has_bare_quotes(text: str) -> bool:
    try:
        for _ in csv.reader(io.StringIO(text), delimiter="\t", strict=True):
            pass
    except csv.Error as error:
        return "expected after" in str(error)
    return False


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a cell is longer than {csv.field_size_limit():,} characters, or its quote is never closed"
    if "end of data" in str(error):
        return "a double quote is never closed"
    return 'a quoted cell does not end at its closing quote; write a quote inside it as ""'
