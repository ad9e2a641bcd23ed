"""Ways to say each of AudioSet's classes, from the model-written `phrases.txt`."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from divcap.listening.hearing import FEMALE, MALE, SILENCE
from divcap.text.words import stem

_VAGUE_PEOPLE, _VAGUE_THINGS = {"someone", "person", "people"}, {"something", "animal", "sound", "objects"}
_VAGUE_SUBJECTS = _VAGUE_PEOPLE | _VAGUE_THINGS | {"liquid", "water"}
_VAGUE_VERBS = {"make", "move", "play", "have", "use", "work", "take", "pass", "run", "call"}
_ANYONES = "noise object group air wet turn hit rush start clear pull strike shake blow cut"
"""These name a class, and have too many other uses to be kept for it."""
_ALSO = {
    "Speech": "speech spoken voice conversation converse chat chatter say announcement announcer mumble",
    MALE: "male men guy his",
    FEMALE: "female women lady her",
    "Chatter": "murmur",
    "Crowd": "audience group",
    "Laughter": "laughter",
    "Applause": "applause applaud clap",
    "Walk, footsteps": "footstep",
    "Music": "musical song",
    "Animal": "animal",
    "Dog": "puppy bark",
    "Bird": "chirp tweet seagull song",
    "Cricket": "chirp",
    "Insect": "bug",
    "Vehicle": "engine motor",
    "Motor vehicle (road)": "traffic",
    "Engine": "machine",
    "Tools": "machine",
    "Thunderstorm": "storm thunder rain",
    "Water": "water liquid",
    "Liquid": "water liquid",
    "Stream": "river creek",
    SILENCE: "silence silent",
}
"""More words that say that a class is there."""


@cache
def written_phrases() -> dict[str, tuple[list[str], str]]:
    """By a class's name up to its first comma: its phrases, as subject/verb, and its pattern."""
    lines = Path(__file__).with_name("phrases.txt").read_text(encoding="utf-8").splitlines()
    rows = (f"{line} ".split(" | ") for line in lines if not line.startswith("#"))
    return {name: (phrases.split("; "), pattern.strip()) for name, phrases, pattern in rows}


def _phrases(name: str) -> list[str]:
    return written_phrases().get(name.partition(",")[0], ([], ""))[0]


def naming_stems(classes: Iterable[str]) -> dict[str, str]:
    """For each class that has any, the stems that name it, with spaces between: those of what makes the
    sound or, if that is vague, of what it does."""
    stems = {}
    for name in classes:
        parts = (each.partition("/") for each in _phrases(name))
        pairs = [(subject.split()[-1], verb.split()[0]) for subject, _, verb in parts if verb]
        words = {verb if subject in _VAGUE_SUBJECTS else subject for subject, verb in pairs} - _VAGUE_VERBS
        if words:
            stems[name] = " ".join(sorted(set(map(stem, words))))
    return stems


def supported_stems(classes: Iterable[str]) -> dict[str, str]:
    """Of the stems that name some class, those that each class lets a caption use. What "something" can do,
    such as to hum or to rattle, may be said of any sound."""
    phrases = {name: _phrases(name) for name in classes}
    anything = (each for some in phrases.values() for each in some if each.startswith("something/"))
    free = {stem(each.partition("/")[2].split()[0]) for each in anything} | set(map(stem, _ANYONES.split()))
    naming = {*" ".join(naming_stems(phrases).values()).split(), *map(stem, " ".join(_ALSO.values()).split())}
    said = {
        name: " ".join([*some, _ALSO.get(name, "")]).replace("/", " ").split()
        for name, some in phrases.items()
    }
    allowed = {name: set(map(stem, words)) & naming - free for name, words in said.items()}
    return {name: " ".join(sorted(stems)) for name, stems in allowed.items() if stems}
