"""Lining predictions up with the clips of a reference table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from divcap.errors import DivcapError, name_some
from divcap.tables.captions import CaptionedClip, split_named
from divcap.tables.names import NameIndex


@dataclass(frozen=True)
class Match:
    captions: dict[str, Sequence[str]]
    """By the references' spelling of each name."""
    missing: list[str]
    unknown: list[str]

    def describe_gaps(self) -> str:
        """Empty when the two tables name the same clips."""
        gaps = []
        if self.missing:
            total = len(self.captions) + len(self.missing)
            gaps.append(
                f"no prediction for {len(self.missing):,} of {total:,} clips ({name_some(self.missing, 3)})"
            )
        if self.unknown:
            total = len(self.captions) + len(self.unknown)
            gaps.append(
                f"no reference for {len(self.unknown):,} of {total:,} clips ({name_some(self.unknown, 3)})"
            )
        return "; ".join(gaps)


def splits_of(clips: Sequence[CaptionedClip]) -> list[str]:
    return list(dict.fromkeys(clip.split for clip in clips if clip.split))


def select_split(clips: Sequence[CaptionedClip], split: str, path: Path) -> list[CaptionedClip]:
    wanted = split_named(split, "--split")
    if chosen := [clip for clip in clips if clip.split == wanted]:
        return chosen
    if present := splits_of(clips):
        raise DivcapError(f"{path}: no clip is in the {wanted} split; it has {', '.join(present)}")
    raise DivcapError(f"{path}: the table names no splits; leave out --split")


def match_predictions(
    predictions: Mapping[str, Sequence[str]], clips: Sequence[CaptionedClip], path: Path
) -> Match:
    """`path` is the predictions' file, for messages."""
    uses = Counter(clip.file_name for clip in clips)
    index = NameIndex(uses)
    spellings: dict[str, str] = {}
    unknown = []
    for name in predictions:
        try:
            found = index.find(name)
        except DivcapError as error:
            raise DivcapError(f"{path}: {error}") from error
        if found is None:
            unknown.append(name)
        elif uses[found] > 1:
            raise DivcapError(
                f"{path}: the references have {name!r} in several splits; choose one with --split"
            )
        elif spellings.setdefault(found, name) != name:
            raise DivcapError(
                f"{path}: {spellings[found]!r} and {name!r} name the same clip; use one spelling"
            )
    captions = {found: predictions[name] for found, name in spellings.items()}
    return Match(captions, [clip.file_name for clip in clips if clip.file_name not in captions], unknown)
