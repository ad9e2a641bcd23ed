"""The names of splits, in a column or as folders."""

from collections.abc import Iterable, Sequence
from os.path import commonprefix

from divcap.errors import DivcapError

_TRAINING = ("train", "training")
_DEVELOPMENT = ("development", "dev")
_SPELLINGS = {
    # Karpathy's `restval` is the part of COCO's validation set that is trained on.
    "train": (*_TRAINING, *_DEVELOPMENT, "restval"),
    "validation": ("validation", "valid", "val"),
    "test": ("test", "testing", "evaluation", "eval"),
}


def known_split(name: str, beside: Iterable[str] = ()) -> str | None:
    """The usual name of a split, if `name` spells one. `beside` are the table's other splits.

    `dev` means training, as in Clotho, unless another split does.
    """
    name = name.strip().lower()
    if name in _DEVELOPMENT and any(other.strip().lower() in _TRAINING for other in beside):
        return "validation"
    for split, spellings in _SPELLINGS.items():
        if name in spellings:
            return split
    return None


def split_named(name: str, place: str, beside: Iterable[str] = ()) -> str:
    """The same, but an unknown name is refused. `place` says where it was found."""
    split = known_split(name, beside)
    if split is None:
        raise DivcapError(f"{place}: unknown split {name!r}; use train, validation or test")
    return split


def split_folders(paths: Sequence[str]) -> list[str]:
    """Each path's first folder that has a split's name, or "". Folders that all paths share do not count."""
    folders_of_paths = [path.replace("\\", "/").removeprefix("./").split("/")[:-1] for path in paths]
    shared = len(commonprefix(folders_of_paths))  # noqa: RUF071 (lists of folders, not strings)
    found = []
    for folders in folders_of_paths:
        named_as_splits = [folder for folder in folders[shared:] if known_split(folder)]
        found.append(named_as_splits[0] if named_as_splits else "")
    return found


def splits_by_folder(paths: Sequence[str]) -> list[str | None] | None:
    """Each path's split, or None if the folders are not splits. `train/` alone may hold locomotives."""
    folders = split_folders(paths)
    present = set(folders)
    splits = [known_split(folder, present) for folder in folders]
    if "validation" not in splits and "test" not in splits:
        return None
    if "train" in splits:
        return splits
    # Beside only held-out folders, the rest is there to be trained on.
    return ["train" if split is None else split for split in splits]
