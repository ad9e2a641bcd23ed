"""Keeps `divcap caption -o` from replacing a whole output with a part of it.

A note in the user's cache lists the recordings that each output covers. When some of them are missing from a
new run, the question is whether the user deleted them, or whether their drive is away. Files that went from
among others were deleted. A folder that lost all of its recordings at once may be a drive.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from divcap.cli.recordings import Tally
from divcap.errors import DivcapError, name_some
from divcap.files.atomic import write_text
from divcap.files.outputs import written_folder
from divcap.messages import warn

Stamp = tuple[int, int]
"""A file's size and time of change, which it keeps when it is moved or renamed."""


class CoveredRecordings:
    """The recordings that an existing output has captions for."""

    def __init__(self, output: Path, named: Sequence[Path]) -> None:
        """`named` are the files and folders that the command was given."""
        self._output = output
        self._named = [_absolute(path) for path in named]
        self._has_content = output.is_file() and output.stat().st_size > 0
        self._covered = self._read_note() if self._has_content else {}

    def check_failures(self, tally: Tally) -> None:
        """Refuse if something failed that the old output covers, or that the user named and is not there."""
        if not self._has_content or not tally.failed:
            return
        covered = _with_their_folders(self._covered)
        lost = [path for path in tally.failed if path in tally.absent or _absolute(path) in covered]
        if lost:
            raise DivcapError(
                f"{self._output}: not replaced, because the new file would lack {name_some(lost)}. Run the "
                "command again when that can be read, or leave it out, or write to another file"
            )

    def check_missing(self, found: Iterable[Path]) -> None:
        """Refuse if a whole folder's recordings are not among those found. Name any others that are gone."""
        if not self._has_content:
            return
        present = {_absolute(path) for path in found}
        missing = self._missing_from(present)
        emptied = (
            self._emptied_folders(missing, present) if self._covered else self._empty_folders_in_output()
        )
        if emptied:
            raise DivcapError(
                f"{self._output}: not replaced, because it has captions from {name_some(emptied)}, where "
                "the recordings are all gone, as when a drive is not mounted. Run the command again when "
                f"they are back. If they are gone for good, delete {self._output} first"
            )
        if missing:
            warn(f"{self._output}: leaving out what is no longer there: {name_some(missing)}")

    def note(self, recordings: Iterable[Path]) -> None:
        """Remember what the output now covers."""
        stamps = {str(_absolute(path)): _stamp(path) for path in recordings}
        with suppress(
            DivcapError
        ):  # As for the output's own note, a cache that cannot be written is no fault.
            write_text(self._note_path(), json.dumps(stamps))

    def _missing_from(self, present: set[Path]) -> list[Path]:
        """The covered recordings that are gone from where this command looks, and were not just moved."""
        named = set(self._named)
        # A shell expands a pattern such as `*/*.wav` to whichever files are there, and names no folder.
        names_covered_files = not named.isdisjoint(self._covered)
        new_stamps = {_stamp(path) for path in present.difference(self._covered)}
        missing = []
        for path, stamp in self._covered.items():
            if path in present:
                continue
            is_in_a_named_folder = not named.isdisjoint(path.parents)
            fell_out_of_a_pattern = names_covered_files and _stamp(path) is None
            was_moved = stamp is not None and stamp in new_stamps
            if (is_in_a_named_folder or fell_out_of_a_pattern) and not was_moved:
                missing.append(path)
        return missing

    def _emptied_folders(self, missing: list[Path], present: set[Path]) -> list[Path]:
        """The outermost folders in which none of the covered recordings is left."""
        # These are the folders that are known to be there, because they still hold a covered recording.
        in_use = _with_their_folders(present.intersection(self._covered))
        # A folder that the user named and that holds sounds is there, even if all of them are new.
        named_with_sounds = _with_their_folders(present).intersection(self._named)
        in_use |= _with_their_folders(named_with_sounds)
        emptied = set()
        for path in missing:
            unused = [folder for folder in path.parents if folder not in in_use]
            if unused:
                emptied.add(unused[-1])  # `parents` ends with the outermost.
        return sorted(emptied)

    def _empty_folders_in_output(self) -> list[Path]:
        """The empty subfolders that the old output names. This is used when the cache has no note."""
        # Windows' separators, which JSON doubles, become slashes.
        text = self._output.read_bytes().replace(b"\\\\", b"/").replace(b"\\", b"/")
        mentioned = []
        for named in self._named:
            for place, folders, files in os.walk(named):
                is_empty = all(name.startswith(".") for name in folders + files)
                if is_empty and os.fsencode(f"{Path(place).relative_to(named).as_posix()}/") in text:
                    mentioned.append(Path(place))
        return mentioned

    def _read_note(self) -> dict[Path, Stamp | None]:
        try:
            noted = json.loads(self._note_path().read_bytes())
        except (OSError, ValueError):
            return {}
        if isinstance(noted, list):  # An earlier divcap noted only the paths.
            noted = dict.fromkeys(noted)
        return {Path(path): None if stamp is None else tuple(stamp) for path, stamp in noted.items()}

    def _note_path(self) -> Path:
        digest = hashlib.sha256(os.fsencode(self._output.resolve())).hexdigest()
        return written_folder() / f"recordings-{digest}"


def _absolute(path: Path) -> Path:
    """Links are not followed, because where one leads changes when its drive goes."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _stamp(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _with_their_folders(paths: Iterable[Path]) -> set[Path]:
    """The paths, and every folder above any of them."""
    found: set[Path] = set()
    for path in paths:
        while path not in found:  # The root is its own parent.
            found.add(path)
            path = path.parent
    return found
