"""What is heard in a clip."""

from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import NamedTuple, Self

import torch
from torch import Tensor

# The AudioSet classes that the code needs by name.
SILENCE = "Silence"
CLICK = "Clicking"
NOISE = "Noise"
MUSIC = "Music"
SPEECH = "Speech"
MALE = "Male speech, man speaking"
FEMALE = "Female speech, woman speaking"
ROOM_TONE = frozenset(
    {SILENCE, NOISE, "White noise", "Pink noise", "Environmental noise", "Static", "Hum", "Mains hum"}
    | {"Inside, small room", "Inside, large room or hall", "Air conditioning", "Mechanical fan"}
)

# A class's phase says when in its clip it is heard.
THROUGHOUT = 0
EARLY = 1
LATE = 2

CLEAR_SCORE = 0.8
"""A tagger's usual score for a sound that it hears clearly."""


class Origin(IntEnum):
    """What says that the classes are there, and so how far their scores can be trusted."""

    TAGGER = 0
    LEVELS = 1
    """Silence or a click, measured from the waveform. It is one class, which is read as a clear label."""
    LABELS = 2
    CLEAR_LABELS = 3


class Labels(tuple[str, ...]):
    """A clip's class names, with what else is known of them: which come `early` or `late`, and whether the
    clip is `clear`. In training, the labels of a clear clip always get high simulated scores."""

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
        labels.early = early
        labels.late = late
        labels.clear = clear
        return labels

    def phase(self, name: str) -> int:
        if name in self.early:
            return EARLY
        if name in self.late:
            return LATE
        return THROUGHOUT


class Hearing(NamedTuple):
    """Of one clip, where each tensor has an entry for each class heard, or of a zero-padded batch."""

    classes: Tensor
    """Places in the listener's list of classes."""
    scores: Tensor
    """From 0 to 1. A tagger's come strongest first."""
    phases: Tensor
    origin: Tensor
    """A clip's one `Origin`."""

    @classmethod
    def of(cls, heard: Iterable[tuple[int, float, int]], origin: Origin) -> "Hearing":
        """From each class's place, score and phase."""
        return cls.from_rows(torch.tensor([(place, score, phase, origin) for place, score, phase in heard]))

    @classmethod
    def of_clear(cls, places: Iterable[int]) -> "Hearing":
        """Of a clip in which a tagger clearly hears these classes, and nothing else."""
        return cls.of([(place, CLEAR_SCORE, THROUGHOUT) for place in places], Origin.TAGGER)

    @classmethod
    def of_best(cls, scores: Tensor, count: int) -> "Hearing":
        """From a tagger's score for every class."""
        best = scores.topk(count)
        phases = torch.full_like(best.indices, THROUGHOUT)
        return cls(best.indices, best.values, phases, torch.tensor([Origin.TAGGER]))

    @classmethod
    def from_rows(cls, rows: Tensor) -> "Hearing":
        classes, scores, phases, origins = rows.unbind(-1)
        return cls(classes.long(), scores, phases.long(), origins[..., :1].long())

    def rows(self) -> Tensor:
        """As one tensor with a row for each class, which is how clips are batched."""
        return torch.stack(
            torch.broadcast_tensors(self.classes, self.scores, self.phases, self.origin), dim=-1
        )

    def scores_of_all(self, count: int) -> Tensor:
        """Of one clip: a score for each of the `count` classes, which is 0 for those that were not heard."""
        return torch.zeros(count).index_put_((self.classes,), self.scores)
