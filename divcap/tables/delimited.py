"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.suffixes import is_file_name
from divcap.tables.columns import (
    SAMPLED_ROWS,
    TAGS,
    Cells,
    ColumnChoice,
    Columns,
    Header,
    Kind,
    is_sentence,
    mostly,
)

MAX_TITLE_LINES = 50
_DELIMITERS = ",;\t|"
# What a spreadsheet would run. A sign before only letters, digits and dots calls nothing, and many
# YouTube ids look like that.
_FORMULA = re.compile(r"'*\s*(?:[=@]|[+-](?![\w .-]*\Z))")


def csv_line(cells: Iterable[object]) -> str:
    """A formula is written behind an apostrophe, which reading drops again."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells
    )
    return line.getvalue().removesuffix("\r\n") + "\n"


def delimited_cells(path: Path, text: str, kind: Kind, choice: ColumnChoice) -> Iterator[Cells] | None:
    """None if it is no such table. The delimiter is the one that makes a header, so that the captions'
    own commas cannot mislead."""
    lines = [line[:100_000].rstrip("\n") for line in islice(io.StringIO(text), SAMPLED_ROWS)]
    tables = {each: [next(csv.reader([line], delimiter=each), []) for line in lines] for each in _DELIMITERS}
    headers = [
        (header, number, delimiter)
        for number, line in enumerate(zip(*tables.values(), strict=True), 1)
        for delimiter, cells in zip(tables, line, strict=True)
        if number <= MAX_TITLE_LINES + 1 and len(cells) > 1 and (header := Header(cells, kind, choice)).values
    ]
    # A line with headings for both names and values comes before one that may be a title.
    for header, number, delimiter in sorted(headers, key=lambda each: not each[0].names):
        rows = _rows(path, text, number, tables[delimiter][number - 1], delimiter)
        first = list(islice(rows, SAMPLED_ROWS))
        if columns := header.choose(f"{path}, line {number}", [cells for _, cells in first]):
            return ((place, columns, cells) for place, cells in chain(first, rows))
    if kind is not TAGS and not (headers or choice.name or choice.caption):
        for delimiter in "\t|;,":  # The one that captions are least likely to hold comes first.
            if _lacks_header([row for row in tables[delimiter] if any(map(str.strip, row))], delimiter):
                bare = Columns(["column 1", "column 2"], 0, [1], {})
                return ((place, bare, cells) for place, cells in _rows(path, text, 0, bare.header, delimiter))
    return None


def _rows(
    path: Path, text: str, header_line: int, header: Sequence[str], delimiter: str
) -> Iterator[tuple[str, list[str]]]:
    """Each row under the header, with its place."""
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
                yield (
                    place,
                    [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells],
                )
            place = f"{path}, line {header_line + reader.line_num + 1}"
    except csv.Error as error:
        raise DivcapError(f"{place}: {_explain(error)}") from error


def _lacks_header(rows: list[list[str]], delimiter: str) -> bool:
    """Whether every row is a name and a caption, the first one too."""
    if not rows or len(rows[0]) != 2 or min(map(len, rows)) < 2:
        return False
    names, captions = ([cell for row in rows if (cell := row[column].strip())] for column in (0, 1))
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
