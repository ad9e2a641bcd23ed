"""Downloads that resume, retry and are checked before they take their name."""

import hashlib
import shutil
import sys
from http import HTTPStatus
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tqdm import tqdm

from divcap import __version__
from divcap.bars import progress_bar
from divcap.errors import DivcapError
from divcap.files.atomic import put_in_place, writing
from divcap.files.locking import locked
from divcap.messages import warn

if TYPE_CHECKING:
    import requests

CONNECT_SECONDS = 10.0
STALL_SECONDS = 120.0
"""Zenodo often takes more than half a minute to begin its answer."""
FIRST_PAUSE_SECONDS = 1.0
ATTEMPTS = 6
"""This many failures in a row end a download. An attempt that receives new bytes restarts the count."""
ATTEMPTS_TO_CONNECT = 3
"""A host that has never been reached gets fewer attempts, because there is probably no network."""
LONGEST_PAUSE_SECONDS = 600
"""A server that asks for a longer wait ends the download."""

_CHUNK_BYTES = 1 << 16


class DownloadError(DivcapError):
    """The source is at fault, so a copy from elsewhere would help."""


class _InterruptedError(Exception):
    """A failure that another attempt may mend."""

    def __init__(self, cause: str, pause: float = 0) -> None:
        super().__init__(cause)
        self.pause = pause


def download(
    url: str, target: Path, *, checksum: str | None, size: int | None, stall_seconds: float = STALL_SECONDS
) -> None:
    """Fetch `url` to `target`, unless that exists. `checksum` is "md5:…", "sha1:…" or "sha256:…"."""
    # Checking a file that is there takes no lock, so that it may lie on a read-only disk.
    if target.is_file():
        verify(target, checksum=checksum, size=size)
        return
    with locked(target):
        if target.is_file():  # Another process fetched it while this one waited.
            verify(target, checksum=checksum, size=size)
            return
        partial = partial_path(target)
        if checksum is None:
            # Nothing could show that the bytes of an earlier run belong to this file.
            partial.unlink(missing_ok=True)
        with writing(target):
            for _ in range(2):
                _transfer(url, partial, target.name, size, stall_seconds)
                fault = _fault(partial, checksum, size)
                if fault is None:
                    put_in_place(partial, target)
                    return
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
    if count >= 1e9:
        return f"{count / 1e9:,.1f} GB"
    if count >= 1e6:
        return f"{count / 1e6:,.1f} MB"
    return f"{count / 1e3:,.1f} kB"


def byte_progress(label: str, total: int | None) -> tqdm:
    """A bar on a terminal. A log gets the label at once, and then a line every half minute."""
    if not sys.stderr.isatty():
        print(label, file=sys.stderr)
    return progress_bar(label=label, total=total, unit="B", unit_scale=True)


def _fault(path: Path, checksum: str | None, size: int | None) -> str | None:
    """How the file differs from the official one, or None if it does not."""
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


def _transfer(url: str, partial: Path, name: str, size: int | None, stall_seconds: float) -> None:
    """Complete `partial`, trying again after each failure that may pass."""
    import requests
    from urllib3.exceptions import HTTPError

    most_bytes = _length(partial)
    failures_in_a_row = 0
    host_was_reached = False
    if size is not None:
        require_space(partial.parent, size - most_bytes, name)
    with byte_progress(f"Downloading {name}", size) as bar:
        while not size or _length(partial) != size:
            try:
                with _request(url, _length(partial), stall_seconds) as response:
                    host_was_reached = True
                    _receive(response, partial, name, size, bar)
                return
            except ValueError as error:
                raise DownloadError(f"{_shown(url)}: not a valid address") from error
            except (requests.RequestException, HTTPError, _InterruptedError) as error:
                if _length(partial) > most_bytes:
                    most_bytes = _length(partial)
                    failures_in_a_row = 0
                failures_in_a_row += 1
                if isinstance(error, requests.ReadTimeout):
                    host_was_reached = True  # It is only slow.
                if failures_in_a_row >= (ATTEMPTS if host_was_reached else ATTEMPTS_TO_CONNECT):
                    cause = _cause(error, host_was_reached, most_bytes)
                    raise DownloadError(f"{_shown(url)}: {cause}") from error
                _pause_after(error, name, failures_in_a_row)


def _request(url: str, start: int, stall_seconds: float) -> "requests.Response":
    import requests

    # Zenodo refuses the default User-Agent of `requests`.
    headers = {"Accept-Encoding": "identity", "User-Agent": f"divcap/{__version__}"}
    if start:
        headers["Range"] = f"bytes={start}-"
    return requests.get(url, headers=headers, stream=True, timeout=(CONNECT_SECONDS, stall_seconds))


def _pause_after(error: Exception, name: str, failures_in_a_row: int) -> None:
    """The pause doubles with each failure, unless the server asks for a longer one."""
    import requests

    asked = error.pause if isinstance(error, _InterruptedError) else 0
    if asked:
        warn(f"{name}: waiting {asked:.0f} seconds, as the server asks")
    elif isinstance(error, requests.Timeout):
        warn(f"{name}: no answer yet; trying again")
    sleep(max(asked, FIRST_PAUSE_SECONDS * 2 ** (failures_in_a_row - 1)))


def _cause(error: BaseException, host_was_reached: bool, bytes_kept: int) -> str:
    # `requests` wraps the system's error in several of its own, and the innermost one is the plainest.
    while inner := error.__cause__ or error.__context__:
        error = inner
    reason = getattr(error, "strerror", None) or str(error)
    if not host_was_reached:
        return f"cannot be reached ({reason})"
    cause = f"failed {ATTEMPTS} times in a row ({reason})"
    if bytes_kept:
        cause += f"; {show_bytes(bytes_kept)} is kept for the next try"
    return cause


def _asked_pause(response: "requests.Response") -> float:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def _require_success(response: "requests.Response") -> None:
    status = response.status_code
    if status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        return
    answer = f"the server answered {status} {response.reason}"
    may_pass = status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500
    if not may_pass:
        raise DownloadError(f"{_shown(response.url)}: {answer}")
    pause = _asked_pause(response)
    if pause > LONGEST_PAUSE_SECONDS:
        raise DownloadError(
            f"{_shown(response.url)}: {answer}, and asks for a wait of {pause / 60:,.0f} minutes"
        )
    raise _InterruptedError(answer, pause)


def _receive(response: "requests.Response", partial: Path, name: str, size: int | None, bar: tqdm) -> None:
    """Add the response to `partial`, or start `partial` again if the server sends the whole file."""
    have = _length(partial)
    content_range = response.headers.get("Content-Range", "")
    resumes = response.status_code == HTTPStatus.PARTIAL_CONTENT
    starts_past_the_end = response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
    if starts_past_the_end and content_range == f"bytes */{have}":
        return  # The file was whole already.
    if starts_past_the_end or (resumes and not content_range.startswith(f"bytes {have}-")):
        partial.unlink(missing_ok=True)
        raise _InterruptedError("the server cannot resume at the right place")
    _require_success(response)

    start = have if resumes else 0
    announced = response.headers.get("Content-Length", "")
    if announced.isdigit():
        total = start + int(announced)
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
