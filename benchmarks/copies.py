"""Are copies of a recording found, are different recordings kept apart, and how does the search grow?

python -m benchmarks.copies accuracy ESC10_AUDIO    # needs ffmpeg, which makes the copies
python -m benchmarks.copies growth ESC10_AUDIO
"""

import argparse
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.esc10 import upload_of
from datamodules import TableDataModule
from datamodules.clips import Clip, Identity
from datamodules.identity import group_copies, identities
from divcap.audio.reading import read_sound
from divcap.tables.predictions import write_csv

# Each kind of copy, with its suffix and ffmpeg's options.
KINDS = {
    "MP3 at 128 kb/s": ("mp3", "-b:a 128k"),
    "MP3 at 32 kb/s and 22 kHz, with the codec's delay left in": ("mp3", "-b:a 32k -ar 22050 -write_xing 0"),
    "AAC at 64 kb/s, with the codec's delay left in": ("aac", "-b:a 64k -aac_coder fast"),
    "Opus at 32 kb/s": ("webm", "-c:a libopus -b:a 32k -compression_level 2"),
    "Resampled to 16 kHz": ("wav", "-ar 16000"),
    "Resampled to 8 kHz": ("wav", "-ar 8000"),
    "30 dB quieter, in 16 bits": ("wav", "-af volume=-30dB"),
}
_FILES_FOR_ONE_FFMPEG = 20
_CUT_RATE = 16_000
_CUT_SAMPLES = 16_000
_COPIED_SHARE = 0.1


def _identities(files: list[Path], cache: Path) -> list[Identity]:
    return identities([Clip(file.name, (), file) for file in files], cache)


def _convert(files: list[Path], folder: Path, suffix: str, options: str) -> list[Path]:
    folder.mkdir()
    copies = [folder / f"{file.stem}.{suffix}" for file in files]
    for start in range(0, len(files), _FILES_FOR_ONE_FFMPEG):
        batch = slice(start, start + _FILES_FOR_ONE_FFMPEG)
        command = ["ffmpeg", "-nostdin", "-v", "error"]
        for file in files[batch]:
            command += ["-i", str(file)]
        for number, copy in enumerate(copies[batch]):
            command += ["-map", f"{number}:a", *options.split(), str(copy)]
        subprocess.run(command, check=True)
    return copies


def accuracy(files: list[Path], work: Path) -> None:
    """Every fourth clip is copied. Each kind of copy is then looked for among all the originals."""
    originals = _identities(files, work)
    copied = range(0, len(files), 4)
    for number, (kind, (suffix, options)) in enumerate(KINDS.items()):
        copies = _convert([files[index] for index in copied], work / str(number), suffix, options)
        groups = group_copies(originals + _identities(copies, work))
        found = sum(groups[index] == groups[len(files) + place] for place, index in enumerate(copied))
        uploads = defaultdict(set)
        for file, group in zip(files + copies, groups, strict=True):
            uploads[group].add(upload_of(file.name))
        merged = [sorted(each) for each in uploads.values() if len(each) > 1]
        print(f"{kind}: {found} of {len(copies)} found; uploads merged: {merged or 'none'}", flush=True)


def _write_clips(recordings: list[np.ndarray], count: int, folder: Path) -> Path:
    """One-second clips, each a mix of four random cuts. A tenth are quieter, delayed copies of others."""
    random = np.random.default_rng(0)
    folder.mkdir()
    different = count - round(_COPIED_SHARE * count)
    rows = []
    for number in range(different):
        samples = np.zeros(_CUT_SAMPLES, np.float32)
        for index in random.choice(len(recordings), 4, replace=False):
            start = random.integers(len(recordings[index]) - _CUT_SAMPLES)
            cut = recordings[index][start : start + _CUT_SAMPLES]
            samples += cut / (5 * np.abs(cut).max() + 1e-4)
        versions: dict[str, np.ndarray] = {f"{number}.wav": samples}
        if number < count - different:
            delay = int(random.integers(1_000))
            versions[f"{number}-copy.wav"] = np.pad(samples / 4, (delay, 0))
        for name, version in versions.items():
            soundfile.write(folder / name, version, _CUT_RATE)
            rows.append((name, "a sound"))
    write_csv(folder / "captions.csv", ("file_name", "caption"), rows)
    return folder / "captions.csv"


def growth(files: list[Path], work: Path, counts: list[int]) -> None:
    """The time that a table's data module takes to split its clips, and the search's part of it."""
    recordings = [read_sound(file).resampled(_CUT_RATE) for file in files]
    for count in counts:
        table = _write_clips(recordings, count, work / str(count))
        seconds = []
        for _ in ("first run", "later run"):
            start = time.perf_counter()
            TableDataModule(table=str(table), cache_dir=str(work)).clips("train")
            seconds.append(time.perf_counter() - start)
        clips = sorted(table.parent.glob("*.wav"))
        sounds = _identities(clips, work)
        start = time.perf_counter()
        groups = dict(zip((clip.stem for clip in clips), group_copies(sounds), strict=True))
        search = time.perf_counter() - start
        copies = [name for name in groups if name.endswith("-copy")]
        found = sum(groups[name] == groups[name.removesuffix("-copy")] for name in copies)
        print(
            f"{count:,} clips: first run {seconds[0]:.2f} s, later run {seconds[1]:.2f} s, "
            f"the search alone {search:.2f} s; {found:,} of {len(copies):,} copies found",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["accuracy", "growth"])
    parser.add_argument("audio", type=Path, help="the folder of ESC-10's recordings")
    parser.add_argument("--clips", type=int, nargs="+", default=[1_400, 14_000], help="the sizes for growth")
    options = parser.parse_args()
    files = sorted(file for file in options.audio.glob("*") if upload_of(file.name))
    if not files:
        parser.error(f"{options.audio} holds no recordings with ESC-10's names")
    with tempfile.TemporaryDirectory() as work:
        if options.measure == "accuracy":
            accuracy(files, Path(work))
        else:
            growth(files, Path(work), options.clips)


if __name__ == "__main__":
    main()
