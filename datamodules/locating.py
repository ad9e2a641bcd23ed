"""Finds the files that a table names."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from divcap.audio.folders import files_under
from divcap.audio.reading import AUDIO_SUFFIXES
from divcap.errors import DivcapError, name_some
from divcap.tables import NameIndex

# AudioCaps names a clip by its YouTube id. Download scripts add a Y, and the start and end times.
_YOUTUBE_ID = r"[\w-]{10}[AEIMQUYcgkosw048]"
_DOWNLOADED = re.compile(rf"Y?({_YOUTUBE_ID})(?:_\d+(?:\.\d+)?){{0,2}}")


def locate_audio(
    file_names: Sequence[str], folder: Path, *, suffixes: Collection[str] = AUDIO_SUFFIXES
) -> dict[str, Path]:
    """The file for each name that has one.

    A name is tried as a path under `folder`, then as the name of a file at any depth, then without the
    file's suffix, and last as a YouTube id. At each step the exact spelling comes before tidied ones.
    """
    if not folder.is_dir():
        return {}
    files = [path.relative_to(folder) for path in files_under(folder, suffixes)]
    forms = [
        _Form([(file.as_posix(), file) for file in files]),
        _Form([(file.name, file) for file in files]),
        _Form([(file.with_suffix("").as_posix(), file) for file in files]),
        _Form([(file.stem, file) for file in files]),
    ]
    # An ordinary name can pass for an id, but hardly every name of a table.
    if all(re.fullmatch(_YOUTUBE_ID, _without_suffix(name)) for name in file_names):
        ids = [(match[1], file) for file in files if (match := _DOWNLOADED.fullmatch(file.stem))]
        forms.append(_Form(ids + [(name + file.suffix, file) for name, file in ids]))
    found = {}
    for name in dict.fromkeys(file_names):
        matches = next(filter(None, (form.find(name, folder) for form in forms)), [])
        if len(matches) > 1:
            raise DivcapError(f"{folder}: {name!r} could mean any of {name_some(matches)}; name one in full")
        if matches:
            found[name] = folder / matches[0]
        # Absolute paths and unusual suffixes. Unlike Path.is_file, this accepts a name that is too long.
        elif os.path.isfile(folder / name) and _has_usable_suffix(name, suffixes):  # noqa: PTH113
            found[name] = folder / name
    return found


class _Form:
    """The files of a folder under one way of naming them."""

    def __init__(self, named_files: Sequence[tuple[str, Path]]) -> None:
        self._files = defaultdict(list)
        for name, file in named_files:
            self._files[name].append(file)
        self._names = NameIndex(self._files)

    def find(self, name: str, folder: Path) -> list[Path]:
        try:
            known = self._names.find(name)
        except DivcapError as error:
            raise DivcapError(f"{folder}: {error}") from error
        return [] if known is None else self._files[known]


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0] or name


def _has_usable_suffix(name: str, suffixes: Collection[str]) -> bool:
    """Audio is recognised by its content, so any suffix may hold it. Other inputs need their own."""
    return suffixes is AUDIO_SUFFIXES or Path(name).suffix.lower() in suffixes
