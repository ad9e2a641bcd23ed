"""Files and folders that appear whole or not at all."""

import json
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from divcap.errors import DivcapError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes the folder that holds `path`, and names `path` in any failure of the block to write."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise DivcapError(f"{path}: cannot write: {error.strerror or error}") from error


def put_in_place(draft: Path, path: Path) -> None:
    """Replace `path` with a finished file or folder, which takes over its permissions."""
    if draft.is_file():
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
    if path.exists():
        _copy_permissions(path.stat(), draft)
    previous = _hidden_beside(path)
    if draft.is_dir() and path.is_dir():  # A folder cannot be renamed over one that holds files.
        path.rename(previous)
    try:
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            previous.rename(path)  # Puts the old folder back, if one was moved aside.
        raise
    shutil.rmtree(previous, ignore_errors=True)


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    """The mode, and the owner and group as far as the system allows."""
    if hasattr(os, "chown"):
        # One at a time, because a user who may not change the owner may still change the group.
        unchanged = -1
        with suppress(OSError):
            os.chown(draft, unchanged, old.st_gid)
        with suppress(OSError):
            os.chown(draft, old.st_uid, unchanged)
    # A file system without modes, such as FAT, refuses to set one.
    if draft.stat().st_mode != old.st_mode:
        draft.chmod(stat.S_IMODE(old.st_mode))


def _hidden_beside(path: Path) -> Path:
    """A new name in the same folder, shortened so that it stays within a file system's limit."""
    return path.parent / f".{path.stem[:40]}.{uuid.uuid4().hex[:8]}.partial{path.suffix[:16]}"


@contextmanager
def atomic_file(path: Path, draft: Path | None = None) -> Iterator[Path]:
    """Yield the path of a draft, which replaces `path` if the block succeeds.

    Unless `draft` names another place, it is a hidden file beside `path`, with the same suffix.
    """
    target = path
    if os.path.islink(path):  # noqa: PTH114 (unlike `Path.is_symlink`, it never raises)
        target = Path(os.path.realpath(path))  # The link stays, and the file that it leads to is replaced.
    if draft is None:
        draft = _hidden_beside(target)
    with writing(path):
        if path.exists() and not path.is_file():
            raise OSError("it is not a regular file")
        try:
            if path.exists():
                draft.touch(0o600)  # The old file may be private.
            yield draft
            put_in_place(draft, target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty draft folder, which replaces `path` if the block succeeds."""
    draft = _hidden_beside(path)
    with writing(path):
        if path.exists() and not path.is_dir():
            raise OSError("it is not a folder")
        try:
            draft.mkdir()
            yield draft
            put_in_place(draft, path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic_file(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8"))


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")
