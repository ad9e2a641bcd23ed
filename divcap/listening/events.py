"""The last steps for any model's captioned events: repeats are joined, and each gets time to be read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from divcap.text.captions import TimedCaptions
from divcap.text.subtitles import same_sounds

Event = TypeVar("Event")

LONGEST_REPEAT_GAP = 3.0
"""In seconds. A sound that comes again after a longer gap is a new event."""
_READING_SECONDS = 1.0
"""A cue is lengthened to this, wherever the recording has the time."""


def joined(
    events: Iterable[Event], is_repeat: Callable[[Event, Event], bool], join: Callable[[Event, Event], Event]
) -> Iterator[Event]:
    """The events, with each repeat joined to the one before it."""
    held = None
    for event in events:
        if held is None:
            held = event
        elif is_repeat(held, event):
            held = join(held, event)
        else:
            yield held
            held = event
    if held is not None:
        yield held


def as_cues(events: Iterable[TimedCaptions], seconds: float) -> Iterator[TimedCaptions]:
    """The events of a recording of that length, ready to be shown."""
    return _long_enough_to_read(joined(events, _says_the_same, _merge_events), seconds)


def _says_the_same(earlier: TimedCaptions, later: TimedCaptions) -> bool:
    is_close = later.start - earlier.end <= LONGEST_REPEAT_GAP
    return is_close and same_sounds(earlier.captions[0], later.captions[0])


def _merge_events(earlier: TimedCaptions, later: TimedCaptions) -> TimedCaptions:
    """One event that spans both. It has the earlier one's captions, unless the later is more confident."""
    if (
        earlier.confidence is not None
        and later.confidence is not None
        and later.confidence > earlier.confidence
    ):
        return replace(later, start=earlier.start)
    return replace(earlier, end=later.end)


def _long_enough_to_read(events: Iterator[TimedCaptions], seconds: float) -> Iterator[TimedCaptions]:
    """A short event takes the free time after it, then the free time before it, and then delays the next."""
    free_from = 0.0
    event = next(events, None)
    while event is not None:
        following = next(events, None)
        # Start no earlier than the end of the previous cue, which may have been lengthened.
        start = max(event.start, free_from)

        # If the cue is too short, move its end into the gap after it.
        free_until = seconds if following is None else max(start, following.start)
        end = max(event.end, min(start + _READING_SECONDS, free_until))

        # If it is still too short, move its start into the gap before it.
        start = max(free_from, min(start, end - _READING_SECONDS))

        # As a last resort, take time from the next event, but leave that event enough to be read.
        if following is not None:
            end = max(end, min(start + _READING_SECONDS, following.end - _READING_SECONDS))
        yield replace(event, start=start, end=end)
        free_from = end
        event = following
