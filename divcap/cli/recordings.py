"""Finds the recordings in the files and folders that `divcap caption` was given, and counts what fails."""

import stat
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from divcap.audio.folders import walk_files
from divcap.bars import progress_bar
from divcap.cli.progress import unfinished_folder
from divcap.errors import DivcapError, NotSoundError, name_some
from divcap.files.suffixes import AUDIO_SUFFIXES
from divcap.messages import warn
from divcap.text.captions import CLIP_SECONDS

if TYPE_CHECKING:
    from divcap.captioner import Captioner


@dataclass(frozen=True)
class FoundRecording:
    path: Path
    table_name: str
    """The file's name as a table of references would give it."""
    seconds: float | None = None
    """None for precomputed frames."""

    @property
    def is_long(self) -> bool:
        return self.seconds is not None and self.seconds > CLIP_SECONDS


@dataclass
class Tally:
    """What has become of each file so far. A failure is named at once, and stops nothing."""

    done: list[Path] = field(default_factory=list)
    failed: list[Path] = field(default_factory=list)
    absent: list[Path] = field(default_factory=list)
    """Those failures that the user named, and that are not there or hold no sound."""
    not_sound: list[Path] = field(default_factory=list)
    """Other files in the folders, such as pictures."""

    def fail(self, path: Path, cause: Exception | str) -> None:
        self.failed.append(path)
        message = str(cause)
        if isinstance(cause, OSError) and cause.strerror:
            message = cause.strerror
        warn(message if str(path) in message else f"{path}: {message}")

    def summary(self) -> str:
        """The last line of the command's messages. It is empty if there was only one file."""
        tried = len(self.done) + len(self.failed)
        if tried + len(self.not_sound) < 2:
            return ""
        text = f"Captioned {len(self.done):,} of {tried:,} files"
        text += f"; {len(self.failed):,} could not be read." if self.failed else "."
        if self.not_sound:
            suffixes = Counter(path.suffix.lower() or path.name for path in self.not_sound)
            commonest = name_some([suffix for suffix, _ in suffixes.most_common()])
            verb = "is" if len(self.not_sound) == 1 else "are"
            text += f" Skipped {len(self.not_sound):,} that {verb} not sound: {commonest}."
        return text


@dataclass(frozen=True)
class RecordingFinder:
    captioner: "Captioner"
    tally: Tally
    track: int | None = None
    output: Path | None = None
    """The command's own output, which with its progress may lie among the recordings."""

    def find(self, named: list[Path]) -> list[FoundRecording]:
        """The files that can be opened. In a folder, the decoder says which files are sound."""
        self._require_a_fitting_model(named)
        candidates: dict[Path, FoundRecording] = {}
        files_by_folder: dict[Path, list[Path]] = {}
        for given in dict.fromkeys(named):
            try:
                is_folder = stat.S_ISDIR(given.stat().st_mode)
            except OSError as error:
                self.tally.fail(given, error)
                self.tally.absent.append(given)
                continue
            if is_folder:
                files_by_folder[given] = self._files_in(given)
                for file in files_by_folder[given]:
                    candidates[file] = FoundRecording(file, file.relative_to(given).as_posix())
            elif given not in candidates:
                candidates[given] = FoundRecording(given, given.name)

        recordings = self._open_each(candidates.values(), set(named))
        not_sound = set(self.tally.not_sound)
        for folder, files in files_by_folder.items():
            if not_sound.issuperset(files):
                self._note_empty_folder(folder)

        names = [each.table_name for each in candidates.values() if each.path not in not_sound]
        if len(set(names)) < len(names):  # In a table, two files under one name would pass for one clip.
            return [replace(each, table_name=each.path.as_posix()) for each in recordings]
        return recordings

    def _require_a_fitting_model(self, named: list[Path]) -> None:
        """If the model can read none of the files, say so once, and not for each of them."""
        from divcap.captioner import kind_of_file

        kind = self.captioner.input_kind
        if kind == "tags":
            raise DivcapError("this model reads tags, not audio: give it some, as in --tags rain,roof")
        if all(path.is_file() and kind_of_file(path) != kind for path in named):
            self.captioner.require(kind_of_file(named[0]))

    def _files_in(self, folder: Path) -> list[Path]:
        files = walk_files(folder, lambda error: self.tally.fail(Path(error.filename), error))
        if self.captioner.input_kind == "frames":
            return [file for file in files if file.suffix.lower() == ".npy"]
        if self.output is None:
            return files
        output = self.output.resolve()
        progress = unfinished_folder(output)
        return [
            file for file in files if not _leads_to(file, output) and not _leads_to(file.parent, progress)
        ]

    def _open_each(self, candidates: Collection[FoundRecording], named: set[Path]) -> list[FoundRecording]:
        recordings = []
        for candidate in progress_bar(candidates, "Opening", unit="file", delay=1):
            path = candidate.path
            try:
                recordings.append(replace(candidate, seconds=self._seconds(path, path in named)))
            except DivcapError as error:
                was_meant_as_sound = path in named or path.suffix.lower() in AUDIO_SUFFIXES
                if isinstance(error, NotSoundError) and not was_meant_as_sound:
                    self.tally.not_sound.append(path)
                else:
                    self.tally.fail(path, error)
        return recordings

    def _seconds(self, path: Path, is_named: bool) -> float | None:
        from divcap.audio.reading import sound_seconds
        from divcap.captioner import kind_of_file

        if is_named:
            self.captioner.require(kind_of_file(path))
        if self.captioner.input_kind != "audio":
            return None
        return sound_seconds(path, track=self.track)

    def _note_empty_folder(self, folder: Path) -> None:
        self.tally.absent.append(folder)
        if folder not in self.tally.failed:  # One that cannot be listed has been named already.
            kind = "sound" if self.captioner.input_kind == "audio" else ".npy"
            self.tally.fail(folder, f"holds no {kind} files")


def _leads_to(path: Path, resolved: Path) -> bool:
    """The names are compared first, because resolving every path of a library is slow."""
    return path.name == resolved.name and path.resolve() == resolved
