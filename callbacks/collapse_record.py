"""What went wrong in adversarial training, as its model records it. This module needs no torch."""

import json
from dataclasses import dataclass
from pathlib import Path

from divcap.errors import DivcapError

COLLAPSE = "collapse"
"""The training fact of a model whose captions were spoiled."""
WARNING = "warning"
"""The training fact of a model that is usable, though a reward was gamed or a critic taught it nothing."""


class Collapsed(DivcapError):
    """A run has finished and has been scored, and its model is not fit to be handed over."""

    exit_status = 3


@dataclass(frozen=True)
class CollapseRecord:
    """Each text is in whole sentences: what was seen, the likely cause, and the setting to try."""

    collapse: str | None = None
    warning: str | None = None


def read_collapse(stage_folder: Path) -> CollapseRecord:
    """What the model that a stage exported says of its training. Both texts are None if the training was
    healthy, and if the folder has no such model."""
    path = stage_folder / "model" / "model.json"
    if not path.is_file():
        return CollapseRecord()
    try:
        facts = json.loads(path.read_bytes())["training"]
        return CollapseRecord(facts.get(COLLAPSE), facts.get(WARNING))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DivcapError(f"{path}: damaged ({type(error).__name__}: {error})") from error


def refuse_collapsed(stage_folder: Path) -> None:
    """End a command whose stage collapsed, with a message that says how to go on."""
    collapse = read_collapse(stage_folder).collapse
    if collapse is None:
        return
    raise Collapsed(
        f"{stage_folder}: training collapsed, so its model is not handed over as the result. {collapse}\n"
        "To accept the model as it is, repeat the command with --checkpoints.keep_collapsed=true. "
        "Nothing is trained again"
    )
