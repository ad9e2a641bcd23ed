"""Lining predictions up with the clips of a reference table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix
from pathlib import Path

from divcap.errors import DivcapError, name_some
from divcap.messages import warn
from divcap.tables.captions import CaptionedClip, read_captions
from divcap.tables.columns import ColumnChoice, split_caption_number
from divcap.tables.names import match_names
from divcap.tables.predictions import PredictionTable, read_prediction_table
from divcap.tables.splits import split_folders, split_named, splits_by_folder


@dataclass(frozen=True)
class MatchedPredictions:
    captions: dict[str, list[str]]
    """By the references' spelling of each name."""
    missing: list[str]
    """The references' names that have no prediction."""
    unknown: list[str]
    """The predictions' names that have no reference."""

    def describe_gaps(self) -> str:
        """Empty when the two tables name the same clips."""
        gaps = []
        for lacking, names in (("prediction", self.missing), ("reference", self.unknown)):
            if names:
                total = len(self.captions) + len(names)
                gaps.append(f"no {lacking} for {len(names):,} of {total:,} clips ({name_some(names, 3)})")
        return "; ".join(gaps)

    def describe_near_miss(self) -> str:
        """The end of a message, if the unknown names would match after one change to them all."""
        shared = commonprefix(self.unknown)  # noqa: RUF071 (by character, on purpose)
        prefixes = [shared[:end] for end in range(len(shared), 0, -1) if shared[end - 1] in "_-. "]
        for prefix in prefixes:
            if _all_match([name.removeprefix(prefix) for name in self.unknown], self.missing):
                return f". They would match without the prefix {prefix!r}; the suffix does not matter"
        if _all_match(_without_numbers(self.unknown), _without_numbers(self.missing)):
            return (
                ". They would match without the numbers after '#'. If those number a clip's captions, "
                "remove them or count from #0"
            )
        return ""


def _without_numbers(names: list[str]) -> list[str]:
    return [split_caption_number(name)[0] for name in names]


def _all_match(names: list[str], known: list[str]) -> bool:
    try:
        return match_names(names, known, "").keys() == set(names)
    except DivcapError:
        return False


def with_named_folders(clips: list[CaptionedClip]) -> list[CaptionedClip]:
    """Without a split column, folders such as `test/` in the names mark the splits."""
    if splits_of(clips):
        return clips
    names = [clip.file_name for clip in clips]
    splits = splits_by_folder(names)
    if splits is None:
        return clips
    return [
        replace(clip, split=split, written_split=folder)
        for clip, split, folder in zip(clips, splits, split_folders(names), strict=True)
    ]


def splits_of(clips: Sequence[CaptionedClip]) -> list[str]:
    return list(dict.fromkeys(clip.split for clip in clips if clip.split))


def select_split(clips: Sequence[CaptionedClip], split: str, path: Path) -> list[CaptionedClip]:
    wanted = split_named(split, "--split", {clip.written_split for clip in clips})
    chosen = [clip for clip in clips if clip.split == wanted]
    if chosen:
        return chosen
    present = splits_of(clips)
    if present:
        raise DivcapError(f"{path}: no clip is in the {wanted} split; it has {', '.join(present)}")
    raise DivcapError(f"{path}: the table names no splits; leave out --split")


def match_predictions(
    predictions: PredictionTable, clips: Sequence[CaptionedClip], path: Path
) -> MatchedPredictions:
    """`path` is the predictions' file, for messages."""
    reference_names = _reference_names(predictions, clips, path)
    uses = Counter(clip.file_name for clip in clips)
    predicted_names: dict[str, str] = {}
    for name, reference_name in reference_names.items():
        if uses[reference_name] > 1:
            raise DivcapError(
                f"{path}: the references have {name!r} in several splits; choose one with --split"
            )
        if reference_name in predicted_names:
            earlier = predicted_names[reference_name]
            raise DivcapError(f"{path}: {earlier!r} and {name!r} name the same clip; use one spelling")
        predicted_names[reference_name] = name
    return MatchedPredictions(
        captions={clip: predictions.captions[name] for clip, name in predicted_names.items()},
        missing=[clip.file_name for clip in clips if clip.file_name not in predicted_names],
        unknown=[name for name in predictions.captions if name not in reference_names],
    )


def _reference_names(
    predictions: PredictionTable, clips: Sequence[CaptionedClip], path: Path
) -> dict[str, str]:
    """The references' name for each of the predictions' names that has one."""
    names_by_id = {clip.key: clip.file_name for clip in clips if clip.key}
    by_id = {name: names_by_id[name] for name in predictions.captions if name in names_by_id}
    # Under an id's heading, ids come before names, since clip 1 need not be `1.wav`.
    if by_id and predictions.is_named_by_id:
        return by_id
    by_name = match_names(predictions.captions, [clip.file_name for clip in clips], path)
    return by_name if by_name else by_id


def read_references(table: Path, choice: ColumnChoice, split: str | None) -> list[CaptionedClip]:
    clips = with_named_folders(read_captions(table, choice))
    return clips if split is None else select_split(clips, split, table)


def read_whole_predictions(path: Path, choice: ColumnChoice) -> PredictionTable:
    predictions = read_prediction_table(path, choice)
    if predictions.joined:
        warn(f"{path}: joined the time windows of {name_some(predictions.joined)}, in order of time")
    return predictions


def line_up(
    files: Sequence[tuple[Path, ColumnChoice]], clips: Sequence[CaptionedClip], table: Path, *, overlap: bool
) -> tuple[list[CaptionedClip], list[list[list[str]]]]:
    """The clips to score, in the order of their `table`, and each file's captions for them."""
    shared = list(clips)
    matches = []
    for number, (path, choice) in enumerate(files):
        match = match_predictions(read_whole_predictions(path, choice), clips, path)
        matches.append(match)
        gaps = match.describe_gaps()
        if not gaps:
            continue
        if not match.captions:
            remedy = match.describe_near_miss()
            if not remedy:
                remedy = choice.offer("name")
            raise DivcapError(f"{path}: no file name is also in {table}: {gaps}{remedy}")
        if not overlap:
            raise DivcapError(f"{path}: does not match {table}: {gaps}. {_remedy_for_gaps(clips)}")
        warn(f"{path}: left out: {gaps}")
        shared = [clip for clip in shared if clip.file_name in match.captions]
        if not shared:
            earlier = " and ".join(str(earlier_path) for earlier_path, _ in files[:number])
            raise DivcapError(f"{path}: has no clip in common with {earlier}")

    systems = []
    for match in matches:
        systems.append([match.captions[clip.file_name] for clip in shared])
    return shared, systems


def _remedy_for_gaps(clips: Sequence[CaptionedClip]) -> str:
    splits = splits_of(clips)
    if len(splits) > 1:
        return f"Choose one of {', '.join(splits)} with --split, or pass --overlap to score the clips in both"
    return "Pass --overlap to score the clips in both"
