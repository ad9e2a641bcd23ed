"""Finds a library's files, and fingerprints those that are new or have changed."""

import hashlib
import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from divcap.audio.folders import walk_files
from divcap.bars import progress_bar
from divcap.errors import DivcapError, NotSoundError
from divcap.files.suffixes import AUDIO_SUFFIXES
from divcap.library.index import IndexedFile, SoundIndex
from divcap.messages import warn

_FINGERPRINT_LENGTH = 20
_FILES_IN_A_WRITE = 500
_NOT_FOR_A_CELL = re.compile("[\0-\x1f\ud800-\udfff\ufeff]")


@dataclass
class FolderScan:
    sounds: list[IndexedFile] = field(default_factory=list)
    not_sound: list[IndexedFile] = field(default_factory=list)
    unreadable_names: set[str] = field(default_factory=set)
    """The names of the files that are there, but cannot be read."""
    failures: int = 0
    """How many files and folders have been named on standard error as failures."""

    def fail(self, path: Path, error: Exception | str) -> None:
        self.failures += 1
        message = getattr(error, "strerror", None) or str(error)
        warn(message if str(path) in message else f"{path}: {message}")


def fingerprint_of(path: Path) -> str:
    """The start of the SHA-256 of the file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_FINGERPRINT_LENGTH]


def scan_inputs(inputs: Sequence[Path], index: SoundIndex, catalog: Path | None, kind: str) -> FolderScan:
    """`kind` is what the model reads, `audio` or `frames`."""
    scan = FolderScan()
    named = set(inputs)
    known = index.files()
    found: dict[Path, IndexedFile] = {}
    unsaved: list[IndexedFile] = []
    listed = _list_inputs(inputs, catalog, kind, scan)
    for path, (name, absolute) in progress_bar(listed.items(), "Looking for changes", unit="file", delay=1):
        is_meant_as_sound = path in named or kind == "frames" or path.suffix.lower() in AUDIO_SUFFIXES
        try:
            file = _identify(path, absolute, name, known.get(absolute), is_meant_as_sound)
        except (OSError, DivcapError) as error:
            scan.fail(path, error)
            if path.exists():
                scan.unreadable_names.add(name)
            continue
        found[path] = file
        if absolute not in known or file.state != known[absolute].state:
            unsaved.append(file)
        # Fingerprinting a large library takes long enough to be interrupted.
        if len(unsaved) == _FILES_IN_A_WRITE:
            index.put_files(unsaved)
            unsaved.clear()

    sounds = {path: file for path, file in found.items() if file.fingerprint}
    scan.sounds = _with_distinct_names(sounds)
    scan.not_sound = [file for file in found.values() if not file.fingerprint]
    index.put_files(file for file in scan.sounds + scan.not_sound if file != known.get(file.path))
    for given in inputs:
        if given.is_dir() and not any(path.is_relative_to(given) for path in sounds):
            scan.fail(given, f"holds no {'sound' if kind == 'audio' else '.npy'} files")
    return scan


def _list_inputs(
    inputs: Sequence[Path], catalog: Path | None, kind: str, scan: FolderScan
) -> dict[Path, tuple[str, str]]:
    """Each file with its name for the table and its absolute path."""
    listed: dict[Path, tuple[str, str]] = {}
    for given in dict.fromkeys(inputs):
        if not given.is_dir():
            listed.setdefault(given, (_as_text(given.name), str(given.parent.resolve() / given.name)))
            continue
        folder = str(given.resolve())
        depth = len(given.parts)
        for path in walk_files(given, lambda error: scan.fail(Path(error.filename), error)):
            if _belongs_to_catalog(path, catalog) or (kind == "frames" and path.suffix.lower() != ".npy"):
                continue
            inner = path.parts[depth:]
            listed[path] = (_as_text("/".join(inner)), os.path.join(folder, *inner))  # noqa: PTH118 (faster)
    return listed


def _as_text(name: str) -> str:
    """Line breaks and other control characters, and bytes that are not UTF-8, become escapes."""
    return _NOT_FOR_A_CELL.sub(lambda found: ascii(found[0]).strip("'"), name)


def _belongs_to_catalog(path: Path, catalog: Path | None) -> bool:
    """The table, its index and their locks and drafts may lie among the sounds."""
    if catalog is None or catalog.name not in path.name or path.suffix.lower() in AUDIO_SUFFIXES:
        return False
    return path.parent.resolve() == catalog.parent.resolve()


def _identify(
    path: Path, absolute: str, name: str, known: IndexedFile | None, is_meant_as_sound: bool
) -> IndexedFile:
    status = path.stat()  # Before the file is read, so that a change meanwhile counts as one next time.
    state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    if known is not None and known.state == state:
        # A file that was skipped as not sound may now be named on the command line, and must then fail.
        needs_another_look = is_meant_as_sound and not known.fingerprint
        if not needs_another_look:
            return IndexedFile(absolute, name, state, known.fingerprint)
    if not is_meant_as_sound and not _holds_sound(path):
        return IndexedFile(absolute, name, state, "")
    if not stat.S_ISREG(status.st_mode):
        raise NotSoundError(f"{path}: is a pipe or device, not a file")
    return IndexedFile(absolute, name, state, fingerprint_of(path))


def _holds_sound(path: Path) -> bool:
    from divcap.audio.reading import sound_seconds

    try:
        sound_seconds(path)
    except NotSoundError:
        return False
    return True


def _with_distinct_names(sounds: dict[Path, IndexedFile]) -> list[IndexedFile]:
    """If files of two folders share a name, all files are named by their paths as given."""
    names = {file.name for file in sounds.values()}
    if len(names) == len(sounds):
        return list(sounds.values())
    return [file._replace(name=_as_text(path.as_posix())) for path, file in sounds.items()]
