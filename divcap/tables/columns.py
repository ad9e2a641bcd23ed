"""Which column holds what, and the rows that every form of table is read into."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Row(NamedTuple):
    place: str  # "table.csv, line 3", for messages
    name: str
    values: list[str]
    split: str = ""
    start: str = ""  # where an AudioCaps clip begins in its video


@dataclass(frozen=True)
class Kind:
    """A kind of table: its usual value column, and patterns for that column, best first."""

    column: str
    patterns: tuple[str, ...]


_CAPTION_PATTERNS = ("captions?", "references?", "descriptions?", "texts?", "sentences?")
CAPTIONS = Kind("caption", _CAPTION_PATTERNS)
PREDICTIONS = Kind(
    "caption_predicted", ("captions?predicted|predictedcaptions?", "predictions?", "captions?")
)
TAGS = Kind("tag_1", ("tags?",))

NAME_COLUMNS = (
    *("filename", "file", "fname", "filepath", "audiofilename", "audiofile", "audiopath", "path"),
    *("audio", "wav", "youtubeid", "audioid", "clipid", "clip", "imageid"),
)
_SPLIT_COLUMNS = ("split", "subset", "partition")


class Columns(NamedTuple):
    """Positions in the header. `names` and `splits` have several only if a heading is repeated."""

    names: list[int]
    values: list[int]
    splits: list[int]
    start: int | None


def plain_heading(heading: str) -> str:
    """`File Name`, `file_name` and `fileName` are one heading."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def find_columns(header: Sequence[str], kind: Kind) -> Columns | None:
    """None unless the header has both a file name and a value."""
    headings = [plain_heading(heading) for heading in header]
    names, values = _first_present(headings, NAME_COLUMNS), _value_columns(headings, kind)
    if not names or not values:
        return None
    from_video = headings[names[0]] == "youtubeid" and "starttime" in headings
    start = headings.index("starttime") if from_video else None
    return Columns(names, values, _first_present(headings, _SPLIT_COLUMNS), start)


def _first_present(headings: list[str], wanted: Sequence[str]) -> list[int]:
    best = next((heading for heading in wanted if heading in headings), None)
    return [position for position, heading in enumerate(headings) if heading == best]


def _value_columns(headings: list[str], kind: Kind) -> list[int]:
    for pattern in kind.patterns:
        matches = [re.fullmatch(rf"(?:{pattern})([0-9]{{0,9}})", heading) for heading in headings]
        # By number, so that the order of the columns does not matter.
        numbered = sorted((int(match[1] or 0), position) for position, match in enumerate(matches) if match)
        if numbered:
            return [position for _, position in numbered]
    return []
