"""Rehearse the README's training commands at Clotho's size, without its audio or PANNs' weights.

    python -m benchmarks.rehearsal CLOTHO_TABLES WORK              # all 5,929 clips: needs 16 GB
    python -m benchmarks.rehearsal CLOTHO_TABLES WORK --clips 12   # a quick try

CLOTHO_TABLES holds Clotho's six CSV files, as `divcap data` leaves them in data/clotho. Each clip that they
name gets 15 to 30 seconds of generated sound, and CNN10 gets random weights. The commands then run in WORK,
with one epoch a stage. The scores mean nothing, but the time, the memory and the disk are the real ones.
"""

import argparse
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import soundfile
import torch

from datamodules.download import catalog
from datamodules.download.layout import clotho_audio, clotho_table, weights_folder
from divcap.bars import progress_bar
from divcap.errors import DivcapError
from divcap.files.atomic import atomic_file
from divcap.files.downloading import require_space, show_bytes
from divcap.models.encoders.panns import Cnn10
from divcap.seeding import derive_seed
from divcap.tables import read_captions

_MAKEFILE = Path(__file__).resolve().parents[1] / "Makefile"
_RATE = 44_100
_SHORTEST_SECONDS = 15
_LONGEST_SECONDS = 30
_MEAN_CLIP_BYTES = (_SHORTEST_SECONDS + _LONGEST_SECONDS) * _RATE  # Two bytes a sample.
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Step:
    name: str
    is_done: Callable[[], bool] = lambda: False
    """A command's last step ends when the command does."""


@dataclass(frozen=True)
class Measurement:
    step: str
    seconds: float
    peak_memory: int
    disk_added: int


def _generated_sound(name: str) -> np.ndarray:
    """Noise whose level changes every second, with a tone. No two clips are alike."""
    random = np.random.default_rng(derive_seed(name))
    length = random.integers(_SHORTEST_SECONDS * _RATE, _LONGEST_SECONDS * _RATE)
    seconds = random.integers(-8_000, 8_000, (_LONGEST_SECONDS, _RATE), dtype=np.int16)
    seconds >>= random.integers(0, 7, (_LONGEST_SECONDS, 1), dtype=np.int16)
    hertz = random.integers(80, 4_000)
    seconds += (4_000 * np.sin(2 * np.pi * hertz * np.arange(_RATE) / _RATE)).astype(np.int16)
    return seconds.ravel()[:length]


def lay_out_clotho(tables: Path, root: Path, clips: int | None) -> dict[str, int]:
    """Copy the tables, and write the audio that is absent. Returns the number of clips in each split."""
    (root / "clotho").mkdir(parents=True, exist_ok=True)
    for source in (*catalog.CLOTHO_CAPTIONS.values(), *catalog.CLOTHO_METADATA.values()):
        shutil.copyfile(tables / source.name, root / "clotho" / source.name)
    rows = {split: read_captions(clotho_table(root, split)) for split in catalog.SPLITS}
    share = 1 if clips is None else min(1, clips / sum(map(len, rows.values())))
    counts = {split: max(2, round(share * len(rows[split]))) for split in rows}

    paths: list[Path] = []
    for split, count in counts.items():
        paths += [clotho_audio(root, split) / row.file_name for row in rows[split][:count]]
    absent = [path for path in paths if not path.exists()]
    require_space(root, len(absent) * _MEAN_CLIP_BYTES, "the generated audio")
    for path in progress_bar(absent, "Writing audio", unit="clip"):
        with atomic_file(path) as draft:
            soundfile.write(draft, _generated_sound(f"{path.parent.name}/{path.name}"), _RATE)
    return counts


def write_stand_in_checkpoint(root: Path) -> None:
    """Random weights under all the keys of PANNs' file. Training reads weights that are already in place
    without comparing their checksum. `divcap doctor` and `divcap data` do compare it, and refuse these."""
    torch.manual_seed(0)
    state = Cnn10().state_dict()
    for key, weight in state.items():
        if key.endswith(("conv1.weight", "conv2.weight")):
            torch.nn.init.kaiming_normal_(weight)  # Keeps the activations at a trained network's scale.
    state["bn0.running_mean"].fill_(-20)  # In decibels.
    state["bn0.running_var"].fill_(200)
    unused_shapes = {
        "spectrogram_extractor.stft.conv_real.weight": (513, 1, 1024),
        "spectrogram_extractor.stft.conv_imag.weight": (513, 1, 1024),
        "logmel_extractor.melW": (513, 64),
        "fc1.weight": (512, 512),
        "fc1.bias": (512,),
        "fc_audioset.weight": (527, 512),
        "fc_audioset.bias": (527,),
    }
    weights = {key: weight.contiguous() for key, weight in state.items()}
    weights |= {key: torch.zeros(shape) for key, shape in unused_shapes.items()}
    with atomic_file(weights_folder(root, "cnn10") / catalog.WEIGHTS["cnn10"].name) as draft:
        torch.save({"iteration": 0, "model": weights}, draft)


