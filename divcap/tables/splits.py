"""The names of splits, in a column or as folders."""

from collections.abc import Iterable, Sequence
from os.path import commonprefix

from divcap.errors import DivcapError

_TRAINING, _DEVELOPMENT = ("train", "training"), ("development", "dev")
_SPLITS = {
    **dict.fromkeys([*_TRAINING, *_DEVELOPMENT], "train"),
    **dict.fromkeys(["validation", "valid", "val"], "validation"),
    **dict.fromkeys(["test", "testing", "evaluation", "eval"], "test"),
}


def known_split(name: str, beside: Iterable[str] = ()) -> str | None:
    """`dev` means training only where none of the names `beside` it does."""
    name = name.strip().lower()
    if name in _DEVELOPMENT and any(other.strip().lower() in _TRAINING for other in beside):
        return "validation"
    return _SPLITS.get(name)


def split_named(name: str, place: str, beside: Iterable[str] = ()) -> str:
    """The usual name of a split. `place` says where an unknown one was found."""
    if (split := known_split(name, beside)) is None:
        raise DivcapError(f"{place}: unknown split {name!r}; use train, validation or test")
    return split


def split_folders(paths: Sequence[str]) -> list[str]:
    """Each path's first folder that has a split's name, or "". Folders that all paths share say nothing."""
    folders = [path.replace("\\", "/").removeprefix("./").split("/")[:-1] for path in paths]
    shared = len(commonprefix(folders))  # noqa: RUF071 (lists of folders, not strings)
    return [next(filter(known_split, own[shared:]), "") for own in folders]


def splits_by_folder(paths: Sequence[str]) -> list[str | None] | None:
    """Each path's split, or None if the folders are not splits. `train/` alone may hold locomotives."""
    folders = split_folders(paths)
    present = set(folders)
    splits = [known_split(folder, present) for folder in folders]
    if not set(splits) - {"train", None}:
        return None
    # Beside only held-out folders, the rest is there to be trained on.
    return splits if "train" in splits else [split or "train" for split in splits]
