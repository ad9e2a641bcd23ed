"""Downloads that resume, retry and are checked before they take their name."""

import hashlib
import shutil
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tqdm import tqdm

from divcap import __version__
from divcap.errors import DivcapError
from divcap.files.atomic import put_in_place, writing
from divcap.files.locking import locked

if TYPE_CHECKING:
    import requests

CONNECT_SECONDS = 10.0
STALL_SECONDS = 120.0
"""Zenodo often takes more than half a minute to begin its answer."""
FIRST_PAUSE_SECONDS = 1.0
ATTEMPTS = 6
"""Failures in a row that end a download. A transfer that gains ground starts the count again."""
ATTEMPTS_TO_CONNECT = 3
"""Fewer, for a host that has never been reached: that means no network, and waiting would not help."""
LONGEST_PAUSE_SECONDS = 600
"""A server that asks for a longer wait ends the download."""
LOG_SECONDS = 30

_CHUNK_BYTES = 1 << 16


class DownloadError(DivcapError):
    """The source is at fault, so a copy from elsewhere would help."""


class _InterruptedError(Exception):
    """A failure that another attempt may mend."""

    def __init__(self, cause: str, pause: float = 0) -> None:
        super().__init__(cause)
        self.pause = pause


def download(url: str, target: Path, *, checksum: str | None, size: int | None) -> None:
    """Fetch `url` to `target`, unless that exists. `checksum` is "md5:…", "sha1:…" or "sha256:…"."""
    # Checking a file that is there takes no lock, so that it may lie on a read-only disk.
    with nullcontext() if target.is_file() else locked(target):
        if target.is_file():
            return verify(target, checksum=checksum, size=size)
        partial = partial_path(target)
        if checksum is None:
            # Nothing could show that the bytes of an earlier run belong to this file.
            partial.unlink(missing_ok=True)
        with writing(target):
            for _ in range(2):
                _transfer(url, partial, target.name, size)
                if (fault := _fault(partial, checksum, size)) is None:
                    return put_in_place(partial, target)
                partial.unlink()
        raise DownloadError(f"{_shown(url)}: arrived damaged twice: {fault}")


def verify(path: Path, *, checksum: str | None, size: int | None) -> None:
    if fault := _fault(path, checksum, size):
        raise DivcapError(f"{path}: damaged or not the official file: {fault}. Delete or replace it")


def partial_path(target: Path) -> Path:
    """Where the bytes wait until they are whole, also between runs."""
    return target.with_name(f"{target.name}.part")


def require_space(folder: Path, needed: int, purpose: str) -> None:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if free < needed:
        raise DivcapError(
            f"{folder}: {purpose} needs {show_bytes(needed)}, but only {show_bytes(free)} is free"
        )


def show_bytes(count: float) -> str:
    scale, unit = (1e9, "GB") if count >= 1e9 else (1e6, "MB") if count >= 1e6 else (1e3, "kB")
    return f"{count / scale:,.1f} {unit}"


def byte_progress(label: str, total: int | None) -> tqdm:
    """A bar on a terminal. A log gets the label at once, and then the bar every half minute."""
    if not sys.stderr.isatty():
        print(label, file=sys.stderr)
    pace = {"delay": LOG_SECONDS, "mininterval": LOG_SECONDS, "miniters": 0}
    options: dict[str, Any] = {"leave": False} if sys.stderr.isatty() else pace
    return tqdm(desc=label, total=total, unit="B", unit_scale=True, **options)


def _fault(path: Path, checksum: str | None, size: int | None) -> str | None:
    if size is not None and path.stat().st_size != size:
        return f"it has {path.stat().st_size:,} bytes, not {size:,}"
    if checksum is None:
        return None
    algorithm, _, expected = checksum.lower().partition(":")
    with path.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()
    return None if found == expected else f"its {algorithm} is {found}, not {expected}"


