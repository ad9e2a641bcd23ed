"""The one rule by which a table's names meet another table's, or a folder's files."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from divcap.errors import DivcapError, name_some
from divcap.files.suffixes import CLIP_SUFFIXES
from divcap.tables.splits import known_split

# Names copied from a web page bring no-break and zero-width spaces with them.
_LOOKALIKES = str.maketrans({"\\": "/", "\u00a0": " ", "\u202f": " ", "\u200b": None})
# AudioCaps names a clip by its YouTube id. Download scripts add a Y, and the start and end times.
_YOUTUBE = re.compile(r"Y?([\w-]{10}[AEIMQUYcgkosw048])(?:_(\d+)(?:\.\d+)?(?:_\d+(?:\.\d+)?)?)?")


def _tidy(name: str) -> str:
    if name.isascii():
        return name.replace("\\", "/").strip().removeprefix("./")
    return unicodedata.normalize("NFC", name).translate(_LOOKALIKES).strip().removeprefix("./")


class NameIndex:
    """Matches the exact name first, since names on disk may really begin with a space."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._tidied: dict[str, list[str]] = {}
        for name in self._exact:
            self._tidied.setdefault(_tidy(name), []).append(name)

    def find(self, name: str) -> str | None:
        """The known name, whatever the Unicode form, spaces and slashes of `name`."""
        if name in self._exact:
            return name
        return _only(name, self._tidied.get(_tidy(name), []))


def match_names(wanted: Iterable[str], known: Iterable[str], place: object) -> dict[str, str]:
    """The known name for each wanted one that has one. `place` is for the message about a tie.

    A name is tried as it is, then as a known name less its folders or its suffix. After that it may
    lose its own folders and suffix, or be a YouTube id, but only for a clip that no other name means.
    """
    names, targets = list(dict.fromkeys(wanted)), list(dict.fromkeys(known))
    found: dict[str, str] = {}
    try:
        for shorten in (str, _last_part, _stem, lambda name: _stem(_last_part(name))):
            if rest := [name for name in names if name not in found]:
                found |= _match_shortened(rest, targets, shorten)
        for propose in (_by_path_ending, _by_youtube_id):
            if len(found) < len(names):
                proposed = propose(names, targets, found)
                claims = Counter([*found.values(), *proposed.values()])
                found |= {name: target for name, target in proposed.items() if claims[target] == 1}
    except DivcapError as error:
        raise DivcapError(f"{place}: {error}") from error
    return {name: found[name] for name in names if name in found}


def _only(name: str, matches: Sequence[str]) -> str | None:
    if len(matches) > 1:
        raise DivcapError(f"{name!r} could mean any of {name_some(matches)}; spell it exactly and in full")
    return matches[0] if matches else None


def _last_part(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def _folder(name: str) -> str:
    return _tidy(name).rpartition("/")[0]


def _stem(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if stem and f".{suffix.lower()}" in CLIP_SUFFIXES else name


def _grouped(targets: list[str], keys: Callable[[str], Iterable[str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for target in targets:
        for key in keys(target):
            groups[key].append(target)
    return groups


def _match_shortened(names: list[str], targets: list[str], shorten: Callable[[str], str]) -> dict[str, str]:
    groups = _grouped(targets, lambda target: [shorten(target)])
    index = NameIndex(groups)
    matches = {name: _only(name, groups[key]) for name in names if (key := index.find(name)) is not None}
    return {name: target for name, target in matches.items() if target is not None}


def _endings(name: str) -> list[str]:
    """`a/b.wav` gives `a/b.wav`, `a/b`, `b.wav` and `b`: the most telling first."""
    parts = _tidy(name).split("/")
    tails = ("/".join(parts[start:]) for start in range(len(parts)))
    return list(
        dict.fromkeys(form.strip() for tail in tails for form in (tail, _stem(tail), _stem(_stem(tail))))
    )


def _by_path_ending(names: list[str], targets: list[str], found: dict[str, str]) -> dict[str, str]:
    groups = _grouped(targets, _endings)
    our_folders, their_folders = set(map(_folder, names)), set(map(_folder, targets))
    proposed = {}
    for name in (name for name in names if name not in found):
        matches = next((groups[ending] for ending in _endings(name) if ending in groups), [])
        if len(matches) != 1:
            continue
        ours, theirs = _folder(name), _folder(matches[0])
        # Where both sides have a folder, or the folders are two splits, a namesake is another clip.
        shared = ours != theirs and {ours, theirs} & our_folders & their_folders - {""}
        homes = [_last_part(ours), _last_part(theirs)]
        splits = {known_split(home, homes) for home in homes} - {None}
        if not shared and len(splits) < 2:
            proposed[name] = matches[0]
    return proposed


def _by_youtube_id(names: list[str], targets: list[str], found: dict[str, str]) -> dict[str, str]:
    ours, theirs = (
        {name: match for name in side if (match := _YOUTUBE.fullmatch(_stem(_last_part(_tidy(name)))))}
        for side in (names, targets)
    )
    # An ordinary name can pass for an id, but hardly every name of a table.
    if len(ours) < len(names) and len(theirs) < len(targets):
        return {}
    groups = _grouped(list(theirs), lambda target: [theirs[target][1]])
    proposed = {}
    for name, own in ours.items():
        if name in found:
            continue
        matches = [each for each in groups.get(own[1], []) if len({own[2], theirs[each][2]} - {None}) < 2]
        alike = [each for each in matches if each.rpartition(".")[2] == name.rpartition(".")[2]]
        if (target := _only(name, alike or matches)) is not None:
            proposed[name] = target
    return proposed
