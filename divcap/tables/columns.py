"""Which column holds what, and the rows that every form of table is read into."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from divcap.errors import DivcapError, name_some
from divcap.files.suffixes import CLIP_SUFFIXES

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
    ranks: tuple[tuple[str, ...], ...]
    holds_captions: bool = True


_TEXT = "(?:caption|text|sentence)s?"
_HUMAN = "(?:ref|reference|gt|groundtruth|human|gold|true|target)s?"
_MACHINE = "(?:pred|predicted|gen|generated|candidate|output|model)"
CAPTIONS = Kind(
    "caption",
    (
        (
            "captions?",
            "references?",
            "(?:mult)?(?:ref|reference)s?|gts?|groundtruths?|gold",
            f"{_HUMAN}{_TEXT}|{_TEXT}{_HUMAN}",
        ),
        ("descriptions?", "texts?", "sentences?", "annotations?", "targets?", "answers?"),
    ),
)
PREDICTIONS = Kind(
    "caption_predicted",
    (
        ("captions?predicted|predictedcaptions?",),
        (
            *(
                "predictions?",
                "preds?|predicted",
                "candidates?",
                "cands?",
                "hypothes[ie]s|hyps?",
                "generated",
            ),
            f"{_MACHINE}{_TEXT}|{_TEXT}{_MACHINE}|{_MACHINE}(?:prediction|answer)s?",
        ),
        ("captions?", "(?:model)?outputs?", "(?:model)?responses?", "tokens"),
        ("texts?", "sentences?"),
    ),
)
TAGS = Kind("tag_1", (("tags?",),), holds_captions=False)

FILE_COLUMNS = (
    *("filename", "file", "fname", "filepath", "audiofilename", "audiofile", "audiopath", "path"),
    *("audio", "wav", "youtubeid", "audioid", "clipid", "clip", "imageid"),
)
_NAME_COLUMNS = (
    *FILE_COLUMNS,
    *("wavpath", "wavfile", "audioname", "soundfile", "soundname", "sound", "ytid", "videoid"),
    *("key", "id", "name"),
)
_ID_COLUMNS = ("audioid", "clipid", "imageid", "id", "key")
_SEGMENT = re.compile("start|begin|onset|offset")
_SPLIT_COLUMNS = ("split", "subset", "partition")
_WINDOW_COLUMNS = (("start", "end"), ("starttime", "endtime"))
_SOUNDS_PREDICTED = re.compile("pred|generat|cand|hyp|output|model|system|beam|greedy")
# Token ids as Python, NumPy and torch print them, and other numbers.
_NUMBERS = re.compile(r"(?:tensor|array)?(?=.*\d)[\W\d]+(?:(?:device|dtype)=.*)?")


class Columns(NamedTuple):
    """Positions in the header."""

    header: Sequence[str]
    name: int | None
    """None where a row's number is its name."""
    values: list[int]
    split: int | None = None
    start: int | None = None
    """Where an AudioCaps clip begins in its video."""
    window: tuple[int, int] | None = None
    key: int | None = None
    """An id that was passed over for the names, and by which predictions may call the clip."""

    @property
    def names_by_id(self) -> bool:
        return self.name is not None and plain_heading(self.header[self.name]) in _ID_COLUMNS

    def describe(self) -> str:
        values = [self.header[position].strip() for position in self.values]
        names = (
            "a clip for each row" if self.name is None else f"names from {self.header[self.name].strip()!r}"
        )
        shown = name_some(values) if len(values) < 3 else f"{values[0]!r} to {values[-1]!r}"
        return f"{names}, captions from {shown}"


class Row(NamedTuple):
    place: str  # "table.csv, line 3", for messages
    name: str
    values: list[str]
    split: str = ""
    start: str = ""
    window: tuple[str, str] = ("", "")
    coco_id: str | None = None
    columns: Columns | None = None

    @classmethod
    def of(
        cls, place: str, number: int, columns: Columns, cell: Callable[[int], str], values: list[str]
    ) -> Self:
        split, start, key, *window = (
            "" if position is None else cell(position).strip()
            for position in (columns.split, columns.start, columns.key, *(columns.window or (None, None)))
        )
        name = str(number) if columns.name is None else cell(columns.name)
        return cls(place, name, values, split, start, (window[0], window[1]), key or None, columns)


