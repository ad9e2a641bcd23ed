"""Whether a stage is run, skipped, extended, redone or refused.

Each decision is a pure function of the settings that a folder was made with, and those that are wanted now.
`stage_folder.py` reads the settings and acts on the decision.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from experiments.config.settings import MODEL_FOLDERS, Settings, flatten

_LENGTHS = {"trainer.max_epochs", "trainer.max_steps"}
_HARDWARE = {"devices", "trainer.precision"}
_NO_LIMIT = (None, -1)


class Action(Enum):
    RUN = auto()
    """Start the stage, or resume it from its last checkpoint."""
    SKIP = auto()
    """Do nothing, because the stage is finished."""
    EXTEND = auto()
    """Train further from its last checkpoint, on a longer schedule."""
    REDO = auto()
    """Set the stage's work aside and start again, because a model or the clips that it used have changed."""
    REFUSE = auto()


@dataclass(frozen=True)
class Decision:
    action: Action
    changes: dict[str, str] = field(default_factory=dict)
    """Each setting that differs, with both its values in words."""


def decide_training(
    stored: Settings,
    wanted: Settings,
    *,
    finished: bool,
    shared: bool = False,
    has_checkpoint: bool = True,
    superseded: Collection[str] = (),
) -> Decision:
    """Decide what to do with a training stage that has already begun.

    A `shared` stage is pretraining that other trials use too, so one trial may not change it. `superseded`
    holds the hashes of earlier stages' models that have since been trained further.
    """
    changes = differences(stored, wanted)
    if not changes:
        return Decision(Action.SKIP if finished else Action.RUN)
    if shared and finished and changes.keys() <= _HARDWARE:
        return Decision(Action.SKIP, changes)
    if _rests_on_superseded(stored, changes, superseded):
        return Decision(Action.REDO, changes)
    only_longer = all(key in _LENGTHS and _is_longer(wanted[key], stored[key]) for key in changes)
    if only_longer and has_checkpoint and not shared:
        return Decision(Action.EXTEND, changes)
    return Decision(Action.REFUSE, changes)


def decide_testing(
    stored: Settings, wanted: Settings, *, shared: bool = False, superseded: Collection[str] = ()
) -> Decision:
    """Decide what to do with a test whose folder already has results."""
    changes = differences(stored, wanted)
    if not changes or (shared and changes.keys() <= _HARDWARE):
        return Decision(Action.SKIP, changes)
    if changes.keys() == {"test clips"} or _rests_on_superseded(stored, changes, superseded):
        return Decision(Action.REDO, changes)
    return Decision(Action.REFUSE, changes)


def differences(stored: Settings, wanted: Settings) -> dict[str, str]:
    """Each setting that differs, with both its values in words. Only the settings that both sides have are
    compared. But if such a setting is a mapping, a key that only one side has is a difference."""
    shared_keys = [key for key in stored if key in wanted]
    before = _as_stored({key: stored[key] for key in shared_keys})
    now = _as_stored({key: wanted[key] for key in shared_keys})
    changes = {}
    for key in before | now:
        if key not in before or key not in now or before[key] != now[key]:
            changes[key] = f"{_shown(before, key)} there, {_shown(now, key)} now"
    return changes


def describe_changes(changes: Mapping[str, str]) -> str:
    return "".join(f"\n  {key}: {change}" for key, change in changes.items())


def _as_stored(settings: Settings) -> Settings:
    """The settings, flattened and with the types that JSON gives back, so that a tuple equals its list."""
    return flatten(json.loads(json.dumps(settings)))


def _shown(settings: Settings, key: str) -> str:
    return json.dumps(settings[key], ensure_ascii=False) if key in settings else "unset"


def _is_longer(now: int | None, before: int | None) -> bool:
    if before is None or before in _NO_LIMIT:
        return False
    return now is None or now in _NO_LIMIT or now > before


def _rests_on_superseded(stored: Settings, changes: Mapping[str, str], superseded: Collection[str]) -> bool:
    """Whether the only change, besides this stage's length, is that an earlier stage was trained further."""
    other_models = changes.keys() & set(MODEL_FOLDERS)
    if not other_models or not changes.keys() <= other_models | _LENGTHS:
        return False
    return all(stored[key] in superseded for key in other_models)
