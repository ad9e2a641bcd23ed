"""Each clip's input to the model: the encoder's cached frames, or the front end's output."""

import hashlib
import json
import pickle
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor

from datamodules.clips import Clip
from datamodules.notes import FileNotes, remembered
from divcap import __version__
from divcap.audio.reading import read_sound
from divcap.bars import progress_bar
from divcap.errors import DivcapError
from divcap.files.atomic import atomic_file
from divcap.kernels.workers import map_ahead
from divcap.models.caption_model import encoder_plugins
from divcap.models.encoders.precomputed import PrecomputedEncoder, read_frames
from divcap.models.inputs import content_digest, prepare_content, read_content
from divcap.models.interfaces import Encoder, pad_clips
from divcap.models.weights import weights_digest

CACHE_VERSION = 1
_KEPT_BYTES = 2**29

Item = TypeVar("Item")
Found = TypeVar("Found")


class _Unreadable(DivcapError):
    """One bad input file, as opposed to a fault, such as a full disk, that would hit every clip."""


def _visit_all(items: Sequence[Item], visit: Callable[[Item], Found], label: str, quiet: bool) -> list[Found]:
    """Call `visit` on each item, several at once. Every unreadable file is found before any is reported."""

    def attempt(item: Item) -> Found | _Unreadable:
        try:
            return visit(item)
        except _Unreadable as error:
            return error

    found: list[Found] = []
    faults = []
    outcomes = map_ahead(attempt, items)
    for outcome in progress_bar(outcomes, label, total=len(items), unit="clip", delay=2, disable=quiet):
        if isinstance(outcome, _Unreadable):
            faults.append(str(outcome))
        else:
            found.append(outcome)
    if faults:
        listed = "\n  ".join(faults[:5])
        raise DivcapError(
            f"{len(faults):,} of {len(items):,} files cannot be read:\n  {listed}\n"
            "Mend them, or move them away and pass --data.allow_missing=true"
        )
    return found


def require_readable_once(clips: Sequence[Clip], cache: Path) -> None:
    """Refuse clips whose files cannot be read. The check is not repeated until one of the files changes."""

    def read(path: Path) -> None:
        try:
            if path.suffix.lower() == ".npy":
                read_frames(path)
            else:
                read_sound(path)
        except DivcapError as error:
            raise _Unreadable(str(error)) from error

    def read_all() -> str:
        _visit_all(files, read, "Checking", quiet=False)
        return "yes"

    files = [clip.source for clip in clips if isinstance(clip.source, Path)]
    if files:
        remembered(cache, "readable", files, read_all)


def _prepare(clip: Clip, encoder: Encoder) -> tuple[Tensor, str]:
    try:
        content = read_content(clip.source, encoder)
    except DivcapError as error:
        raise _Unreadable(str(error)) from error
    return prepare_content(content, encoder), content_digest(content)


class PreparedInputs:
    """The front end's output, for an encoder that runs in every step. The first 512 MB stay in memory,
    except for precomputed frames: those need no work, and the system already caches their files."""

    encoded = False

    def __init__(
        self,
        clips: Sequence[Clip],
        encoder: Encoder,
        *,
        cache_dir: Path | None = None,
        kept_bytes: int = _KEPT_BYTES,
        quiet: bool = False,
    ) -> None:
        self._clips = clips
        self._encoder = encoder
        self._kept: dict[int, Tensor] = {}
        self._room = 0 if encoder.input_kind == "frames" else kept_bytes
        read: Callable[[int], tuple[int, str]] = self._read
        if cache_dir is not None and type(encoder) is PrecomputedEncoder:
            read = partial(self._recall, FileNotes(cache_dir, f"frames-of-{encoder.width}"))
        found = _visit_all(range(len(clips)), read, "Reading", quiet)
        self.lengths = np.array([length for length, _ in found])
        self.digests = [digest for _, digest in found]

    def _read(self, index: int) -> tuple[int, str]:
        """The clip's length and digest."""
        prepared, digest = _prepare(self._clips[index], self._encoder)
        self._room -= prepared.nbytes
        if self._room > 0:
            self._kept[index] = prepared
        return len(prepared), digest

    def _recall(self, notes: FileNotes, index: int) -> tuple[int, str]:
        """Like `_read`, but from the cache if possible, so that a stage starts without reading every file."""
        path = self._clips[index].source
        assert isinstance(path, Path)
        length, digest = json.loads(notes.recall(path, lambda: json.dumps(self._read(index))))
        return length, digest

    def __getstate__(self) -> dict[str, Any]:
        """What a worker process gets where it is not forked. The kept tensors stay behind, because torch
        would open a file to send each one, and run out of file descriptors."""
        return {**vars(self), "_kept": {}, "_encoder": pickle.dumps(deepcopy(self._encoder).cpu())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _encoder=pickle.loads(state["_encoder"]))

    def __getitem__(self, index: int) -> Tensor:
        if index in self._kept:
            return self._kept[index]
        return prepare_content(read_content(self._clips[index].source, self._encoder), self._encoder)


