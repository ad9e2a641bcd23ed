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
    # Absolute paths and unusual suffixes. Unlike Path.is_file, this accepts a name that is too long.
    found = {
        name: folder / name
        for name in file_names
        if name not in files and os.path.isfile(folder / name) and _has_usable_suffix(name, suffixes)  # noqa: PTH113
    }
    # A file that one name spells out is not there for a vaguer name to take.
    taken = {path.absolute() for path in found.values()}
    claims = [name for name, path in files.items() if path.absolute() in taken] if taken else []
    rest = [name for name in file_names if name not in found]
    matches = match_names([*rest, *claims], files, folder)
    return found | {name: files[matches[name]] for name in rest if name in matches}


def locate_frames(names: Sequence[str], folder: Path) -> dict[str, Path]:
    """`rain.wav` has its frames in `rain.wav.npy` or `rain.npy`, whatever its own suffix."""
    found = locate_audio(names, folder, suffixes={".npy"})
    if all(name in found for name in names):
        return found
    stems = {name: name.rpartition(".")[0] or name for name in names}
    by_stem = locate_audio(list(stems.values()), folder, suffixes={".npy"})
    return {name: path for name in names if (path := found.get(name) or by_stem.get(stems[name]))}


def read_located(
    table: Path, folders: Sequence[Path], choice: ColumnChoice | None = None, *, frames: bool = False
) -> Located:
    """With the files of the first folder that has any. `choice` is for a table of the user's own."""
    rows = read_captions(table, choice or ColumnChoice())
    for folder in folders:
        if files := (locate_frames if frames else locate_audio)([row.file_name for row in rows], folder):
            return {row: files.get(row.file_name) for row in rows}
    if choice:
        tell(f"{table}: none of its names is a file's. Check the folder{choice.offer('name', instead=True)}")
    return dict.fromkeys(rows)


def with_folder_splits(clips: Located) -> Located | None:
    """The clips marked by the folders in their names, or else by those that their files lie in.

    None if the table marks splits itself, or the folders are not splits.
    """
    if any(clip.split for clip in clips):
        return None
    present = [clip for clip, path in clips.items() if path]
    if splits := splits_by_folder([clip.file_name for clip in clips]):
        marked = dict(zip(clips, splits, strict=True))
    elif splits := splits_by_folder([os.path.abspath(clips[clip] or "") for clip in present]):  # noqa: PTH100
        marked = dict(zip(present, splits, strict=True))
    else:
        return None
    return {replace(clip, split=marked.get(clip, "train")): path for clip, path in clips.items()}


def _has_usable_suffix(name: str, suffixes: Collection[str]) -> bool:
    """Audio is recognised by its content, so any suffix may hold it. Other inputs need their own."""
    return suffixes is AUDIO_SUFFIXES or Path(name).suffix.lower() in suffixes