def plain_heading(heading: str) -> str:
    """`File Name`, `file_name` and `fileName` are one heading."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def name_columns(header: Sequence[str], choice: ColumnChoice) -> list[list[int]]:
    """The columns that may name the clip, best first. A group has several if a heading is repeated."""
    if choice.name is not None:
        return list(filter(None, [_called(header, choice.name)]))
    headings = [plain_heading(heading) for heading in header]
    return [_positions(headings, wanted) for wanted in _NAME_COLUMNS if wanted in headings]


def value_columns(header: Sequence[str], kind: Kind, choice: ColumnChoice) -> list[list[int]]:
    """The groups of numbered columns in the best rank that the header has."""
    headings = [plain_heading(heading) for heading in header]
    if choice.caption is not None:
        stem = plain_heading(choice.caption) or re.escape(choice.caption)
        return list(filter(None, [_called(header, choice.caption) or _numbered(headings, stem)]))
    for rank in kind.ranks:
        if groups := list(filter(None, (_numbered(headings, pattern) for pattern in rank))):
            return groups
    return []


def is_header(header: Sequence[str], kind: Kind, choice: ColumnChoice) -> bool:
    return bool(name_columns(header, choice) and value_columns(header, kind, choice))


def wanted_headings(kind: Kind, choice: ColumnChoice) -> str:
    return f"{choice.name or 'file_name'} and {choice.caption or kind.column}"


Sample = Callable[[int], list[str]]
"""A column's position → its first values that are not empty."""


def can_read(header: Sequence[str], sample: Sample, kind: Kind, choice: ColumnChoice) -> bool:
    """Whether it is a header, now that the values may show which column names the clips."""
    return bool(value_columns(header, kind, choice)) and (
        bool(_choose_names(header, sample, choice)) or (choice.by_position and choice.name is None)
    )


def _choose_names(header: Sequence[str], sample: Sample, choice: ColumnChoice) -> list[int]:
    """The usual heading, unless its values name no clips and another column's do."""
    groups = name_columns(header, choice)
    if choice.name is not None:
        return groups[0] if groups else []
    headings = [plain_heading(heading) for heading in header]
    files = [[place] for place in range(len(header)) if mostly(sample(place), _is_local_file)]
    # Beside a column of files, a bare id numbers the captions, unless the rows are stretches of those files.
    rank = len(groups)
    if not any(map(_SEGMENT.match, headings)):
        rank = sum(headings[group[0]] not in ("key", "id", "name") for group in groups)
    groups[rank:rank] = [group for group in files if group not in groups[:rank]]
    varied = [sample(group[0]) for group in groups if len(set(sample(group[0]))) > 1]
    usable = (group for group in groups if not _is_filler(headings[group[0]], sample(group[0]), varied))
    return next(usable, groups[0] if groups else [])


def _is_filler(heading: str, values: list[str], rivals: list[list[str]]) -> bool:
    """One value in every row names a clip only if the rows are one clip's captions."""
    if len(set(values)) != 1:
        return False
    if plain_heading(values[0]) in ("wavpath", "audiopath", "filepath", "path"):  # As in WavCaps.
        return True
    if is_file_name(values[0]):
        return any(mostly(rival, is_file_name) for rival in rivals)
    return any(heading.endswith("path") or not mostly(rival, str.isdigit) for rival in rivals)


