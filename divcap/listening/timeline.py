"""The events of a recording as a tagger hears them, before any of them has a caption.

Each span is tagged, and is cut into parts if other sounds are heard over speech or music in it. Parts that
hold the same sounds are then joined into one event.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from divcap.listening.events import LONGEST_REPEAT_GAP, joined
from divcap.listening.hearing import MUSIC, ROOM_TONE, SILENCE, Hearing, Origin
from divcap.listening.kinds import only_its_kind
from divcap.listening.listener import Listener, Listening
from divcap.listening.ontology import Ontology
from divcap.listening.overlaps import Ongoing, Overlap, OverlapFinder, overlaps_in
from divcap.listening.sounds import ScoredClass, Sounds, confidence_in
from divcap.listening.spans import Span, SpanKind
from divcap.text.captions import DOUBTFUL

_SURE_OF_BACKGROUND = 0.6
"""The confidence that the background between events needs to get a cue."""
_CLEAR_SCORE = 0.3
"""From this score a class is clearly heard, although it may still be a mistake."""
_SURE_SCORE = 0.5
"""From this score a class is named even where weaker ones are left out as likely mistakes."""

_ALL_THROUGH = 0.75
"""A sound that overlaps this share of a span's speech or music shares one cue with the speech or music."""
_SHARE_IN_A_SHARED_CUE = 0.8
"""In such a cue, speech or music is lowered to this share of the sound's score, so that it comes second."""
_SHORTEST_BETWEEN_SECONDS = 1.5
"""Speech or music that is heard alone for less than this between other sounds has no cue."""

_STILL_HEARD = 0.3
"""A sound of one event is still heard in the next if it keeps this share of its score."""
_LONGEST_REST_SECONDS = 2.0
"""A tune is unbroken across a gap of up to this length."""


class HeardEvent(NamedTuple):
    start: float
    end: float
    hearing: Hearing
    confidence: float | None
    to_caption: Hearing
    """What its cue should say. For a doubtful hearing, that is only the kind of sound."""
    digest: str
    """The digest of its first span's samples, which seeds its captions."""
    recognised: Tensor | None
    """What the model's `recognise` gave, if the event is a sound that it was taught."""


@dataclass(frozen=True)
class _Part:
    """A stretch of the recording with one hearing: a span, a piece of a span, or several that were joined."""

    start: float
    end: float
    hearing: Hearing
    digest: str
    is_between_overlaps: bool = False
    """Whether it is the speech or music that is left of a span once the sounds over it are cut out."""
    recognised: Tensor | None = None

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def is_known_by_its_classes(self) -> bool:
        return self.recognised is None and int(self.hearing.origin) == Origin.TAGGER


