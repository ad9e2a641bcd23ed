"""The files that a page has sent, in a folder that only this user can read."""

import re
import secrets
import shutil
import threading
from dataclasses import dataclass, field
from pathlib import Path

from divcap.audio.playable import write_playable
from divcap.errors import DivcapError
from divcap.messages import collecting_notes


@dataclass
class Upload:
    id: str
    name: str
    """The user's name for it. Neither this nor the id is ever part of a path."""
    folder: Path
    _copying: threading.Lock = field(default_factory=threading.Lock)

    @property
    def path(self) -> Path:
        """It keeps a plain suffix, which tells frames from sound and helps FFmpeg with a bare stream."""
        suffix = re.search(r"\.[A-Za-z0-9]{1,8}\Z", self.name)
        if suffix is None:
            return self.folder / "upload"
        return self.folder / f"upload{suffix[0]}"

    def with_its_name(self, message: object) -> str:
        """A message about the stored file, as the user should see it."""
        text = str(message).replace(str(self.path), self.name)
        return text if text.startswith(self.name) else f"{self.name}: {text}"

    def playable(self, track: int | None) -> Path:
        """A mono FLAC copy of a sound track, which any browser can play."""
        copy = self.folder / ("playable.flac" if track is None else f"playable-{track}.flac")
        # The reader's notes are dropped here, because the page gets them with the captions.
        with self._copying, collecting_notes():
            if not copy.exists():
                write_playable(self.path, copy, track=track, is_wanted=self.path.exists)
        return copy


class Uploads:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._folder = folder
        self._kept: dict[str, Upload] = {}
        self._removed: set[str] = set()

    def add(self, name: str, id_: str | None) -> Upload:
        """The page chooses the id, so that it can remove a file whose answer it did not wait for."""
        if id_ in self._kept or id_ in self._removed:
            raise DivcapError(f"{name}: was removed, or sent twice")
        folder = self._folder / secrets.token_hex(16)
        folder.mkdir()
        upload = Upload(folder.name if id_ is None else id_, name, folder)
        self._kept[upload.id] = upload
        return upload

    def find(self, id_: object) -> Upload:
        upload = self._kept.get(str(id_))
        if upload is None:
            raise DivcapError("the server no longer has this file; choose it again")
        return upload

    def remove(self, id_: str) -> None:
        self._removed.add(id_)  # The request to remove a file can arrive before the file does.
        upload = self._kept.pop(id_, None)
        if upload is not None:
            shutil.rmtree(upload.folder, ignore_errors=True)

    def clear(self) -> None:
        for id_ in list(self._kept):
            self.remove(id_)
