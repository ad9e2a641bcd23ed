"""What the page is told: about the model, and about one input."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

from divcap.audio.playable import browsers_play
from divcap.audio.reading import read_windows
from divcap.audio.streams import open_stream
from divcap.captioner import Captioner, kind_of_file
from divcap.cli.caption_formats import SUBTITLES, Entry, pieces
from divcap.cli.captioning import caption_tags
from divcap.cli.serving.uploads import Upload
from divcap.errors import DivcapError, name_some
from divcap.messages import collecting_notes
from divcap.text.captions import CLIP_SECONDS
from divcap.text.subtitles import subtitle

OPTIONS = {"n": int, "seed": int, "sigma": int | float, "diversity": int | float, "style": str}
"""The options of `Captioner.caption` that a page may set, and their types."""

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


def describe_model(captioner: Captioner, name: str | None) -> Answer:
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
    """How the model works, for someone who has never trained one."""
    if built_in:
        return _BUILT_IN
    about = f"It {_READS[captioner.input_kind]} and writes sentences that describe the sound."
    data = captioner.facts.get("data")
    clips = captioner.facts.get("training clips")
    if data and isinstance(clips, int):
        about += f" It learned from the captions of {clips:,} clips ({data})."
    return about


def describe_upload(upload: Upload) -> Answer:
    """Its sound tracks, the one that divcap would choose, and whether the file itself may be played."""
    try:
        with collecting_notes():  # The page has a list of tracks in place of the note about them.
            stream = open_stream(upload.path)
    except DivcapError:  # Captioning will say what is wrong with it.
        return {"id": upload.id, "tracks": [], "track": None, "playsItself": False}
    return {
        "id": upload.id,
        "tracks": [{"number": each.number, "label": f"Track {each}"} for each in stream.tracks],
        "track": stream.track.number,
        "playsItself": browsers_play(upload.path),
    }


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
    captioner: Captioner, upload: Upload, options: Mapping[str, Any], track: int | None
) -> Generator[Answer, None, None]:
    """The windows, then the events, each as it is captioned. Each of the reader's notes is given once."""
    told = set()
    with closing(_about_windows_and_events(captioner, upload, {**options, "track": track})) as answers:
        while True:
            with collecting_notes() as notes:
                answer = next(answers, None)
            for note in notes:
                if note not in told:
                    told.add(note)
                    yield {"note": upload.with_its_name(note)}
            if answer is None:
                return
            yield answer


def _about_windows_and_events(
    captioner: Captioner, upload: Upload, options: Mapping[str, Any]
) -> Generator[Answer, None, None]:
    """Each window, then the text and CSV files, then each event, then the subtitle files.

    If the recording breaks off, the windows before that point are still given, and no events are.
    """
    entries = []
    failed = False
    try:
        for entry in _entries(captioner, upload, options):
            entries.append(entry)
            yield _part(entry)
    except DivcapError as error:
        failed = True
        yield {"error": upload.with_its_name(error)}
    if not entries:
        return
    last_times = entries[-1].times
    is_one_clip = len(entries) == 1 and (last_times is None or last_times[1] <= CLIP_SECONDS)
    yield {"files": _files(entries, timed=not is_one_clip)}
    if captioner.input_kind == "audio" and not failed:
        yield from _about_events(captioner, upload, options)


def _about_events(captioner: Captioner, upload: Upload, options: Mapping[str, Any]) -> Iterator[Answer]:
    cues = []
    try:
        for event in captioner.caption_events(upload.path, **{**options, "n": 1}):
            text = subtitle(event.captions[0])
            times = (event.start, event.end)
            cues.append(Entry(upload.name, upload.name, [text], times))
            yield {"event": {"text": text, "times": times, "confidence": event.confidence}}
    except DivcapError as error:
        yield {"error": upload.with_its_name(error)}
        return
    yield {"files": {form: "".join(pieces(cues, form, timed=True)) for form in SUBTITLES}}


def _entries(captioner: Captioner, upload: Upload, options: Mapping[str, Any]) -> Iterator[Entry]:
    """The recording is cut as `divcap caption` cuts it."""
    name = upload.name
    captioner.require(kind_of_file(upload.path))
    if captioner.input_kind == "frames":
        yield Entry(name, name, captioner.caption(upload.path, **options))
        return
    # A browser's recording states no length in its header, so the start of the file is decoded.
    with closing(read_windows(upload.path, CLIP_SECONDS + 1, track=options["track"])) as windows:
        _, start = next(windows)
    if start.seconds <= CLIP_SECONDS:
        captions = captioner.caption(upload.path, **options)
        yield Entry(name, name, captions, (0, start.seconds), captions.heard, captions.confidence)
    else:
        for part in captioner.caption_windows(upload.path, **options):
            yield Entry(name, name, part.captions, (part.start, part.end), part.heard, part.confidence)


def _part(entry: Entry) -> Answer:
    return {key: getattr(entry, key) for key in ("captions", "times", "confidence", "doubtful")}


def _files(entries: Sequence[Entry], *, timed: bool) -> dict[str, str]:
    """The text of each file that the page offers, by its suffix."""
    if not timed:
        entries = [replace(entry, times=None) for entry in entries]
    return {
        "txt": "".join(pieces(entries, "text", timed=timed)),
        "csv": "".join(pieces(entries, "csv", timed=timed)),
    }
