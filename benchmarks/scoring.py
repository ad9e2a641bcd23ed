"""The time and memory of `divcap score`, at the size of Clotho's evaluation split and at ten times it.

    python -m benchmarks.scoring clotho_captions_evaluation.csv [--against CHECKOUT]

Each run is a whole process, from its start to its exit. With --against, the runs alternate with those of
another checkout of divcap.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from divcap.tables import read_captions, read_predictions
from divcap.tables.predictions import write_csv

ROOT = Path(__file__).parents[1]
PREDICTIONS = ROOT / "experiments/results/trained.csv"


class ScoringCost(NamedTuple):
    seconds: float
    peak_mebibytes: float


def write_tables(table: Path, copies: int, folder: Path) -> None:
    """Each clip of a further copy has another clip's caption for one reference, so that the copies differ."""
    clips = read_captions(table)
    predictions = read_predictions(PREDICTIONS)
    draw = random.Random(0)
    reference_rows = []
    prediction_rows = []
    for copy in range(copies):
        for clip in clips:
            name = f"{copy}/{clip.file_name}"
            references = list(clip.captions)
            if copy > 0:
                references[copy % len(references)] = draw.choice(draw.choice(clips).captions)
            reference_rows += [(name, caption) for caption in references]
            prediction_rows += [(name, caption) for caption in predictions[clip.file_name]]
    write_csv(folder / "references.csv", ("file_name", "caption"), reference_rows)
    write_csv(folder / "predictions.csv", ("file_name", "caption_predicted"), prediction_rows)


def score_once(checkout: Path, folder: Path) -> ScoringCost:
    command = [sys.executable, "-m", "divcap", "score", "predictions.csv", "--references", "references.csv"]
    environment = os.environ | {"PYTHONPATH": str(checkout.absolute()), "OMP_NUM_THREADS": "1"}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{checkout}: `divcap score` failed")
    units_in_a_mebibyte = 2**20 if sys.platform == "darwin" else 2**10
    return ScoringCost(seconds, usage.ru_maxrss / units_in_a_mebibyte)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", type=Path, help="the captions of Clotho's evaluation split")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    checkouts = [ROOT] if options.against is None else [ROOT, options.against]

    for copies in (1, 10):
        costs: dict[Path, list[ScoringCost]] = {checkout: [] for checkout in checkouts}
        with tempfile.TemporaryDirectory() as folder:
            write_tables(options.table, copies, Path(folder))
            for _ in range(options.runs):
                for checkout in checkouts:
                    costs[checkout].append(score_once(checkout, Path(folder)))
        for checkout, runs in costs.items():
            seconds = median(run.seconds for run in runs)
            memory = max(run.peak_mebibytes for run in runs)
            print(
                f"{copies:>2} × the clips, {checkout}: a median of {seconds:.2f} s, at most {memory:.0f} MiB"
            )


if __name__ == "__main__":
    main()
