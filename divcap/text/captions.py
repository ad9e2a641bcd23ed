"""What captioning gives: a clip's captions, those of a stretch of a recording, and those of a whole file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    import numpy as np

CLIP_SECONDS = 30
"""Up to this length, which is Clotho's longest, a recording is captioned whole. A longer one has windows."""
DOUBTFUL = 0.5
"""Under this confidence, the first caption is more likely wrong than right."""


class Heard(TypedDict):
    """A class of sound, and a tagger's score for it from 0 to 1."""

    label: str
    score: float


class Captions(list[str]):
    """A clip's captions, the best first."""

    def __init__(
        self, captions: Iterable[str] = (), heard: Iterable[Heard] = (), confidence: float | None = None
    ) -> None:
        super().__init__(captions)
        self.heard = list(heard)
        """The classes that the model heard, the strongest first. Empty if its encoder names none."""
        self.confidence = None if confidence is None else round(confidence, 3)
        """The chance that the first caption names the main sound. None if the model is not calibrated."""


@dataclass(frozen=True)
class TimedCaptions:
    """The captions of a window or of an event. The times are in seconds."""

    start: float
    end: float
    captions: list[str]
    heard: list[Heard] = field(default_factory=list)
    confidence: float | None = None


@dataclass(frozen=True, eq=False)
class FileDescription:
    """What a catalog says of a file of any length."""

    captions: list[str]
    """The best first. In a long recording, they are those of the sound that dominates it."""
    heard: list[Heard]
    """The classes heard anywhere in the file, the strongest first."""
    confidence: float | None
    seconds: float | None
    """None for precomputed frames."""
    embedding: "np.ndarray | None"
    """The tagger's embedding, averaged over the moments that are not silent. None if the model has no such
    tagger, or if the whole file is silent."""
