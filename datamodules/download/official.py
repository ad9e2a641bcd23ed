"""Compares the published files that are already in place with their checksums."""

from collections.abc import Sequence
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.downloading import verify
from divcap.files.sources import Source
from divcap.messages import tell_once
from divcap.tables import CaptionedClip, read_captions


def require_official(files: dict[Path, Source]) -> None:
    """Refuse, all in one message, the files that are there and are not the published ones."""
    faults = [_fault(path, source) for path, source in files.items() if path.is_file()]
    if any(faults):
        raise DivcapError("\n".join(filter(None, faults)))


def read_official_captions(table: Path, source: Source) -> list[CaptionedClip]:
    """A published table of captions. The user may have edited it, but one that was cut short is refused."""
    if not table.is_file() or _fault(table, source) is None:
        return read_captions(table)
    remedy = "Unless you edited it, delete it to have it downloaded again"
    try:
        rows = read_captions(table)
    except DivcapError as error:
        raise DivcapError(f"{error}. It is not the published table. {remedy}") from error
    if _ends_inside_a_row(table, rows):
        raise DivcapError(
            f"{table}: was cut short inside the row of {rows[-1].file_name!r}, after "
            f"{table.stat().st_size:,} of {source.size:,} bytes. Delete it to have it downloaded again"
        )
    tell_once(
        f"{table}: is not the published table, so scores cannot be compared with published ones. {remedy}",
        about=table.absolute(),
    )
    return rows


def _fault(path: Path, source: Source) -> str | None:
    try:
        verify(path, checksum=source.checksum, size=source.exact_size)
    except DivcapError as error:
        return str(error)
    return None


def _ends_inside_a_row(table: Path, rows: Sequence[CaptionedClip]) -> bool:
    """A published table ends with a line break. An edited one may not, but then its last row is whole."""
    *others, last = rows
    if not others or table.read_bytes().endswith(b"\n"):
        return False
    if len(last.captions) < min(len(row.captions) for row in others):
        return True
    return not last.captions[-1].endswith(".")
