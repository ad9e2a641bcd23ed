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
"""Each split loses any sound that is also in one of the splits listed for it. Validation loses the test's
sounds too, since it chooses the model."""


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
    """How often an epoch visits it."""
    data_set: str = ""
    """The name of its set, where several are mixed."""
    is_copy: bool = False
    """Another clip has its captions, so their n-grams are not counted again."""
    recording: str = ""
    """The longer recording that it was cut from, if its table says."""
    identity: Identity | None = field(default=None, compare=False, repr=False)
    """Kept once splitting has found it, so that nothing has to look at the file again."""
