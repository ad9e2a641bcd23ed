"""What `divcap caption` writes. Each form is made piece by piece, so that no recording is too long."""

import html
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from divcap.tables.delimited import csv_line
from divcap.text.captions import DOUBTFUL, Heard

FORMATS = {".txt": "text", ".json": "json", ".csv": "csv", ".srt": "srt", ".vtt": "vtt"}
"""By the output file's suffix."""
SUBTITLES = ("srt", "vtt")
CATALOG = "catalog"


@dataclass(frozen=True)
class Entry:
    """The captions of a clip, a window or an event. Only the last two have `times`."""

    file: str
    table_name: str
    """The file's name as a table of references would give it."""
    captions: list[str]
    times: tuple[float, float] | None = None
    heard: Sequence[Heard] = ()
    confidence: float | None = None

    @property
    def doubtful(self) -> bool:
        return self.confidence is not None and self.confidence < DOUBTFUL


def pieces(entries: Iterable[Entry], form: str, *, timed: bool) -> Iterator[str]:
    """`timed` says whether any entry will have times."""
    if form == "csv":
        return _csv(entries, timed)
    return {"text": _text, "json": _json, "srt": _srt, "vtt": _vtt}[form](entries)


def timestamp(seconds: float, decimal_mark: str = ".") -> str:
    whole_seconds, milliseconds = divmod(round(seconds * 1000), 1000)
    minutes, second = divmod(whole_seconds, 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour:02d}:{minute:02d}:{second:02d}{decimal_mark}{milliseconds:03d}"


def _text(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        heading = entry.file
        if entry.times:
            start, end = entry.times
            heading += f"  {timestamp(start)} - {timestamp(end)}"
        if entry.doubtful:
            heading += f"  (doubtful: confidence {entry.confidence:.2f})"
        yield f"{heading}\n" + "".join(f"  {caption}\n" for caption in entry.captions)


def _json(entries: Iterable[Entry]) -> Iterator[str]:
    is_first = True
    for entry in entries:
        before = "[" if is_first else ","
        yield f"{before}\n  {json.dumps(_json_object(entry), ensure_ascii=False)}"
        is_first = False
    yield "[]\n" if is_first else "\n]\n"


def _json_object(entry: Entry) -> dict[str, Any]:
    value: dict[str, Any] = {"file": entry.file}
    if entry.times:
        start, end = entry.times
        value |= {"start": round(start, 3), "end": round(end, 3)}
    value["captions"] = entry.captions
    if entry.confidence is not None:
        value["confidence"] = entry.confidence
    if entry.heard:
        value["heard"] = entry.heard
    return value


def _csv(entries: Iterable[Entry], timed: bool) -> Iterator[str]:
    time_columns = ["start", "end"] if timed else []
    yield csv_line(["file_name", "caption_predicted", *time_columns])
    for entry in entries:
        times = [f"{time:.3f}" for time in entry.times] if entry.times else [""] * len(time_columns)
        for caption in entry.captions:
            yield csv_line([entry.table_name, caption, *times])


def _srt(entries: Iterable[Entry]) -> Iterator[str]:
    for number, (times, text) in enumerate(_cues(entries, ","), 1):
        yield f"{number}\n{times}\n{text.replace('-->', '->')}\n\n"


def _vtt(entries: Iterable[Entry]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for times, text in _cues(entries, "."):
        yield f"{times}\n{html.escape(text, quote=False)}\n\n"


def _cues(entries: Iterable[Entry], decimal_mark: str) -> Iterator[tuple[str, str]]:
    """In both formats an empty line ends a cue, and a cue must end after it starts."""
    for entry in entries:
        lines = [" ".join(caption.split()) for caption in entry.captions if caption.strip()]
        if lines and entry.times:
            start, end = entry.times
            end = max(end, start + 0.001)
            yield f"{timestamp(start, decimal_mark)} --> {timestamp(end, decimal_mark)}", "\n".join(lines)
