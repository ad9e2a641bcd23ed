"""Systems' scores as a file, in the forms that papers and programs take."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.atomic import write_json, write_text
from divcap.tables.predictions import write_csv
from divcap.text.grids import Grid, latex_table, markdown_table

_SUFFIXES = (".csv", ".json", ".md", ".tex")


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise DivcapError(f"{path}: end the name in one of {', '.join(_SUFFIXES)}")


def write_scores(
    path: Path,
    records: Sequence[Mapping[str, object]],
    tables: Iterable[tuple[str, Grid]],
    first_columns: Sequence[str] = (),
) -> None:
    """The suffix chooses the form. CSV and JSON get the `records`, and the others the titled `tables`."""
    check_table_name(path)
    suffix = path.suffix.lower()
    if suffix in (".md", ".tex"):
        format_grid = markdown_table if suffix == ".md" else latex_table
        write_text(path, "\n\n".join(format_grid(title, grid) for title, grid in tables) + "\n")
    elif suffix == ".json":
        write_json(path, records)
    else:
        keys = list(dict.fromkeys(chain(first_columns, *records)))
        write_csv(path, keys, (list(map(record.get, keys)) for record in records))
