"""The predictions file: one row per caption, a clip's best first."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.atomic import write_bytes
from divcap.tables.columns import ID_HEADINGS, PREDICTIONS, USUAL_COLUMNS, ColumnChoice, plain_heading
from divcap.tables.delimited import csv_line
from divcap.tables.rows import CheckedRow, check_count, read_rows


@dataclass(frozen=True)
class PredictionTable:
    captions: dict[str, list[str]]
    is_named_by_id: bool
    """Whether the names stand under a heading such as `image_id`."""
    joined: list[str]
    """The recordings that were captioned window by window."""


@dataclass(frozen=True)
class _Window:
    """The captions that share a name and times. A clip that was captioned whole has one, without times."""

    first_row: CheckedRow
    captions: list[str]


def read_predictions(path: Path, choice: ColumnChoice = USUAL_COLUMNS) -> dict[str, list[str]]:
    """Each clip's captions. A row without one is an empty caption, which a model can produce."""
    return read_prediction_table(path, choice).captions


def read_prediction_table(path: Path, choice: ColumnChoice) -> PredictionTable:
    rows = read_rows(path, PREDICTIONS, choice)
    clips: dict[str, dict[tuple[str, str], _Window]] = {}
    for row in rows:
        windows = clips.setdefault(row.name, {})
        window = windows.setdefault((row.start, row.end), _Window(row, []))
        window.captions.extend(_without_padding(row.values))
        check_count(row, window.captions)
    return PredictionTable(
        captions={name: _join(list(windows.values())) for name, windows in clips.items()},
        is_named_by_id=all(_is_id_heading(heading) for heading in {_name_heading(row) for row in rows}),
        joined=[name for name, windows in clips.items() if len(windows) > 1],
    )


def _without_padding(values: list[str]) -> list[str]:
    """Empty cells at the end of a wide row are no captions. A row of nothing else is one empty caption."""
    captions = list(values)
    while captions and not captions[-1]:
        captions.pop()
    return captions if captions else [""]


def _name_heading(row: CheckedRow) -> str:
    return "" if row.columns.name is None else row.columns.header[row.columns.name]


def _is_id_heading(heading: str) -> bool:
    return plain_heading(heading) in ID_HEADINGS


def _join(windows: list[_Window]) -> list[str]:
    """A recording's windows follow each other, and are no alternatives: its nth caption joins their nth."""
    if len(windows) == 1:
        return windows[0].captions
    by_time: dict[tuple[float, float], list[str]] = {}
    for window in windows:
        by_time.setdefault(_times(window.first_row), []).extend(window.captions)
    in_order = [by_time[times] for times in sorted(by_time)]
    return [" ".join(filter(None, nth_captions)) for nth_captions in zip_longest(*in_order, fillvalue="")]


def _times(row: CheckedRow) -> tuple[float, float]:
    try:
        return float(row.start.replace(",", ".")), float(row.end.replace(",", "."))
    except ValueError as error:
        raise DivcapError(
            f"{row.place}: {row.name!r} has several time windows, and this one's start and end, "
            f"{row.start!r} and {row.end!r}, are not seconds"
        ) from error


def system_names(paths: Sequence[Path]) -> list[str]:
    """Every run calls its file predictions.csv, so a name that two files have gives way to their paths."""
    uses = Counter(path.name for path in paths)
    names = [path.name if uses[path.name] == 1 else str(path) for path in paths]
    return [name.encode(errors="backslashreplace").decode() for name in names]


def write_predictions(path: Path, predictions: Mapping[str, Sequence[str]]) -> None:
    rows = ((name, caption) for name, captions in predictions.items() for caption in captions)
    write_csv(path, ("file_name", "caption_predicted"), rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = "".join(csv_line(row) for row in [header, *rows])
    # A file name on disk need not be valid UTF-8, and one such name must not cost the whole table.
    write_bytes(Path(path), text.encode(errors="backslashreplace"))
