"""What the page is told: about the model, and about one input."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

from divcap.audio.reading import read_windows
from divcap.captioner import Captioner, kind_of_file
from divcap.cli.caption_formats import SUBTITLES, Entry, pieces
from divcap.cli.files import CLIP_SECONDS, caption_tags
from divcap.cli.serving.uploads import Upload
from divcap.errors import DivcapError, name_some
from divcap.text.subtitles import subtitle

OPTIONS = {"n": int, "seed": int, "sigma": int | float, "diversity": int | float, "style": str}
"""Those of `Captioner.caption` that a page may set."""

_READS = {
    "audio": "listens to a recording",
    "tags": "reads a few keywords",
    "frames": "reads the numbers that another model computed from a recording,",
}
_BUILT_IN = (
    "Google's YAMNet first picks out the kinds of sound in your recording, such as rain or a dog. This model "
    "then writes sentences about them. It learned to write from descriptions that people wrote for two "
    "collections of sounds, AudioCaps and Clotho, and from example sentences that a language model wrote."
)

Answer = dict[str, Any]


def describe(captioner: Captioner, name: str | None) -> Answer:
    return {
        "name": name,
        "about": _about(captioner, built_in=name is None),
        "reads": captioner.input_kind,
        "facts": {key: str(value) for key, value in captioner.facts.items()},
        "styles": captioner.styles,
        "tags": captioner.tags,
        "decoding": asdict(captioner.decoding),
    }


def _about(captioner: Captioner, *, built_in: bool) -> str:
    """For someone who has never trained a model."""
    if built_in:
        return _BUILT_IN
    data, clips = captioner.facts.get("data"), captioner.facts.get("training clips")
    learned = (
        f" It learned from the captions of {clips:,} clips ({data})." if data and type(clips) is int else ""
    )
    return f"It {_READS[captioner.input_kind]} and writes sentences that describe the sound.{learned}"


def checked_options(captioner: Captioner, given: Mapping[str, Any]) -> dict[str, Any]:
    options = {key: given[key] for key in OPTIONS if key in given}
    for key, value in options.items():
        if not isinstance(value, OPTIONS[key]):
            raise DivcapError(f"{key} cannot be {value!r}")
    captioner.check(**options)
    return options


def about_tags(
    captioner: Captioner, listed: str, options: Mapping[str, Any]
) -> Generator[Answer, None, None]:
    try:
        entry, unknown = caption_tags(captioner, listed, options)
    except DivcapError as error:
        yield {"error": str(error)}
        return
    yield _part(entry)
    if unknown:
        yield {"note": f"The model does not know {name_some(unknown)}."}
    yield {"files": _files([entry], timed=False)}


def about_upload(
    captioner: Captioner, upload: Upload, options: Mapping[str, Any]
) -> Generator[Answer, None, None]:
    """Each window as it is captioned, and all of them as files to save. Then the same for the events."""
    entries, failed = [], False
    try:
        for entry in _entries(captioner, upload, options):
            entries.append(entry)
            yield _part(entry)
    except DivcapError as error:
        failed = True
        yield {"error": upload.explain(error)}
    if entries:
        whole = entries[0].times is None or (len(entries) == 1 and entries[0].times[1] <= CLIP_SECONDS)
        yield {"files": (files := _files(entries, timed=not whole))}
        if entries[0].times and not failed:
            yield from _about_events(captioner, upload, options, files)


def _about_events(
    captioner: Captioner, upload: Upload, options: Mapping[str, Any], files: dict[str, str]
) -> Iterator[Answer]:
    cues = []
    try:
        for event in captioner.caption_events(upload.path, **{**options, "n": 1}):
            text, times = subtitle(event.captions[0]), (event.start, event.end)
            cues.append(Entry(upload.name, upload.name, [text], times))
            yield {"event": {"text": text, "times": times, "confidence": event.confidence}}
    except DivcapError as error:
        yield {"error": upload.explain(error)}
    else:
        yield {"files": files | {form: "".join(pieces(cues, form, timed=True)) for form in SUBTITLES}}


def _entries(captioner: Captioner, upload: Upload, options: Mapping[str, Any]) -> Iterator[Entry]:
    """Cut as `divcap caption` cuts it."""
    path, name = upload.path, upload.name
    captioner.require(kind_of_file(path))
    if captioner.input_kind == "frames":
        yield Entry(name, name, captioner.caption(path, **options))
    elif seconds := _clip_seconds(upload):
        captions = captioner.caption(path, **options)
        yield Entry(name, name, captions, (0, seconds), captions.heard, captions.confidence)
    else:
        for part in captioner.caption_windows(path, **options):
            yield Entry(name, name, part.captions, (part.start, part.end), part.heard, part.confidence)


def _clip_seconds(upload: Upload) -> float | None:
    """Its length, if it is short enough to be one clip. A browser's recording states none in its header."""
    with closing(read_windows(upload.path, CLIP_SECONDS + 1)) as windows:
        seconds = next(windows)[1].seconds
    return seconds if seconds <= CLIP_SECONDS else None


def _part(entry: Entry) -> Answer:
    return {key: getattr(entry, key) for key in ("captions", "times", "confidence", "doubtful")}


def _files(entries: Sequence[Entry], *, timed: bool) -> dict[str, str]:
    """By suffix."""
    rows = entries if timed else [replace(entry, times=None) for entry in entries]
    return {
        suffix: "".join(pieces(rows, form, timed=timed)) for suffix, form in (("txt", "text"), ("csv", "csv"))
    }
