"""Sound for a browser to play: the file itself where that is safe, and otherwise a copy."""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

import soundfile

from divcap.audio.containers import FileState, check_length
from divcap.audio.reading import Sound, read_windows
from divcap.errors import DivcapError
from divcap.files.atomic import atomic_file

_PLAYED_RATES = (8000, 11_025, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_WINDOW_SECONDS = 10
_BROWSERS_CODECS = {
    "WAV": ("PCM_16", "PCM_24"),
    "WAVEX": ("PCM_16", "PCM_24"),
    "FLAC": ("PCM_16", "PCM_24"),
    "MP3": ("MPEG_LAYER_III",),
    "OGG": ("VORBIS", "OPUS"),
}
"""The formats and codecs that a browser is given unconverted, by libsndfile's names. Such a file has a single
track, so the browser either plays the same sound that was captioned, or reports an error."""


def browsers_play(path: Path) -> bool:
    """Whether a browser can be trusted with the file itself.

    It cannot be trusted with a video. Chromium plays one with AC-3 or ALAC sound in silence and reports no
    error, and it chooses among sound tracks by rules of its own.
    """
    try:
        with path.open("rb") as file:
            if check_length(path, file, path.stat().st_size) is not FileState.WHOLE:
                return False
            file.seek(0)
            info = soundfile.info(file)
    except (OSError, DivcapError, soundfile.SoundFileError):
        return False
    return info.subtype in _BROWSERS_CODECS.get(info.format, ()) and info.channels <= 2


def write_playable(
    source: Path, target: Path, *, track: int | None = None, is_wanted: Callable[[], bool] = lambda: True
) -> None:
    """Write a mono FLAC copy of the sound that divcap hears, with the same times as its cues.

    A recording that breaks off is copied as far as it can be read, which is as far as it is captioned.
    `is_wanted` is asked as the work goes on, so that a long conversion can be called off.
    """
    with closing(_readable_windows(source, track)) as sounds:
        first = next(sounds)
        rate = first.rate if first.rate in _PLAYED_RATES else _PLAYED_RATES[-1]
        try:
            with (
                atomic_file(target) as draft,
                soundfile.SoundFile(draft, "w", rate, 1, format="FLAC") as copy,
            ):
                for sound in chain([first], sounds):
                    if not is_wanted():
                        raise DivcapError(f"{source}: its copy is no longer wanted")
                    copy.write(sound.resampled(rate).clip(-1, 1))
        except soundfile.SoundFileError as error:
            raise DivcapError(f"{source}: cannot make a copy to play: {error}") from error


def _readable_windows(source: Path, track: int | None) -> Generator[Sound, None, None]:
    with closing(read_windows(source, _WINDOW_SECONDS, track=track)) as windows:
        _, first = next(windows)
        yield first
        with suppress(DivcapError):
            for _, sound in windows:
                yield sound
