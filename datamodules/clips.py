"""A clip with its captions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Split = Literal["train", "validation", "test"]
HELD_OUT_FROM: dict[Split, tuple[Split, ...]] = {
    "test": (),
    "validation": ("test",),
    "train": ("validation", "test"),
}
"""A split gives up a sound that one of these has. Validation does too, since it chooses the model."""


@dataclass(frozen=True)
class Clip:
    file_name: str
    captions: tuple[str, ...]
    source: Path | tuple[str, ...]
    """A file of sound or of frames, or the clip's tags or labels."""
    style: str = ""
    """What the generator is told, among several data sets."""
    weight: float = 1.0
    """How often an epoch visits it."""
    data_set: str = ""
    is_copy: bool = False
    """Another clip has its captions, so their n-grams are not counted again."""
    recording: str = ""
    """The longer recording that it was cut from, if its table says."""
