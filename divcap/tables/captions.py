"""Human captions, and the tags that stand in for audio."""

import posixpath
from dataclasses import dataclass, field
from pathlib import Path

from divcap.errors import DivcapError
from divcap.tables.columns import CAPTIONS, TAGS, USUAL_COLUMNS, ColumnChoice
from divcap.tables.rows import Row, check_count, read_rows
from divcap.tables.splits import split_named


@dataclass(frozen=True)
class CaptionedClip:
    """What a table says of a clip. Training's `Clip` is one whose input has been found, which scoring
    never needs. `split` is "train", "validation" or "test", or None where the table gives none."""

    file_name: str
    captions: tuple[str, ...]
    split: str | None = None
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
    clips: dict[tuple[str | None, str], tuple[Row, list[str]]] = {}
    rows = list(read_rows(path, CAPTIONS, choice))
    written = {row.split for row in rows}
    spellings: dict[str, str] = {}
    for row in rows:
        split = split_named(row.split, row.place, written) if row.split else None
        name = spellings.setdefault(posixpath.normpath(row.name.replace("\\", "/")), row.name)
        first, captions = clips.setdefault((split, name), (row, []))
        if row.start.partition(".")[0] != first.start.partition(".")[0]:
            raise DivcapError(
                f"{row.place}: {row.name!r} starts at both {first.start!r} and {row.start!r}; "
                "add a file_name column that tells the two clips apart"
            )
        captions.extend(filter(None, row.values))
        check_count(row, captions)
    if bare := [row for row, captions in clips.values() if not captions]:
        others = f" (nor have {len(bare) - 1:,} more clips)" if len(bare) > 1 else ""
        raise DivcapError(
            f"{bare[0].place}: {bare[0].name!r} has no caption{others}; add one or remove the row"
        )
    return [
        CaptionedClip(name, tuple(captions), split, row.key, row.split, row.source, _source_heading(row))
        for (split, name), (row, captions) in clips.items()
    ]


def _source_heading(row: Row) -> str:
    position = row.columns.others.get("source")
    return "" if position is None else row.columns.header[position]


def read_tags(path: Path) -> dict[str, tuple[str, ...]]:
    """Each clip's tags, from the columns file_name and tag_1 to tag_n."""
    clips: dict[str, tuple[str, ...]] = {}
    for row in read_rows(path, TAGS):
        tags = tuple(filter(None, row.values))
        if not tags:
            raise DivcapError(f"{row.place}: {row.name!r} has no tag")
        if clips.setdefault(row.name, tags) != tags:
            raise DivcapError(f"{row.place}: {row.name!r} already has a row with other tags")
    return clips
