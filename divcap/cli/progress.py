"""What `divcap caption -o FILE` has done so far, kept beside FILE until FILE is whole."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from divcap.errors import DivcapError
from divcap.files.atomic import writing
from divcap.files.locking import locked
from divcap.text.captions import Heard

DRAFT = "draft"
"""The output's draft lies with the progress, so that the next run clears what a kill leaves."""
_JOURNAL = "journal"


class CaptionedPart(NamedTuple):
    """The result for a whole clip, or for one window or event of a recording."""

    captions: list[str]
    heard: list[Heard]
    confidence: float | None
    times: tuple[float, float] | None


class Progress:
    """A journal of results, each under a hash of the settings and of its file's state, so that no result
    outlives a change to either. Without a journal, nothing is kept."""

    def __init__(self, settings: str = "", journal: TextIO | None = None) -> None:
        self._settings = hashlib.sha256(settings.encode(errors="replace")).hexdigest()
        self._journal = journal
        self._earlier: dict[str, list[CaptionedPart]] = {}
        if journal is not None:
            self._read(journal)

    def _read(self, journal: TextIO) -> None:
        journal.seek(0)
        for line in journal:
            try:
                key, number, (captions, heard, confidence, times) = json.loads(line)
            except (ValueError, TypeError):  # A kill can leave half a line.
                continue
            parts = self._earlier.setdefault(key, [])
            if number == len(parts):  # A batch that was redone is in the journal twice.
                parts.append(
                    CaptionedPart(captions, heard, confidence, None if times is None else tuple(times))
                )
        journal.write("\n")  # Ends any half line.

    def key(self, path: Path) -> str:
        """The key of a file's results, or "" if the file is gone.

        Call this before reading the file, so that results never pass for those of a later version of it.
        """
        try:
            file = path.stat()
        except OSError:
            return ""
        state = (self._settings, str(path.absolute()), file.st_size, file.st_mtime_ns, file.st_ctime_ns)
        return hashlib.sha256(ascii(state).encode()).hexdigest()[:32]

    def results(self, key: str) -> list[CaptionedPart]:
        """What an earlier run kept: one result for a clip, or one for each window that it finished."""
        return self._earlier.get(key, [])

    def keep(self, key: str, number: int, part: CaptionedPart) -> None:
        if self._journal is not None and key:
            print(json.dumps([key, number, part]), file=self._journal, flush=True)


def unfinished_folder(output: Path) -> Path:
    return output.with_name(f"{output.name[:200]}.unfinished")


@contextmanager
def resumable(output: Path, settings: str) -> Iterator[Progress]:
    """The progress is kept if the block fails or is interrupted, and otherwise removed."""
    folder = unfinished_folder(output)
    with writing(output):
        folder.mkdir(0o700, exist_ok=True)
        for path in folder.iterdir():
            if path.name not in (_JOURNAL, DRAFT) and not path.name.endswith("lock"):
                raise DivcapError(f"{folder}: holds files that are not divcap's progress; move it away")
        with (
            locked(folder / _JOURNAL, wait=False),
            (folder / _JOURNAL).open("a+", encoding="ascii", errors="replace") as journal,
        ):
            yield Progress(settings, journal)
    shutil.rmtree(folder)
