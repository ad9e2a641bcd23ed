"""The kinds of sound that a synthetic scene holds, and those that a caption names."""

import csv
from pathlib import Path

from divcap.errors import DivcapError
from divcap.text.words import split_words

_NAMES = {
    "siren": "siren sirens",
    "knocking": "knock knocks knocking",
    "rain": "rain rains raining rainfall raindrops",
    "engine": "engine engines motor motors",
    "birds": "bird birds birdsong songbirds",
    "bell": "bell bells",
    "alarm": "alarm alarms timer beeps beep beeping",
    "wind": "wind winds breeze",
    "clock": "clock clocks",
    "horn": "horn horns",
}
"""The words that name each kind and no other. Every phrase of the scenes' captions has one."""


def named_kinds(caption: str) -> set[str]:
    """The kinds of sound that a caption names. It serves for a template's captions and for a model's."""
    words = set(split_words(caption))
    return {kind for kind, names in _NAMES.items() if not words.isdisjoint(names.split())}


def read_events(folder: Path, split: str) -> dict[str, list[str]]:
    """The kinds of sound that each file really holds, in order of time."""
    path = folder / f"events_{split}.csv"
    if not path.is_file():
        raise DivcapError(f"{path}: not found; only synthetic scenes have a list of events")
    with path.open(encoding="utf-8", newline="") as file:
        return {row["file_name"]: row["events"].split() for row in csv.DictReader(file)}
