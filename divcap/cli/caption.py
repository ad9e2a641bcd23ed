"""`divcap caption`: caption sound files and folders."""

import argparse
import gc
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path

from divcap import __version__
from divcap.cli.caption_formats import CATALOG, FORMATS, SUBTITLES, Entry, pieces
from divcap.cli.coverage import check_nothing_lost, note_covered
from divcap.cli.files import CLIP_SECONDS, Files, bar_hidden, caption_tags, warn_if_empty
from divcap.cli.progress import DRAFT, Progress, resumable, unfinished_folder
from divcap.errors import DivcapError, name_some
from divcap.files.atomic import atomic_file
from divcap.files.outputs import FORCE_HELP, Output
from divcap.messages import warn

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
    add("--device", default="cpu", help="cpu, cuda, cuda:1 or mps (default: cpu)")
    add("-o", "--output", type=Path, metavar="FILE", help="write here; the suffix chooses the format")
    add("--force", action="store_true", help=FORCE_HELP)
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--format",
        choices=[*FORMATS.values(), CATALOG],
        help="a catalog is a CSV with one row for each file (default: text)",
    )
    form.add_argument("--json", dest="format", action="store_const", const="json", help="--format json")
    return parser


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """What the block makes lasts until the exit. The garbage collector would go through all of torch's
    objects many times while they are imported, and again at the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def main(arguments: list[str]) -> int:
    parser = _parser()
    # argparse loses the meaning of "--" when options and files may be mixed.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_intermixed_args(arguments[:end])
    options.inputs = [*options.inputs, *map(Path, arguments[end + 1 :])]
    if bool(options.inputs) == (options.tags is not None):
        parser.error("give either files and folders, or --tags")
    output = options.output and Output(options.output, "caption", options.force)
    if output:
        output.check(options.inputs)
    elif options.force:
        parser.error("--force needs -o FILE")
    form = options.format or _format_of(options.output)
    if form == CATALOG and options.n not in (None, 1):
        parser.error("a catalog has one caption for each file; for more, use --format csv")
    n = 1 if options.n is None and form in (*SUBTITLES, CATALOG) else options.n
    by_event = form in SUBTITLES and options.window is None
    dials = {"n": n, **{key: getattr(options, key) for key in ("seed", "sigma", "diversity", "style")}}
    with _without_garbage_collection():
        from divcap.audio.reading import check_window
        from divcap.captioner import Captioner

        if options.window is not None:
            check_window(options.window)
        captioner = Captioner.load(options.model, options.device)
        captioner.check(**dials)
    timed = form in SUBTITLES or options.window is not None
    if timed and captioner.input_kind != "audio":
        raise DivcapError(f"subtitles and --window need audio, and this model reads {captioner.input_kind}")
    files, inputs, tagged = Files(captioner), [], []
    if options.tags is None:
        own = output.path.resolve() if output else None
        inputs = files.find(options.inputs, always_timed=timed, leave_out=own)
        if form in SUBTITLES and len(inputs) > 1:
            raise DivcapError(f"subtitles are for one recording at a time, and {len(inputs):,} were given")
    else:
        entry, unknown = caption_tags(captioner, options.tags, dials)
        if unknown:
            warn(f"tags that this model does not know: {name_some(unknown)}")
        warn_if_empty(options.tags, entry.captions)
        tagged.append(entry)

    def entries(progress: Progress) -> Iterator[Entry]:
        return chain(tagged, files.caption(inputs, options.window, dials, progress, by_event=by_event))

    write = partial(pieces, form=form, timed=any(each.timed for each in inputs))
    if output is None:
        _print(write(entries(Progress())), form)
    else:
        check_nothing_lost(output.path, files.failed, files.absent)
        settings = (__version__, captioner.identity(), dials, options.window, timed, by_event, options.device)
        with resumable(output.path.resolve(), repr(settings)) as progress:
            rest = entries(progress)
            first = list(islice(rest, 1))
            if captioned := bool(first or files.done):  # A quiet recording has no events.
                _save(write(chain(first, rest)), output, files)
        if not captioned:
            raise DivcapError(f"{output.path}: not written, because nothing could be captioned")
    if summary := files.summary():
        print(summary, file=sys.stderr)
    return 1 if files.failed else 0


def _save(text: Iterable[str], output: Output, files: Files) -> None:
    target = output.path.resolve()
    with output.replacing(), atomic_file(target, unfinished_folder(target) / DRAFT) as draft:
        with draft.open("w", encoding="utf-8", errors=_ANY_NAME, newline="") as file:
            file.writelines(text)
        # A drive can go, or the user can edit the old file, while the work goes on.
        check_nothing_lost(output.path, files.failed, files.absent)
        output.check()
    note_covered(target, files.done)


def _format_of(output: Path | None) -> str:
    if output is None:
        return "text"
    if output.suffix.lower() not in FORMATS:
        raise DivcapError(f"{output}: end the name in one of {', '.join(FORMATS)}, or give --format")
    return FORMATS[output.suffix.lower()]


def _print(text: Iterable[str], form: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if form == "text" else "utf-8", errors=_ANY_NAME)
    for piece in text:
        with bar_hidden():
            print(piece, end="", flush=True)
