"""Rows of the text and the subtitles that `divcap caption` writes."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from divcap.errors import DivcapError
from divcap.tables.columns import Cells, Columns

_TIME = r"(?:\d+:)?\d\d:\d\d[.,]\d{3}"
_DOUBT = r"(?:  \(doubtful: confidence [\d.]+\))?"
_ENTRY = re.compile(rf"(.+?)(?:  ({_TIME}) - ({_TIME}))?{_DOUBT}\n((?:  .*(?:\n|\Z))+)\n*")
_CUE = re.compile(rf"^({_TIME}) --> ({_TIME}).*\n((?:.+(?:\n|\Z))*)", re.MULTILINE)
UNHEADED = Columns(["file", "captions", "start", "end"], 0, [1], {"start": 2, "end": 3})
"""The columns of both forms, which have none that a user could choose."""


def listing_cells(path: Path, text: str) -> Iterator[Cells]:
    position, line = 0, 1
    while position < len(text):
        place = f"{path}, line {line}"
        if (entry := _ENTRY.match(text, position)) is None:
            raise DivcapError(f"{place}: expected a file name with its captions indented under it")
        name, start, end, captions = entry.groups("")
        yield place, UNHEADED, [name, captions.removesuffix("\n").split("\n"), _seconds(start), _seconds(end)]
        position, line = entry.end(), line + entry[0].count("\n")


def subtitle_cells(path: Path, text: str) -> Iterator[Cells]:
    """Subtitles name no recording. As for a player, `walk.srt` belongs to `walk.mp4`."""
    for number, (start, end, lines) in enumerate(_CUE.findall(text), 1):
        captions = [re.sub(r"^\[(.*)\]$", r"\1", line) for line in html.unescape(lines).splitlines()]
        yield f"{path}, cue {number}", UNHEADED, [path.stem, captions, _seconds(start), _seconds(end)]


def _seconds(timestamp: str) -> str:
    parts = reversed(timestamp.replace(",", ".").split(":"))
    return timestamp and str(sum(float(part) * 60**power for power, part in enumerate(parts)))
