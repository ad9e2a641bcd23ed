"""What is heard in a clip."""

from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import NamedTuple, Self

import torch
from torch import Tensor

SILENCE, CLICK, NOISE = "Silence", "Clicking", "Noise"
MALE, FEMALE = "Male speech, man speaking", "Female speech, woman speaking"
ROOM_TONE = frozenset(
    {SILENCE, NOISE, "White noise", "Pink noise", "Environmental noise", "Static", "Hum", "Mains hum"}
    | {"Inside, small room", "Inside, large room or hall", "Air conditioning", "Mechanical fan"}
)
THROUGHOUT, EARLY, LATE = range(3)
"""The phases: when in its clip a class is heard."""


class Origin(IntEnum):
    """What says that the classes are there, and so how far their scores can be trusted."""

    TAGGER = 0
    LEVELS = 1
    """Silence or a click, measured from the waveform. It is one class, which is read as a clear label."""
    LABELS = 2
    CLEAR_LABELS = 3


class Labels(tuple[str, ...]):
    """A clip's class names, where more is known than a plain tuple of them says. Those of a `clear` clip
    never sink among other classes in training."""

    early: Collection[str]
    late: Collection[str]
    clear: bool

    def __new__(
        cls,
        names: Iterable[str],
        early: Collection[str] = (),
        late: Collection[str] = (),
        clear: bool = False,
    ) -> Self:
        labels = super().__new__(cls, names)
        labels.early, labels.late, labels.clear = early, late, clear
        return labels

    def phase(self, name: str) -> int:
        return EARLY if name in self.early else LATE if name in self.late else THROUGHOUT


class Hearing(NamedTuple):
    """Of one clip, where each tensor has an entry for each class heard, or of a zero-padded batch."""

    classes: Tensor
    """Places in the listener's list of classes."""
    scores: Tensor
    """From 0 to 1. A sound's come strongest first."""
    phases: Tensor
    origin: Tensor
    """A clip's one `Origin`."""

    @classmethod
    def of(cls, heard: Iterable[tuple[int, float, int]], origin: Origin) -> "Hearing":
        """From each class's place, score and phase."""
        return cls.from_rows(torch.tensor([(*each, origin) for each in heard]))

    @classmethod
    def from_rows(cls, rows: Tensor) -> "Hearing":
        classes, scores, phases, origins = rows.unbind(-1)
        return cls(classes.long(), scores, phases.long(), origins[..., :1].long())

    def rows(self) -> Tensor:
        """As one tensor with a row for each class, which is how clips are batched."""
        return torch.stack(torch.broadcast_tensors(*self), dim=-1)
