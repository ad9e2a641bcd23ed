"""Reads and writes `run.json`, which records a folder's role, so that the folder can have any name."""

import json
import os
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError
from divcap.files.atomic import write_json
from divcap.files.formats import RUN_VERSION, read_versioned_json
from divcap.seeding import derive_seed
from experiments.config.settings import Settings
from experiments.older_runs import older_record

RECORD = "run.json"
_LINKS = ("parent", "baseline", "control")


class Role(StrEnum):
    RUN = "run"
    """Holds its own pretrained stages, and perhaps an adversarial stage and its results."""
    VARIANT = "variant"
    """A run inside its parent, with another seed or other settings of the pretrained stages."""
    TRIAL = "trial"
    """An adversarial stage and its results, trained from its parent's pretrained stages."""
    BASELINE = "baseline"
    """Its parent's MLE stage, and that model's results."""
    STARTING_MODEL = "starting_model"
    """A copy of the model that its parent fine-tunes, and that model's results."""
    CONTROL = "control"
    """The MLE model's results when it is decoded as its parent is."""
    EVALUATION = "evaluation"
    """A further test of its parent's model. With no parent, it is a test of a model from elsewhere."""


@dataclass(frozen=True)
class RunRecord:
    role: Role
    name: str | None = None
    """The name that tables show for this folder. A top-level run has none, and goes by its folder's name."""
    parent: Path | None = None
    baseline: Path | None = None
    control: Path | None = None
    seed: int | None = None
    settings: Settings | None = field(default_factory=dict)
    """The settings in which this folder differs from its parent. A trial or a variant is found again by
    these, and not by its folder's name. They are None where the folder did not record them."""


def read_record(folder: Path) -> RunRecord:
    """The folder's record. A folder that has none is treated as a run that has not begun."""
    return find_record(folder) or RunRecord(Role.RUN)


def find_record(folder: Path) -> RunRecord | None:
    path = folder / RECORD
    content = read_versioned_json(path, RUN_VERSION) if path.is_file() else older_record(folder)
    if content is None:
        return None
    try:
        links = {link: _followed(folder, content[link]) for link in _LINKS}
        return RunRecord(
            role=Role(content["role"]),
            name=content["name"],
            seed=content["seed"],
            settings=content["settings"],
            **links,
        )
    except (KeyError, TypeError, ValueError) as error:
        raise DivcapError(f"{path}: damaged ({error})") from error


def write_record(folder: Path, record: RunRecord) -> None:
    """Links are stored as relative paths, so that a run can be moved whole."""
    if (folder / RECORD).exists():
        find_record(folder)  # This refuses to replace another program's file.
    content: dict[str, Any] = {"format_version": RUN_VERSION, "role": record.role, "name": record.name}
    for link in _LINKS:
        content[link] = _relative(getattr(record, link), folder)
    write_json(folder / RECORD, content | {"seed": record.seed, "settings": record.settings})


def pretrained_folder(folder: Path) -> Path:
    """The run whose pretrained stages the model in `folder` came from."""
    record = read_record(folder)
    if record.role in (Role.RUN, Role.VARIANT) or record.parent is None:
        return folder
    return pretrained_folder(record.parent)


def folder_for(settings: Settings, container: Path, name: str) -> Path:
    """The folder in `container` whose record has these `settings`, whatever the folder is called.

    If there is none, it is the folder called `name`. If a folder with other settings has that name already,
    a hash of `settings` is added to the name.
    """
    identity = json.loads(json.dumps(settings))
    for path in sorted(container.glob(f"*/{RECORD}")):
        if read_record(path.parent).settings == identity:
            return path.parent
    named = container / name
    if not (named / RECORD).exists() or read_record(named).settings is None:
        return named
    digest = derive_seed(json.dumps(identity, sort_keys=True))
    return container / f"{name}-{digest % 16**6:06x}"


def _relative(target: Path | None, folder: Path) -> str | None:
    if target is None:
        return None
    return Path(os.path.relpath(target.resolve(), folder.resolve())).as_posix()


def _followed(folder: Path, link: str | None) -> Path | None:
    if link is None:
        return None
    target = (folder / link).resolve()
    if target == folder.resolve():
        raise ValueError(f"{link!r} leads back to its own folder")
    # Messages show these paths, so keep the form that the user typed if it leads to the same place.
    as_typed = Path(os.path.normpath(folder / link))
    return as_typed if as_typed.resolve() == target else target
