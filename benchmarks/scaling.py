"""Time and memory at Clotho's size and at ten times it: python -m benchmarks.scaling AUDIOCAPS/train.csv

The captions are AudioCaps', one for each clip. The frames are generated: 53 × 512, which is CNN10 on ten
seconds. Both sizes have the whole table's vocabulary, because the output layer's cost follows the words and
not the clips. Each size runs in a process of its own, so that its memory is its own.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.stages import stage_on, timed_fit, write_data_set
from divcap.errors import DivcapError
from divcap.metrics import score_captions
from divcap.models.caption_model import CaptionModel
from divcap.models.storage import load_model, save_model
from divcap.tables import read_captions
from divcap.text.cider import DocumentFrequencies
from divcap.text.vocabulary import Vocabulary

_FRAMES = (53, 512)


def _save_untrained_model(vocabulary: Vocabulary, folder: Path) -> None:
    frequencies = DocumentFrequencies.of(vocabulary.encode(vocabulary.words[:1], 2), np.zeros(1, np.int64))
    encoder = {"name": "precomputed", "width": _FRAMES[1]}
    save_model(
        CaptionModel(vocabulary, frequencies, encoder=encoder, decoder={"name": "transformer"}), folder
    )


def _settle(folder: Path) -> None:
    """Get the files into the system's cache, which soon drops what was read only once. Otherwise only the
    larger set would wait for the disk."""
    if hasattr(os, "sync"):
        os.sync()
    for _ in range(3):
        for path in folder.iterdir():
            path.read_bytes()


def _watch_own_memory(readings: list[int]) -> None:
    """Bytes that no file backs, which leaves out mapped frames and libraries. Only Linux tells."""
    status = Path("/proc/self/status")
    while status.exists():
        kibibytes = status.read_text().partition("RssAnon:")[2].split()[0]
        readings.append(1024 * int(kibibytes))
        time.sleep(0.1)


def _peak_resident_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak  # Linux counts in kibibytes.


def _next_five(captions: list[str], clip: int) -> list[str]:
    """Other clips' captions, which stand in for a model's."""
    return [captions[(clip + slot) % len(captions)] for slot in range(1, 6)]


def measure(table: list[str], clips: int) -> dict[str, float]:
    own_memory: list[int] = []
    threading.Thread(target=_watch_own_memory, args=(own_memory,), daemon=True).start()
    captions = table[:clips]
    random = np.random.default_rng(0)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_data_set(
            folder,
            [[caption] for caption in captions],
            lambda clip: random.random(_FRAMES, np.float32).astype(np.float16),
        )
        _settle(folder / "frames")
        common = ("--data.test_share=0", "--mle.model.warmup_epochs=0")
        _save_untrained_model(Vocabulary.from_captions(table), folder / "untrained")
        untrained = f"--model.init_from={folder / 'untrained'}"
        mle = timed_fit(stage_on(folder, "mle", *common, untrained, "--trainer.max_epochs=1"))
        for critic in ("discriminator", "semantic"):
            timed_fit(stage_on(folder, critic, *common, "--trainer.max_steps=5"))
        gan = timed_fit(stage_on(folder, "gan", *common, "--trainer.max_steps=30"))
        words = len(load_model(folder / "run/mle/model").vocabulary.words)
    sets = [_next_five(captions, clip) for clip in range(len(captions))]
    start = time.perf_counter()
    score_captions(sets, [[caption] for caption in captions])
    return {
        "clips": len(captions),
        "words": words,
        "MLE start-up (s)": mle.start_up_seconds,
        "MLE epoch (s)": mle.ended - mle.starts[0],
        "MLE step (ms)": 1000 * mle.step_seconds,
        "adversarial start-up (s)": gan.start_up_seconds,
        "adversarial step (ms)": 1000 * gan.step_seconds,
        "scoring five captions a clip (s)": time.perf_counter() - start,
        "peak own memory (GB)": max(own_memory, default=np.nan) / 1e9,
        "with mapped files (GB)": _peak_resident_bytes() / 1e9,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", type=Path)
    try:
        captions = [caption for clip in read_captions(parser.parse_args().table) for caption in clip.captions]
    except DivcapError as error:
        sys.exit(str(error))
    results = []
    for count in (len(captions) // 10, len(captions)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results.append(process.submit(measure, captions, count).result())
    small, large = results
    for key in small:
        print(f"{key:34}{small[key]:10.5g}{large[key]:10.5g}{large[key] / small[key]:7.1f}×")


if __name__ == "__main__":
    main()
