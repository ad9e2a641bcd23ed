"""The columns of a table: the headings that people give them, and what their values look like."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from divcap.errors import name_some
from divcap.files.suffixes import is_file_name

SAMPLED_ROWS = 200
"""How many rows are looked at to choose between columns."""


def plain_heading(heading: str) -> str:
    """`File Name`, `file_name` and `fileName` are one heading. The headings below are in this form."""
    return re.sub(r"[\W_]+", "", heading.casefold())


@dataclass(frozen=True)
class TableKind:
    """Human captions, predictions or tags. Those are the table's values, and each belongs to a named clip."""

    usual_heading: str
    heading_ranks: list[list[str]]
    """Patterns for the heading of the values, in ranks with the best first.

    The patterns of one rank are equally likely, so a table with captions under two of them is unclear.
    """


TEXT_HEADING = "(?:caption|text|sentence)s?"
_HUMAN = "(?:ref|reference|gt|groundtruth|human|gold|true|target)s?"
_MACHINE = "(?:pred|predicted|gen|generated|candidate|output|model)"
_RAW_TEXT = f"raw|raw{TEXT_HEADING}|{TEXT_HEADING}raw"
_CONVERSATIONS = ["messages", "conversations?", "dialog(?:ue)?s?", "turns", "chat", "contents"]

CAPTIONS = TableKind(
    "caption",
    [
        [
            "captions?",
            "references?",
            "(?:mult)?(?:ref|reference)s?|gts?|groundtruths?|gold",
            f"{_HUMAN}{TEXT_HEADING}|{TEXT_HEADING}{_HUMAN}",
        ],
        ["descriptions?", "texts?", "sentences?", "annotations?", "targets?", "answers?"],
        [_RAW_TEXT, *_CONVERSATIONS],
    ],
)
PREDICTIONS = TableKind(
    "caption_predicted",
    [
        ["captions?predicted|predictedcaptions?"],
        [
            "predictions?",
            "preds?|predicted",
            "candidates?",
            "cands?",
            "hypothes[ie]s|hyps?",
            "generated",
            f"{_MACHINE}{TEXT_HEADING}|{TEXT_HEADING}{_MACHINE}|{_MACHINE}(?:prediction|answer)s?",
        ],
        ["captions?", "(?:model)?outputs?", "(?:model)?responses?", "tokens"],
        ["texts?", "sentences?"],
        [_RAW_TEXT, *_CONVERSATIONS],
    ],
)
TAGS = TableKind("tag_1", [["tags?"]])

FILE_HEADINGS = (
    "filename",
    "file",
    "fname",
    "filepath",
    "audiofilename",
    "audiofile",
    "audiopath",
    "path",
    "audio",
    "wav",
    "youtubeid",
    "audioid",
    "clipid",
    "clip",
    "imageid",
)
"""The headings that surely name a clip, best first."""

BARE_ID_HEADINGS = ("key", "id", "name")
"""These may name a clip, but also a caption, an annotator or a data set."""

NAME_HEADINGS = (
    *FILE_HEADINGS,
    "audios",
    "wavpath",
    "wavfile",
    "audioname",
    "soundfile",
    "soundname",
    "sound",
    "ytid",
    "videoid",
    *BARE_ID_HEADINGS,
)
ID_HEADINGS = ("audioid", "clipid", "imageid", "id", "key")
COCO_ID = "cocoid"

# Headings for the recording that a clip was cut from, the most specific first. ESC-50 has `src_file`,
# UrbanSound8K has `fsID`, and Clotho has `sound_id`.
SOURCE_HEADING_PATTERNS = (
    "(?:source|src|original|orig|parent)(?:recording|audio|sound|clip|video)?(?:file|filename|name|path|id|url)",
    "(?:source|src|original|orig|parent)(?:recording|audio|sound|clip|video)",
    "(?:recording|upload)(?:file|filename|name|path|id|url)?",
    "fsid|freesoundid|soundid|soundlink|youtubeid|ytid|videoid|groupid",
    "url",
    "source|src",
)


@dataclass(frozen=True)
class ColumnChoice:
    """The columns that the user named, if any."""

    name: str | None = None
    caption: str | None = None
    option: str | None = None
    """How the user names a column, with {} for "name" or "caption". Messages suggest it."""
    say: Callable[[str], None] | None = None
    """Is told which columns were read."""
    by_position: bool = False
    """Whether rows without names are clips, as in one file that holds both predictions and references."""
    source: str | None = None
    """The column that names the recording from which each clip was cut."""

    def wanted(self, kind: TableKind) -> str:
        """The two headings, for a message."""
        name = self.name if self.name else "file_name"
        caption = self.caption if self.caption else kind.usual_heading
        return f"{name} and {caption}"

    def offer(self, *roles: str, instead: bool = False) -> str:
        """The end of a message, which suggests the options for these roles. `instead` joins it with "or"."""
        if not self.option:
            return ""
        opening = ", or name" if instead else ". Name"
        noun = "columns" if len(roles) > 1 else "column"
        options = " and ".join(self.option.format(role) for role in roles)
        return f"{opening} the {noun} to read with {options}"


USUAL_COLUMNS = ColumnChoice()


class Columns(NamedTuple):
    """Which columns are read, as positions in the header."""

    header: Sequence[str]
    name: int | None
    """None where a row's number is its name."""
    values: list[int]
    others: dict[str, int]
    """By the field of `CheckedRow` that each one fills."""

    def describe(self) -> str:
        names = "a clip for each row" if self.name is None else f"names from {self.header[self.name]!r}"
        headings = [self.header[position] for position in self.values]
        values = name_some(headings) if len(headings) < 3 else f"{headings[0]!r} to {headings[-1]!r}"
        return f"{names}, captions from {values}"


class RawRow(NamedTuple):
    """What every form of table is read into, before its cells are checked."""

    place: str
    """Such as "table.csv, line 3", for messages."""
    columns: Columns
    cells: Sequence[Any]


# Token ids as Python, NumPy and torch print them, and other numbers.
_NUMBERS = re.compile(r"true|false|(?:tensor|array)?(?=.*\d)[\W\d]+(?:(?:device|dtype)=.*)?")
_NUMBERED_NAME = re.compile(r"(.*\S)#([0-9]{1,9})")


def mostly(values: list[str], test: Callable[[str], bool]) -> bool:
    """Whether more than half of the values pass the test."""
    return sum(map(test, values)) > len(values) / 2


def split_caption_number(name: str) -> tuple[str, int | None]:
    """Flickr's token files call a clip's captions `rain.wav#0`, `rain.wav#1` and so on."""
    match = _NUMBERED_NAME.fullmatch(name)
    if match is None:
        return name, None
    return match[1], int(match[2])


def names_a_file(value: str) -> bool:
    name, _ = split_caption_number(value)
    return is_file_name(name)


def cannot_be_a_caption(value: str) -> bool:
    return names_a_file(value) or _NUMBERS.fullmatch(value[:500].lower()) is not None


def is_sentence(value: str) -> bool:
    """Several words, or text in a script that may have no spaces."""
    return (" " in value or not value.isascii()) and not cannot_be_a_caption(value)
