"""Which recordings an output of `divcap caption` covers, so that a failure never costs their captions."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from divcap.errors import DivcapError, name_some
from divcap.files.atomic import write_text
from divcap.files.outputs import written_folder


def note_covered(output: Path, recordings: Iterable[Path]) -> None:
    with suppress(DivcapError):  # As for the output's own note, a cache that cannot be written is no fault.
        write_text(_note(output), json.dumps(list(map(os.path.abspath, recordings))))


def check_nothing_lost(output: Path, failed: Collection[Path], absent: Collection[Path]) -> None:
    """`absent` are named inputs that gave no file, as on an unplugged drive. They need no note to count."""
    if not failed or not output.exists() or not output.stat().st_size:
        return
    covered: set[str] = set()
    with suppress(OSError, ValueError):
        for place in json.loads(_note(output).read_bytes()):
            covered.update([place, *map(str, Path(place).parents)])
    if lost := [path for path in failed if path in absent or os.path.abspath(path) in covered]:  # noqa: PTH100
        raise DivcapError(
            f"{output}: not replaced, because the new file would lack {name_some(lost)}. Run the command "
            "again when that can be read, or leave it out, or write to another file"
        )


def _note(output: Path) -> Path:
    return written_folder() / f"recordings-{hashlib.sha256(os.fsencode(output.resolve())).hexdigest()}"
