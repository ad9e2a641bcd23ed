"""Choosing the columns to read, from a table's headings and its first rows.

A column is a position in the header. A group is a list of them that belong together: numbered headings
such as `caption_1` and `caption_2`, or one heading that is repeated.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from divcap.errors import DivcapError, name_some
from divcap.tables.columns import (
    BARE_ID_HEADINGS,
    COCO_ID,
    ID_HEADINGS,
    NAME_HEADINGS,
    PREDICTIONS,
    SAMPLED_ROWS,
    SOURCE_HEADING_PATTERNS,
    TAGS,
    TEXT_HEADING,
    ColumnChoice,
    Columns,
    TableKind,
    cannot_be_a_caption,
    is_sentence,
    mostly,
    names_a_file,
    plain_heading,
)
from divcap.tables.documents import excerpt, items_of

Group = list[int]
Samples = list[list[str]]
"""For each column, its first values that are not empty."""

_START_OF_A_SEGMENT = re.compile("start|begin|onset|offset")
_SUGGESTS_PREDICTIONS = re.compile("pred|generat|cand|hyp|output|model|system|beam|greedy")
_PLACEHOLDER_NAMES = ("wavpath", "audiopath", "filepath", "path")  # WavCaps has "wav_path" in every row.


class Header:
    """What its headings say of a table's columns. The first rows settle what they leave open."""

    def __init__(self, headings: Iterable[str], kind: TableKind, choice: ColumnChoice) -> None:
        self.headings = [heading.strip() for heading in headings]
        self._plain = [plain_heading(heading) for heading in self.headings]
        self._kind = kind
        self._choice = choice
        self.name_groups = self._find_name_groups()
        """Those that may name the clip, best first."""
        self.value_groups = self._find_value_groups()
        """Those of the best rank that the header has."""

    def choose(self, place: str, rows: Sequence[Sequence[Any]]) -> Columns | None:
        """None if the names or the values have no column. Refuses where the choice is unclear."""
        if not self.value_groups:
            return None
        samples = [_sample(rows, position) for position in range(len(self.headings))]
        names = self._choose_names(samples)
        needs_names = self._choice.name is not None or not self._choice.by_position
        if needs_names and not names:
            return None
        splits = self._first_present(["split", "subset", "partition"])
        self._refuse_repeats(place, names)
        self._refuse_repeats(place, splits)

        if self._kind is TAGS or self._choice.caption is not None:
            values = self.value_groups[0]
        else:
            values = self._choose_captions(place, samples)
        candidates = {
            "split": splits,
            "key": self._key_columns(names),
            **self._time_columns(names),
            "source": self._source_columns(taken=names + values),
        }
        others = {field: group[0] for field, group in candidates.items() if group}
        return Columns(self.headings, names[0] if names else None, values, others)

    # What the headings say

    def _headed(self, plain: str) -> Group:
        return [position for position, heading in enumerate(self._plain) if heading == plain]

    def _first_present(self, plain_headings: Sequence[str]) -> Group:
        for plain in plain_headings:
            if plain in self._plain:
                return self._headed(plain)
        return []

    def _named_by_user(self, name: str) -> Group:
        exact = [position for position, heading in enumerate(self.headings) if heading == name.strip()]
        plain = plain_heading(name)
        if exact or not plain:
            return exact
        return self._headed(plain)

    def _numbered(self, pattern: str) -> Group:
        """The headings that match, with or without a number, in order of that number."""
        numbers = {}
        for position, heading in enumerate(self._plain):
            match = re.fullmatch(rf"(?:{pattern})([0-9]{{0,9}})", heading)
            if match:
                numbers[position] = int(match[1]) if match[1] else 0
        return sorted(numbers, key=lambda position: numbers[position])

    def _find_name_groups(self) -> list[Group]:
        if self._choice.name is not None:
            groups = [self._named_by_user(self._choice.name)]
        else:
            groups = [self._headed(heading) for heading in NAME_HEADINGS]
        return [group for group in groups if group]

    def _find_value_groups(self) -> list[Group]:
        named = self._choice.caption
        if named is not None:
            group = self._named_by_user(named)
            if not group and plain_heading(named):
                group = self._numbered(plain_heading(named))
            return [group] if group else []
        for patterns in self._kind.heading_ranks:
            groups = [self._numbered(pattern) for pattern in patterns]
            if any(groups):
                return [group for group in groups if group]
        return []

    def _refuse_repeats(self, place: str, group: Group) -> None:
        if len(group) > 1:
            first, second = self.headings[group[0]], self.headings[group[1]]
            raise DivcapError(f"{place}: two columns are called {first!r} and {second!r}; keep one")

    def _key_columns(self, names: Group) -> Group:
        """An id that predictions may use in place of the name: COCO's, or one that lost to the names."""
        coco_ids = self._first_present([COCO_ID, "imgid"])
        if coco_ids or not self.name_groups:
            return coco_ids
        best_heading = self.name_groups[0]
        if best_heading != names and self._plain[best_heading[0]] in ID_HEADINGS:
            return best_heading
        return []

    def _time_columns(self, names: Group) -> dict[str, Group]:
        """A prediction's window, or where an AudioCaps clip begins in its video."""
        if self._kind is PREDICTIONS:
            for start, end in (("start", "end"), ("starttime", "endtime")):
                if start in self._plain and end in self._plain:
                    return {"start": self._headed(start), "end": self._headed(end)}
        elif names == self._headed("youtubeid"):
            return {"start": self._headed("starttime")}
        return {}

    def _source_columns(self, taken: Group) -> Group:
        """The columns that may name the recording that a clip was cut from, best first."""
        if self._choice.source is not None:
            return self._named_by_user(self._choice.source)
        return [
            position
            for pattern in SOURCE_HEADING_PATTERNS
            for position, heading in enumerate(self._plain)
            if re.fullmatch(pattern, heading) and position not in taken
        ]

    # What the first rows settle

    def _choose_names(self, samples: Samples) -> Group:
        """The best heading, unless its values name no clips and another column's do."""
        groups = self.name_groups if self._choice.name is not None else self._with_file_columns(samples)
        varied_samples = [samples[group[0]] for group in groups if len(set(samples[group[0]])) > 1]
        for group in groups:
            if not _is_filler(self._plain[group[0]], samples[group[0]], varied_samples):
                return group
        return groups[0] if groups else []

    def _with_file_columns(self, samples: Samples) -> list[Group]:
        """The name groups, and every column that holds file names under any heading, best first."""
        files = [[position] for position, sample in enumerate(samples) if mostly(sample, _is_local_file)]
        # Beside a column of files, a bare id numbers the captions, unless the rows are segments of the files.
        if any(_START_OF_A_SEGMENT.match(heading) for heading in self._plain):
            return self.name_groups + files
        bare_ids = [group for group in self.name_groups if self._plain[group[0]] in BARE_ID_HEADINGS]
        sure_names = [group for group in self.name_groups if group not in bare_ids]
        return sure_names + files + bare_ids

    def _choose_captions(self, place: str, samples: Samples) -> Group:
        offer = self._choice.offer("caption")
        usable = [
            group for group in self.value_groups if _may_be_captions(self._plain[group[0]], samples[group[0]])
        ]
        # A lower rank is not tried: beside `predictions` that are token ids, `caption` is the human one.
        if not usable:
            column = self.value_groups[0][0]
            raise DivcapError(
                f"{place}: the column {self.headings[column]!r} holds values such as "
                f"{samples[column][0][:40]!r}, which are not captions{offer}"
            )
        filled = [group for group in usable if samples[group[0]]]
        best = filled[0] if filled else usable[0]

        rivals = self._rivals_of(best[0], usable, samples)
        if rivals:
            headings = [self.headings[column] for column in [best[0], *rivals]]
            raise DivcapError(f"{place}: the captions could be in any of {name_some(headings)}{offer}")
        return best

    def _rivals_of(self, best: int, usable: list[Group], samples: Samples) -> list[int]:
        """The other columns that could as well be the captions, and that hold other sentences."""
        candidates = {group[0] for group in usable}
        # In a file of predictions, a plain `caption` may be the human one, beside a heading such as `beam_5`.
        if self._kind is PREDICTIONS and re.fullmatch(TEXT_HEADING + r"\d*", self._plain[best]):
            for column, heading in enumerate(self._plain):
                if _SUGGESTS_PREDICTIONS.search(heading):
                    candidates.add(column)
        return [
            column
            for column in sorted(candidates)
            if samples[column] != samples[best] and mostly(samples[column], is_sentence)
        ]