class SoundCache:
    """A folder with one `.npy` for each sound. Each file is written atomically and is the same whoever writes
    it, so runs and ranks share the folder without locks. `decided_by` is the cache's key: everything besides
    the sound that affects the arrays, as JSON values."""

    holds: ClassVar[str]
    """`frames` or `prepared`."""

    def __init__(self, folder: Path, encoder: Encoder, decided_by: list[Any]) -> None:
        key = json.dumps([CACHE_VERSION, *decided_by], sort_keys=True, default=str)
        self._arrays = folder / f"{self.holds}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
        self._digests = FileNotes(folder, "digest")
        self._encoder = encoder

    def _to_keep(self, prepared: Tensor) -> Tensor:
        raise NotImplementedError

    def path(self, digest: str) -> Path:
        return self._arrays / f"{digest}.npy"

    def _length(self, digest: str) -> int:
        """The length of the cached array, or 0 if the array is absent or damaged."""
        try:
            return len(np.lib.format.open_memmap(str(self.path(digest)), mode="r"))
        except Exception:  # NumPy's header parser raises many kinds.
            return 0

    def ensure(self, clip: Clip) -> tuple[int, str]:
        """The length of the clip's array, and its digest. A clip that is in the cache is not decoded."""
        assert isinstance(clip.source, Path)
        digest = self._digests.recall(clip.source, lambda: self._encode(clip))
        length = self._length(digest)
        if length == 0:  # The digest is known, but the array was deleted or this encoder never made it.
            digest = self._encode(clip)
            length = self._length(digest)
        return length, digest

    def _encode(self, clip: Clip) -> str:
        prepared, digest = _prepare(clip, self._encoder)
        if not self._length(digest):
            kept = self._to_keep(prepared)
            with atomic_file(self.path(digest)) as draft:
                np.save(draft, kept.float().cpu().numpy())
        return digest

    def fill(self, clips: Sequence[Clip], *, quiet: bool) -> list[tuple[int, str]]:
        return _visit_all(clips, self.ensure, "Encoding", quiet)


class FrameCache(SoundCache):
    """A frozen encoder's frames."""

    holds = "frames"

    def __init__(self, folder: Path, encoder: Encoder, spec: Mapping[str, Any], device: torch.device) -> None:
        plugins = encoder_plugins(spec).values() if "name" in spec else ()
        super().__init__(folder, encoder, [spec, weights_digest(encoder), *plugins])
        self._device = device

    def _to_keep(self, prepared: Tensor) -> Tensor:
        inputs, lengths = pad_clips([prepared])
        with torch.no_grad():
            frames, padding = self._encoder(inputs.to(self._device), lengths.to(self._device))
        return frames[0, ~padding[0]]


class FrontEndCache(SoundCache):
    """The output of a slow front end, such as a tagger, so that each stage need not run it again."""

    holds = "prepared"

    def __init__(self, folder: Path, encoder: Encoder) -> None:
        super().__init__(folder, encoder, [__version__, encoder.front_end_identity()])

    def _to_keep(self, prepared: Tensor) -> Tensor:
        return prepared


class CachedInputs:
    def __init__(self, clips: Sequence[Clip], cache: SoundCache, *, quiet: bool = False) -> None:
        self.encoded = cache.holds == "frames"
        found = cache.fill(clips, quiet=quiet)
        self.lengths = np.array([length for length, _ in found])
        self.digests = [digest for _, digest in found]
        # Given a Path rather than a string, NumPy resolves each of its folders at every opening.
        self._paths = [str(cache.path(digest)) for digest in self.digests]

    def __getitem__(self, index: int) -> Tensor:
        return torch.from_numpy(np.lib.format.open_memmap(self._paths[index], mode="c"))
