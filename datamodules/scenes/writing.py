"""The built-in demo data: synthetic sound scenes with templated captions, in Clotho's layout."""

import wave
from collections.abc import Mapping
from pathlib import Path
from random import Random

import numpy as np

from datamodules.scenes.captions import CAPTIONS_PER_CLIP, KINDS, describe_scene
from datamodules.scenes.sounds import RATE, render_scene
from divcap.errors import DivcapError
from divcap.files.atomic import atomic_folder
from divcap.files.locking import locked
from divcap.seeding import derive_seed
from divcap.tables.predictions import write_csv

_SECONDS = (2, 3)
_TITLE = "# Synthetic sound scenes"
_README = f"""{_TITLE}

A program made these sounds and wrote their captions from templates. They are not recordings, and they are
not part of Clotho, whose layout they borrow. `events_<split>.csv` lists what each file holds, in order.

"""


def write_scenes(folder: Path, *, clips: Mapping[str, int], seed: int = 0) -> None:
    """Write `clips[split]` scenes for each split, unless `folder` already holds them all."""
    if any(count < 0 for count in clips.values()):
        raise DivcapError(f"the number of scenes cannot be negative: {dict(clips)}")
    counts = ", ".join(f"{count} {split}" for split, count in sorted(clips.items()))
    readme = f"{_README}Seed {seed}; {_SECONDS[0]} to {_SECONDS[1]} seconds; clips: {counts}.\n"
    if _is_whole(folder, clips, readme):
        return
    with locked(folder):
        if _is_whole(folder, clips, readme):  # Another process has written them meanwhile.
            return
        # The folder is replaced, so it must never be someone's real data.
        if folder.exists() and any(folder.iterdir()) and not _readme_in(folder).startswith(_TITLE):
            raise DivcapError(f"{folder}: holds files that are not synthetic scenes; name another folder")
        with atomic_folder(folder) as draft:
            for split, count in clips.items():
                _write_split(draft, split, count, seed)
            (draft / "README.md").write_text(readme, encoding="utf-8")


def _file_name(split: str, index: int) -> str:
    return f"synthetic_{split}_{index:04d}.wav"


def _readme_in(folder: Path) -> str:
    path = folder / "README.md"
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _is_whole(folder: Path, clips: Mapping[str, int], readme: str) -> bool:
    if _readme_in(folder) != readme:
        return False
    expected = []
    for split, count in clips.items():
        expected += [folder / f"clotho_captions_{split}.csv", folder / f"events_{split}.csv"]
        expected += [folder / split / _file_name(split, index) for index in range(count)]
    return all(path.is_file() for path in expected)


def _write_split(folder: Path, split: str, count: int, seed: int) -> None:
    (folder / split).mkdir()
    captions = []
    events = []
    for index in range(count):
        name = _file_name(split, index)
        scene_seed = derive_seed(seed, "scene", split, index)
        random = Random(scene_seed)
        kinds = random.sample(KINDS, random.choice([2, 3]))
        samples = render_scene(np.random.default_rng(scene_seed), kinds, random.uniform(*_SECONDS))
        with wave.open(str(folder / split / name), "wb") as file:
            file.setparams((1, 2, RATE, len(samples), "NONE", ""))
            file.writeframes((samples * 32767).astype(np.int16).tobytes())
        captions.append([name, *describe_scene(random, kinds)])
        events.append([name, " ".join(kinds)])
    slots = [f"caption_{slot + 1}" for slot in range(CAPTIONS_PER_CLIP)]
    write_csv(folder / f"clotho_captions_{split}.csv", ["file_name", *slots], captions)
    write_csv(folder / f"events_{split}.csv", ["file_name", "events"], events)