def _commands(work: Path, counts: dict[str, int], settings: list[str]) -> list[tuple[list[str], list[Step]]]:
    """Each command, with the steps that can be told apart by the files that it writes."""

    def has_written(pattern: str, count: int = 1) -> Callable[[], bool]:
        return lambda: len(list(work.glob(f"runs/{pattern}"))) >= count

    # make uses the environment that runs this script, and installs nothing into it.
    make = ["make", "-f", str(_MAKEFILE), "-o", "install", f"VENV={sys.prefix}"]
    # One epoch on meaningless sound leaves a generator too poor to survive the adversarial stage.
    gan_settings = [*settings, "--checkpoints.keep_collapsed=true"]
    lightning = str(Path(sys.prefix, "bin", "lightning"))
    stage = ["--config", "gan", "--sigma", "3"]
    encoded_first = counts["development"] + counts["validation"]
    pretraining = [
        Step("Start-up: imports, checksums and sketches", has_written("clotho/mle/trained_sounds.txt")),
        Step(
            "Encoding the training and validation clips", has_written("cache/frames-*/[!.]*", encoded_first)
        ),
        Step("MLE", has_written("clotho/mle/model")),
        Step("Discriminator", has_written("clotho/discriminator/model")),
        Step("Semantic evaluator", has_written("clotho/semantic/model")),
        Step("Encoding the test clips", has_written("cache/frames-*/[!.]*", sum(counts.values()))),
        Step("Testing MLE"),
    ]
    adversarial = [
        Step("Adversarial stage, with start-up", has_written("clotho/trials/*/gan/model")),
        Step("Testing it", has_written("clotho/trials/*/results.json")),
        Step("Its validation and controls"),
    ]
    return [
        ([*make, "pretrain", f"ARGS={shlex.join(settings)}"], pretraining),
        ([*make, "gan", "SIGMA=2.0", f"ARGS={shlex.join(gan_settings)}"], adversarial),
        ([lightning, "fit", *stage, *gan_settings], [Step("lightning fit")]),
        ([lightning, "test", *stage, "--ckpt_path", "last", *gan_settings], [Step("lightning test")]),
    ]


def _resident_bytes(process: psutil.Process) -> int:
    """Of a process and all that it started, with the files that they have mapped."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total


def _folder_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # A draft may be renamed meanwhile.
            total += path.stat().st_size
    return total


def _measure(command: list[str], steps: list[Step], work: Path) -> Iterator[Measurement]:
    log = work / "rehearsal.log"
    disk = _folder_bytes(work / "runs")
    with log.open("a", encoding="utf-8") as output:
        print(f"$ {shlex.join(command)}", file=output, flush=True)
        start = time.perf_counter()
        with psutil.Popen(command, cwd=work, stdout=output, stderr=subprocess.STDOUT) as process:
            for step in steps:
                peak = _resident_bytes(process)
                while process.poll() is None and not step.is_done():
                    peak = max(peak, _resident_bytes(process))
                    time.sleep(_POLL_SECONDS)
                if process.poll():
                    raise DivcapError(f"{shlex.join(command)} failed in the step {step.name!r}: see {log}")
                if step is not steps[-1] and not step.is_done():
                    raise DivcapError(f"the step {step.name!r} did not leave its usual files: see {log}")
                end = time.perf_counter()
                disk_now = _folder_bytes(work / "runs")
                yield Measurement(step.name, end - start, peak, disk_now - disk)
                start = end
                disk = disk_now


def _print_row(row: Measurement) -> None:
    cells = (row.step, f"{row.seconds:,.0f} s", show_bytes(row.peak_memory), show_bytes(row.disk_added))
    print(f"| {' | '.join(cells)} |", flush=True)


def rehearse(tables: Path, work: Path, clips: int | None) -> None:
    root = work / "data"
    if (work / "runs").exists():
        raise DivcapError(f"{work / 'runs'}: would be reused, and not timed. Delete it, or name another WORK")
    # Real audio or weights must never be mixed with the stand-ins, or replaced by them.
    marker = root / "GENERATED"
    if root.exists() and not marker.exists():
        raise DivcapError(f"{root}: holds data that this script did not make; name another WORK")
    root.mkdir(parents=True, exist_ok=True)
    marker.write_text("The audio and the weights here are stand-ins, from benchmarks/rehearsal.py.\n")
    counts = lay_out_clotho(tables, root, clips)
    if len(list(root.glob("clotho/*/[!.]*"))) > sum(counts.values()):
        raise DivcapError(f"{root}: holds more clips than were asked for; name another WORK")
    write_stand_in_checkpoint(root)

    settings = ["--trainer.max_epochs=1"]
    if clips is not None:
        settings.append("--data.allow_missing=true")
    print(f"{sum(counts.values()):,} clips, {show_bytes(_folder_bytes(root))} with the weights\n")
    print("| Step | Time | Peak memory | Disk added |\n|---|---|---|---|", flush=True)
    rows = []
    for command, steps in _commands(work, counts, settings):
        for row in _measure(command, steps, work):
            _print_row(row)
            rows.append(row)
    seconds = sum(row.seconds for row in rows)
    _print_row(
        Measurement("All", seconds, max(row.peak_memory for row in rows), _folder_bytes(work / "runs"))
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", type=Path, metavar="CLOTHO_TABLES")
    parser.add_argument("work", type=Path, metavar="WORK", help="a folder for the data, the runs and the log")
    parser.add_argument("--clips", type=int, metavar="N", help="give audio to only about this many clips")
    options = parser.parse_args()
    try:
        rehearse(options.tables, options.work.resolve(), options.clips)
    except (DivcapError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
