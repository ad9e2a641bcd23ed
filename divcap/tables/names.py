"""The one rule by which a table's names meet another table's, or a folder's files."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from divcap.errors import DivcapError, name_some
from divcap.files.suffixes import is_file_name
from divcap.tables.splits import known_split

Respelling = Callable[[str], str]

# Names copied from a web page bring no-break and zero-width spaces with them.
_LOOKALIKES = str.maketrans({"\\": "/", "\u00a0": " ", "\u202f": " ", "\u200b": None})
# AudioCaps names a clip by its YouTube id. Download scripts add a Y, and the start and end times.
_YOUTUBE_NAME = re.compile(
    r"Y?(?P<video>[\w-]{10}[AEIMQUYcgkosw048])(?:_(?P<start>\d+)(?:\.\d+)?(?:_\d+(?:\.\d+)?)?)?"
)


def match_names(wanted: Iterable[str], known: Iterable[str], place: object) -> dict[str, str]:
    """The known name for each wanted one that has one. `place` is for the message about a tie.

    A wanted name is first compared with the known names, whole and then without their folders or suffixes.
    After that it may lose its own folders and suffix, or be read as a YouTube id. Those two looser steps
    take only a known name that no other wanted name means.
    """
    names = list(dict.fromkeys(wanted))
    targets = list(dict.fromkeys(known))
    found: dict[str, str] = {}
    try:
        for shorten in (_unchanged, _last_part, _without_suffix, _bare_name):
            # The exact spelling comes first, since names on disk may really begin with a space.
            for respell in (_unchanged, _tidy):
                unmatched = [name for name in names if name not in found]
                if unmatched:
                    found |= _by_spelling(unmatched, targets, shorten, respell)
        for propose in (_by_path_ending, _by_youtube_id):
            if len(found) < len(names):
                proposed = propose(names, targets, found)
                claims = Counter([*found.values(), *proposed.values()])
                found |= {name: target for name, target in proposed.items() if claims[target] == 1}
    except DivcapError as error:
        raise DivcapError(f"{place}: {error}") from error
    return {name: found[name] for name in names if name in found}


def _by_spelling(
    names: list[str], targets: list[str], shorten: Respelling, respell: Respelling
) -> dict[str, str]:
    """Only the targets are shortened. Both sides are respelled."""
    targets_by_spelling = defaultdict(list)
    for target in targets:
        targets_by_spelling[respell(shorten(target))].append(target)
    found = {}
    for name in names:
        matches = targets_by_spelling.get(respell(name))
        if matches:
            found[name] = _the_only_one(name, matches)
    return found


def _by_path_ending(names: list[str], targets: list[str], found: dict[str, str]) -> dict[str, str]:
    targets_by_ending = defaultdict(list)
    for target in targets:
        for ending in _endings(target):
            targets_by_ending[ending].append(target)
    shared_folders = set(map(_folder, names)) & set(map(_folder, targets))
    shared_folders.discard("")

    proposed = {}
    for name in names:
        if name in found:
            continue
        shared_endings = [ending for ending in _endings(name) if ending in targets_by_ending]
        if not shared_endings:
            continue
        matches = targets_by_ending[shared_endings[0]]
        if len(matches) == 1 and not _are_different_places(
            _folder(name), _folder(matches[0]), shared_folders
        ):
            proposed[name] = matches[0]
    return proposed


def _are_different_places(folder: str, other: str, shared_folders: set[str]) -> bool:
    """Whether files of one name in these two folders must be two clips.

    They are if either folder is in both tables, as `dog/` beside `cat/` may be, or if the two are splits.
    """
    if folder != other and (folder in shared_folders or other in shared_folders):
        return True
    innermost = [_last_part(folder), _last_part(other)]
    splits = {known_split(name, innermost) for name in innermost} - {None}
    return len(splits) == 2


def _endings(name: str) -> list[str]:
    """`a/b.wav` gives `a/b.wav`, `a/b`, `b.wav` and `b`: the longest path first."""
    parts = _tidy(name).split("/")
    endings = []
    for start in range(len(parts)):
        path = "/".join(parts[start:])
        stem = _without_suffix(path)
        endings += [
            path.strip(),
            stem.strip(),
            _without_suffix(stem).strip(),
        ]  # `b.wav.npy` has two suffixes.
    return list(dict.fromkeys(endings))


class _YouTubeClip(NamedTuple):
    video: str
    start: str | None

    def may_start_as(self, other: "_YouTubeClip") -> bool:
        return self.start is None or other.start is None or self.start == other.start


def _youtube_clips(names: list[str]) -> dict[str, _YouTubeClip]:
    clips = {}
    for name in names:
        match = _YOUTUBE_NAME.fullmatch(_bare_name(_tidy(name)))
        if match:
            clips[name] = _YouTubeClip(match["video"], match["start"])
    return clips


def _by_youtube_id(names: list[str], targets: list[str], found: dict[str, str]) -> dict[str, str]:
    name_clips = _youtube_clips(names)
    target_clips = _youtube_clips(targets)
    # An ordinary name can pass for an id, but hardly every name of a table.
    if len(name_clips) < len(names) and len(target_clips) < len(targets):
        return {}
    targets_by_video = defaultdict(list)
    for target, clip in target_clips.items():
        targets_by_video[clip.video].append(target)

    proposed = {}
    for name, clip in name_clips.items():
        if name in found:
            continue
        matches = [
            target for target in targets_by_video[clip.video] if clip.may_start_as(target_clips[target])
        ]
        with_same_suffix = [target for target in matches if _suffix(target) == _suffix(name)]
        if matches:
            proposed[name] = _the_only_one(name, with_same_suffix if with_same_suffix else matches)
    return proposed


def _the_only_one(name: str, matches: Sequence[str]) -> str:
    if len(matches) > 1:
        raise DivcapError(f"{name!r} could mean any of {name_some(matches)}; spell it exactly and in full")
    return matches[0]


def _unchanged(name: str) -> str:
    return name


def _tidy(name: str) -> str:
    if name.isascii():  # The usual case, and much faster.
        name = name.replace("\\", "/")
    else:
        name = unicodedata.normalize("NFC", name).translate(_LOOKALIKES)
    return name.strip().removeprefix("./")


def _last_part(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def _folder(name: str) -> str:
    return _tidy(name).rpartition("/")[0]


def _suffix(name: str) -> str:
    return name.rpartition(".")[2]


def _without_suffix(name: str) -> str:
    """Only a sound's suffix is dropped, so `take.1` stays whole."""
    stem = name.rpartition(".")[0]
    return stem if stem and is_file_name(name) else name


def _bare_name(name: str) -> str:
    return _without_suffix(_last_part(name))
