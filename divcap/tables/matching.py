"""Lining predictions up with the clips of a reference table."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os.path import commonprefix
from pathlib import Path

from divcap.errors import DivcapError, name_some
from divcap.tables.captions import CaptionedClip
from divcap.tables.names import match_names
from divcap.tables.predictions import Predictions
from divcap.tables.splits import split_folders, split_named, splits_by_folder


@dataclass(frozen=True)
class Match:
    captions: dict[str, list[str]]
    """By the references' spelling of each name."""
    missing: list[str]
    unknown: list[str]

    def describe_gaps(self) -> str:
        """Empty when the two tables name the same clips."""
        gaps = []
        for lacking, names in (("prediction", self.missing), ("reference", self.unknown)):
            if names:
                total = len(self.captions) + len(names)
                gaps.append(f"no {lacking} for {len(names):,} of {total:,} clips ({name_some(names, 3)})")
        return "; ".join(gaps)

    def describe_prefix(self) -> str:
        """Empty unless the unknown names would match without a prefix that they all have."""
        shared = commonprefix(self.unknown)  # noqa: RUF071 (by character, on purpose)
        for prefix in (shared[:end] for end in range(len(shared), 0, -1) if shared[end - 1] in "_-. "):
            bare = [name.removeprefix(prefix) for name in self.unknown]
            with suppress(DivcapError):
                if len(match_names(bare, self.missing, "")) == len(bare):
                    return f". They would match without the prefix {prefix!r}; the suffix does not matter"
        return ""


def with_named_folders(clips: list[CaptionedClip]) -> list[CaptionedClip]:
    """Without a split column, folders such as `test/` in the names mark the splits."""
    names = [clip.file_name for clip in clips]
    if splits_of(clips) or not (splits := splits_by_folder(names)):
        return clips
    return [
        replace(clip, split=split, written_split=folder)
        for clip, split, folder in zip(clips, splits, split_folders(names), strict=True)
    ]


def splits_of(clips: Sequence[CaptionedClip]) -> list[str]:
    return list(dict.fromkeys(clip.split for clip in clips if clip.split))


def select_split(clips: Sequence[CaptionedClip], split: str, path: Path) -> list[CaptionedClip]:
    wanted = split_named(split, "--split", {clip.written_split for clip in clips})
    if chosen := [clip for clip in clips if clip.split == wanted]:
        return chosen
    if present := splits_of(clips):
        raise DivcapError(f"{path}: no clip is in the {wanted} split; it has {', '.join(present)}")
    raise DivcapError(f"{path}: the table names no splits; leave out --split")


def match_predictions(predictions: Predictions, clips: Sequence[CaptionedClip], path: Path) -> Match:
    """`path` is the predictions' file, for messages."""
    uses = Counter(clip.file_name for clip in clips)
    ids = {clip.key: clip.file_name for clip in clips if clip.key}
    by_id = {name: ids[name] for name in predictions.captions if name in ids}
    # Under an id's heading, ids come before names, since clip 1 need not be `1.wav`.
    names = by_id if predictions.named_by_id else {}
    names = names or match_names(predictions.captions, uses, path) or by_id
    spellings: dict[str, str] = {}
    unknown = []
    for name in predictions.captions:
        found = names.get(name)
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
    captions = {found: predictions.captions[name] for found, name in spellings.items()}
    return Match(captions, [clip.file_name for clip in clips if clip.file_name not in captions], unknown)
