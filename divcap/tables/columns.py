"""Which column of a table holds what."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from divcap.errors import DivcapError, name_some
from divcap.files.suffixes import is_file_name
from divcap.tables.documents import excerpt, items_of

SAMPLED_ROWS = 200
"""How many rows are looked at to choose between columns."""


@dataclass(frozen=True)
class ColumnChoice:
    """The columns that the user named, if any."""

    name: str | None = None
    caption: str | None = None
    option: str | None = None
    """How the user names one, with {} for "name" or "caption". Messages offer it."""
    say: Callable[[str], None] | None = None
    """Is told which columns were read."""
    by_position: bool = False
    """Whether rows without names are clips, as in one file that holds both predictions and references."""
    source: str | None = None
    """The column that names the recording from which each clip was cut."""

    def wanted(self, kind: "Kind") -> str:
        return f"{self.name or 'file_name'} and {self.caption or kind.column}"

    def offer(self, *roles: str, instead: bool = False) -> str:
        if not self.option:
            return ""
        options = " and ".join(self.option.format(role) for role in roles)
        opening = ", or name" if instead else ". Name"
        return f"{opening} the {'columns' if len(roles) > 1 else 'column'} to read with {options}"


USUAL_COLUMNS = ColumnChoice()


@dataclass(frozen=True)
class Kind:
    """A kind of table: its usual value column, and patterns for that column in ranks, best first.

    The patterns of one rank are equally likely, so a table with captions under two of them is unclear.
    """

    column: str
    ranks: list[list[str]]


_TEXT = "(?:caption|text|sentence)s?"
_HUMAN = "(?:ref|reference|gt|groundtruth|human|gold|true|target)s?"
_MACHINE = "(?:pred|predicted|gen|generated|candidate|output|model)"
_REFERENCES = "(?:mult)?(?:ref|reference)s?|gts?|groundtruths?|gold"
_CANDIDATES = ["predictions?", "preds?|predicted", "candidates?", "cands?", "hypothes[ie]s|hyps?"]
CAPTIONS = Kind(
    "caption",
    [
        ["captions?", "references?", _REFERENCES, f"{_HUMAN}{_TEXT}|{_TEXT}{_HUMAN}"],
        ["descriptions?", "texts?", "sentences?", "annotations?", "targets?", "answers?"],
    ],
)
PREDICTIONS = Kind(
    "caption_predicted",
    [
        ["captions?predicted|predictedcaptions?"],
        [*_CANDIDATES, "generated", f"{_MACHINE}{_TEXT}|{_TEXT}{_MACHINE}|{_MACHINE}(?:prediction|answer)s?"],
        ["captions?", "(?:model)?outputs?", "(?:model)?responses?", "tokens"],
        ["texts?", "sentences?"],
    ],
)
TAGS = Kind("tag_1", [["tags?"]])

FILE_COLUMNS = (
    *("filename", "file", "fname", "filepath", "audiofilename", "audiofile", "audiopath", "path"),
    *("audio", "wav", "youtubeid", "audioid", "clipid", "clip", "imageid"),
)
_BARE_IDS = ("key", "id", "name")
_NAME_COLUMNS = (
    *FILE_COLUMNS,
    *("wavpath", "wavfile", "audioname", "soundfile", "soundname", "sound", "ytid", "videoid", *_BARE_IDS),
)
ID_COLUMNS = ("audioid", "clipid", "imageid", "id", "key")
COCO_ID = "cocoid"
# Headings for the recording that a clip was cut from, the most specific first. ESC-50 has `src_file`,
# UrbanSound8K has `fsID`, and Clotho has `sound_id`.
_SOURCE_COLUMN_PATTERNS = (
    "(?:source|src|original|orig|parent)(?:recording|audio|sound|clip|video)?(?:file|filename|name|path|id|url)",
    "(?:source|src|original|orig|parent)(?:recording|audio|sound|clip|video)",
    "(?:recording|upload)(?:file|filename|name|path|id|url)?",
    "fsid|freesoundid|soundid|soundlink|youtubeid|ytid|videoid|groupid",
    "url",
    "source|src",
)
_SEGMENT = re.compile("start|begin|onset|offset")
_SOUNDS_PREDICTED = re.compile("pred|generat|cand|hyp|output|model|system|beam|greedy")
# Token ids as Python, NumPy and torch print them, and other numbers.
_NUMBERS = re.compile(r"true|false|(?:tensor|array)?(?=.*\d)[\W\d]+(?:(?:device|dtype)=.*)?")


class Columns(NamedTuple):
    """Positions in the header."""

    header: Sequence[str]
    name: int | None
    """None where a row's number is its name."""
    values: list[int]
    others: dict[str, int]
    """By the field of `Row` that each one fills."""

    def describe(self) -> str:
        values = [self.header[position] for position in self.values]
        names = "a clip for each row" if self.name is None else f"names from {self.header[self.name]!r}"
        shown = name_some(values) if len(values) < 3 else f"{values[0]!r} to {values[-1]!r}"
        return f"{names}, captions from {shown}"


