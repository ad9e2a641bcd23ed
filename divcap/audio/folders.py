"""Lists the files in a folder."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NoReturn

from divcap.errors import DivcapError


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Those of `walk_files` that have one of the suffixes. A folder that cannot be listed is an error."""

    def refuse(error: OSError) -> NoReturn:
        raise DivcapError(f"{error.filename}: cannot list the folder: {error.strerror}") from error

    return [path for path in walk_files(folder, refuse) if path.suffix.lower() in suffixes]


def walk_files(folder: Path, on_error: Callable[[OSError], None]) -> list[Path]:
    """Files at any depth, sorted. Hidden folders and macOS's `._` companions are left out.

    `on_error` is called for each folder that cannot be listed.
    """
    files: list[Path] = []
    for place, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        here = Path(place)
        # `os.walk` enters only the folders that are left in this list.
        folders[:] = [name for name in folders if not name.startswith(".") and not _leads_back(here / name)]
        files.extend(here / name for name in names if not name.startswith("._"))
    return sorted(files, key=lambda path: path.parts)  # Comparing the paths themselves is far slower.


def _leads_back(folder: Path) -> bool:
    """Whether this is a link to a folder on the way here, which would be walked for ever."""
    if not os.path.islink(folder):  # noqa: PTH114 (unlike `Path.is_symlink`, it never raises)
        return False
    return any(folder.samefile(parent) for parent in folder.absolute().parents)