class Timeline:
    """Turns spans into events.

    Args:
        calibration: The weights that give the confidence. Without them, nothing is doubtful.
        recognise: Gives a prepared clip for a sound that the model was taught in fine-tuning, and otherwise
            None. The tagger's classes may be wrong about such a sound, so it is always an event of its own.
    """

    def __init__(
        self,
        listener: Listener,
        ontology: Ontology,
        calibration: Mapping[str, float] | None,
        recognise: Callable[[Listening], Tensor | None],
    ) -> None:
        self._listener = listener
        self._ontology = ontology
        self._calibration = calibration
        self._recognise = recognise
        self._overlaps = OverlapFinder(ontology)
        self._is_notes = ontology.below([MUSIC, "Sine wave"])

    def events(self, spans: Iterable[Span], device: torch.device) -> Iterator[HeardEvent]:
        """Silence and room tone are no events, and repeats of a sound are one."""
        parts: Iterable[_Part] = chain.from_iterable(self._parts(span, device) for span in spans)
        parts = joined(parts, self._is_repeat, self._join)
        # A sound that comes back after a moment of speech is joined once that moment is left out.
        parts = (part for part in parts if not _is_too_brief(part))
        for part in joined(parts, self._is_repeat, self._join):
            confidence = self._confidence(part.hearing)
            if confidence is not None and confidence < DOUBTFUL:
                to_caption = only_its_kind(part.hearing, self._ontology)
            else:
                to_caption = self._without_a_weak_third(part.hearing)
            yield HeardEvent(
                part.start, part.end, part.hearing, confidence, to_caption, part.digest, part.recognised
            )

    def _confidence(self, hearing: Hearing) -> float | None:
        return confidence_in(hearing, self._ontology.sounds(hearing), self._calibration)

    def _without_a_weak_third(self, hearing: Hearing) -> Hearing:
        """A cue is short, and the third sound of a caption is mostly a mistake unless its score is high."""
        named = [sound.heard for sound in self._ontology.sounds(hearing).named]
        if len(named) < 3 or named[2].score >= _SURE_SCORE:
            return hearing
        is_kept = hearing.scores >= _SURE_SCORE
        for heard in named[:2]:
            is_kept |= torch.isin(hearing.classes, torch.tensor([heard.place, *heard.ancestors]))
        return Hearing(
            hearing.classes[is_kept], hearing.scores[is_kept], hearing.phases[is_kept], hearing.origin
        )

    # From a span to its parts

    def _parts(self, span: Span, device: torch.device) -> list[_Part]:
        samples = torch.tensor(span.sound.resampled(self._listener.sample_rate))
        listening = self._listener.listen(samples, device)
        whole = _Part(span.start, span.end, listening.hearing, span.sound.digest())
        recognised = self._recognise(listening)
        if recognised is not None and span.kind != SpanKind.FAINT:
            return [replace(whole, recognised=recognised)]
        if listening.by_moment is not None:
            parts = self._around_overlaps(whole, listening.by_moment, samples, device)
            if parts:
                return parts
        return [] if self._is_no_event(whole.hearing, span.kind) else [whole]

    def _is_no_event(self, hearing: Hearing, kind: SpanKind) -> bool:
        """Whether it is silence, room tone, or a background that may be either."""
        strongest = [self._ontology.names[place] for place in hearing.classes[:2].tolist()]
        if strongest == [SILENCE]:
            return True
        if kind == SpanKind.EVENT:
            return False
        if not ROOM_TONE.isdisjoint(strongest):
            return True
        if kind == SpanKind.STEADY:
            return False
        confidence = self._confidence(hearing)
        if confidence is None:
            return kind == SpanKind.FAINT
        return confidence < _SURE_OF_BACKGROUND

    def _around_overlaps(
        self, whole: _Part, scores: Tensor, samples: Tensor, device: torch.device
    ) -> list[_Part]:
        """A span of speech or music, cut into the sounds over it and what lies between them. Empty if it is
        no such span, or if nothing is heard over it. `scores` is (moments, classes)."""
        ongoing = self._overlaps.ongoing_in(scores, int(whole.hearing.classes[0]))
        if ongoing is None:
            return []
        # Whether a tagger hears a masked sound depends on where its moments fall, and on the level.
        count = len(scores)
        shifted = self._listener.tag_shifted(samples, count, device)
        # A moment with speech in it is speech to a tagger, even beside a much louder bark.
        loud_only = self._listener.tag_loud_stretches(samples, device)
        overlaps = overlaps_in(ongoing, scores, shifted, loud_only)
        if not overlaps:
            return []
        if len(overlaps) == 1 and overlaps[0].end - overlaps[0].first >= _ALL_THROUGH * count:
            return [replace(whole, hearing=self._shared(whole.hearing, ongoing, overlaps[0]))]

        def part(first: int, end: int, class_scores: Tensor, *, is_between: bool) -> _Part:
            start_time = _time_of(first, count, whole)
            end_time = _time_of(end, count, whole)
            return _Part(start_time, end_time, self._hearing(class_scores), whole.digest, is_between)

        def between(first: int, end: int) -> list[_Part]:
            if first == end:
                return []
            cubic_mean = scores[first:end].pow(3).mean(dim=0).pow(1 / 3)
            alone = torch.where(ongoing.classes, cubic_mean, 0)
            return [part(first, end, alone, is_between=True)] if alone.max() >= _CLEAR_SCORE else []

        parts = []
        reached = 0
        for overlap in overlaps:
            parts += between(reached, overlap.first)
            parts.append(part(overlap.first, overlap.end, self._main_sound(overlap), is_between=False))
            reached = overlap.end
        return parts + between(reached, count)

    def _main_sound(self, overlap: Overlap) -> Tensor:
        """The overlap's scores for its main sound and for any sure class, and 0 for the rest. A tagger hears
        many wrong classes in a sound that speech or music masks."""
        is_kept = overlap.scores >= _SURE_SCORE
        for heard, _ in self._ontology.sounds(self._hearing(overlap.scores)).named[:1]:
            is_kept[[heard.place, *heard.ancestors]] = True
        return torch.where(is_kept, overlap.scores, 0) if is_kept.any() else overlap.scores

    def _shared(self, hearing: Hearing, ongoing: Ongoing, overlap: Overlap) -> Hearing:
        """One hearing for speech or music and for a sound that lasts all through it."""
        count = len(self._ontology.names)
        of_ongoing = torch.where(ongoing.classes, hearing.scores_of_all(count), 0)
        of_sound = self._main_sound(overlap)
        gain = (_SHARE_IN_A_SHARED_CUE * of_sound.max() / of_ongoing.max()).clamp(max=1)
        return self._hearing(of_sound.maximum(gain * of_ongoing))

    def _hearing(self, scores: Tensor) -> Hearing:
        return Hearing.of_best(scores, self._listener.slots)

    # Joining repeats

    def _is_repeat(self, earlier: _Part, later: _Part) -> bool:
        """Whether they are close, and neither has a sound that the other lacks."""
        gap = later.start - earlier.end
        if gap > LONGEST_REPEAT_GAP or not (
            earlier.is_known_by_its_classes and later.is_known_by_its_classes
        ):
            return False
        first = self._ontology.sounds(earlier.hearing)
        second = self._ontology.sounds(later.hearing)
        if not first.named or not second.named:
            return False
        # A tagger changes its mind about a tune's instruments from one bar to the next.
        is_one_tune = gap <= _LONGEST_REST_SECONDS and self._has_notes(first) and self._has_notes(second)
        new = _new_sounds(first, second) + _new_sounds(second, first)
        return all(is_one_tune and self._overlaps.in_a_tune[sound.place] for sound in new)

    def _has_notes(self, sounds: Sounds) -> bool:
        return any(self._is_notes[each.place] and each.score >= _CLEAR_SCORE for each in sounds.classes)

    def _join(self, earlier: _Part, later: _Part) -> _Part:
        """Its scores are the cubic mean of theirs over time, as a clip's are of its moments'."""
        count = len(self._ontology.names)
        share = earlier.seconds / (earlier.seconds + later.seconds)
        cubes = share * earlier.hearing.scores_of_all(count) ** 3
        cubes += (1 - share) * later.hearing.scores_of_all(count) ** 3
        is_between = earlier.is_between_overlaps and later.is_between_overlaps
        return _Part(earlier.start, later.end, self._hearing(cubes ** (1 / 3)), earlier.digest, is_between)


def _time_of(moment: int, moments: int, span: _Part) -> float:
    """The time at which one of the tagger's `moments` windows, which overlap by half, takes over."""
    if moment == 0:
        return span.start
    if moment == moments:
        return span.end
    return span.start + span.seconds * (moment + 0.5) / (moments + 1)


def _is_too_brief(part: _Part) -> bool:
    return part.is_between_overlaps and part.seconds < _SHORTEST_BETWEEN_SECONDS


def _new_sounds(sounds: Sounds, others: Sounds) -> list[ScoredClass]:
    """Of the main sound and the clear ones in `sounds`, those that `others` has in no form."""
    other_scores = {each.place: each.score for each in others.classes}
    new = []
    for rank, (heard, _) in enumerate(sounds.named):
        if rank > 0 and heard.score < _CLEAR_SCORE:
            continue
        is_still_heard = other_scores.get(heard.place, 0) >= _STILL_HEARD * heard.score
        is_named_otherwise = any(heard.is_kin_of(other.heard) for other in others.named)
        if not is_still_heard and not is_named_otherwise:
            new.append(heard)
    return new
