"""Takes out what a tagger imagines in sounds that never change: an organ in hum, or a waterfall in hiss."""

from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

import torch
from torch import Tensor

from divcap.listening.hearing import CLEAR_SCORE, MUSIC, ROOM_TONE
from divcap.listening.levels import highest_power
from divcap.listening.steadiness import Texture, is_mostly_mains_hum, texture, without_steady_tones

_STEADY = 1.25
"""A sound whose `Texture.unsteadiness` is under this changes no more than pure noise does."""
_NEARLY_STEADY = 2.5
"""Even rain can be under this, so this limit applies only when the tagger's best class is noise or hum."""
_SHORTEST_STEADY_SECONDS = 0.5
_MOSTLY_TONES = 0.5
"""A steady sound with this share of its power in tones is a hum or a tone. With less, it is a noise."""
_HIGHEST_HUM_HERTZ = 400

_NOISES = ROOM_TONE | {"Hiss", "Rumble"}
_TONES = frozenset({"Sine wave", "Beep, bleep", "Dial tone", "Buzzer", "Alarm"})
_STEADY_SOURCES = frozenset({"Vehicle", "Engine", "Mechanisms", "Tools", "Vacuum cleaner", "Insect"})
_SHARE_OF_A_STEADY_SOURCE = 0.5
"""Those sources really can be steady. If one has this share of the best score, nothing is corrected."""

_LEAST_MUSIC_SCORE = 0.1
"""An unsteady sound is searched for mains hum only if the tagger gives music this score."""
_SCORE_BESIDE_HUM = 0.25
"""What is left after removing hum counts as a sound, other than music, only if it scores this high."""
_POWER_BESIDE_HUM = 0.15
"""What is left after removing hum counts as a sound only if its loudest frames have this share of the
original clip's power. To count as music, it must also have this share on average."""


class Tagging(NamedTuple):
    """What a tagger made of a clip, in a model's classes."""

    by_moment: Tensor
    """(moments, classes)"""
    overall: Tensor
    """(classes,)"""
    embedding: Tensor | None
    """The mean over the moments that are not pauses, if the tagger has embeddings."""


class Corrector:
    """Corrects the scores of a model that has the classes `names` and takes samples at `rate`."""

    def __init__(self, names: Sequence[str], rate: int) -> None:
        self._names = list(names)
        self._rate = rate
        self._steady_source_mask = self._among(_STEADY_SOURCES)
        self._music_mask = self._among({MUSIC})

    def is_room_tone(self, tagging: Tagging) -> bool:
        """Whether the strongest class is one of noise, hum or an empty room."""
        return self._names[int(tagging.overall.argmax())] in ROOM_TONE

    def steady_texture(self, samples: Tensor, tagging: Tagging) -> Texture | None:
        """None unless the sound never changes."""
        if len(samples) < _SHORTEST_STEADY_SECONDS * self._rate:
            return None
        measured = texture(samples, self._rate)
        limit = _NEARLY_STEADY if self.is_room_tone(tagging) else _STEADY
        return measured if measured is not None and measured.unsteadiness < limit else None

    def tag(self, samples: Tensor, tagger: Callable[[Tensor], Tagging]) -> Tagging:
        """Tags the samples with `tagger`, and corrects the result if the sound is hum, hiss or a tone."""
        tagging = tagger(samples)
        scores = tagging.overall
        if (scores * self._steady_source_mask).max() >= _SHARE_OF_A_STEADY_SOURCE * scores.max():
            return tagging
        steady = self.steady_texture(samples, tagging)
        if steady is not None:
            return self._as_steady(tagging, steady)
        if (scores * self._music_mask).max() < _LEAST_MUSIC_SCORE:
            return tagging

        # The music may be only mains hum, with another sound over it or with a level that changes.
        if not is_mostly_mains_hum(samples, self._rate):
            return tagging
        rest = without_steady_tones(samples, self._rate)
        if highest_power(rest, self._rate) >= _POWER_BESIDE_HUM * samples.var():
            rest_tagging = tagger(rest)
            if self._is_a_sound(rest, rest_tagging, samples):
                return rest_tagging
        return self._only(tagging, _NOISES, surely={"Hum"})

    def _is_a_sound(self, rest: Tensor, rest_tagging: Tagging, with_hum: Tensor) -> bool:
        """Taking hum out leaves traces of it, which a tagger can still mistake for music."""
        score, place = rest_tagging.overall.max(dim=0)
        if self._music_mask[place]:
            return bool(rest.var() >= _POWER_BESIDE_HUM * with_hum.var())
        return bool(score >= _SCORE_BESIDE_HUM) and self.steady_texture(rest, rest_tagging) is None

    def _as_steady(self, tagging: Tagging, steady: Texture) -> Tagging:
        if steady.tone_share < _MOSTLY_TONES:
            return self._only(tagging, _NOISES | _TONES)
        is_heard_as_a_tone = self._names[int(tagging.overall.argmax())] == "Sine wave"
        if steady.tone_hertz <= _HIGHEST_HUM_HERTZ and not is_heard_as_a_tone:
            return self._only(tagging, _NOISES, surely={"Hum"})
        return self._only(tagging, _TONES, surely={"Sine wave"})

    def _only(self, tagging: Tagging, possible: Set[str], surely: Set[str] = frozenset()) -> Tagging:
        """Zero the scores of all but the `possible` classes, and then raise the score of each class in
        `surely` to at least CLEAR_SCORE."""
        least = torch.where(self._among(surely), CLEAR_SCORE, 0.0)
        is_possible = self._among(possible)
        by_moment = torch.where(is_possible, tagging.by_moment, 0).maximum(least)
        overall = torch.where(is_possible, tagging.overall, 0).maximum(least)
        return Tagging(by_moment, overall, tagging.embedding)

    def _among(self, names: Set[str]) -> Tensor:
        """A boolean mask over the model's classes, which is true for those in `names`."""
        return torch.tensor([name in names for name in self._names], device="cpu")
