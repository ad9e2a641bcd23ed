"""The predictions file: one row per caption, a clip's best first."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.atomic import write_bytes
from divcap.tables.columns import ID_COLUMNS, PREDICTIONS, USUAL_COLUMNS, ColumnChoice, plain_heading
from divcap.tables.delimited import csv_line
from divcap.tables.rows import Row, check_count, read_rows


@dataclass(frozen=True)
class Predictions:
    captions: dict[str, list[str]]
    named_by_id: bool
    joined: list[str]
    """The recordings that were captioned window by window."""


def read_predictions(path: Path, choice: ColumnChoice = USUAL_COLUMNS) -> dict[str, list[str]]:
    """Each clip's captions. A row without one is an empty caption, which a model can produce."""
    return read_prediction_table(path, choice).captions


def read_prediction_table(path: Path, choice: ColumnChoice) -> Predictions:
    """A recording's windows follow each other, and are no alternatives: its nth caption joins their nth."""
    clips: dict[str, dict[tuple[str, str], tuple[Row, list[str]]]] = {}
    name_headings = set()
    for row in read_rows(path, PREDICTIONS, choice):
        _, captions = clips.setdefault(row.name, {}).setdefault((row.start, row.end), (row, []))
        # Empty cells at the end of a wide row are padding.
        while row.values and not row.values[-1]:
            row.values.pop()
        captions.extend(row.values or [""])
        check_count(row, captions)
        name_headings.add("" if row.columns.name is None else row.columns.header[row.columns.name])
    joined = [name for name, windows in clips.items() if len(windows) > 1]
    whole = {name: _join(list(windows.values())) for name, windows in clips.items()}
    return Predictions(whole, all(plain_heading(each) in ID_COLUMNS for each in name_headings), joined)


def _join(windows: list[tuple[Row, list[str]]]) -> list[str]:
    if len(windows) == 1:
        return windows[0][1]
    by_time: dict[tuple[float, float], list[str]] = {}
    for row, captions in windows:
        by_time.setdefault(_times(row), []).extend(captions)
    slots = zip_longest(*(by_time[times] for times in sorted(by_time)), fillvalue="")
    return [" ".join(filter(None, slot)) for slot in slots]


def _times(row: Row) -> tuple[float, float]:
    try:
        return float(row.start.replace(",", ".")), float(row.end.replace(",", "."))
    except ValueError as error:
        raise DivcapError(
            f"{row.place}: {row.name!r} has several time windows, and this one's start and end, "
            f"{row.start!r} and {row.end!r}, are not seconds"
        ) from error


def system_names(paths: Sequence[Path]) -> list[str]:
    """Every run calls its file predictions.csv, so a name that two files have gives way to their paths."""
    names = [path.name for path in paths]
    told_apart = (path.name if names.count(path.name) == 1 else str(path) for path in paths)
    return [name.encode(errors="backslashreplace").decode() for name in told_apart]


def write_predictions(path: Path, predictions: Mapping[str, Sequence[str]]) -> None:
    rows = ((name, caption) for name, captions in predictions.items() for caption in captions)
    write_csv(path, ("file_name", "caption_predicted"), rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # A file name on disk need not be valid UTF-8, and one such name must not cost the whole table.
    write_bytes(Path(path), "".join(map(csv_line, [header, *rows])).encode(errors="backslashreplace"))
