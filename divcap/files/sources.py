"""A published file with a pinned checksum, from its home or from a mirror."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_cache_path

from divcap.errors import DivcapError
from divcap.files.atomic import atomic_file
from divcap.files.downloading import DownloadError, download, require_space, show_bytes, verify


@dataclass(frozen=True)
class Source:
    home: str
    """The address of the folder that holds the file."""
    name: str
    size: int
    """In bytes."""
    checksum: str
    """The algorithm and the digest, as in "md5:…"."""
    size_is_estimate: bool = False

    @property
    def exact_size(self) -> int | None:
        return None if self.size_is_estimate else self.size


def user_cache() -> Path:
    if os.environ.get("DIVCAP_CACHE"):
        return Path(os.environ["DIVCAP_CACHE"]).expanduser()
    return user_cache_path("divcap")


def absent(sources: Sequence[Source], folder: Path) -> list[Source]:
    return [source for source in sources if not (folder / source.name).is_file()]


def locate(source: Source, folder: Path, mirror: str | None) -> Path | str:
    """A copy on this machine, or else an address."""
    if (folder / source.name).is_file():
        return folder / source.name
    home = source.home
    if mirror:
        home = mirror
    elif os.environ.get("DIVCAP_MIRROR"):
        home = os.environ["DIVCAP_MIRROR"]
    if home.lower().startswith(("http://", "https://")):
        return f"{home.rstrip('/')}/{quote(source.name)}"
    if home.startswith("file://"):
        from urllib.request import url2pathname

        home = url2pathname(home.removeprefix("file://"))
    return Path(home).expanduser() / source.name


def verify_copy(path: Path, source: Source) -> None:
    if not path.is_file():
        raise DownloadError(f"{path}: not found in the mirror")
    verify(path, checksum=source.checksum, size=source.exact_size)


def fetch(source: Source, folder: Path, mirror: str | None) -> Path:
    """Make sure that `folder` has an intact copy, and return its path."""
    origin = locate(source, folder, mirror)
    target = folder / source.name
    if isinstance(origin, str):
        download(origin, target, checksum=source.checksum, size=source.exact_size)
        return target
    verify_copy(origin, source)
    if origin != target:
        require_space(folder, source.size, source.name)
        with atomic_file(target) as draft:
            shutil.copyfile(origin, draft)
    return target


def fetch_absent(sources: Sequence[Source], folder: Path, mirror: str | None) -> None:
    with advising(folder, lambda: list(sources)):
        for source in absent(sources, folder):
            fetch(source, folder, mirror)


@contextmanager
def advising(folder: Path, needed: Callable[[], list[Source]]) -> Iterator[None]:
    """If a download in the block fails, add to its message the files that the user can fetch by hand."""
    try:
        yield
    except DownloadError as error:
        files = ""
        for source in absent(needed(), folder):
            files += f"\n  {source.home}/{source.name} ({show_bytes(source.size)})"
        raise DivcapError(
            f"{error}\nPut these files in {folder}, or name a folder or address that has them in "
            f"DIVCAP_MIRROR, and run the command again:{files}"
        ) from error
