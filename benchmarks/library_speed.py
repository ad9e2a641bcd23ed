"""Times a catalog's commands, each as a whole process, and its page over HTTP.

    python -m benchmarks.library_speed scale DATA OUT --files 20000
    python -m benchmarks.library_speed first-pass FOLDER [--before CHECKOUT] [--repeats 3]

`scale` writes a library into OUT, or reuses the one that is there. Each file is five seconds of 16 kHz WAV
(160 kB): one of the clips that `benchmarks.library` takes from DATA, shifted in time, with another faintly
behind it. `first-pass` times a new catalog of FOLDER in turns with Google's interpreter tagging the files,
and with the divcap of another checkout.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import requests
import soundfile

from benchmarks.library import labelled_clips, read_csv, write_csv
from divcap.audio.reading import read_sound
from divcap.files.yamnet import fetch_yamnet

_RATE = 16_000
_SAMPLES = 5 * _RATE
_FILES_IN_A_FOLDER = 500
_DIVCAP = [sys.executable, "-P", "-m", "divcap"]
_CHECKOUT = Path(__file__).parents[1]
_SEARCHES = 30


def write_library(clips: Sequence[Path], folder: Path, files: int) -> None:
    @cache
    def samples_of(number: int) -> np.ndarray:
        samples = np.resize(read_sound(clips[number]).resampled(_RATE), _SAMPLES)
        return samples / max(np.abs(samples).max(), 1e-6)

    for number in range(files):
        path = folder / f"{number // _FILES_IN_A_FOLDER:03}" / f"{number:06}.wav"
        if path.exists():
            continue
        random = np.random.default_rng(number)
        front, behind = (samples_of(each) for each in random.integers(len(clips), size=2))
        mixed = 0.8 * np.roll(front, random.integers(_SAMPLES)) + random.uniform(0, 0.05) * behind
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, mixed, _RATE)


def _environment(checkout: Path) -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": str(checkout.resolve())}


def _run(command: Sequence[object], checkout: Path = _CHECKOUT) -> tuple[float, float]:
    """The seconds, and the peak memory in MiB."""
    words = [str(word) for word in command]
    started = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, env=_environment(checkout)) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(words)} failed")
    units_in_a_mebibyte = 2**20 if sys.platform == "darwin" else 2**10
    return time.perf_counter() - started, usage.ru_maxrss / units_in_a_mebibyte


def _report(work: str, command: Sequence[object]) -> float:
    seconds, mebibytes = _run(command)
    print(f"{work}: {seconds:.2f} s, {mebibytes:,.0f} MiB", flush=True)
    return seconds


def _correct(catalog: Path, count: int) -> None:
    """Each correction has words of its own."""
    rows = read_csv(catalog)
    for number in np.random.default_rng(0).permutation(len(rows))[:count]:
        rows[number]["caption"] = f"{rows[number]['model_caption']}, take {number}"
    write_csv(catalog, rows)


def measure_scale(data: Path, out: Path, files: int, *, only_write: bool) -> None:
    clips = labelled_clips(data)
    sounds = out / f"sounds-{files}"
    with ProcessPoolExecutor(1) as writer:  # A process starts with its parent's peak memory.
        writer.submit(write_library, list(clips), sounds, files).result()
    if only_write:
        return
    with TemporaryDirectory(dir=out) as folder:
        catalog = Path(folder, "library.csv")
        update = [*_DIVCAP, "caption", sounds, "--format", "catalog", "-o", catalog]
        first_pass = _report(f"The first pass over {files:,} files", update)
        nothing_new = _report("An update that finds nothing new", update)
        print(f"  which is 1/{first_pass / nothing_new:.0f} of the first pass")
        _correct(catalog, min(100, files // 10))
        _report("An update that spreads 100 corrections, and first finds the neighbours", update)
        _correct(catalog, files // 10)
        _report("An update that spreads corrections of a tenth of the files", update)
        _report("An update that finds nothing new, with those corrections", update)
        names = [row["file_name"] for row in read_csv(catalog)]
        _measure_page(catalog, sorted(set(clips.values())), names)
        for path in (catalog, catalog.with_name("library.csv.index")):
            print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB")


def _measure_page(catalog: Path, queries: Sequence[str], names: Sequence[str]) -> None:
    started = time.perf_counter()
    command = [*_DIVCAP, "serve", str(catalog)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=_environment(_CHECKOUT)) as server:
        try:
            assert server.stdout is not None
            address = server.stdout.readline().split()[1]
            requests.get(address).raise_for_status()
            print(f"The page's first start, which reads every caption: {time.perf_counter() - started:.1f} s")

            def find(question: Mapping[str, str]) -> requests.Response:
                return requests.get(f"{address}results", question)

            def correct(question: Mapping[str, str]) -> requests.Response:
                return requests.post(f"{address}correction", json=question)

            _report_requests("A search by words", find, [{"words": query} for query in queries])
            _report_requests("A search by example", find, [{"like": name} for name in names[:_SEARCHES]])
            [shown] = find({"n": "1"}).json()["results"]
            correction = {"file_name": shown["file_name"], "caption": "a kettle", "shown": shown["caption"]}
            _report_requests("A correction, with its spread", correct, [correction])
            _report_requests("A search sent the moment that it is saved", find, [{"words": "kettle"}])
        finally:
            server.terminate()


def _report_requests(
    work: str, send: Callable[[Mapping[str, str]], requests.Response], questions: Sequence[Mapping[str, str]]
) -> None:
    milliseconds = []
    for question in questions:
        started = time.perf_counter()
        send(question).raise_for_status()
        milliseconds.append(1000 * (time.perf_counter() - started))
    slowest = f"the slowest of {len(milliseconds)} took {max(milliseconds):,.0f} ms"
    print(f"{work}: {median(milliseconds):,.0f} ms ({slowest})", flush=True)


def measure_first_pass(sounds: Path, before: Path | None, repeats: int) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    interpreter = [sys.executable, Path(__file__).with_name("interpreter.py"), fetch_yamnet(), sounds, cores]
    times: dict[str, list[float]] = {}
    for _ in range(repeats):
        with TemporaryDirectory() as folder:
            catalog = [*_DIVCAP, "caption", sounds, "--format", "catalog", "-o"]
            sides = {"Google's interpreter": (interpreter, _CHECKOUT)}
            sides["The first pass"] = ([*catalog, Path(folder, "library.csv")], _CHECKOUT)
            if before is not None:
                sides["The other checkout's"] = ([*catalog, Path(folder, "before.csv")], before)
            for side, (command, checkout) in sides.items():
                times.setdefault(side, []).append(_run(command, checkout)[0])
    for side, seconds in times.items():
        ratio = median(seconds) / median(times["Google's interpreter"])
        print(
            f"{side}: {median(seconds):.1f} s (from {min(seconds):.1f} to {max(seconds):.1f}), {ratio:.2f}×"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    scale = commands.add_parser("scale")
    scale.add_argument("data", type=Path)
    scale.add_argument("out", type=Path)
    scale.add_argument("--files", type=int, default=2000)
    scale.add_argument("--only-write", action="store_true", help="write the sounds, and time nothing")
    first_pass = commands.add_parser("first-pass")
    first_pass.add_argument("folder", type=Path)
    first_pass.add_argument("--before", type=Path, metavar="CHECKOUT")
    first_pass.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if options.command == "scale":
        measure_scale(options.data, options.out, options.files, only_write=options.only_write)
    else:
        measure_first_pass(options.folder, options.before, options.repeats)


if __name__ == "__main__":
    main()
