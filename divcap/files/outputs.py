"""A file that the user asks a command to write. It replaces only that command's own, unedited output.

Subtitles and tables have no room for a mark that says who wrote them, and a mark would not show an edit. So
the hash of every output is noted in the user's cache, and a file is divcap's if its hash is there.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.atomic import atomic_file
from divcap.files.sources import user_cache

FORCE_HELP = "replace a file even if this command reads it, or did not write it"


def written_folder() -> Path:
    """Holds the notes of what was written."""
    return user_cache() / "written"


@dataclass(frozen=True)
class Output:
    path: Path
    command: str
    force: bool = False

    def check(self, reads: Iterable[Path] = ()) -> None:
        """Refuse if writing would lose anything. `reads` are the command's inputs.

        Writing checks again. A command that works for long calls this first, to fail early.
        """
        if not self.path.exists():
            return
        if not self.path.is_file():
            raise DivcapError(f"{self.path}: cannot write: it is a folder, pipe or device")
        if self.force:
            return
        if any(self._is_same_file(each) for each in reads):
            raise self._refusal("reads this file")
        is_empty = self.path.stat().st_size == 0
        if not is_empty and not self._is_own():
            raise self._refusal("has no record of writing this file as it now is")

    def write_text(self, text: str) -> None:
        self.write_bytes(text.encode("utf-8"))

    def write_bytes(self, content: bytes | memoryview) -> None:
        with self.drafting() as draft:
            draft.write_bytes(content)

    @contextmanager
    def drafting(self, draft: Path | None = None) -> Iterator[Path]:
        """Yield a draft with the file's suffix, which replaces the file if the block succeeds."""
        self.check()
        with atomic_file(self.path, draft) as draft:
            yield draft
            # The note comes first, so that a kill never leaves an output that divcap does not recognise.
            self._remember(draft)
            # The user may have edited the old file while the block ran.
            self.check()

    def _refusal(self, cause: str) -> DivcapError:
        return DivcapError(
            f"{self.path}: not replaced, because `divcap {self.command}` {cause}. "
            "Name another file, or give that command --force"
        )

    def _is_same_file(self, other: Path) -> bool:
        try:
            return self.path.samefile(other)
        except OSError:
            return False

    def _is_own(self) -> bool:
        try:
            return self._note_of(self.path).exists()
        except OSError:
            return False

    def _remember(self, written: Path) -> None:
        # If the cache cannot be written, the only cost is that the next run asks for --force.
        with suppress(OSError):
            written_folder().mkdir(0o700, parents=True, exist_ok=True)
            self._note_of(written).touch()

    def _note_of(self, path: Path) -> Path:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return written_folder() / f"{self.command}-{digest}"


def require_none_in(folder: Path, *patterns: str) -> None:
    """Refuse a folder that a command is using for the first time, if it holds files of the names that the
    command would write."""
    for pattern in patterns:
        existing = next(folder.glob(pattern), None)
        if existing is not None:
            raise DivcapError(
                f"{existing}: divcap did not write this file, and could replace it. Name another folder"
            )
