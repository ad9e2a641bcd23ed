"""Kills the demo at ten moments, and compares its predictions with an undisturbed run's.

    python -m benchmarks.interruptions [UNDISTURBED_RUN]

The undisturbed run (default: runs/demo) is made first if it is absent. Both need the same number of threads.
"""

import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

# Each kill comes a random moment after a file appears, so that they spread over the run on any machine.
_MILESTONES = (
    "cache/.synthetic*",
    "run/mle/logs",
    "run/mle/checkpoints/best.ckpt",
    "run/mle/examples/batch-0000960.txt",
    "cache/frames-*",
    "run/discriminator/checkpoints/last.ckpt",
    "run/semantic/checkpoints/last.ckpt",
    "run/gan/examples",
    "run/gan/checkpoints/best.ckpt",
    "run/test",
)


def _command(folder: Path) -> list[str]:
    return [sys.executable, "-m", "divcap", "run", "demo", f"--out={folder}", "--wandb.mode=disabled"]


def main() -> int:
    undisturbed = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/demo")
    subprocess.run(_command(undisturbed), check=True, capture_output=True)
    with TemporaryDirectory() as name:
        work = Path(name)
        delays = random.Random(0)
        command = [*_command(work / "run"), "--checkpoints.every_seconds=1"]
        for milestone in _MILESTONES:
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            while process.poll() is None and not any(work.glob(milestone)):
                time.sleep(0.05)
            time.sleep(delays.uniform(0, 0.6))
            if process.poll() is not None:
                sys.exit(
                    f"the run ended with status {process.returncode} before it could be killed at {milestone}"
                )
            process.kill()
            process.wait()
            print(f"Killed after {milestone} appeared", flush=True)
        subprocess.run(command, check=True, capture_output=True)
        same = (work / "run/predictions.csv").read_bytes() == (undisturbed / "predictions.csv").read_bytes()
    print("The predictions are identical." if same else "The predictions DIFFER.")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
