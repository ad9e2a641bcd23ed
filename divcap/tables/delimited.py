"""Rows of CSV and its relatives."""

import csv
import io
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from divcap.errors import DivcapError
from divcap.tables.columns import (
    SAMPLED_ROWS,
    ColumnChoice,
    Columns,
    Kind,
    Row,
    Sample,
    can_read,
    choose_columns,
    is_file_name,
    is_header,
    is_sentence,
    mostly,
    value_columns,
    wanted_headings,
)
from divcap.tables.formulas import unguard

MAX_TITLE_LINES = 50
_DELIMITERS = ",;\t|"


class NoHeaderError(DivcapError):
    """The text is not a table with the wanted columns."""


def delimited_rows(path: Path, text: str, kind: Kind, choice: ColumnChoice) -> Iterator[Row]:
    header_line, header, delimiter = _find_header(path, text, kind, choice)
    lines = io.StringIO(text)
    deque(islice(lines, header_line), maxlen=0)
    # In tab-separated text a quote is often just a character.
    quote = None if delimiter == "\t" and _has_bare_quotes(text) else '"'
    rows = _cells(path, lines, header_line, header, delimiter, quote)
    first = list(islice(rows, SAMPLED_ROWS))
    sample = _sampler([cells for _, cells in first])
    columns = Columns(header, 0, [1])
    if header_line:
        columns = choose_columns(f"{path}, line {header_line}", header, sample, kind, choice)
    for number, (place, cells) in enumerate(chain(first, rows), 1):
        if len(cells) <= min(columns.values):
            raise DivcapError(
                f"{place}: the row {delimiter.join(cells)[:60]!r} ends before the column "
                f"{header[min(columns.values)].strip()!r}; the header's delimiter is {delimiter!r}"
            )
        cells = [*map(unguard, cells), *[""] * (len(header) - len(cells))]
        yield Row.of(
            place, number, columns, cells.__getitem__, [cells[position] for position in columns.values]
        )


def _sampler(rows: list[list[str]]) -> Sample:
    return lambda position: [
        value for row in rows if position < len(row) and (value := row[position].strip())
    ]


def _cells(
    path: Path, lines: io.StringIO, header_line: int, header: list[str], delimiter: str, quote: str | None
) -> Iterator[tuple[str, list[str]]]:
    """Each row under the header, with its place."""
    width = max(position for position, heading in enumerate(header) if heading.strip()) + 1
    # Only a header typed as "a, b" shows that the space after a delimiter is not part of the cell.
    spaced = all(heading.startswith(" ") for heading in header[1:width])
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
        yield place, cells


def _find_header(path: Path, text: str, kind: Kind, choice: ColumnChoice) -> tuple[int, list[str], str]:
    """The delimiter is the one that makes a header, so the captions' own commas cannot mislead.

    Its line is 0 in a table that has none.
    """
    lines = [
        line[:100_000].rstrip("\n") for line in islice(io.StringIO(text), MAX_TITLE_LINES + SAMPLED_ROWS)
    ]
    tables = {each: [next(csv.reader([line], delimiter=each), []) for line in lines] for each in _DELIMITERS}
    candidates = [
        (number, rows[number - 1], delimiter)
        for number in range(1, min(len(lines), MAX_TITLE_LINES + 1) + 1)
        for delimiter, rows in tables.items()
        if len(rows[number - 1]) > 1 and value_columns(rows[number - 1], kind, choice)
    ]
    for number, header, delimiter in candidates:
        if is_header(header, kind, choice):
            return number, header, delimiter
    for number, header, delimiter in candidates:
        if can_read(header, _sampler(tables[delimiter][number:]), kind, choice):
            return number, header, delimiter
    if kind.holds_captions and not (candidates or choice.name or choice.caption):
        for delimiter in "\t|;,":  # The one that captions are least likely to hold comes first.
            if _lacks_header([row for row in tables[delimiter] if any(map(str.strip, row))], delimiter):
                return 0, ["column 1", "column 2"], delimiter
    first = next((line.strip() for line in lines if line.strip()), "")
    raise NoHeaderError(
        f"{path}: no header with the columns {wanted_headings(kind, choice)}; "
        f"the table begins {first[:120]!r}. Add that header{choice.offer('name', 'caption', instead=True)}"
    )


def _lacks_header(rows: list[list[str]], delimiter: str) -> bool:
    """Whether every row is a name and a caption, the first one too."""
    if not rows or len(rows[0]) != 2 or min(map(len, rows)) < 2:
        return False
    names, captions = map(_sampler(rows), (0, 1))
    if not mostly(captions, is_sentence):
        return False
    if any(map(is_file_name, names)):
        return is_file_name(rows[0][0].strip())
    if delimiter in ",;" and mostly(names, is_sentence):  # A list of sentences has those too.
        return False
    return len(rows[0][1].split()) > 2 or not rows[0][1].isascii()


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
