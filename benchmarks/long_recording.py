"""Peak memory of `divcap caption` on a one-hour recording against a six-minute one.

Run as `python -m benchmarks.long_recording`. The exit status is 1 if the hour takes over 1.2 times as much.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

LIMIT = 1.2
RATE = 44_100
MINUTES = (1, 6, 60)
"""One minute shows what loading torch and the model costs."""


def save_untrained_model(folder: Path, width: int) -> None:
    import torch

    from divcap.models.caption_model import CaptionModel
    from divcap.models.decoding_options import Noise
    from divcap.models.storage import save_model
    from divcap.text.cider import DocumentFrequencies
    from divcap.text.vocabulary import Vocabulary

    captions = ["a dog barks in the rain", "birds sing while an engine idles"]
    vocabulary = Vocabulary.from_captions(captions)
    frequencies = DocumentFrequencies.of(vocabulary.encode(captions, 30), np.arange(len(captions)))
    torch.manual_seed(0)
    encoder = {"name": "cnn10", "width": width}
    model = CaptionModel(vocabulary, frequencies, encoder=encoder, decoder={"name": "transformer"})
    model.decoding = Noise(sigma=2.0)
    save_model(model, folder)


def write_noise(path: Path, minutes: int) -> None:
    rng = np.random.default_rng(0)
    with soundfile.SoundFile(path, "w", RATE, channels=1) as file:
        for _ in range(60 * minutes):
            file.write(rng.integers(-8000, 8000, RATE, dtype=np.int16))


def measure(recording: Path, model: Path) -> tuple[float, float, int]:
    """The peak resident MiB, the seconds and the windows of one run of the command."""
    output = recording.with_suffix(".json")
    command = [sys.executable, "-m", "divcap", "caption", str(recording), "--model", str(model)]
    started = time.perf_counter()
    with subprocess.Popen([*command, "-o", str(output)]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"captioning {recording.name} failed")
    mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return mebibytes, time.perf_counter() - started, len(json.loads(output.read_bytes()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a model folder (default: an untrained CNN10)")
    parser.add_argument(
        "--width", type=int, default=4, help="of that CNN10; the full one has 64 (default: 4)"
    )
    options = parser.parse_args()
    peaks = {}
    with tempfile.TemporaryDirectory() as scratch:
        model = options.model or Path(scratch, "model")
        if options.model is None:
            # A child's peak starts at its parent's, so this process must never load torch.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(save_untrained_model, (model, options.width))
        for minutes in MINUTES:
            recording = Path(scratch, "noise.wav")
            write_noise(recording, minutes)
            peaks[minutes], seconds, windows = measure(recording, model)
            print(
                f"{minutes:2} min: {windows:3} windows, {peaks[minutes]:,.0f} MiB, {seconds:.1f} s",
                flush=True,
            )
    ratio = peaks[60] / peaks[6]
    print(f"One hour takes {ratio:.2f} times the memory of six minutes (limit {LIMIT}).")
    return 1 if ratio > LIMIT else 0


if __name__ == "__main__":
    sys.exit(main())
