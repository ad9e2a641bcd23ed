"""What `divcap caption` writes. Each form is made piece by piece, so that no recording is too long."""

import html
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from divcap.tables.delimited import csv_line
from divcap.text.captions import DOUBTFUL, Heard

FORMATS = {".txt": "text", ".json": "json", ".csv": "csv", ".srt": "srt", ".vtt": "vtt"}
"""By the output file's suffix."""
SUBTITLES, CATALOG = ("srt", "vtt"), "catalog"


@dataclass(frozen=True)
class Entry:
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
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}{decimal_mark}{milliseconds:03d}"


def _text(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        times = f"  {timestamp(entry.times[0])} - {timestamp(entry.times[1])}" if entry.times else ""
        doubt = f"  (doubtful: confidence {entry.confidence:.2f})" if entry.doubtful else ""
        yield f"{entry.file}{times}{doubt}\n" + "".join(f"  {caption}\n" for caption in entry.captions)


def _json(entries: Iterable[Entry]) -> Iterator[str]:
    opening = "[\n"
    for entry in entries:
        times = {"start": round(entry.times[0], 3), "end": round(entry.times[1], 3)} if entry.times else {}
        value = {"file": entry.file, **times, "captions": entry.captions}
        value |= {} if entry.confidence is None else {"confidence": entry.confidence}
        value |= {"heard": entry.heard} if entry.heard else {}
        yield f"{opening}  {json.dumps(value, ensure_ascii=False)}"
        opening = ",\n"
    yield "[]\n" if opening == "[\n" else "\n]\n"


def _csv(entries: Iterable[Entry], timed: bool) -> Iterator[str]:
    yield csv_line(["file_name", "caption_predicted", *(["start", "end"] if timed else [])])
    for entry in entries:
        times = [f"{time:.3f}" for time in entry.times] if entry.times else ["", ""] if timed else []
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
            start, end = entry.times[0], max(entry.times[1], entry.times[0] + 0.001)
            yield f"{timestamp(start, decimal_mark)} --> {timestamp(end, decimal_mark)}", "\n".join(lines)
