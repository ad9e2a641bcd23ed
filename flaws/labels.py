"""The model-labelled captions, and the human captions that go with them."""

import csv
from dataclasses import dataclass
from pathlib import Path

from divcap.seeding import derive_seed
from divcap.tables import CaptionedClip, read_captions


@dataclass(frozen=True)
class LabelledCaption:
    label: str
    caption: str
    clip: str = ""
    system: str = ""

    @property
    def flawed(self) -> bool:
        return self.label != "sound"


def read_labels(name: str) -> list[LabelledCaption]:
    with Path(__file__).with_name(f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [LabelledCaption(**row) for row in csv.DictReader(file)]


def is_held_out(clip: str) -> bool:
    """A fifth of the clips, which the judge never learns from."""
    return derive_seed(clip) % 5 == 0


def human_clips(data: Path, *, validation: bool) -> tuple[list[CaptionedClip], list[CaptionedClip]]:
    """Clotho's clips and AudioCaps', from their validation splits or their training splits."""
    clotho = "clotho_captions_validation.csv" if validation else "clotho_captions_development.csv"
    audiocaps = "val.csv" if validation else "train.csv"
    return read_captions(data / "clotho" / clotho), read_captions(data / "audiocaps" / audiocaps)
