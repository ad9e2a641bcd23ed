"""What identifies a clip, and a list of clips, wherever their files lie."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from datamodules.clips import Clip, Identity
from datamodules.notes import FileNotes, remembered, short_hash
from datamodules.sketches import Sketch, find_copies, sketch_sound
from divcap.audio.reading import Sound, read_sound
from divcap.bars import progress_bar
from divcap.errors import DivcapError
from divcap.kernels.workers import map_ahead
from divcap.messages import is_first_process

_SILENCE = 1e-4  # −80 dB of full scale
_MOST_VALUES_OF_DITHER = 16
"""Digital silence with dither takes only a few different sample values, and a faint recording takes many."""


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
    """The sound's digest and sketch. A silent file is identified by its path instead, so that two files of
    silence do not count as copies."""
    # The level alone is not enough, because a float file can hold a whole recording at a very low level.
    if is_silent(sound) and len(np.unique(sound.samples)) <= _MOST_VALUES_OF_DITHER:
        return _by_path(path)
    sketch = sketch_sound(sound)
    return Identity(sound.digest(), "" if sketch is None else sketch.as_text())


def identities(clips: Sequence[Clip], cache: Path) -> list[Identity]:
    """Each clip's Identity. A file is read only if its identity is not in the cache."""
    notes = FileNotes(cache, "sketch")
    found = map_ahead(partial(_clip_identity, notes=notes), clips)
    quiet = not is_first_process()
    return list(
        progress_bar(found, "Looking for copies", total=len(clips), unit="clip", delay=2, disable=quiet)
    )


def _clip_identity(clip: Clip, notes: FileNotes) -> Identity:
    if clip.identity is not None:
        return clip.identity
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
        return _by_path(path)


def _by_path(path: Path) -> Identity:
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
