"""Rows of the text and the subtitles that `divcap caption` writes."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from divcap.errors import DivcapError
from divcap.tables.columns import Columns, RawRow

LISTING_COLUMNS = Columns(
    ["file", "captions", "start", "end"], name=0, values=[1], others={"start": 2, "end": 3}
)
"""The columns of both forms. Neither has headings, so a user cannot choose among them."""

_TIME = r"(?:\d+:)?\d\d:\d\d[.,]\d{3}"
_ENTRY = re.compile(
    r"(?P<name>.+?)"
    rf"(?:  (?P<start>{_TIME}) - (?P<end>{_TIME}))?"
    r"(?:  \(doubtful: confidence [\d.]+\))?\n"
    r"(?P<indented_lines>(?:  .*(?:\n|\Z))+)\n*"
)
_CUE = re.compile(rf"^(?P<start>{_TIME}) --> (?P<end>{_TIME}).*\n(?P<lines>(?:.+(?:\n|\Z))*)", re.MULTILINE)


def listing_rows(path: Path, text: str) -> Iterator[RawRow]:
    """Each entry is a file's name, perhaps with a window's times, and its captions indented under it."""
    position = 0
    line = 1
    while position < len(text):
        place = f"{path}, line {line}"
        entry = _ENTRY.match(text, position)
        if entry is None:
            raise DivcapError(f"{place}: expected a file name with its captions indented under it")
        captions = entry["indented_lines"].removesuffix("\n").split("\n")
        cells = [entry["name"], captions, _seconds(entry["start"]), _seconds(entry["end"])]
        yield RawRow(place, LISTING_COLUMNS, cells)
        position = entry.end()
        line += entry[0].count("\n")


def subtitle_rows(path: Path, text: str) -> Iterator[RawRow]:
    """Subtitles name no recording. As for a player, `walk.srt` belongs to `walk.mp4`."""
    for number, cue in enumerate(_CUE.finditer(text), 1):
        lines = html.unescape(cue["lines"]).splitlines()
        captions = [re.sub(r"^\[(.*)\]$", r"\1", line) for line in lines]
        cells = [path.stem, captions, _seconds(cue["start"]), _seconds(cue["end"])]
        yield RawRow(f"{path}, cue {number}", LISTING_COLUMNS, cells)


def _seconds(timestamp: str | None) -> str:
    """As the text of a cell, which is empty where there is no time."""
    if timestamp is None:
        return ""
    seconds = 0.0
    for part in timestamp.replace(",", ".").split(":"):
        seconds = seconds * 60 + float(part)
    return str(seconds)
