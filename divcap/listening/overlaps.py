"""Finds the sounds that are heard over speech or music.

Speech and music can go on for minutes, and a tagger scores them far above anything that sounds with them.
A bark over them raises the level too little to be an event, and is too short to be named in the caption of
eight seconds. So here it is looked for in the tagger's scores for each moment. A moment is one of the
tagger's overlapping windows, which for YAMNet last 0.96 s and start every 0.48 s.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from divcap.listening.hearing import MUSIC, ROOM_TONE, SILENCE, SPEECH
from divcap.listening.moments import pauses
from divcap.listening.ontology import Ontology
from divcap.listening.spans import runs

_SPEECH_CLASSES = (SPEECH, "Whispering", "Chatter", "Crowd")
_MUSIC_CLASSES = (MUSIC, "Singing", "Choir", "Chant", "Humming")
_NOTE_CLASSES = (
    "Bell",
    "Ding",
    "Ping",
    "Beep, bleep",
    "Sine wave",
    "Sound effect",
    "Ringtone",
    "Jingle, tinkle",
    "Dial tone",
    "Busy signal",
    "Telephone dialing, DTMF",
)
"""A tagger hears these classes, and their subclasses, in the notes of any tune."""
_PARENTS_OF_NOTE_CLASSES = ("Alarm", "Telephone")
"""A tagger hears these in a tune too. Their other subclasses, such as a siren, still count as sounds."""

# Speech or music is ongoing if it scores at least 0.5 in at least 35% of the moments.
_ONGOING_SCORE = 0.5
_ONGOING_SHARE = 0.35

# The scores that a class must reach to count as a sound over speech or music.
_THRESHOLD_OVER_SPEECH = 0.25
_THRESHOLD_OVER_MUSIC = 0.3
_THRESHOLD_OF_SPEECH_OR_MUSIC = 0.6
"""For music over speech, and speech over music. It is higher because a tagger hears some of both anywhere."""
_SHARE_OF_THRESHOLD_TO_GO_ON = 0.5
"""Once a sound has reached its threshold, it goes on for as long as it keeps this share of the threshold."""
_LONGEST_GAP_IN_MOMENTS = 3
_SHARE_OF_MOMENTS_SCORED = 0.25
"""A sound's score is the mean over its best moments only, since speech or music masks it in the others."""

# A loud stretch, tagged on its own, is a sound if some other class reaches the first score, or if the speech
# or music stays under the second.
_THRESHOLD_IN_A_LOUD_STRETCH = 0.35
_ONGOING_IS_ABSENT_UNDER = 0.2


class Overlap(NamedTuple):
    """A sound over speech or music."""

    first: int
    """Its first moment."""
    end: int
    """The moment after its last."""
    scores: Tensor
    """For each class, its score in the sound's best moments. The speech or music has 0."""


class Ongoing(NamedTuple):
    """Speech, or music. Each tensor has an entry for each class."""

    classes: Tensor
    """Whether the class is part of the speech or music."""
    can_overlap: Tensor
    """Whether the class can count as a separate sound over the speech or music."""
    thresholds: Tensor
    """The score that the class must reach to count as one."""


class OverlapFinder:
    """Knows which of a model's classes are speech and which are music."""

    def __init__(self, ontology: Ontology) -> None:
        self._silence = ontology.names.index(SILENCE)
        is_speech = ontology.below(_SPEECH_CLASSES)
        is_music = ontology.below(_MUSIC_CLASSES)
        is_a_sound = ontology.nameable & ~ontology.among(ROOM_TONE)
        self.in_a_tune = is_music | ontology.below(_NOTE_CLASSES) | ontology.among(_PARENTS_OF_NOTE_CLASSES)
        """For each class, whether a tagger may hear it in a tune alone."""

        over_speech = torch.where(is_music, _THRESHOLD_OF_SPEECH_OR_MUSIC, _THRESHOLD_OVER_SPEECH)
        over_music = torch.where(is_speech, _THRESHOLD_OF_SPEECH_OR_MUSIC, _THRESHOLD_OVER_MUSIC)
        self._speech_and_music = (
            Ongoing(is_speech, is_a_sound & ~is_speech, over_speech),
            Ongoing(is_music, is_a_sound & ~self.in_a_tune, over_music),
        )

    def ongoing_in(self, scores: Tensor, strongest: int) -> Ongoing | None:
        """The speech or music that goes on through these (moments, classes), if any does. `strongest` is the
        best class of all the moments together."""
        for candidate in self._speech_and_music:
            if candidate.classes[strongest]:
                return candidate
        sounding = scores[~pauses(scores, self._silence)]
        for candidate in self._speech_and_music:
            is_heard = (sounding[:, candidate.classes] >= _ONGOING_SCORE).any(dim=1)
            if is_heard.float().mean() >= _ONGOING_SHARE:
                return candidate
        return None


def overlaps_in(ongoing: Ongoing, scores: Tensor, shifted: Tensor, loud_only: Tensor | None) -> list[Overlap]:
    """The sounds over the speech or music, in order of time.

    Args:
        scores: The tagger's (moments, classes).
        shifted: The same from a second tagging, whose moments start half a step later. Either tagging can
            find a sound, but the sound's scores are the root mean square of both.
        loud_only: The same with all but the loudest stretches muted, if there are any such stretches. The
            moments outside them are all 0.
    """
    combined = ((scores.square() + shifted.square()) / 2).sqrt()
    # A moment's strength is its best score as a multiple of that class's threshold.
    multiples = torch.where(ongoing.can_overlap, scores.maximum(shifted) / ongoing.thresholds, 0)
    strengths = multiples.amax(dim=1).numpy()

    if loud_only is not None:
        is_loud = (loud_only.amax(dim=1) > 0).numpy()
        for first, end in runs(is_loud, longest_gap=1):  # Only neighbouring moments form a run.
            if _is_another_sound(loud_only[first:end], ongoing):
                strengths[first:end] = strengths[first:end].clip(min=1)
                combined[first:end] = combined[first:end].maximum(loud_only[first:end])

    overlaps = []
    for first, end in runs(strengths >= _SHARE_OF_THRESHOLD_TO_GO_ON, _LONGEST_GAP_IN_MOMENTS):
        if strengths[first:end].max() >= 1:
            best_moments = math.ceil(_SHARE_OF_MOMENTS_SCORED * (end - first))
            best_scores = combined[first:end].topk(best_moments, dim=0).values
            overlaps.append(Overlap(first, end, torch.where(ongoing.can_overlap, best_scores.mean(dim=0), 0)))
    return overlaps


def _is_another_sound(scores: Tensor, ongoing: Ongoing) -> bool:
    """Whether a loud stretch with these (moments, classes) is more than a stressed syllable or note."""
    if (scores[:, ongoing.can_overlap] >= _THRESHOLD_IN_A_LOUD_STRETCH).any():
        return True
    return bool(scores[:, ongoing.classes].max() < _ONGOING_IS_ABSENT_UNDER)
