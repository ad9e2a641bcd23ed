"""What identifies a list of clips: their names, captions and inputs, but not where the files lie."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from datamodules.clips import Clip
from divcap.errors import DivcapError
from divcap.files.atomic import write_text


def _digest(clips: Sequence[Clip], identify: Callable[[Path], object]) -> str:
    digest = hashlib.sha256()
    for clip in clips:
        source = identify(clip.source) if isinstance(clip.source, Path) else clip.source
        digest.update(json.dumps([clip.file_name, clip.captions, source]).encode())
    return digest.hexdigest()


def file_state(path: Path) -> object:
    status = path.stat()
    return str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def state_note(clips: Sequence[Clip], cache: Path, purpose: str) -> Path:
    """A place to remember something about these clips for as long as no file of theirs is touched."""
    return cache / "digests" / f"{purpose}-{_digest(clips, file_state)[:32]}"


def fingerprint(clips: Sequence[Clip], cache: Path | None = None) -> str:
    """Every byte counts. `cache` saves reading gigabytes at every start."""
    has_files = any(isinstance(clip.source, Path) for clip in clips)
    note = state_note(clips, cache, "clips") if cache and has_files else None
    if note:
        with suppress(OSError, ValueError):
            return note.read_text(encoding="ascii")
    found = f"{len(clips)} clips, sha256 {_digest(clips, file_hash)[:12]}"
    if note:
        with suppress(DivcapError):  # A cache that cannot be written only costs time.
            write_text(note, found)
    return found