def choose_columns(
    place: str, header: Sequence[str], sample: Sample, kind: Kind, choice: ColumnChoice
) -> Columns:
    """For a header that `can_read` accepts. Refuses where the choice is unclear."""
    headings = [plain_heading(heading) for heading in header]
    names = _choose_names(header, sample, choice)
    splits = next((_positions(headings, wanted) for wanted in _SPLIT_COLUMNS if wanted in headings), [])
    for repeated in (names, splits):
        if len(repeated) > 1:
            first, second = (header[position].strip() for position in repeated[:2])
            raise DivcapError(f"{place}: two columns are called {first!r} and {second!r}; keep one")
    groups = value_columns(header, kind, choice)
    if kind.holds_captions and choice.caption is None:
        groups = [_choose_captions(place, header, groups, sample, kind, choice)]
    name = names[0] if names else None
    from_video = name is not None and headings[name] == "youtubeid" and "starttime" in headings
    start = headings.index("starttime") if from_video else None
    timed = [pair for pair in _WINDOW_COLUMNS if kind is PREDICTIONS and set(pair) <= set(headings)]
    window = (headings.index(timed[0][0]), headings.index(timed[0][1])) if timed else None
    usual = [group[0] for group in name_columns(header, choice)[:1] if group != names]
    key = next((position for position in usual if headings[position] in _ID_COLUMNS), None)
    return Columns(header, name, groups[0], splits[0] if splits else None, start, window, key)


def _choose_captions(
    place: str,
    header: Sequence[str],
    groups: list[list[int]],
    sample: Sample,
    kind: Kind,
    choice: ColumnChoice,
) -> list[int]:
    # A lower rank is no way out: beside token ids, `caption` is the human one.
    usable = [group for group in groups if _may_be_captions(header[group[0]], sample(group[0]))]
    if not usable:
        raise DivcapError(
            f"{place}: the column {header[groups[0][0]].strip()!r} holds values such as "
            f"{sample(groups[0][0])[0][:40]!r}, which are not captions{choice.offer('caption')}"
        )
    best = next((group for group in usable if sample(group[0])), usable[0])
    others = [group[0] for group in usable if group is not best]
    if kind is PREDICTIONS and re.fullmatch(_TEXT + r"\d*", plain_heading(header[best[0]])):
        others += [
            position
            for position, heading in enumerate(header)
            if position not in others and _SOUNDS_PREDICTED.search(plain_heading(heading))
        ]
    rivals = [other for other in others if mostly(sample(other), is_sentence)]
    if rivals := [rival for rival in rivals if sample(rival) != sample(best[0])]:
        shown = name_some([header[position].strip() for position in (best[0], *rivals)])
        raise DivcapError(f"{place}: the captions could be in any of {shown}{choice.offer('caption')}")
    return best


def _may_be_captions(heading: str, values: list[str]) -> bool:
    # `tokens` is a whole caption in some systems' files, and a list of its words in others.
    if plain_heading(heading) == "tokens" and values:
        return mostly(values, is_sentence)
    return not mostly(values, _is_no_caption)


def mostly(values: list[str], test: Callable[[str], bool]) -> bool:
    return 2 * sum(map(test, values)) > len(values)


def is_file_name(value: str) -> bool:
    return "." in value and f".{value.rpartition('.')[2].lower()}" in CLIP_SUFFIXES


def _is_local_file(value: str) -> bool:
    return is_file_name(value) and "://" not in value


def _is_no_caption(value: str) -> bool:
    text = value[:500].lower()
    return is_file_name(value) or text in ("true", "false") or bool(_NUMBERS.fullmatch(text))


def is_sentence(value: str) -> bool:
    return (" " in value or not value.isascii()) and not _is_no_caption(value)


def _positions(headings: Sequence[str], wanted: str) -> list[int]:
    return [position for position, heading in enumerate(headings) if heading == wanted]


def _called(header: Sequence[str], name: str) -> list[int]:
    if exact := _positions([heading.strip() for heading in header], name.strip()):
        return exact
    return _positions([plain_heading(heading) for heading in header], plain_heading(name) or name)


def _numbered(headings: list[str], pattern: str) -> list[int]:
    """By number, so that the order of the columns does not matter."""
    matches = [re.fullmatch(rf"(?:{pattern})([0-9]{{0,9}})", heading) for heading in headings]
    numbered = sorted((int(match[1] or 0), position) for position, match in enumerate(matches) if match)
    return [position for _, position in numbered]