Cells = tuple[str, Columns, Sequence[Any]]
"""What every form of table is read into, row by row: its place for messages, its columns and its cells."""


def plain_heading(heading: str) -> str:
    """`File Name`, `file_name` and `fileName` are one heading."""
    return re.sub(r"[\W_]+", "", heading.casefold())


class Header:
    """What its headings say of a table's columns. The first rows settle what they leave open."""

    def __init__(self, headings: Iterable[str], kind: Kind, choice: ColumnChoice) -> None:
        self.headings, self._kind, self._choice = [heading.strip() for heading in headings], kind, choice
        self._plain = list(map(plain_heading, self.headings))
        names = (
            [self._called(choice.name)] if choice.name is not None else map(self._positions, _NAME_COLUMNS)
        )
        self.names = list(filter(None, names))
        """The columns that may name the clip, best first. A group has several if a heading is repeated."""
        self.values = self._value_groups()
        """The groups of numbered columns in the best rank that the header has."""

    def choose(self, place: str, rows: Sequence[Sequence[Any]]) -> Columns | None:
        """None if the names or the values have no column. Refuses where the choice is unclear."""
        samples = [_sample(rows, position) for position in range(len(self.headings))]
        names, choice = self._choose_names(samples), self._choice
        if not self.values or not (names or (choice.by_position and choice.name is None)):
            return None
        splits = self._positions("split") or self._positions("subset") or self._positions("partition")
        for repeated in (names, splits):
            if len(repeated) > 1:
                first, second = (self.headings[position] for position in repeated[:2])
                raise DivcapError(f"{place}: two columns are called {first!r} and {second!r}; keep one")
        settled = self._kind is TAGS or choice.caption is not None
        values = self.values[0] if settled else self._choose_captions(place, samples)
        others = {"split": splits, "key": self._key(names), **self._times(names)}
        others["source"] = self._source_columns([*names, *values])
        found = {role: positions[0] for role, positions in others.items() if positions}
        return Columns(self.headings, names[0] if names else None, values, found)

    def _positions(self, plain: str) -> list[int]:
        return [position for position, heading in enumerate(self._plain) if heading == plain]

    def _called(self, name: str) -> list[int]:
        exact = [position for position, heading in enumerate(self.headings) if heading == name.strip()]
        return exact or self._positions(plain_heading(name) or name)

    def _numbered(self, pattern: str) -> list[int]:
        """By number, so that the order of the columns does not matter."""
        matches = [re.fullmatch(rf"(?:{pattern})([0-9]{{0,9}})", heading) for heading in self._plain]
        numbered = sorted((int(match[1] or 0), position) for position, match in enumerate(matches) if match)
        return [position for _, position in numbered]

    def _value_groups(self) -> list[list[int]]:
        if (named := self._choice.caption) is not None:
            group = self._called(named) or self._numbered(plain_heading(named) or re.escape(named))
            return [group] if group else []
        ranks = (list(filter(None, map(self._numbered, rank))) for rank in self._kind.ranks)
        return next(filter(None, ranks), [])

    def _key(self, names: list[int]) -> list[int]:
        """An id that was passed over for the names."""
        passed_over = self.names and self.names[0] != names and self._plain[self.names[0][0]] in ID_COLUMNS
        return self._positions(COCO_ID) or (self.names[0] if passed_over else [])

    def _source_columns(self, taken: list[int]) -> list[int]:
        """The columns that may name the recording that a clip was cut from, best first."""
        if self._choice.source is not None:
            return self._called(self._choice.source)
        return [
            position
            for pattern in _SOURCE_COLUMN_PATTERNS
            for position, heading in enumerate(self._plain)
            if re.fullmatch(pattern, heading) and position not in taken
        ]

    def _times(self, names: list[int]) -> dict[str, list[int]]:
        """A prediction's window, or where an AudioCaps clip begins in its video."""
        if self._kind is not PREDICTIONS:
            return {"start": self._positions("starttime")} if names == self._positions("youtubeid") else {}
        windows = ({edge: self._positions(edge + end) for edge in ("start", "end")} for end in ("", "time"))
        return next((window for window in windows if all(window.values())), {})

    def _choose_names(self, samples: list[list[str]]) -> list[int]:
        """The usual heading, unless its values name no clips and another column's do."""
        groups = list(self.names)
        if self._choice.name is None:
            # Beside a column of files, a bare id numbers the captions, unless the rows are parts of files.
            stretches = any(map(_SEGMENT.match, self._plain))
            rank = sum(stretches or self._plain[group[0]] not in _BARE_IDS for group in groups)
            files = [[position] for position, sample in enumerate(samples) if mostly(sample, _is_local_file)]
            groups[rank:rank] = files
        varied = [samples[group[0]] for group in groups if len(set(samples[group[0]])) > 1]
        usable = [each for each in groups if not _is_filler(self._plain[each[0]], samples[each[0]], varied)]
        return next(iter(usable or groups), [])

    def _choose_captions(self, place: str, samples: list[list[str]]) -> list[int]:
        offer, first = self._choice.offer("caption"), self.values[0][0]
        # A lower rank is no way out: beside token ids, `caption` is the human one.
        usable = [
            group for group in self.values if _may_be_captions(self._plain[group[0]], samples[group[0]])
        ]
        if not usable:
            raise DivcapError(
                f"{place}: the column {self.headings[first]!r} holds values such as "
                f"{samples[first][0][:40]!r}, which are not captions{offer}"
            )
        best = next((group for group in usable if samples[group[0]]), usable[0])
        others = {group[0] for group in usable}
        if self._kind is PREDICTIONS and re.fullmatch(_TEXT + r"\d*", self._plain[best[0]]):
            others |= {each for each, heading in enumerate(self._plain) if _SOUNDS_PREDICTED.search(heading)}
        different = (other for other in sorted(others) if samples[other] != samples[best[0]])
        if rivals := [other for other in different if mostly(samples[other], is_sentence)]:
            shown = name_some([self.headings[position] for position in (best[0], *rivals)])
            raise DivcapError(f"{place}: the captions could be in any of {shown}{offer}")
        return best


