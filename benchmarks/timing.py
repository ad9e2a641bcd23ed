"""Clocks."""

import time
from collections.abc import Callable
from statistics import median

import torch
from torch.nn import functional as F


def now() -> float:
    """Seconds, read once a GPU has done all that it was asked to."""
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter()


def seconds_per_call(work: Callable[[], object], at_least: float = 0.5) -> float:
    """Wall time. Short work is repeated for `at_least` seconds, and averaged."""
    calls, elapsed, start = 0, 0.0, now()
    while not calls or elapsed < at_least:
        work()
        calls, elapsed = calls + 1, now() - start
    return elapsed / calls


def alternate(
    divcap: Callable[[], object], baseline: Callable[[], object], repeats: int, at_least: float = 0.5
) -> dict[str, float]:
    """Time the two in turns, so that both meet the same machine. A spread is the range over the median."""
    rounds = [[seconds_per_call(work, at_least) for work in (divcap, baseline)] for _ in range(repeats)]
    result: dict[str, float] = {}
    for side, times in zip(("divcap", "baseline"), zip(*rounds, strict=True), strict=True):
        result |= {f"{side}_s": median(times), f"{side}_spread": (max(times) - min(times)) / median(times)}
    return {"ratio": result["baseline_s"] / result["divcap_s"], **result}


def matmul_rate(device: str | torch.device = "cpu", size: int = 2048) -> float:
    """FLOP/s in float32: the best of a few products of large matrices.

    A CPU multiplies with one library for `@` and with another for convolutions, and either can be faster.
    """
    left, right = torch.randn(2, size, size, device=device)
    maps = left.view(1, size, 1, size).permute(0, 3, 1, 2)
    ways = (lambda: left @ right, lambda: F.conv2d(maps, right[..., None, None]))
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return 2 * size**3 / min(seconds_per_call(way, 0.1) for way in ways for _ in range(4))
