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


def _draft_beside(path: Path) -> Path:
    return path.parent / f".{path.stem[:40]}.{uuid.uuid4().hex[:8]}.partial{path.suffix[:16]}"


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise DivcapError(f"{path}: cannot write: {error.strerror or error}") from error


def keep_permissions(old: Path, draft: Path) -> None:
    """Give a draft the mode of what it will replace, and its owner and group as far as the system allows."""
    try:
        status = old.stat()
    except FileNotFoundError:
        return
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    # A file system without modes, such as FAT, refuses to set one.
    if draft.stat().st_mode != status.st_mode:
        draft.chmod(stat.S_IMODE(status.st_mode))


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a draft path with the same suffix, which replaces `path` if the block succeeds."""
    target = Path(os.path.realpath(path)) if os.path.islink(path) else path  # noqa: PTH114 (it never raises)
    draft = _draft_beside(target)
    try:
        with _naming_failures(path):
            if path.exists() and not path.is_file():
                raise OSError("it is not a regular file")
            if path.exists():
                draft.touch(0o600)  # The old file may be private.
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            keep_permissions(target, draft)
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty draft folder, which replaces `path` if the block succeeds."""
    draft, previous = _draft_beside(path), _draft_beside(path)
    try:
        with _naming_failures(path):
            if path.exists() and not path.is_dir():
                raise OSError("it is not a folder")
            draft.mkdir()
            yield draft
            if path.exists():
                keep_permissions(path, draft)
                path.rename(previous)
            try:
                draft.rename(path)
            except BaseException:
                with suppress(OSError):
                    previous.rename(path)
                raise
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic_file(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8"))


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")