def _sample(rows: Sequence[Sequence[Any]], position: int) -> list[str]:
    """A column's first values that are not empty."""
    items = (item for row in rows[:SAMPLED_ROWS] if position < len(row) for item in items_of(row[position]))
    texts = (item.strip() if isinstance(item, str) else excerpt(item) for item in items if item is not None)
    return list(islice(filter(None, texts), SAMPLED_ROWS))


def _is_filler(heading: str, values: list[str], rivals: list[list[str]]) -> bool:
    """One value in every row names a clip only if the rows are one clip's captions."""
    if len(set(values)) != 1:
        return False
    if plain_heading(values[0]) in ("wavpath", "audiopath", "filepath", "path"):  # As in WavCaps.
        return True
    if is_file_name(values[0]):
        return any(mostly(rival, is_file_name) for rival in rivals)
    return any(heading.endswith("path") or not mostly(rival, str.isdigit) for rival in rivals)


def _may_be_captions(heading: str, values: list[str]) -> bool:
    # `tokens` is a whole caption in some systems' files, and a list of its words in others.
    if heading == "tokens" and values:
        return mostly(values, is_sentence)
    return not mostly(values, _is_no_caption)


def mostly(values: list[str], test: Callable[[str], bool]) -> bool:
    return 2 * sum(map(test, values)) > len(values)


def _is_local_file(value: str) -> bool:
    return is_file_name(value) and "://" not in value


def _is_no_caption(value: str) -> bool:
    return is_file_name(value) or bool(_NUMBERS.fullmatch(value[:500].lower()))


def is_sentence(value: str) -> bool:
    return (" " in value or not value.isascii()) and not _is_no_caption(value)
