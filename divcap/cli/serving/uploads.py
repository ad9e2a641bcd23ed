"""The files that a page has sent, in a folder that only this user can read."""

import re
import secrets
import shutil
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import soundfile

from divcap.audio.reading import read_windows
from divcap.errors import DivcapError
from divcap.files.atomic import atomic_file

_PLAYED_RATES = (8000, 11_025, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)


@dataclass
class Upload:
    id: str
    name: str
    """The user's name for it. Neither this nor the id is ever part of a path."""
    folder: Path

    @property
    def path(self) -> Path:
        suffix = re.search(r"\.[A-Za-z0-9]{1,8}\Z", self.name)
        return self.folder / f"upload{suffix[0] if suffix else ''}"

    def explain(self, error: DivcapError) -> str:
        message = str(error).replace(str(self.path), self.name)
        return message if message.startswith(self.name) else f"{self.name}: {message}"

    def playable(self) -> Path:
        """A mono FLAC copy, for a form that the browser cannot play."""
        copy = self.folder / "playable.flac"
        if not copy.exists():
            try:
                with atomic_file(copy) as draft:
                    self._convert(draft)
            except soundfile.SoundFileError as error:
                raise DivcapError(f"cannot make a copy to play: {error}") from error
        return copy

    def _convert(self, target: Path) -> None:
        with closing(read_windows(self.path, 30)) as windows:
            first = next(windows)
            rate = first[1].rate if first[1].rate in _PLAYED_RATES else _PLAYED_RATES[-1]
            with soundfile.SoundFile(target, "w", rate, channels=1) as file:
                for _, sound in chain([first], windows):
                    if not self.path.exists():
                        raise DivcapError("it was removed")
                    file.write(sound.resampled(rate).clip(-1, 1))


class Uploads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[str, Upload] = {}
        self._removed: set[str] = set()

    def add(self, name: str, id_: str | None) -> Upload:
        """The page chooses the id, so that it can remove a file whose answer it did not wait for."""
        if id_ in self._kept or id_ in self._removed:
            raise DivcapError(f"{name}: was removed, or sent twice")
        folder = self._folder / secrets.token_hex(16)
        folder.mkdir()
        upload = Upload(id_ or folder.name, name, folder)
        self._kept[upload.id] = upload
        return upload

    def find(self, id_: object) -> Upload:
        if (upload := self._kept.get(str(id_))) is None:
            raise DivcapError("the server no longer has this file; choose it again")
        return upload

    def remove(self, id_: str) -> None:
        self._removed.add(id_)  # The removal can overtake the upload.
        if upload := self._kept.pop(id_, None):
            shutil.rmtree(upload.folder, ignore_errors=True)

    def clear(self) -> None:
        for id_ in list(self._kept):
            self.remove(id_)
