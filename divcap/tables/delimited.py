"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from divcap.errors import DivcapError
from divcap.tables.columns import (
    SAMPLED_ROWS,
    TAGS,
    ColumnChoice,
    Columns,
    RawRow,
    TableKind,
    is_sentence,
    mostly,
    names_a_file,
)
from divcap.tables.header import Header

MAX_TITLE_LINES = 50
DELIMITERS = ",;\t|"
_DELIMITERS_RAREST_IN_CAPTIONS_FIRST = "\t|;,"
_LONGEST_SAMPLED_LINE = 100_000
# What a spreadsheet would run. A sign before only letters, digits and dots calls nothing, and many
# YouTube ids look like that.
_FORMULA = re.compile(r"'*\s*(?:[=@]|[+-](?![\w .-]*\Z))")


def quote_formula(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unquote_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_line(cells: Iterable[object]) -> str:
    """A formula is written behind an apostrophe, which reading drops again."""
    line = io.StringIO()
    csv.writer(line).writerow(quote_formula(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


class _PossibleHeader(NamedTuple):
    header: Header
    cells: list[str]
    line: int
    delimiter: str


def delimited_rows(path: Path, text: str, kind: TableKind, choice: ColumnChoice) -> Iterator[RawRow] | None:
    """None if the text is no such table.

    The delimiter is the one that makes a header, so that the captions' own commas cannot mislead.
    """
    lines = [line[:_LONGEST_SAMPLED_LINE].rstrip("\n") for line in islice(io.StringIO(text), SAMPLED_ROWS)]
    possible_headers = _possible_headers(lines, kind, choice)
    for header, cells, line, delimiter in possible_headers:
        rows = _rows_under(cells, line, path, text, delimiter)
        first_rows = list(islice(rows, SAMPLED_ROWS))
        columns = header.choose(f"{path}, line {line}", [cells for _, cells in first_rows])
        if columns is not None:
            return _with_columns(chain(first_rows, rows), columns)

    if kind is TAGS or possible_headers or choice.name or choice.caption:
        return None
    for delimiter in _DELIMITERS_RAREST_IN_CAPTIONS_FIRST:
        if _is_names_and_captions(lines, delimiter):
            columns = Columns(["column 1", "column 2"], name=0, values=[1], others={})
            return _with_columns(_rows_under(columns.header, 0, path, text, delimiter), columns)
    return None


def _with_columns(rows: Iterable[tuple[str, list[str]]], columns: Columns) -> Iterator[RawRow]:
    return (RawRow(place, columns, cells) for place, cells in rows)


def _split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter), [])


def _possible_headers(lines: list[str], kind: TableKind, choice: ColumnChoice) -> list[_PossibleHeader]:
    """The first lines that have a heading for the values, the likeliest first."""
    fewest_columns = 1 if choice.by_position else 2
    found = []
    for number, line in enumerate(lines[: MAX_TITLE_LINES + 1], 1):
        for delimiter in DELIMITERS:
            cells = _split_line(line, delimiter)
            if len(cells) < fewest_columns:
                continue
            header = Header(cells, kind, choice)
            if header.value_groups:
                found.append(_PossibleHeader(header, cells, number, delimiter))
    # A line without a heading for the names may be a title, above all if it has only one cell.
    return sorted(found, key=lambda line: (not line.header.name_groups, len(line.cells) == 1))


def _rows_under(
    header: Sequence[str], header_line: int, path: Path, text: str, delimiter: str
) -> Iterator[tuple[str, list[str]]]:
    """Each row with its place, but for empty rows and repeats of the header."""
    width = max(position for position, heading in enumerate(header) if heading.strip()) + 1
    headings = [heading.strip() for heading in header[:width]]
    reader = csv.reader(
        islice(io.StringIO(text), header_line, None),
        delimiter=delimiter,
        # Only a header typed as "a, b" shows that the space after a delimiter is not part of the cell.
        skipinitialspace=all(heading.startswith(" ") for heading in header[1:width]),
        # In tab-separated text a quote is often just a character.
        quotechar=None if delimiter == "\t" and _has_bare_quotes(text) else '"',
        strict=True,
    )
    place = f"{path}, line {header_line + 1}"
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped[width:]):
                raise DivcapError(
                    f"{place}: {len(cells)} cells, but the header has {width}; "
                    f"put double quotes around a cell that contains {delimiter!r}"
                )
            if any(stripped) and stripped[:width] != headings:
                yield place, [unquote_formula(cell) for cell in cells]
            place = f"{path}, line {header_line + reader.line_num + 1}"
    except csv.Error as error:
        raise DivcapError(f"{place}: {explain_csv_error(error)}") from error


def _is_names_and_captions(lines: list[str], delimiter: str) -> bool:
    """Whether every line is a name and a caption, the first one too, so that the table has no header."""
    rows = []
    for line in lines:
        cells = [cell.strip() for cell in _split_line(line, delimiter)]
        if any(cells):
            rows.append(cells)
    if not rows or any(len(row) < 2 for row in rows):
        return False
    first_name, first_caption, *further_cells = rows[0]
    if any(further_cells):
        return False

    names = [row[0] for row in rows if row[0]]
    captions = [row[1] for row in rows if row[1]]
    if not mostly(captions, is_sentence):
        return False
    if any(names_a_file(name) for name in names):
        return names_a_file(first_name)
    if delimiter in ",;" and mostly(names, is_sentence):  # It is a list of sentences with commas in them.
        return False
    # A heading has a word or two, and a caption has more.
    return len(first_caption.split()) > 2 or not first_caption.isascii()


def _has_bare_quotes(text: str) -> bool:
    """Whether a cell of tab-separated text begins with a quotation and goes on after it."""
    try:
        for _ in csv.reader(io.StringIO(text), delimiter="\t", strict=True):
            pass
    except csv.Error as error:
        return "expected after" in str(error)
    return False


def explain_csv_error(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a cell is longer than {csv.field_size_limit():,} characters, or its quote is never closed"
    if "end of data" in str(error):
        return "a double quote is never closed"
    return 'a quoted cell does not end at its closing quote; write a quote inside it as ""'
