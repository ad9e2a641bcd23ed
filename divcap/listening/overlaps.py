"""Finds the sounds that are heard over speech or music.

Speech and music can go on for minutes, and a tagger scores them far above anything that sounds with them.
A bark over them raises the level too little to be an event, and is too short to be named in the caption of
eight seconds. So here it is looked for in the tagger's scores, moment by moment.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from divcap.listening.hearing import MUSIC, ROOM_TONE, SILENCE, SPEECH
from divcap.listening.moments import pauses
from divcap.listening.ontology import Ontology
from divcap.listening.spans import runs

_SPEECH_KINDS = (SPEECH, "Whispering", "Chatter", "Crowd")
_MUSIC_KINDS = (MUSIC, "Singing", "Choir", "Chant", "Humming")
_NOTES = (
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
"""A tagger hears these, and the classes below them, in the notes of any tune."""
_VAGUE_SIGNALS = ("Alarm", "Telephone")
"""It hears these in a tune too. Their other classes, such as a siren, can be sounds over it."""

_ONGOING_SCORE = 0.5
_ONGOING_SHARE = 0.35
"""Speech or music goes on through a span if it has that score in this share of the span's moments."""
_START_OVER_SPEECH = 0.25
_START_OVER_MUSIC = 0.3
_START_OF_SPEECH_OR_MUSIC = 0.6
"""Either of them needs more to be heard over the other, since a tagger hears some of both in anything."""
_SHARE_TO_LAST = 0.5
"""A sound starts at one of the scores above, and lasts while it keeps this share of that."""
_SURE_OF_THE_LOUDEST = 0.35
_NONE_OF_IT = 0.2
_LONGEST_GAP = 3
_BEST_MOMENTS = 0.25
"""A sound is scored by this share of its moments, since the speech or music hides it in the others."""


class Overlap(NamedTuple):
    """A sound over speech or music."""

    first: int
    """Its first moment."""
    end: int
    """The moment after its last."""
    scores: Tensor
    """For each class, its score in the sound's best moments. The speech or music has 0."""


class Ongoing(NamedTuple):
    """Speech or music. Each tensor has an entry for each class."""

    classes: Tensor
    """Whether the class is part of it."""
    start_scores: Tensor
    """The score from which the class is a sound over it. It is infinite for a class that never is."""


class OverlapFinder:
    def __init__(self, ontology: Ontology) -> None:
        self._silence = ontology.names.index(SILENCE)
        speech = ontology.below(_SPEECH_KINDS)
        music = ontology.below(_MUSIC_KINDS)
        self.in_a_tune = music | ontology.below(_NOTES) | ontology.among(_VAGUE_SIGNALS)
        """For each class, whether a tagger may hear it in a tune alone."""
        never = ontology.among(ROOM_TONE) | ~ontology.nameable

        over_speech = torch.where(music, _START_OF_SPEECH_OR_MUSIC, _START_OVER_SPEECH)
        over_speech[never | speech] = torch.inf
        over_music = torch.where(speech, _START_OF_SPEECH_OR_MUSIC, _START_OVER_MUSIC)
        over_music[never | self.in_a_tune] = torch.inf
        self._kinds = (Ongoing(speech, over_speech), Ongoing(music, over_music))

    def ongoing_in(self, scores: Tensor, strongest: int) -> Ongoing | None:
        """The speech or music that goes on through these (moments, classes), if any does. `strongest` is the
        best class of all the moments together."""
        for kind in self._kinds:
            if kind.classes[strongest]:
                return kind
        sounding = scores[~pauses(scores, self._silence)]
        for kind in self._kinds:
            is_heard = sounding[:, kind.classes].ge(_ONGOING_SCORE).any(dim=1)
            if is_heard.float().mean() >= _ONGOING_SHARE:
                return kind
        return None


def overlaps_in(
    ongoing: Ongoing, scores: Tensor, second_look: Tensor, of_the_loudest: Tensor | None
) -> list[Overlap]:
    """The sounds over the speech or music, in order of time. Each tensor is (moments, classes).

    Either of the first two taggings can find a sound, but its score is the root mean square of both. The
    third is of the loudest stretches alone.
    """
    combined = ((scores.square() + second_look.square()) / 2).sqrt()
    # For each moment: 1 where some class has just the score that it needs to start a sound.
    strengths = (scores.maximum(second_look) / ongoing.start_scores).amax(dim=1).numpy()
    if of_the_loudest is not None:
        for first, end in runs(of_the_loudest.any(dim=1).numpy(), longest_gap=1):
            if _is_another_sound(of_the_loudest[first:end], ongoing):
                strengths[first:end] = strengths[first:end].clip(min=1)
                combined[first:end] = combined[first:end].maximum(of_the_loudest[first:end])
    overlaps = []
    for first, end in runs(strengths >= _SHARE_TO_LAST, _LONGEST_GAP):
        if strengths[first:end].max() >= 1:
            best = (
                combined[first:end].topk(math.ceil(_BEST_MOMENTS * (end - first)), dim=0).values.mean(dim=0)
            )
            overlaps.append(Overlap(first, end, torch.where(ongoing.start_scores.isfinite(), best, 0)))
    return overlaps


def _is_another_sound(scores: Tensor, ongoing: Ongoing) -> bool:
    """Whether a loud stretch is more than a stressed syllable or note. It is if the tagger is fairly sure of
    some sound in it, and also if it is none of the speech or music, whatever else it may be."""
    if scores[:, ongoing.start_scores.isfinite()].max() >= _SURE_OF_THE_LOUDEST:
        return True
    return bool(scores[:, ongoing.classes].max() < _NONE_OF_IT)
