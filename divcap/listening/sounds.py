"""From the classes that a tagger scored to the sounds that a caption should name, may name, or can guess."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from divcap.listening.hearing import EARLY, LATE, THROUGHOUT

_DOUBT = 0.2
"""A tagger hears a little of a common class in anything, so a weak score for one counts for less."""
_NEARLY, _CLEAR, _FROM_PARENT = 0.45, 0.15, 0.3
"""A class speaks for its parent if it has nearly its weight, or a clear one, and then takes some of it."""
_LEAST_MAIN, _LEAST_OTHER = 0.12, 0.05
"""A sound of less weight is only a guess."""
_FAINT = 0.3
"""Under this, the generator reads every class, and so can weigh them as it learned to on faint clips."""
_NAMED, _SUPPORTED, _GUESSED = 0.3, 0.15, 0.1
"""Shares of the main sound's weight."""
_MOST_NAMED = 3
_FINEST = 4
"""Levels below the top of the ontology."""
FEATURES = ("bias", "log_weight", "best_score")


class Scored(NamedTuple):
    """A class in a clip."""

    place: int
    score: float
    phase: int
    ancestors: frozenset[int]
    commonness: float
    """The logarithm of how much commoner it is than the median class, or 0."""

    @property
    def weight(self) -> float:
        return self.score ** (1 + _DOUBT * self.commonness)

    def is_echo_of(self, other: "Scored") -> bool:
        """The finest classes, such as a hen's cluck and a rooster's crow, are heard together, whichever of
        them is there."""
        return (
            len(self.ancestors) >= _FINEST and self.ancestors == other.ancestors and self.score < other.score
        )


class Sound(NamedTuple):
    heard: Scored
    weight: float


def _distinct(classes: Sequence[Scored], stems: Sequence[frozenset[str]], least: float) -> list[Sound]:
    """Each sound once, by its most exact class of at least that weight, the clearest first."""
    weights = {each.place: each.weight for each in classes}
    nameable = [each for each in classes if stems[each.place] and weights[each.place] >= least]
    vague = {
        above
        for each in nameable
        for above in each.ancestors
        if weights[each.place] >= min(_CLEAR, _NEARLY * weights.get(above, 0))
    }
    ranked = []
    for heard in (each for each in nameable if each.place not in vague):
        # It gains from its ancestors and from weaker classes, if they share a word, as rain and raindrops do.
        helpers = (each for each in weights if each in heard.ancestors or weights[each] <= heard.weight)
        own = min(1, sum(weights[each] for each in helpers if stems[each] & stems[heard.place]))
        whole = max([own, *(weights.get(above, 0) for above in heard.ancestors)])
        ranked.append(Sound(heard, own ** (1 - _FROM_PARENT) * whole**_FROM_PARENT))
    sounds: list[Sound] = []
    for sound in sorted(ranked, key=lambda each: -each.weight):
        if not any(stems[sound.heard.place] & stems[other.heard.place] for other in sounds):
            sounds.append(sound)
    return sounds


class Sounds:
    """What one clip holds. `classes` come strongest first, and `stems` has the stems that name each class."""

    def __init__(self, classes: Sequence[Scored], stems: Sequence[frozenset[str]]) -> None:
        self._top, self._possible = classes[0], _distinct(classes, stems, 0)
        classes = [each for each in classes if not any(each.is_echo_of(other) for other in classes)]
        clear = _distinct(classes, stems, _LEAST_OTHER)
        main = clear[0].weight if clear else 0.0
        self.named = [each for each in clear if each.weight >= _NAMED * main][:_MOST_NAMED]
        """What the first caption should name, the main sound first."""
        named, least = [each.heard for each in self.named], max(_LEAST_OTHER, _SUPPORTED * main)
        kept = [each for each in classes if each.weight >= least or each in named]
        if main < _LEAST_MAIN:  # Then it says only what kind of sound it is, if that much was heard.
            kinds = frozenset[int]().union(*(each.ancestors for each in classes))
            general = (each for each in kept if each.place in kinds or each.weight >= 2 * _LEAST_MAIN)
            self.named, kept = [], list(general)[:1]
        self._classes, self._kept, self._is_faint = classes, kept, _LEAST_MAIN <= main < _FAINT
        self.supported = {each.place for each in kept}.union(*(each.ancestors for each in kept))
        """The classes that a caption may name."""

    def has_order(self) -> bool:
        return {EARLY, LATE} <= {each.phase for each in self._kept}

    def focused(self) -> list[tuple[int, float, int]]:
        """Each class's place, score and phase, strongest first, as if the tagger had heard the named sounds
        best, and only the supported ones. Steering that did as much would spoil the wording."""
        named = [] if self._is_faint else [each.heard for each in self.named]
        top, ordered = self._top.score, self.has_order()
        scores = [
            (each.place, top if each in named else each.score, each.phase if ordered else THROUGHOUT)
            for each in (self._classes if self._is_faint else self._kept)
        ]
        return sorted(scores, key=lambda each: -each[1])

    def guesses(self) -> list[Scored]:
        return [each.heard for each in self._possible if each.weight >= _GUESSED * self._possible[0].weight]

    def features(self) -> list[float]:
        """`FEATURES`: the weight is the likeliest sound's, and the score the strongest class's."""
        weight = self._possible[0].weight if self._possible else 0.0
        return [1.0, math.log(weight + 0.01), self._top.score]

    def confidence(self, calibration: Mapping[str, float]) -> float:
        terms = zip(FEATURES, self.features(), strict=True)
        return (1 + math.tanh(sum(calibration.get(name, 0) * value for name, value in terms) / 2)) / 2
