"""The one rule by which a table's names meet another table's, or a folder's files."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product

from divcap.errors import DivcapError, name_some
from divcap.files.suffixes import is_file_name
from divcap.tables.splits import known_split

# Names copied from a web page bring no-break and zero-width spaces with them.
_LOOKALIKES = str.maketrans({"\\": "/", "\u00a0": " ", "\u202f": " ", "\u200b": None})
# AudioCaps names a clip by its YouTube id. Download scripts add a Y, and the start and end times.
_YOUTUBE = re.compile(r"Y?([\w-]{10}[AEIMQUYcgkosw048])(?:_(\d+)(?:\.\d+)?(?:_\d+(?:\.\d+)?)?)?")


def _tidy(name: str) -> str:
    if name.isascii():
        return name.replace("\\", "/").strip().removeprefix("./")
    return unicodedata.normalize("NFC", name).translate(_LOOKALIKES).strip().removeprefix("./")


def match_names(wanted: Iterable[str], known: Iterable[str], place: object) -> dict[str, str]:
    """The known name for each wanted one that has one. `place` is for the message about a tie.

    A name is tried as it is, then as a known name less its folders or its suffix. After that it may
    lose its own folders and suffix, or be a YouTube id, but only for a clip that no other name means.
    """
    names, targets = list(dict.fromkeys(wanted)), list(dict.fromkeys(known))
    found: dict[str, str] = {}
    shortenings: list[Callable[[str], str]] = [str, _last_part, _stem, _bare]
    # The exact spelling comes first, since names on disk may really begin with a space.
    spellings: list[Callable[[str], str]] = [str, _tidy]
    try:
        for shorten, spell in product(shortenings, spellings):
            if rest := [name for name in names if name not in found]:
                found |= _by_spelling(rest, targets, shorten, spell)
        for propose in (_by_path_ending, _by_youtube_id):
            if len(found) < len(names):
                proposed = propose(names, targets, found)
                claims = Counter([*found.values(), *proposed.values()])
                found |= {name: target for name, target in proposed.items() if claims[target] == 1}
    except DivcapError as error:
        raise DivcapError(f"{place}: {error}") from error
    return {name: found[name] for name in names if name in found}


def _only(name: str, matches: Sequence[str]) -> str:
    if len(matches) > 1:
        raise DivcapError(f"{name!r} could mean any of {name_some(matches)}; spell it exactly and in full")
    return matches[0]


def _last_part(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def _folder(name: str) -> str:
    return _tidy(name).rpartition("/")[0]


def _stem(name: str) -> str:
    return (is_file_name(name) and name.rpartition(".")[0]) or name


def _bare(name: str) -> str:
    return _stem(_last_part(name))


def _grouped(targets: list[str], keys: Callable[[str], Iterable[str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for target in targets:
        for key in keys(target):
            groups[key].append(target)
    return groups


def _by_spelling(
    names: list[str], targets: list[str], shorten: Callable[[str], str], spell: Callable[[str], str]
) -> dict[str, str]:
    groups = _grouped(targets, lambda target: [spell(shorten(target))])
    return {name: _only(name, groups[key]) for name in names if (key := spell(name)) in groups}


def _endings(name: str) -> list[str]:
    """`a/b.wav` gives `a/b.wav`, `a/b`, `b.wav` and `b`: the longest path first."""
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
        {name: match for name in side if (match := _YOUTUBE.fullmatch(_bare(_tidy(name))))}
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
        if matches:
            proposed[name] = _only(name, alike or matches)
    return proposed
