"""Which of a recording's captioned spans are events."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from divcap.errors import DivcapError
from divcap.listening.hearing import ROOM_TONE, SILENCE
from divcap.listening.spans import Span, SpanKind
from divcap.text.captions import Captions, TimedCaptions
from divcap.text.subtitles import same_sound

_REPEAT_SECONDS = 3.0
_SURE_OF_BACKGROUND = 0.6


def _is_room_tone(captions: Captions, span: Span) -> bool:
    strongest = [each["label"] for each in captions.heard[:2]]
    doubtful = captions.confidence is not None and captions.confidence < _SURE_OF_BACKGROUND
    sounds_like_it = not ROOM_TONE.isdisjoint(strongest)
    return (
        strongest == [SILENCE]
        or (span.kind != SpanKind.EVENT and sounds_like_it)
        or (span.kind == SpanKind.BACKGROUND and doubtful)
        or span.kind == SpanKind.FAINT
    )


def _is_repeat(last: TimedCaptions, event: TimedCaptions) -> bool:
    return event.start - last.end <= _REPEAT_SECONDS and same_sound(last.captions[0], event.captions[0])


def events_among(spans: Iterable[tuple[Span, Captions]]) -> Iterator[TimedCaptions]:
    """Repeats of a sound are one event, and silence and room tone are none."""
    last = None
    try:
        for span, captions in spans:
            if _is_room_tone(captions, span):
                continue
            event = TimedCaptions(span.start, span.end, captions, captions.heard, captions.confidence)
            if last and _is_repeat(last, event):
                surer = max(last, event, key=lambda each: each.confidence or 0)
                event = replace(surer, start=last.start, end=span.end)
            elif last:
                yield last
            last = event
    except DivcapError:
        if last:
            yield last
        raise
    if last:
        yield last