def _sample(rows: Sequence[Sequence[Any]], position: int) -> list[str]:
    texts = []
    for row in rows[:SAMPLED_ROWS]:
        if position >= len(row):
            continue
        for item in items_of(row[position])[:SAMPLED_ROWS]:
            if isinstance(item, str):
                texts.append(item.strip())
            elif item is not None:
                texts.append(excerpt(item))
    return [text for text in texts if text][:SAMPLED_ROWS]


def _is_filler(heading: str, values: list[str], varied_samples: Samples) -> bool:
    """Whether a column has one value in every row, and that value is not the name of the table's one clip.

    `varied_samples` are the values of the other columns that could name the clips.
    """
    if len(set(values)) != 1:
        return False
    if plain_heading(values[0]) in _PLACEHOLDER_NAMES:
        return True
    if names_a_file(values[0]):
        return any(mostly(sample, names_a_file) for sample in varied_samples)
    if heading.endswith("path"):
        return len(varied_samples) > 0
    # A column of numbers may only number the one clip's captions.
    return any(not mostly(sample, str.isdigit) for sample in varied_samples)


def _may_be_captions(heading: str, values: list[str]) -> bool:
    # `tokens` is a whole caption in some systems' files, and a list of its words in others.
    if heading == "tokens" and values:
        return mostly(values, is_sentence)
    return not mostly(values, cannot_be_a_caption)


def _is_local_file(value: str) -> bool:
    return names_a_file(value) and "://" not in value
