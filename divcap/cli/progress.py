"""What `divcap caption -o FILE` has done so far, kept beside FILE until FILE is whole."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from divcap.errors import DivcapError
from divcap.files.atomic import writing
from divcap.files.locking import locked

DRAFT = "draft"
"""The output's draft lies with the progress, so that the next run clears what a kill leaves."""


class Progress:
    """Results under a hash of the options and of their file's state, so that none outlives a change."""

    def __init__(self, options: str = "", journal: TextIO | None = None) -> None:
        self._options, self._journal = hashlib.sha256(options.encode(errors="replace")).hexdigest(), journal
        self._earlier: dict[str, list[Any]] = {}
        if journal is None:
            return
        journal.seek(0)
        for line in journal:
            with suppress(ValueError, TypeError):  # A kill can leave half a line.
                key, number, result = json.loads(line)
                if number == len(self._earlier.setdefault(key, [])):
                    self._earlier[key].append(result)
        journal.write("\n")

    def key(self, path: Path) -> str:
        """Taken before the file is read, so that a change meanwhile counts as one."""
        with suppress(OSError):
            file = path.stat()
            state = (self._options, str(path.absolute()), file.st_size, file.st_mtime_ns, file.st_ctime_ns)
            return hashlib.sha256(ascii(state).encode()).hexdigest()[:32]
        return ""

    def results(self, key: str) -> list[Any]:
        """One for a clip, or one for each window done."""
        return self._earlier.get(key, [])

    def keep(self, key: str, number: int, result: Any) -> None:
        if self._journal is not None and key:
            print(json.dumps([key, number, result]), file=self._journal, flush=True)


def unfinished_folder(output: Path) -> Path:
    return output.with_name(f"{output.name[:200]}.unfinished")


@contextmanager
def resumable(output: Path, options: str) -> Iterator[Progress]:
    """The progress is kept if the block is interrupted, and otherwise removed."""
    folder = unfinished_folder(output)
    with writing(output):
        folder.mkdir(0o700, exist_ok=True)
        if any(path.name not in ("journal", DRAFT) and not path.match("*lock") for path in folder.iterdir()):
            raise DivcapError(f"{folder}: holds files that are not divcap's progress; move it away")
        with (
            locked(folder / "journal", wait=False),
            (folder / "journal").open("a+", encoding="ascii", errors="replace") as journal,
        ):
            yield Progress(options, journal)
    shutil.rmtree(folder)
