"""A clip with its captions."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Split = Literal["train", "validation", "test"]
HELD_OUT_FROM: dict[Split, tuple[Split, ...]] = {
    "test": (),
    "validation": ("test",),
    "train": ("validation", "test"),
}
"""A sound is removed from a split if it is also in one of the splits listed for it. Test sounds are removed
even from validation, since validation scores choose the model."""


class Identity(NamedTuple):
    """Two clips are one sound if their digests are equal, or if their sketches match."""

    digest: str
    """A hash of the samples or of the frames. A clip that has only tags or labels is known by its name."""
    sketch: str = ""
    """A `Sketch` as text. Only audio has one."""

    def as_line(self) -> str:
        return " ".join(self).rstrip()


@dataclass(frozen=True)
class Clip:
    file_name: str
    captions: tuple[str, ...]
    source: Path | tuple[str, ...]
    """A file of sound or of frames, or the clip's tags or labels."""
    style: str = ""
    """The style that the generator is conditioned on, where several data sets are mixed."""
    weight: float = 1.0
    """How many times an epoch visits the clip, on average."""
    data_set: str = ""
    """The name of the clip's data set, where several are mixed."""
    is_copy: bool = False
    """Whether another clip has the same captions, in which case their n-grams are not counted again."""
    recording: str = ""
    """The longer recording that the clip was cut from, if the table names one."""
    identity: Identity | None = field(default=None, compare=False, repr=False)
    """Set when the splits are made, so that nothing has to read the file again to identify it."""
