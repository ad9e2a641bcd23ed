"""Captions the recordings or the tags that `divcap caption` was given, one entry of the output at a time."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from divcap.bars import progress_bar
from divcap.cli.caption_formats import Entry
from divcap.cli.progress import CaptionedPart, Progress
from divcap.cli.recordings import FoundRecording, Tally
from divcap.errors import DivcapError
from divcap.messages import warn
from divcap.text.captions import Captions
from divcap.text.subtitles import subtitle

if TYPE_CHECKING:
    from divcap.captioner import Captioner

_BAR = "Captioning {percentage:3.0f}%|{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]"


@dataclass(frozen=True)
class CaptionJob:
    captioner: "Captioner"
    recordings: list[FoundRecording]
    tally: Tally
    options: Mapping[str, Any]
    """Keyword arguments for `Captioner.caption`."""
    window: float | None = None
    by_event: bool = False

    def has_times(self, recording: FoundRecording) -> bool:
        """Whether it is captioned in parts, and not as one clip."""
        return self.by_event or self.window is not None or recording.is_long

    def entries(self, progress: Progress) -> Iterator[Entry]:
        """Entries in the recordings' order. Results in `progress` are reused, and new ones are added."""
        keys = {recording: progress.key(recording.path) for recording in self.recordings}
        clips = self._clips_to_caption(progress, keys)
        # Clips are captioned ahead, in batches, while the loop below takes their results in order.
        new_captions = self.captioner.caption_each([clip.path for clip in clips], **self.options)
        is_new = set(clips)

        def parts_of(recording: FoundRecording) -> Iterator[CaptionedPart]:
            key = keys[recording]
            if self.by_event:
                yield from self._events(recording)
            elif self.has_times(recording):
                yield from self._windows(recording, progress, key)
            elif recording in is_new:
                part = _whole_clip(next(new_captions))
                progress.keep(key, 0, part)
                yield part
            else:
                yield from progress.results(key)

        bar = progress_bar(total=len(self.recordings), bar_format=_BAR, disable=not self.recordings)
        with bar, closing(new_captions):
            for finished, recording in enumerate(self.recordings):
                try:
                    for part in parts_of(recording):
                        bar.update(finished + _share_done(recording, part) - bar.n)
                        warn_if_empty(recording.path, part.captions)
                        yield _entry(recording, part)
                    self.tally.done.append(recording.path)
                except DivcapError as error:
                    self.tally.fail(recording.path, error)

    def _clips_to_caption(
        self, progress: Progress, keys: Mapping[FoundRecording, str]
    ) -> list[FoundRecording]:
        """The clips of every batch that an earlier run did not finish.

        A batch is redone whole, because its other clips can affect the rounding of a clip's numbers.
        """
        from divcap.captioner import CLIPS_IN_A_BATCH

        clips = [recording for recording in self.recordings if not self.has_times(recording)]
        left = []
        for start in range(0, len(clips), CLIPS_IN_A_BATCH):
            batch = clips[start : start + CLIPS_IN_A_BATCH]
            if not all(progress.results(keys[clip]) for clip in batch):
                left.extend(batch)
        if len(left) < len(clips):
            print(f"Carrying on after {len(clips) - len(left):,} files.", file=sys.stderr)
        return left

    def _windows(self, recording: FoundRecording, progress: Progress, key: str) -> Iterator[CaptionedPart]:
        earlier = progress.results(key)
        yield from earlier
        windows = self.captioner.caption_windows(
            recording.path, window=self.window, skip=len(earlier), **self.options
        )
        for number, window in enumerate(windows, start=len(earlier)):
            part = CaptionedPart(window.captions, window.heard, window.confidence, (window.start, window.end))
            progress.keep(key, number, part)
            yield part

    def _events(self, recording: FoundRecording) -> Iterator[CaptionedPart]:
        has_events = False
        for event in self.captioner.caption_events(recording.path, **self.options):
            has_events = True
            lines = [subtitle(caption) for caption in event.captions]
            yield CaptionedPart(lines, event.heard, event.confidence, (event.start, event.end))
        if not has_events:
            warn(f"{recording.path}: no event was heard, so the subtitles have no cue")


def _whole_clip(captions: Captions | DivcapError) -> CaptionedPart:
    if isinstance(captions, DivcapError):
        raise captions
    return CaptionedPart(captions, captions.heard, captions.confidence, times=None)


def _share_done(recording: FoundRecording, part: CaptionedPart) -> float:
    """A long recording moves the bar by a share of one file at a time."""
    if part.times is None or not recording.seconds:
        return 1
    return min(part.times[1] / recording.seconds, 1)


def _entry(recording: FoundRecording, part: CaptionedPart) -> Entry:
    return Entry(
        file=str(recording.path),
        table_name=recording.table_name,
        captions=part.captions,
        times=part.times,
        heard=part.heard,
        confidence=part.confidence,
    )


def caption_tags(captioner: "Captioner", listed: str, options: Mapping[str, Any]) -> tuple[Entry, list[str]]:
    """The captions of tags between commas, and the tags that the model does not know."""
    tags = [tag.strip() for tag in listed.split(",") if tag.strip()]
    name = ",".join(tags)
    entry = Entry(name, name, captioner.caption(tags, **options))
    if not captioner.tags:  # A plugin's encoder need not list its tags.
        return entry, []
    return entry, [tag for tag in tags if tag not in captioner.tags]


def warn_if_empty(source: object, captions: list[str]) -> None:
    empty = captions.count("")
    if empty:
        warn(f"{source}: the model left {empty} of {len(captions)} captions empty")
