"""A file that the user asks a command to write. It replaces only that command's own, unedited output."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.sources import user_cache

FORCE_HELP = "replace a file even if this command reads it, or did not write it"


def written_folder() -> Path:
    """Holds the notes of what was written. Subtitles and tables have no room for a mark of their own."""
    return user_cache() / "written"


@dataclass(frozen=True)
class Output:
    path: Path
    command: str
    force: bool = False
    mark: bytes | None = None
    """For a format that has room: what every such output has near its start."""

    def check(self, reads: Iterable[Path] = ()) -> None:
        """Refuse if writing would lose anything. `reads` are the command's inputs."""
        if not self.path.exists():
            return
        if not self.path.is_file():
            raise DivcapError(f"{self.path}: cannot write: it is a folder, pipe or device")
        if self.force:
            return
        if any(map(self._is_same_file, reads)):
            cause = "reads this file"
        elif self.path.stat().st_size and not self._is_own():
            cause = "has no record of writing this file as it now is"
        else:
            return
        raise DivcapError(
            f"{self.path}: not replaced, because `divcap {self.command}` {cause}. "
            "Name another file, or give that command --force"
        )

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """The block writes the file. Long work should also `check` before it starts."""
        self.check()
        yield
        # Without a cache there is no note, which only makes the next run ask for --force.
        with suppress(OSError):
            if not self.mark:
                written_folder().mkdir(0o700, parents=True, exist_ok=True)
                self._note().touch()

    def _is_same_file(self, other: Path) -> bool:
        with suppress(OSError):
            return self.path.samefile(other)
        return False

    def _is_own(self) -> bool:
        with suppress(OSError):
            if not self.mark:
                return self._note().exists()
            with self.path.open("rb") as file:
                return self.mark in file.read(4096)
        return False

    def _note(self) -> Path:
        with self.path.open("rb") as file:
            return written_folder() / f"{self.command}-{hashlib.file_digest(file, 'sha256').hexdigest()}"


def require_none_in(folder: Path, *patterns: str) -> None:
    """For a folder that a command is using for the first time, and would write such files in."""
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        raise DivcapError(
            f"{path}: divcap did not write this file, and could replace it. Name another folder"
        )
