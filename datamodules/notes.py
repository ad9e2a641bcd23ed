"""Caches facts about files, such as their digests, so that the files need not be read again.

A cached fact is called a note. It is valid until its file's size or times change.
"""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.atomic import write_text


def short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _state(path: Path) -> tuple[str, int, int, int]:
    status = path.stat()
    return str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def remembered(cache: Path, question: object, files: Sequence[Path], answer: Callable[[], str]) -> str:
    """The result of `answer()`, cached until any of the files changes. `question` is the key that tells this
    result from others about the same files."""
    note = cache / "notes" / short_hash((question, [_state(path) for path in files]))
    with suppress(OSError, ValueError):
        if found := note.read_text(encoding="ascii"):
            return found
    found = answer()
    with suppress(DivcapError):  # A cache that cannot be written only costs time.
        write_text(note, found)
    return found


class FileNotes:
    """The answers to one question that is asked of each file.

    The files of one folder share a journal, with a line for each answer. Lines are only ever added, so a
    run that is killed keeps what it learnt, and several processes can write at once.
    """

    def __init__(self, cache: Path, question: str) -> None:
        self._folder = cache / "notes"
        self._question = question
        self._journals: dict[str, _Journal] = {}

    def recall(self, path: Path, answer: Callable[[], str]) -> str:
        """The cached answer for the file. If there is none, call `answer()` and cache its result."""
        state = _state(path)
        folder = os.path.dirname(state[0])  # noqa: PTH120 (a Path for each file would double the time)
        if folder not in self._journals:
            name = f"{self._question}-{short_hash(folder)}.jsonl"
            self._journals[folder] = _Journal(self._folder / name)
        journal = self._journals[folder]
        key = short_hash(state)
        if key not in journal.answers:
            journal.add(key, answer())
        return journal.answers[key]


class _Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.answers: dict[str, str] = {}
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A kill can leave half a line.
                    key, answer = json.loads(line)
                    self.answers[key] = answer

    def add(self, key: str, answer: str) -> None:
        self.answers[key] = answer
        # The line break comes first, so that it also ends any half line. A cache that cannot be written
        # only costs time.
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            file.write(b"\n" + json.dumps([key, answer]).encode())
