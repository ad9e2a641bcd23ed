"""From the classes that a tagger scored to the sounds that a caption should name, may name, or can guess."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from divcap.listening.hearing import EARLY, LATE, THROUGHOUT, Hearing, Origin

_DOUBT_OF_COMMON = 0.2
"""A tagger hears a little of a common class in anything, so a weak score for one counts for less."""

# Prefer a specific class (piano) to its ancestor (music) when it has at least 45% of the ancestor's weight,
# or a weight of 0.15. Its weight then moves 30% of the way towards the ancestor's, on a logarithmic scale.
_SPECIFIC_SHARE = 0.45
_SPECIFIC_WEIGHT = 0.15
_PULL_OF_ANCESTOR = 0.3

_LEAST_MAIN_WEIGHT = 0.12
"""With no sound of this weight, a caption says only what kind of sound it is."""
_LEAST_OTHER_WEIGHT = 0.05
_LEAST_WEIGHT_OF_A_KIND = 0.24
_FAINT_MAIN_WEIGHT = 0.3
"""Under this, the generator reads every class, and so can weigh them as it learned to on faint clips."""

# The shares of the main sound's weight from which another sound is named, may be named, and is a guess.
_NAMED_SHARE = 0.3
_SUPPORTED_SHARE = 0.15
_GUESSED_SHARE = 0.1

_MOST_NAMED = 3
_FINEST_DEPTH = 4
"""How far the finest classes are below the top of the ontology."""
FEATURES = ("bias", "log_weight", "best_score")
"""The inputs of the logistic regression that gives the confidence."""


class ScoredClass(NamedTuple):
    """A class that was heard in a clip."""

    place: int
    """In the model's list of classes."""
    score: float
    phase: int
    ancestors: frozenset[int]
    commonness: float
    """The logarithm of how much commoner it is than the median class, or 0."""

    @property
    def weight(self) -> float:
        """Its score, less the doubt that a common class deserves."""
        return self.score ** (1 + _DOUBT_OF_COMMON * self.commonness)

    def is_kin_of(self, other: "ScoredClass") -> bool:
        """Whether one is a more general name for the other."""
        return self.place in other.ancestors or other.place in self.ancestors

    def is_weaker_twin_of(self, other: "ScoredClass") -> bool:
        """A tagger hears the finest classes of one parent, such as a hen's cluck and a rooster's crow,
        together, whichever of them is there."""
        is_finest = len(self.ancestors) >= _FINEST_DEPTH
        return is_finest and self.ancestors == other.ancestors and self.score < other.score


class DistinctSound(NamedTuple):
    """A sound, as the class that names it best, and its weight with the help of related classes."""

    heard: ScoredClass
    weight: float


def _distinct_sounds(
    classes: Sequence[ScoredClass], stems: Sequence[frozenset[str]], least_weight: float
) -> list[DistinctSound]:
    """Each sound once, by its most specific class of at least that weight, the clearest first."""
    weights = {each.place: each.weight for each in classes}
    nameable = [each for each in classes if stems[each.place] and each.weight >= least_weight]
    too_general = set()
    for heard in nameable:
        for ancestor in heard.ancestors:
            if heard.weight >= min(_SPECIFIC_WEIGHT, _SPECIFIC_SHARE * weights.get(ancestor, 0)):
                too_general.add(ancestor)
    candidates = [
        DistinctSound(heard, _weight_with_help(heard, weights, stems))
        for heard in nameable
        if heard.place not in too_general
    ]
    sounds: list[DistinctSound] = []
    said: set[str] = set()
    for sound in sorted(candidates, key=lambda each: -each.weight):
        if said.isdisjoint(stems[sound.heard.place]):
            sounds.append(sound)
            said |= stems[sound.heard.place]
    return sounds


def _weight_with_help(
    heard: ScoredClass, weights: Mapping[int, float], stems: Sequence[frozenset[str]]
) -> float:
    """A class gains from its ancestors and from weaker classes if they share a word, as rain and raindrops
    do. It is then pulled towards its strongest ancestor."""
    helpers = [place for place in weights if place in heard.ancestors or weights[place] <= heard.weight]
    own = min(1, sum(weights[place] for place in helpers if stems[place] & stems[heard.place]))
    strongest_ancestor = max((weights.get(place, 0) for place in heard.ancestors), default=0)
    return own ** (1 - _PULL_OF_ANCESTOR) * max(own, strongest_ancestor) ** _PULL_OF_ANCESTOR


