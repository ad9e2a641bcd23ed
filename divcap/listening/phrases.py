"""Ways to say each of AudioSet's classes, from the model-written `phrases.txt`."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from divcap.listening.hearing import FEMALE, MALE, SILENCE
from divcap.text.words import stem

_VAGUE_SUBJECTS = {
    "someone",
    "person",
    "people",
    "something",
    "animal",
    "sound",
    "objects",
    "liquid",
    "water",
}
_VAGUE_VERBS = {"make", "move", "play", "have", "use", "work", "take", "pass", "run", "call"}
_EVERYDAY_WORDS = "noise object group air wet turn hit rush start clear pull strike shake blow cut"
"""These name a class, but have too many other uses to be banned when it is not heard."""
_MORE_WORDS = {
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
    table = {}
    for line in Path(__file__).with_name("phrases.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            name, phrases, pattern = f"{line} ".split(" | ")  # A line with no pattern ends in a bar.
            table[name] = (phrases.split("; "), pattern.strip())
    return table


def _phrases(name: str) -> list[str]:
    short_name = name.partition(",")[0]
    if short_name not in written_phrases():
        return []
    phrases, _ = written_phrases()[short_name]
    return phrases


def _stems(text: str) -> set[str]:
    return {stem(word) for word in text.replace("/", " ").split()}


def _stems_that_name(name: str) -> set[str]:
    """Those of what makes the sound or, if that is vague, of what it does."""
    words = set()
    for phrase in _phrases(name):
        subject, _, predicate = phrase.partition("/")
        if predicate:
            noun = subject.split()[-1]
            words.add(predicate.split()[0] if noun in _VAGUE_SUBJECTS else noun)
    return {stem(word) for word in words - _VAGUE_VERBS}


def _as_option(stems: dict[str, set[str]]) -> dict[str, str]:
    """As a model stores them: in order, with spaces between, and without the classes that have none."""
    return {name: " ".join(sorted(own)) for name, own in stems.items() if own}


def naming_stems(classes: Iterable[str]) -> dict[str, str]:
    """The stems that name each class."""
    return _as_option({name: _stems_that_name(name) for name in classes})


def supported_stems(classes: Iterable[str]) -> dict[str, str]:
    """Of the stems that name some class, those that each class lets a caption use."""
    classes = list(classes)
    naming = _stems(" ".join(_MORE_WORDS.values()))
    always_allowed = _stems(_EVERYDAY_WORDS)
    for name in classes:
        naming |= _stems_that_name(name)
        for phrase in _phrases(name):
            # What "something" can do, such as to hum or to rattle, may be said of any sound.
            if phrase.startswith("something/"):
                always_allowed.add(stem(phrase.removeprefix("something/").split()[0]))
    needing_support = naming - always_allowed
    supported = {}
    for name in classes:
        said = _stems(" ".join(_phrases(name))) | _stems(_MORE_WORDS.get(name, ""))
        supported[name] = said & needing_support
    return _as_option(supported)
