"""Lining predictions up with the clips of a reference table."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os.path import commonprefix
from pathlib import Path

from divcap.errors import DivcapError, name_some
from divcap.messages import warn
from divcap.tables.captions import CaptionedClip, read_captions
from divcap.tables.columns import ColumnChoice
from divcap.tables.names import match_names
from divcap.tables.predictions import Predictions, read_prediction_table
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


def read_references(table: Path, choice: ColumnChoice, split: str | None) -> list[CaptionedClip]:
    clips = with_named_folders(read_captions(table, choice))
    return clips if split is None else select_split(clips, split, table)


def read_whole_predictions(path: Path, choice: ColumnChoice) -> Predictions:
    predictions = read_prediction_table(path, choice)
    if predictions.joined:
        warn(f"{path}: joined the time windows of {name_some(predictions.joined)}, in order of time")
    return predictions


def line_up(
    files: Sequence[tuple[Path, ColumnChoice]], clips: Sequence[CaptionedClip], table: Path, *, overlap: bool
) -> tuple[list[CaptionedClip], list[list[list[str]]]]:
    """The clips to score, in the order of their `table`, and each file's captions for them."""
    shared, matches = list(clips), []
    for path, choice in files:
        matches.append(match := match_predictions(read_whole_predictions(path, choice), clips, path))
        if not (gaps := match.describe_gaps()):
            continue
        if not match.captions:
            remedy = match.describe_prefix() or choice.offer("name")
            raise DivcapError(f"{path}: no file name is also in {table}: {gaps}{remedy}")
        if not overlap:
            splits = splits_of(clips)
            choose = f"Choose one of {', '.join(splits)} with --split, or pass" if len(splits) > 1 else "Pass"
            raise DivcapError(
                f"{path}: does not match {table}: {gaps}. {choose} --overlap to score the clips in both"
            )
        warn(f"{path}: left out: {gaps}")
        if not (shared := [clip for clip in shared if clip.file_name in match.captions]):
            earlier = " and ".join(str(each) for each, _ in files[: len(matches) - 1])
            raise DivcapError(f"{path}: has no clip in common with {earlier}")
    return shared, [[match.captions[clip.file_name] for clip in shared] for match in matches]
