"""Human captions, and the tags that stand in for audio."""

import posixpath
from dataclasses import dataclass, field
from pathlib import Path

from divcap.errors import DivcapError
from divcap.tables.columns import CAPTIONS, TAGS, USUAL_COLUMNS, ColumnChoice
from divcap.tables.rows import CheckedRow, check_count, read_rows
from divcap.tables.splits import split_named


@dataclass(frozen=True)
class CaptionedClip:
    """What a table says of a clip. Unlike training's `Clip`, it needs no file on disk."""

    file_name: str
    captions: tuple[str, ...]
    split: str | None = None
    """One of "train", "validation" and "test", or None where the table gives none."""
    key: str = field(default="", compare=False)
    """What COCO-style results call the clip, or a manifest's key for it."""
    written_split: str = field(default="", compare=False)
    """The table's own word for the split."""
    source: str = field(default="", compare=False)
    """The recording that the clip was cut from, if a column says."""
    source_heading: str = field(default="", compare=False)
    """The heading of that column."""


def read_captions(path: Path, choice: ColumnChoice = USUAL_COLUMNS) -> list[CaptionedClip]:
    """Clips in order of first appearance. One name in two splits is two clips, and `./a` is `a`."""
    rows = read_rows(path, CAPTIONS, choice)
    written_splits = {row.split for row in rows}
    first_spellings: dict[str, str] = {}
    first_rows: dict[tuple[str | None, str], CheckedRow] = {}
    captions: dict[tuple[str | None, str], list[str]] = {}
    for row in rows:
        split = split_named(row.split, row.place, written_splits) if row.split else None
        name = first_spellings.setdefault(posixpath.normpath(row.name.replace("\\", "/")), row.name)
        _check_start(row, first_rows.setdefault((split, name), row))
        captions.setdefault((split, name), []).extend(value for value in row.values if value)
        check_count(row, captions[split, name])

    uncaptioned = [row for clip, row in first_rows.items() if not captions[clip]]
    if uncaptioned:
        first = uncaptioned[0]
        others = f" (nor have {len(uncaptioned) - 1:,} more clips)" if len(uncaptioned) > 1 else ""
        raise DivcapError(f"{first.place}: {first.name!r} has no caption{others}; add one or remove the row")
    return [
        CaptionedClip(
            file_name=name,
            captions=tuple(captions[split, name]),
            split=split,
            key=row.key,
            written_split=row.split,
            source=row.source,
            source_heading=_source_heading(row),
        )
        for (split, name), row in first_rows.items()
    ]


def _check_start(row: CheckedRow, first: CheckedRow) -> None:
    """AudioCaps names a clip by its video, so two start times, in whole seconds, would be two clips."""
    if row.start.partition(".")[0] != first.start.partition(".")[0]:
        raise DivcapError(
            f"{row.place}: {row.name!r} starts at both {first.start!r} and {row.start!r}; "
            "add a file_name column that tells the two clips apart"
        )


def _source_heading(row: CheckedRow) -> str:
    position = row.columns.others.get("source")
    return "" if position is None else row.columns.header[position]


def read_tags(path: Path) -> dict[str, tuple[str, ...]]:
    """Each clip's tags, from the columns file_name and tag_1 to tag_n."""
    clips: dict[str, tuple[str, ...]] = {}
    for row in read_rows(path, TAGS):
        tags = tuple(value for value in row.values if value)
        if not tags:
            raise DivcapError(f"{row.place}: {row.name!r} has no tag")
        if clips.setdefault(row.name, tags) != tags:
            raise DivcapError(f"{row.place}: {row.name!r} already has a row with other tags")
    return clips