def _shown(url: str) -> str:
    """Without the password or token that a mirror's address may hold."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _transfer(url: str, partial: Path, name: str, size: int | None) -> None:
    import requests
    from urllib3.exceptions import HTTPError

    furthest, failures, reached = _length(partial), 0, False
    require_space(partial.parent, (size or 0) - furthest, name)
    with byte_progress(f"Downloading {name}", size) as bar:
        while not (size and _length(partial) == size):
            # Zenodo refuses the User-Agent of requests.
            headers = {"Accept-Encoding": "identity", "User-Agent": f"divcap/{__version__}"}
            if _length(partial):
                headers["Range"] = f"bytes={_length(partial)}-"
            try:
                timeout = (CONNECT_SECONDS, STALL_SECONDS)
                with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
                    reached = True
                    return _receive(response, partial, name, size, bar)
            except ValueError as error:
                raise DownloadError(f"{_shown(url)}: not a valid address") from error
            except (requests.RequestException, HTTPError, _InterruptedError) as error:
                failures = 1 if _length(partial) > furthest else failures + 1
                furthest = max(furthest, _length(partial))
                reached |= isinstance(error, requests.ReadTimeout)  # It was reached, and is only slow.
                if failures >= (ATTEMPTS if reached else ATTEMPTS_TO_CONNECT):
                    raise DownloadError(f"{_shown(url)}: {_cause(error, reached, furthest)}") from error
                if asked := error.pause if isinstance(error, _InterruptedError) else 0:
                    bar.write(f"{name}: waiting {asked:.0f} seconds, as the server asks", file=sys.stderr)
                elif isinstance(error, requests.Timeout):
                    bar.write(f"{name}: no answer yet; trying again", file=sys.stderr)
                time.sleep(max(asked, FIRST_PAUSE_SECONDS * 2 ** (failures - 1)))


def _cause(error: BaseException, reached: bool, kept: int) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    reason = getattr(error, "strerror", None) or str(error)
    if not reached:
        return f"cannot be reached ({reason})"
    resume = f"; {show_bytes(kept)} is kept for the next try" if kept else ""
    return f"failed {ATTEMPTS} times in a row ({reason}){resume}"


def _asked_pause(response: "requests.Response") -> float:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def _receive(response: "requests.Response", partial: Path, name: str, size: int | None, bar: tqdm) -> None:
    status, have = response.status_code, _length(partial)
    answer = f"the server answered {status} {response.reason}"
    content_range = response.headers.get("Content-Range", "")
    if status == 416 and content_range == f"bytes */{have}":
        return
    if status == 416 or (status == 206 and not content_range.startswith(f"bytes {have}-")):
        partial.unlink(missing_ok=True)
        raise _InterruptedError("the server cannot resume at the right place")
    if status in (408, 429) or status >= 500:
        if (pause := _asked_pause(response)) > LONGEST_PAUSE_SECONDS:
            raise DownloadError(
                f"{_shown(response.url)}: {answer}, and asks for a wait of {pause / 60:,.0f} minutes"
            )
        raise _InterruptedError(answer, pause)
    if status not in (200, 206):
        raise DownloadError(f"{_shown(response.url)}: {answer}")
    start = have if status == 206 else 0
    if (coming := response.headers.get("Content-Length", "")).isdigit():
        total = start + int(coming)
        if size is not None and total != size and "Content-Encoding" not in response.headers:
            raise DownloadError(f"{_shown(response.url)}: the server offers {total:,} bytes, not {size:,}")
        require_space(partial.parent, total - have, name)
        bar.total = total
    bar.update(start - bar.n)
    with partial.open("ab" if start else "wb") as file:
        for chunk in response.iter_content(_CHUNK_BYTES):
            file.write(chunk)
            bar.update(len(chunk))
            if size is not None and file.tell() > size:
                break
    if size is not None and _length(partial) < size:
        raise _InterruptedError("the connection closed early")
