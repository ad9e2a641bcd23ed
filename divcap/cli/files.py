"""Works through the files or the tags that `divcap caption` was given."""

import stat
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from divcap.cli.caption_formats import Entry
from divcap.cli.progress import Progress, unfinished_folder
from divcap.errors import DivcapError, NotSoundError, name_some
from divcap.files.suffixes import AUDIO_SUFFIXES
from divcap.messages import warn
from divcap.text.subtitles import subtitle

if TYPE_CHECKING:
    from divcap.captioner import Captioner

CLIP_SECONDS = 30
"""Up to this length, which is Clotho's longest, a recording is one entry without times."""


@dataclass(frozen=True)
class _Input:
    path: Path
    table_name: str
    seconds: float = 0.0
    timed: bool = False


class Files:
    """Works through files, and names those that fail without stopping for them."""

    def __init__(self, captioner: "Captioner") -> None:
        self.captioner = captioner
        self.done: list[Path] = []
        self.failed: list[Path] = []
        self.absent: list[Path] = []
        """The failures among the files and folders as given that are not there, or hold nothing."""
        self.not_sound: list[Path] = []

    def find(self, named: list[Path], *, always_timed: bool, leave_out: Path | None) -> list[_Input]:
        """The files that can be opened. In a folder, the decoder says which are sound.

        `leave_out` is the command's own output, which with its progress may lie among the recordings."""
        from divcap.captioner import kind_of_file

        kind = self.captioner.input_kind
        if kind == "tags":
            raise DivcapError("this model reads tags, not audio: give it some, as in --tags rain,roof")
        if all(path.is_file() and kind_of_file(path) != kind for path in named):
            self.captioner.require(kind_of_file(named[0]))
        found: dict[Path, _Input] = {}
        folders: dict[Path, list[Path]] = {}
        for given in dict.fromkeys(named):
            try:
                if stat.S_ISDIR(given.stat().st_mode):
                    folders[given] = files = self._in_folder(given, leave_out)
                    found |= {file: _Input(file, file.relative_to(given).as_posix()) for file in files}
                else:
                    found.setdefault(given, _Input(given, given.name))
            except OSError as error:
                self._fail(given, error)
                self.absent.append(given)
        inputs = self._measure(found.values(), set(named), always_timed)
        others = set(self.not_sound)
        for folder, files in folders.items():
            if others.issuperset(files):
                self.absent.append(folder)
                if folder not in self.failed:
                    self._fail(folder, f"holds no {'sound' if kind == 'audio' else '.npy'} files")
        # In a table, two files under one name would pass for one clip.
        names = [each.table_name for each in found.values() if each.path not in others]
        if len(set(names)) == len(names):
            return inputs
        return [replace(each, table_name=each.path.as_posix()) for each in inputs]

    def _in_folder(self, folder: Path, output: Path | None) -> list[Path]:
        from divcap.audio.folders import walk_files

        files = walk_files(folder, lambda error: self._fail(Path(error.filename), error))
        if self.captioner.input_kind == "frames":
            return [file for file in files if file.suffix.lower() == ".npy"]
        if output is None:
            return files
        ours = {place.name: place for place in (output, unfinished_folder(output))}

        def is_ours(path: Path) -> bool:
            return path.name in ours and path.resolve() == ours[path.name]

        return [file for file in files if not is_ours(file) and not is_ours(file.parent)]

    def _measure(self, inputs: Collection[_Input], named: set[Path], always_timed: bool) -> list[_Input]:
        from divcap.audio.reading import sound_seconds
        from divcap.captioner import kind_of_file

        measured = []
        for each in tqdm(inputs, "Opening", unit="file", disable=None, leave=False, delay=1):
            try:
                if each.path in named:
                    self.captioner.require(kind_of_file(each.path))
                seconds = sound_seconds(each.path) if self.captioner.input_kind == "audio" else 0.0
                measured.append(replace(each, seconds=seconds, timed=always_timed or seconds > CLIP_SECONDS))
            except DivcapError as error:
                # What was named, or bears a recording's suffix, was meant to be sound.
                meant = each.path in named or each.path.suffix.lower() in AUDIO_SUFFIXES
                if isinstance(error, NotSoundError) and not meant:
                    self.not_sound.append(each.path)
                else:
                    self._fail(each.path, error)
        return measured

    def summary(self) -> str:
        """Empty for a single file."""
        total, others = len(self.done) + len(self.failed), len(self.not_sound)
        if total + others < 2:
            return ""
        text = f"Captioned {len(self.done):,} of {total:,} files"
        text += f"; {len(self.failed):,} could not be read." if self.failed else "."
        if others:
            kinds = Counter(path.suffix.lower() or path.name for path in self.not_sound)
            listed = name_some([kind for kind, _ in kinds.most_common()])
            text += f" Skipped {others:,} that {'is' if others == 1 else 'are'} not sound: {listed}."
        return text

    def caption(
        self,
        inputs: list[_Input],
        window: float | None,
        dials: dict[str, Any],
        progress: Progress,
        *,
        by_event: bool = False,
    ) -> Iterator[Entry]:
        from divcap.captioner import CLIPS_IN_A_BATCH as SIZE

        keys = {each: progress.key(each.path) for each in inputs}
        clips = [each for each in inputs if not each.timed]
        # Whole batches are redone, so that even the rounding is that of an undisturbed run.
        batches = [clips[start : start + SIZE] for start in range(0, len(clips), SIZE)]
        unfinished = (batch for batch in batches if not all(progress.results(keys[each]) for each in batch))
        left = dict.fromkeys(each for batch in unfinished for each in batch)
        if len(left) < len(clips):
            print(f"Carrying on after {len(clips) - len(left):,} files.", file=sys.stderr)
        fresh = self.captioner.caption_each((each.path for each in left), **dials)

        def results(each: _Input) -> Iterator[Any]:
            if by_event:
                for event in self.captioner.caption_events(each.path, **dials):
                    yield (
                        list(map(subtitle, event.captions)),
                        event.heard,
                        event.confidence,
                        (event.start, event.end),
                    )
                return
            key = keys[each]
            earlier = [] if each in left else progress.results(key)
            yield from earlier
            if each.timed:
                windows = self.captioner.caption_windows(each.path, window=window, skip=len(earlier), **dials)
                for number, part in enumerate(windows, len(earlier)):
                    progress.keep(
                        key,
                        number,
                        result := (part.captions, part.heard, part.confidence, (part.start, part.end)),
                    )
                    yield result
            elif each in left:
                if isinstance(captions := next(fresh), DivcapError):
                    raise captions
                progress.keep(key, 0, whole := (captions, captions.heard, captions.confidence, None))
                yield whole

        with _progress(len(inputs)) as bar, closing(fresh):
            for finished, each in enumerate(inputs):
                try:
                    for captions, heard, confidence, times in results(each):
                        # A long recording moves the bar by a share of one file.
                        bar.update(finished + (min(times[1] / each.seconds, 1) if times else 1) - bar.n)
                        warn_if_empty(each.path, captions)
                        yield Entry(
                            str(each.path),
                            each.table_name,
                            captions,
                            times and tuple(times),
                            heard,
                            confidence,
                            each.seconds or None,
                        )
                    self.done.append(each.path)
                except DivcapError as error:
                    self._fail(each.path, error)

    def _fail(self, path: Path, error: Exception | str) -> None:
        self.failed.append(path)
        message = getattr(error, "strerror", None) or str(error)
        with bar_hidden():
            warn(message if str(path) in message else f"{path}: {message}")


def caption_tags(captioner: "Captioner", listed: str, dials: Mapping[str, Any]) -> tuple[Entry, list[str]]:
    """The captions of tags between commas, and the tags that the model does not know."""
    tags = [tag.strip() for tag in listed.split(",") if tag.strip()]
    entry = Entry(",".join(tags), ",".join(tags), captioner.caption(tags, **dials))
    return entry, [tag for tag in tags if captioner.tags and tag not in captioner.tags]


def warn_if_empty(source: object, captions: list[str]) -> None:
    if empty := captions.count(""):
        with bar_hidden():
            warn(f"{source}: the model left {empty} of {len(captions)} captions empty")


def _progress(files: int) -> tqdm:
    """In a log, the bar appears only for work that takes a while, and seldom."""
    pace = {"leave": False} if sys.stderr.isatty() else {"delay": 10, "mininterval": 30, "maxinterval": 300}
    layout = "Captioning {percentage:3.0f}%|{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]"
    return tqdm(total=files, bar_format=layout, disable=not files, **pace)


def bar_hidden() -> AbstractContextManager[None]:
    return tqdm.external_write_mode() if sys.stderr.isatty() else nullcontext()
