"""What identifies a clip, and a list of clips, wherever their files lie."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datamodules.clips import Clip
from datamodules.notes import FileNotes, remembered, short_hash
from datamodules.sketches import Sketch, find_copies, sketch_sound
from divcap.audio.reading import Sound, read_sound
from divcap.bars import progress_bar
from divcap.errors import DivcapError
from divcap.files.atomic import write_text
from divcap.messages import is_first_process

RECORD = "trained_sounds.txt"
_SILENCE = 1e-4  # −80 dB of full scale
_MOST_VALUES_OF_DITHER = 16


class Identity(NamedTuple):
    """Two clips are one sound if their digests are equal, or if their sketches match."""

    digest: str
    """A hash of the samples or the frames. Tags and labels cannot tell sounds apart, so there of the name."""
    sketch: str = ""
    """A `Sketch` as text, which audio has."""

    def as_line(self) -> str:
        return " ".join(self).rstrip()


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(clips: Sequence[Clip], cache: Path) -> str:
    """A hash of the clips' names, their captions and every byte of their inputs."""

    def read_all() -> str:
        digest = hashlib.sha256()
        for clip in clips:
            source = file_hash(clip.source) if isinstance(clip.source, Path) else clip.source
            digest.update(json.dumps([clip.file_name, clip.captions, source]).encode())
        return f"{len(clips)} clips, sha256 {digest.hexdigest()[:12]}"

    files = [clip.source for clip in clips if isinstance(clip.source, Path)]
    if not files:
        return read_all()
    return remembered(cache, ("fingerprint", list(clips)), files, read_all)


def is_silent(sound: Sound) -> bool:
    return bool(abs(sound.samples).max() < _SILENCE)


def sound_identity(sound: Sound, path: Path) -> Identity:
    """Two files of silence are not copies, so such a file is known by its place."""
    # A float file can hold a whole recording below the level of silence.
    if is_silent(sound) and len(np.unique(sound.samples)) <= _MOST_VALUES_OF_DITHER:
        return _by_place(path)
    sketch = sketch_sound(sound)
    return Identity(sound.digest(), "" if sketch is None else sketch.as_text())


def identities(clips: Sequence[Clip], cache: Path) -> list[Identity]:
    """A file is read only if the cache has no note of it."""
    notes = FileNotes(cache, "identity")
    bar = progress_bar(clips, "Looking for copies", unit="clip", delay=2, disable=not is_first_process())
    return [_clip_identity(clip, notes) for clip in bar]


def _clip_identity(clip: Clip, notes: FileNotes) -> Identity:
    path = clip.source
    if not isinstance(path, Path):
        return Identity(short_hash(clip.file_name))

    def read() -> str:
        if path.suffix.lower() == ".npy":
            return file_hash(path)
        return sound_identity(read_sound(path), path).as_line()

    try:
        return Identity(*notes.recall(path, read).split())
    except (DivcapError, OSError):  # The step that needs the sounds will name all such files at once.
        return _by_place(path)


def _by_place(path: Path) -> Identity:
    return Identity(short_hash(path.resolve()))


def group_copies(sounds: Sequence[Identity]) -> list[int]:
    """A number for each sound, which its copies share."""
    sketch_texts = {sound.digest: sound.sketch for sound in sounds if sound.sketch}
    digests = list(sketch_texts)
    sketches = [Sketch.from_text(text) for text in sketch_texts.values()]
    links = [(digests[first], digests[second]) for first, second in find_copies(sketches)]
    return connected_groups([sound.digest for sound in sounds], links)


def connected_groups(items: Sequence[Hashable], links: Iterable[tuple[Hashable, Hashable]]) -> list[int]:
    """A number for each item, shared by the items that are equal to it or that links lead to."""
    neighbours = defaultdict(list)
    for first, second in links:
        neighbours[first].append(second)
        neighbours[second].append(first)
    groups: dict[Hashable, int] = {}
    for number, item in enumerate(items):
        waiting = [item]
        while waiting:
            reached = waiting.pop()
            if reached not in groups:
                groups[reached] = number
                waiting += neighbours.get(reached, [])
    return [groups[item] for item in items]


def are_among(sounds: Sequence[Identity], known: Collection[Identity]) -> list[bool]:
    """Whether each sound is one of the known ones, or a copy of one."""
    # Sorted, so that the search does not depend on the order of a set.
    groups = group_copies([*sounds, *sorted(known)])
    known_groups = set(groups[len(sounds) :])
    return [group in known_groups for group in groups[: len(sounds)]]


def trained_sounds(model: str | Path | None, checkpoint: Path | None = None) -> set[Identity]:
    """What a model and a checkpoint were trained on. `model` is a model folder or a checkpoint."""
    records = [_find_record(Path(path)) for path in (model, checkpoint) if path]
    return {sound for record in records if record for sound in _read(record)}


def record_trained_sounds(folder: Path, clips: Iterable[Clip], cache: Path, start: str | Path | None) -> None:
    """Write a stage's record: its own clips, and those of `start`, the model that it trains further."""
    files = [clip for clip in clips if isinstance(clip.source, Path)]
    _write(folder / RECORD, trained_sounds(start).union(identities(files, cache)))


def copy_record_into(model_folder: Path) -> None:
    """Give a model that lies in its run a record of its own, which then goes wherever the folder goes."""
    if model_folder.is_dir() and not (model_folder / RECORD).exists():
        _write(model_folder / RECORD, trained_sounds(model_folder))


def _find_record(model: Path) -> Path | None:
    model = model.resolve()
    stage = model.parent.parent  # Of STAGE/checkpoints/last.ckpt, and of STAGE/epochs/N.
    if model.is_file():
        places = [stage]
    elif model.parent.name == "epochs":
        places = [model, stage]
    else:
        # STAGE/model, or RUN/model beside RUN/gan.
        places = [model, model.parent, model.parent / "gan"]
    return next((place / RECORD for place in places if (place / RECORD).is_file()), None)


def _read(record: Path) -> list[Identity]:
    sounds = []
    for number, line in enumerate(record.read_text("ascii", "replace").splitlines(), 1):
        digest, _, sketch = line.strip().partition(" ")
        try:
            if sketch:
                Sketch.from_text(sketch)
        except ValueError as error:
            raise DivcapError(
                f"{record}, line {number}: damaged ({error}). Restore the file, or remove that line"
            ) from error
        if digest:
            sounds.append(Identity(digest, sketch))
    return sounds


def _write(record: Path, sounds: Collection[Identity]) -> None:
    if sounds:
        write_text(record, "".join(f"{sound.as_line()}\n" for sound in sorted(sounds)))
