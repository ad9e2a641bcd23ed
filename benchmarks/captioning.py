"""`divcap caption` as a whole process, beside Google's interpreter and beside importing torch.

python -m benchmarks.captioning [FOLDER]    # also at ten times the files, and killed five times
"""

import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from divcap.errors import DivcapError
from divcap.files.yamnet import fetch_yamnet

FILES = 400
TARGETS = {"folder": 3.0, "one_file": 1.3}
"""The most time that divcap may take, as a multiple of the baseline's."""
_KILLS = 5


def write_sounds(folder: Path) -> Path:
    """Write generated scenes that are like ESC-10's files: five seconds long, and in Ogg."""
    from datamodules.scenes.captions import KINDS
    from datamodules.scenes.sounds import RATE, render_scene

    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(FILES):
        samples = render_scene(random, list(random.choice(KINDS, 2, replace=False)), 5.0)
        soundfile.write(folder / f"{number:03}.ogg", samples, RATE)
    return folder


def _caption_command(source: Path, out: Path, device: str = "cpu") -> list[str]:
    return [sys.executable, "-m", "divcap", "caption", str(source), "-o", str(out), "--device", device]


def _seconds(command: list[str]) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise DivcapError(f"{' '.join(command)} failed: {done.stderr.strip()[-300:]}")
    return time.perf_counter() - started


def measure_captioning(sounds: Path | None, repeats: int, device: str = "cpu") -> dict[str, dict[str, float]]:
    if not find_spec("ai_edge_litert"):
        raise DivcapError("timing the captioning needs Google's interpreter: pip install ai-edge-litert")
    model = fetch_yamnet()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with TemporaryDirectory() as name:
        if sounds is None:
            sounds = write_sounds(Path(name, "sounds"))
        out = Path(name, "captions.csv")
        caption_one = _caption_command(min(sounds.iterdir()), out, device)
        import_torch = [sys.executable, "-c", "import torch"]
        script = Path(__file__).with_name("interpreter.py")
        tag_folder = [sys.executable, str(script), str(model), str(sounds), str(cores)]
        return {
            # One file is quick and its time is noisy, so it gets more turns.
            "one_file": _in_turns(caption_one, import_torch, 3 * repeats),
            "folder": _in_turns(_caption_command(sounds, out, device), tag_folder, repeats),
        }


def _in_turns(divcap_command: list[str], baseline_command: list[str], turns: int) -> dict[str, float]:
    divcap_times = []
    baseline_times = []
    for _ in range(turns):
        divcap_times.append(_seconds(divcap_command))
        baseline_times.append(_seconds(baseline_command))
    ours = median(divcap_times)
    theirs = median(baseline_times)
    return {"divcap_s": ours, "baseline_s": theirs, "times_as_long": ours / theirs}


def describe_captioning(results: dict[str, dict[str, float]]) -> str:
    baselines = {"folder": "Google's interpreter tagging them", "one_file": "importing torch"}
    lines = ["Five captions a file from the built-in model, as a whole process:"]
    for key, result in results.items():
        ratio = result["times_as_long"]
        verdict = "  missed" if ratio > TARGETS[key] else ""
        lines.append(
            f"{key:14}{result['divcap_s']:7.2f} s, {ratio:.2f}× the {result['baseline_s']:.2f} s "
            f"of {baselines[key]} (at most {TARGETS[key]:g}×){verdict}"
        )
    return "\n".join(lines)


def _seconds_and_mebibytes(command: list[str]) -> tuple[float, float]:
    started = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    seconds = time.perf_counter() - started
    units_in_a_mebibyte = 2**20 if sys.platform == "darwin" else 2**10  # macOS counts bytes, and Linux KiB.
    return seconds, usage.ru_maxrss / units_in_a_mebibyte


def main() -> int:
    with TemporaryDirectory() as name:
        sounds = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else write_sounds(Path(name, "sounds"))
        for copy in range(10):
            Path(name, "tenfold", str(copy)).mkdir(parents=True)
            for path in sounds.iterdir():
                Path(name, "tenfold", str(copy), path.name).symlink_to(path)
        undisturbed = Path(name, "once.csv")
        killed = Path(name, "killed", "once.csv")
        once = _seconds_and_mebibytes(_caption_command(sounds, undisturbed))
        tenfold = _seconds_and_mebibytes(_caption_command(Path(name, "tenfold"), Path(name, "tenfold.csv")))
        for label, (seconds, mebibytes) in (("The files", once), ("Ten times the files", tenfold)):
            print(f"{label}: {seconds:.1f} s, {mebibytes:,.0f} MiB")
        for moment in range(_KILLS):
            with subprocess.Popen(_caption_command(sounds, killed), stderr=subprocess.DEVNULL) as process:
                share_of_a_run = 0.16 + 0.04 * moment
                time.sleep(once[0] * share_of_a_run)
                process.kill()
        _seconds(_caption_command(sounds, killed))
        same = killed.read_bytes() == undisturbed.read_bytes() and list(killed.parent.iterdir()) == [killed]
        print(f"Killed {_KILLS} times: {'the same file, and nothing else' if same else 'DIFFERENT'}")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