def _kind_of_sound(supported: Sequence[ScoredClass], classes: Sequence[ScoredClass]) -> list[ScoredClass]:
    """Of a clip with no clear sound: the strongest class that is general or fairly strong, if any."""
    ancestors = frozenset[int]().union(*(each.ancestors for each in classes))
    for heard in supported:
        if heard.place in ancestors or heard.weight >= _LEAST_WEIGHT_OF_A_KIND:
            return [heard]
    return []


class Sounds:
    """What one clip holds. `classes` come strongest first, and `stems` has the stems that name each class.

    Attributes:
        classes: Those that were given, less any that is only the twin of a stronger one.
        named: The sounds that the first caption should name, the main one first.
        supported: The places of the classes that a caption may name.
    """

    def __init__(self, classes: Sequence[ScoredClass], stems: Sequence[frozenset[str]]) -> None:
        self._best_score = classes[0].score
        self._possible = _distinct_sounds(classes, stems, least_weight=0)
        self.classes = [each for each in classes if not any(map(each.is_weaker_twin_of, classes))]

        clear = _distinct_sounds(self.classes, stems, _LEAST_OTHER_WEIGHT)
        main_weight = clear[0].weight if clear else 0.0
        self.named = [each for each in clear if each.weight >= _NAMED_SHARE * main_weight][:_MOST_NAMED]

        named_classes = [each.heard for each in self.named]
        least_weight = max(_LEAST_OTHER_WEIGHT, _SUPPORTED_SHARE * main_weight)
        self._kept = [each for each in self.classes if each.weight >= least_weight or each in named_classes]
        if main_weight < _LEAST_MAIN_WEIGHT:
            self.named = []
            self._kept = _kind_of_sound(self._kept, self.classes)
        self._is_faint = _LEAST_MAIN_WEIGHT <= main_weight < _FAINT_MAIN_WEIGHT

        self.supported: set[int] = set()
        for heard in self._kept:
            self.supported |= {heard.place} | heard.ancestors

    def has_order(self) -> bool:
        """Whether one supported sound comes before another."""
        phases = {each.phase for each in self._kept}
        return EARLY in phases and LATE in phases

    def focused(self) -> list[tuple[int, float, int]]:
        """What the generator should read: each class's place, score and phase, the strongest first.

        It is as if the tagger had heard the named sounds best, and only the supported ones. Steering that was
        strong enough to do the same would spoil the wording. A faint clip is read as it was heard.
        """
        classes = self.classes if self._is_faint else self._kept
        raised = [] if self._is_faint else [each.heard for each in self.named]
        has_order = self.has_order()
        focused = []
        for heard in classes:
            score = self._best_score if heard in raised else heard.score
            focused.append((heard.place, score, heard.phase if has_order else THROUGHOUT))
        return sorted(focused, key=lambda each: -each[1])

    def guesses(self) -> list[ScoredClass]:
        """What the sound may be, the likeliest first."""
        if not self._possible:
            return []
        least_weight = _GUESSED_SHARE * self._possible[0].weight
        return [each.heard for each in self._possible if each.weight >= least_weight]

    def features(self) -> list[float]:
        """The values of `FEATURES`. The weight is the likeliest sound's, and the score the best class's."""
        weight = self._possible[0].weight if self._possible else 0.0
        return [1.0, math.log(weight + 0.01), self._best_score]


def confidence_in(hearing: Hearing, sounds: Sounds, calibration: Mapping[str, float] | None) -> float | None:
    """The chance that a clip's first caption names its main sound. `calibration` has a weight for each of
    `FEATURES`, and without it there is no confidence."""
    if not calibration:
        return None
    if hearing.origin == Origin.LEVELS:  # No data calibrates silence or a click, so their own score stands.
        return float(hearing.scores[0])
    features = zip(FEATURES, sounds.features(), strict=True)
    log_odds = sum(calibration.get(name, 0) * value for name, value in features)
    return (1 + math.tanh(log_odds / 2)) / 2  # The logistic function, in a form that cannot overflow.
