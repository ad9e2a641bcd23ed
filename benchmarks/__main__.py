"""`python -m benchmarks`: the results go to standard output, and progress to standard error."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.captioning import describe_captioning, measure_captioning
from benchmarks.contests import CONTESTS, TARGETS
from benchmarks.lightning_steps import describe_steps, measure_steps
from benchmarks.timing import alternate, matmul_rate, seconds_per_call
from benchmarks.workload import Workload, checked_lengths, fitted_workload
from divcap.errors import DivcapError

_BENCHMARKS = (*CONTESTS, "lightning", "captioning")


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description="Time divcap beside a plain baseline."
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--only",
        action="extend",
        nargs="+",
        choices=_BENCHMARKS,
        help="run only these",
    )
    parser.add_argument("--repeats", type=int, default=5, help="turns for each side (default: 5)")
    parser.add_argument("--device", default="cpu", help="such as cpu or cuda (default: cpu)")
    parser.add_argument(
        "--precision",
        default="32-true",
        choices=["32-true", "bf16-mixed", "16-mixed"],
        help="of the steps that Lightning runs (default: 32-true)",
    )
    parser.add_argument(
        "--sounds",
        type=Path,
        metavar="FOLDER",
        help="five-second files to caption (default: 400 generated ones)",
    )
    options = parser.parse_args(arguments)
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    try:
        torch.zeros(1, device=options.device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        parser.error(f"cannot use the device {options.device!r}: {str(error).splitlines()[0]}")
    return options


def measure(key: str, workload: Workload, repeats: int) -> dict[str, float]:
    contest = CONTESTS[key](workload)
    contest.divcap()  # The baseline is too slow to warm up, and the median discards a cold turn.
    result = alternate(contest.divcap, contest.baseline, repeats)
    if contest.with_adapter:
        result["with_adapter_s"] = median(seconds_per_call(contest.with_adapter) for _ in range(repeats))
    if contest.flops:
        rate = matmul_rate(workload.device)
        result |= {"flops": contest.flops, "matmul_flops_per_s": rate}
        result["matmul_share"] = contest.flops / result["divcap_s"] / rate
    return result


def table(results: dict[str, dict[str, float]]) -> str:
    lines = [f"{'':16}{'divcap':>12}{'spread':>8}{'baseline':>12}{'spread':>8}{'ratio':>9}{'target':>8}"]
    notes = ["", "Times are medians. A spread is the range over the median."]
    for key, result in results.items():
        line = f"{key:16}"
        for side in ("divcap", "baseline"):
            milliseconds = 1000 * result[f"{side}_s"]
            spread = result[f"{side}_spread"]
            line += f"{milliseconds:9.1f} ms{spread:8.0%}"
        line += f"{result['ratio']:8.1f}×"
        if key in TARGETS:
            line += f"{TARGETS[key]:7}×"
            if result["ratio"] < TARGETS[key]:
                line += "  missed"
        lines.append(line)
        if "with_adapter_s" in result:
            seconds = result["with_adapter_s"]
            notes.append(
                f"With the encoder's two linear layers on divcap's side alone, {key} takes "
                f"{1000 * seconds:.0f} ms ({result['baseline_s'] / seconds:.1f}×)."
            )
        if "matmul_share" in result:
            notes.append(
                f"The {key} does {result['flops'] / 1e9:.1f} GFLOP of plain convolution at "
                f"{result['matmul_share']:.0%} of the matrix-multiply rate "
                f"({result['matmul_flops_per_s'] / 1e9:.0f} GFLOP/s)."
            )
    return "\n".join(lines + notes)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(arguments)
    print(
        f"Fitting on {options.device}, {torch.get_num_threads()} threads, torch {torch.__version__}",
        file=sys.stderr,
    )
    keys = list(dict.fromkeys(_BENCHMARKS if options.only is None else options.only))
    results: dict[str, dict[str, Any]] = {}
    steps = {}
    captioning = {}
    try:
        if keys != ["captioning"]:  # That one alone needs no fitted model.
            workload = fitted_workload(options.device)
            lengths = ", ".join(f"{name} {words:.1f}" for name, words in checked_lengths(workload).items())
            print(f"Words per caption: {lengths}", file=sys.stderr)
        for key in keys:
            print(f"Timing {key}", file=sys.stderr)
            if key == "lightning":
                steps = measure_steps(workload, options.precision)
            elif key == "captioning":
                captioning = measure_captioning(options.sounds, options.repeats, options.device)
            else:
                results[key] = measure(key, workload, options.repeats)
    except DivcapError as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        return 1
    if options.json:
        # Each top-level key is a contest, so the steps go inside the one that they extend.
        if steps:
            results.setdefault("scst_step", {})["lightning"] = steps
        if captioning:
            results["captioning"] = captioning
        print(json.dumps(results, indent=2))
    else:
        sections = []
        if results:
            sections.append(table(results))
        if steps:
            sections.append(describe_steps(steps))
        if captioning:
            sections.append(describe_captioning(captioning))
        print("\n\n".join(sections))
    return 0


if __name__ == "__main__":
    sys.exit(main())
