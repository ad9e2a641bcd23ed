"""`divcap caption`: caption sound files and folders."""

import argparse
import io
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from divcap import __version__
from divcap.cli.caption_formats import CATALOG, FORMATS, SUBTITLES, Entry, pieces
from divcap.cli.captioning import CaptionJob, caption_tags, warn_if_empty
from divcap.cli.coverage import CoveredRecordings
from divcap.cli.garbage import without_garbage_collection
from divcap.cli.progress import DRAFT, Progress, resumable, unfinished_folder
from divcap.cli.recordings import RecordingFinder, Tally
from divcap.errors import DivcapError, name_some
from divcap.files.outputs import FORCE_HELP, Output
from divcap.library.table import refuse_to_replace_catalog
from divcap.messages import bars_hidden, warn
from divcap.text.captions import CLIP_SECONDS

if TYPE_CHECKING:
    from divcap.captioner import Captioner

_ANY_NAME = "backslashreplace"
"""A file's name need not be valid UTF-8. Such bytes become escapes, which JSON reads back."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="divcap caption",
        description=f"Caption sounds. A recording of more than {CLIP_SECONDS} seconds is captioned window by "
        "window. A file that cannot be read is named, the rest are captioned, and the exit status is 1.",
    )
    add = parser.add_argument
    add("inputs", nargs="*", type=Path, metavar="FILE_OR_FOLDER", help="sounds, videos or .npy frames")
    add("--model", metavar="DIR", help="a model folder, checkpoint or Hugging Face name (default: built in)")
    add("--style", metavar="NAME", help="one of the model's writing styles (built in: audiocaps or clotho)")
    add("--tags", metavar="TAG,TAG", help="caption these in place of files, with a model that reads tags")
    add("-n", type=int, help="captions for each clip (default: the model's, usually 5; 1 in subtitles)")
    add("--seed", type=int, default=0, metavar="S", help="the same seed gives the same captions (default: 0)")
    add("--sigma", type=float, help="the noise's standard deviation (default: the model's)")
    add("--diversity", type=float, metavar="0..1", help="sample many captions and select a set this varied")
    add(
        "--window",
        type=float,
        metavar="SECONDS",
        help="cut every recording into windows of this length, in subtitles too",
    )
    add(
        "--track",
        type=int,
        metavar="N",
        help="the sound track to caption, counted from 1 (default: the programme's own)",
    )
    add("--device", default="cpu", help="cpu, cuda, cuda:1 or mps (default: cpu)")
    add("-o", "--output", type=Path, metavar="FILE", help="write here; the suffix chooses the format")
    add("--force", action="store_true", help=FORCE_HELP)
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--format",
        choices=[*FORMATS.values(), CATALOG],
        help="a catalog is a CSV with one row for each file, which -o keeps up to date (default: text)",
    )
    form.add_argument("--json", dest="format", action="store_const", const="json", help="--format json")
    return parser


def _parse(arguments: list[str]) -> argparse.Namespace:
    """The options, with the format and the number of captions settled."""
    parser = _parser()
    # argparse loses the meaning of "--" when options and files may be mixed.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_intermixed_args(arguments[:end])
    options.inputs = options.inputs + [Path(name) for name in arguments[end + 1 :]]
    has_files = bool(options.inputs)
    has_tags = options.tags is not None
    if has_files == has_tags:
        parser.error("give either files and folders, or --tags")
    if options.force and options.output is None:
        parser.error("--force needs -o FILE")
    if options.format is None:
        options.format = _format_of(options.output)
    if options.format == CATALOG and options.n not in (None, 1):
        parser.error("a catalog has one caption for each file; for more, use --format csv")
    if options.format == CATALOG and has_tags:
        parser.error("a catalog describes files; for --tags, use --format csv")
    if options.n is None and options.format in SUBTITLES:
        options.n = 1
    return options


def _format_of(output: Path | None) -> str:
    if output is None:
        return "text"
    if output.suffix.lower() not in FORMATS:
        raise DivcapError(f"{output}: end the name in one of {', '.join(FORMATS)}, or give --format")
    return FORMATS[output.suffix.lower()]


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    if options.format == CATALOG:
        from divcap.cli.catalog import make_catalog

        return make_catalog(options, lambda: _load_captioner(options), lambda text: _print([text], CATALOG))
    output = None
    if options.output is not None:
        refuse_to_replace_catalog(options.output)
        output = Output(options.output, "caption", options.force)
        output.check(options.inputs)
    captioner = _load_captioner(options)
    if options.tags is not None:
        _caption_tags(captioner, options, output)
        return 0

    job = _plan(captioner, options)
    if output is None:
        _print(_text_of(job, job.entries(Progress()), options.format), options.format)
    else:
        _save(job, options, output)
    summary = job.tally.summary()
    if summary:
        print(summary, file=sys.stderr)
    return 1 if job.tally.failed else 0


def _decoding_options(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("n", "seed", "sigma", "diversity", "style")}


def _load_captioner(options: argparse.Namespace) -> "Captioner":
    """Also refuses options that are wrong for the model, before any file is blamed for them."""
    with without_garbage_collection():
        from divcap.audio.reading import check_window
        from divcap.audio.tracks import check_track_number
        from divcap.captioner import Captioner

        if options.window is not None:
            check_window(options.window)
        check_track_number(options.track)
        captioner = Captioner.load(options.model, options.device)
        captioner.check(**_decoding_options(options))
    needs_audio = options.format in SUBTITLES or options.window is not None or options.track is not None
    if needs_audio and captioner.input_kind != "audio":
        raise DivcapError(
            f"subtitles, --window and --track need audio, and this model reads {captioner.input_kind}"
        )
    return captioner


def _caption_tags(captioner: "Captioner", options: argparse.Namespace, output: Output | None) -> None:
    entry, unknown = caption_tags(captioner, options.tags, _decoding_options(options))
    if unknown:
        warn(f"tags that this model does not know: {name_some(unknown)}")
    warn_if_empty(options.tags, entry.captions)
    text = pieces([entry], options.format, timed=False)
    if output is None:
        _print(text, options.format)
    else:
        output.write_bytes("".join(text).encode("utf-8", _ANY_NAME))
        CoveredRecordings(output.path, named=[]).note([])


def _plan(captioner: "Captioner", options: argparse.Namespace) -> CaptionJob:
    tally = Tally()
    recordings = RecordingFinder(captioner, tally, options.track, options.output).find(options.inputs)
    makes_subtitles = options.format in SUBTITLES
    if makes_subtitles and len(recordings) > 1:
        raise DivcapError(f"subtitles are for one recording at a time, and {len(recordings):,} were given")
    return CaptionJob(
        captioner,
        recordings,
        tally,
        options={**_decoding_options(options), "track": options.track},
        window=options.window,
        by_event=makes_subtitles and options.window is None,
    )


def _text_of(job: CaptionJob, entries: Iterable[Entry], form: str) -> Iterator[str]:
    any_has_times = any(job.has_times(recording) for recording in job.recordings)
    return pieces(entries, form, timed=any_has_times)


def _print(text: Iterable[str], form: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Plain text is for the terminal, and keeps its encoding.
        sys.stdout.reconfigure(encoding=None if form == "text" else "utf-8", errors=_ANY_NAME)
    for piece in text:
        with bars_hidden():
            print(piece, end="", flush=True)


def _save(job: CaptionJob, options: argparse.Namespace, output: Output) -> None:
    """Write the output so that an interrupted run can carry on, and so that no failure costs the old one."""
    covered = CoveredRecordings(output.path, options.inputs)
    covered.check_failures(job.tally)
    covered.check_missing(recording.path for recording in job.recordings)
    target = output.path.resolve()
    settings = (__version__, job.captioner.identity(), job.options, job.window, job.by_event, options.device)
    with resumable(target, repr(settings)) as progress:
        entries = job.entries(progress)
        first = next(entries, None)
        # A quiet recording is captioned, and yet has no entry, because it has no event.
        captioned_something = first is not None or bool(job.tally.done)
        if captioned_something:
            all_entries = [] if first is None else chain([first], entries)
            with output.drafting(unfinished_folder(target) / DRAFT) as draft:
                with draft.open("w", encoding="utf-8", errors=_ANY_NAME, newline="") as file:
                    file.writelines(_text_of(job, all_entries, options.format))
                covered.check_failures(job.tally)  # A drive can go while the work goes on.
            covered.note(job.tally.done)
    if not captioned_something:
        raise DivcapError(f"{output.path}: not written, because nothing could be captioned")
