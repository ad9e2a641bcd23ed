"""Ways to say each of AudioSet's classes, from the model-written `phrases.txt`."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from divcap.text.words import stem

_VAGUE_PEOPLE, _VAGUE_THINGS = {"someone", "person", "people"}, {"something", "animal", "sound", "objects"}
_VAGUE_SUBJECTS = _VAGUE_PEOPLE | _VAGUE_THINGS | {"liquid", "water"}
_VAGUE_VERBS = {"make", "move", "play", "have", "use", "work", "take", "pass", "run", "call"}


@cache
def written_phrases() -> dict[str, tuple[list[str], str]]:
    """By a class's name up to its first comma: its phrases, as subject/verb, and its pattern."""
    lines = Path(__file__).with_name("phrases.txt").read_text(encoding="utf-8").splitlines()
    rows = (f"{line} ".split(" | ") for line in lines if not line.startswith("#"))
    return {name: (phrases.split("; "), pattern.strip()) for name, phrases, pattern in rows}


def naming_stems(classes: Iterable[str]) -> dict[str, str]:
    """For each class that has any, the stems that name it, with spaces between: those of what makes the
    sound or, if that is vague, of what it does."""
    stems = {}
    for name in classes:
        parts = (each.partition("/") for each in written_phrases().get(name.partition(",")[0], ([], ""))[0])
        pairs = [(subject.split()[-1], verb.split()[0]) for subject, _, verb in parts if verb]
        words = {verb if subject in _VAGUE_SUBJECTS else subject for subject, verb in pairs} - _VAGUE_VERBS
        if words:
            stems[name] = " ".join(sorted(set(map(stem, words))))
    return stems
