"""Lists the sound files in a folder."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NoReturn

from divcap.errors import DivcapError


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files at any depth, sorted. Hidden folders and macOS's `._` companions are left out."""

    def refuse(error: OSError) -> NoReturn:
        raise DivcapError(f"{error.filename}: cannot list the folder: {error.strerror}") from error

    files: list[Path] = []
    for place, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(place)
        folders[:] = [name for name in folders if not name.startswith(".") and not _leads_back(here / name)]
        wanted = (here / name for name in names if not name.startswith("._"))
        files += (path for path in wanted if path.suffix.lower() in suffixes)
    return sorted(files, key=lambda path: path.parts)  # Comparing the paths themselves is far slower.


def _leads_back(folder: Path) -> bool:
    """Whether this is a link to a folder on the way here, which would be walked for ever."""
    return folder.is_symlink() and any(map(folder.samefile, folder.absolute().parents))
