"""Finds the files that a table names, and the splits that their folders stand for."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from divcap.audio.folders import files_under
from divcap.files.suffixes import AUDIO_SUFFIXES
from divcap.messages import tell
from divcap.tables import CaptionedClip, ColumnChoice, read_captions
from divcap.tables.names import match_names
from divcap.tables.splits import splits_by_folder

Located = dict[CaptionedClip, Path | None]
"""A table's clips, each with its file if it has one."""


def locate_audio(
    file_names: Sequence[str], folder: Path, *, suffixes: Collection[str] = AUDIO_SUFFIXES
) -> dict[str, Path]:
    """The file for each name that has one, by the rule of `match_names`."""
    if not folder.is_dir():
        return {}
    files = {path.relative_to(folder).as_posix(): path for path in files_under(folder, suffixes)}
    # A name may also be an absolute path, or have an unusual suffix.
    spelled_out = {}
    for name in file_names:
        # Unlike Path.is_file, this does not raise for a name that is too long.
        if name not in files and os.path.isfile(folder / name) and _has_usable_suffix(name, suffixes):  # noqa: PTH113
            spelled_out[name] = folder / name
    rest = [name for name in file_names if name not in spelled_out]

    # Those files take part in the matching under their own names, so that no vaguer name can claim them.
    taken = {path.absolute() for path in spelled_out.values()}
    names_of_taken = [name for name, path in files.items() if path.absolute() in taken] if taken else []
    matches = match_names(rest + names_of_taken, files, folder)
    return spelled_out | {name: files[matches[name]] for name in rest if name in matches}


def locate_frames(names: Sequence[str], folder: Path) -> dict[str, Path]:
    """The `.npy` file for each name that has one. For `rain.wav` that is `rain.wav.npy`, or else `rain.npy`.
    Any other suffix is treated as `.wav` is."""
    found = locate_audio(names, folder, suffixes={".npy"})
    if all(name in found for name in names):
        return found
    stems = {name: _without_suffix(name) for name in names}
    by_stem = locate_audio(list(stems.values()), folder, suffixes={".npy"})
    for name, stem in stems.items():
        if name not in found and stem in by_stem:
            found[name] = by_stem[stem]
    return found


def _without_suffix(name: str) -> str:
    stem, _, _ = name.rpartition(".")
    return stem if stem else name


def read_located(
    table: Path, folders: Sequence[Path], choice: ColumnChoice | None = None, *, frames: bool = False
) -> Located:
    """A table's clips, with their files in the first of `folders` that has any of them.

    `choice` is given for a table of the user's own, whose columns may have been misread.
    """
    rows = read_captions(table, ColumnChoice() if choice is None else choice)
    locate = locate_frames if frames else locate_audio
    for folder in folders:
        files = locate([row.file_name for row in rows], folder)
        if files:
            return {row: files.get(row.file_name) for row in rows}
    if choice:
        tell(f"{table}: none of its names is a file's. Check the folder{choice.offer('name', instead=True)}")
    return dict.fromkeys(rows)


def with_folder_splits(clips: Located) -> Located | None:
    """Give each clip the split that its folder stands for, such as `train/`. The folders in the table's file
    names are tried first, and then the folders that the files really lie in.

    None if the table marks splits itself, or the folders are not splits.
    """
    if any(clip.split for clip in clips):
        return None
    marked = list(clips)
    splits = splits_by_folder([clip.file_name for clip in marked])
    if not splits:
        paths = {clip: os.path.abspath(path) for clip, path in clips.items() if path}  # noqa: PTH100
        marked = list(paths)
        splits = splits_by_folder(list(paths.values()))
    if not splits:
        return None
    split_of = dict(zip(marked, splits, strict=True))
    return {replace(clip, split=split_of.get(clip, "train")): path for clip, path in clips.items()}


def _has_usable_suffix(name: str, suffixes: Collection[str]) -> bool:
    """Audio is recognised by its content, so any suffix may hold it. Other inputs need their own."""
    return suffixes is AUDIO_SUFFIXES or Path(name).suffix.lower() in suffixes
