"""Unpacks a 7z archive into a folder that appears whole or not at all."""

import io
import lzma
import shutil
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

import py7zr
from py7zr.exceptions import ArchiveError, PasswordRequired
from py7zr.py7zr import ArchiveFile

from divcap.errors import DivcapError
from divcap.files.downloading import byte_progress, require_space


class _Watched(io.BufferedReader):
    """Reports the bytes that are read. They show progress even inside one large member."""

    on_read: Callable[[int], object] | None = None

    def read(self, size: int | None = -1, /) -> bytes:
        content = super().read(size)
        if self.on_read:
            self.on_read(len(content))
        return content


def unpack_folder(archive: Path, target: Path) -> None:
    """Make `target` from the archive's one folder, which has the same name. The caller holds its lock."""
    # Always the same name, so that the gigabytes of a killed run are cleared by the next.
    draft = target.with_name(f".{target.name}.unpacking")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        # Given an open file, py7zr works in this thread, where Ctrl-C stops it.
        with _Watched(io.FileIO(archive)) as file, py7zr.SevenZipFile(file) as contents:
            for member in contents.files:
                if not _is_plain_and_inside(member, target.name):
                    raise DivcapError(
                        f"{archive}: {member.filename!r} is not a plain file inside {target.name}/"
                    )
            sizes = [member.uncompressed for member in contents.list() if not member.is_directory]
            if not sizes:
                raise DivcapError(f"{archive}: holds no files")
            require_space(target.parent, sum(sizes), f"unpacking {archive.name}")
            label = f"Unpacking {len(sizes):,} files from {archive.name}"
            with byte_progress(label, archive.stat().st_size) as bar:
                file.on_read = bar.update
                contents.extractall(draft)
        (draft / target.name).rename(target)
    except (ArchiveError, PasswordRequired, lzma.LZMAError, EOFError) as error:
        raise DivcapError(f"{archive}: not a 7z archive, or damaged ({type(error).__name__})") from error
    except OSError as error:
        raise DivcapError(f"{target}: cannot unpack {archive.name}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_plain_and_inside(member: ArchiveFile, folder: str) -> bool:
    if member.is_symlink or member.is_junction or member.is_socket:
        return False
    # Windows' rules are the stricter ones: both kinds of slash, and drive letters.
    parts = PureWindowsPath(member.filename).parts
    if parts == (folder,):
        return member.is_directory
    return parts[:1] == (folder,) and ".." not in parts
