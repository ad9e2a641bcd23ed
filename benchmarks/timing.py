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
    calls = 0
    start = now()
    while True:
        work()
        calls += 1
        elapsed = now() - start
        if elapsed >= at_least:
            return elapsed / calls


def alternate(
    divcap: Callable[[], object], baseline: Callable[[], object], repeats: int, at_least: float = 0.5
) -> dict[str, float]:
    """Time the two in turns, so that both meet the same machine."""
    divcap_times = []
    baseline_times = []
    for _ in range(repeats):
        divcap_times.append(seconds_per_call(divcap, at_least))
        baseline_times.append(seconds_per_call(baseline, at_least))
    return {
        "ratio": median(baseline_times) / median(divcap_times),
        "divcap_s": median(divcap_times),
        "divcap_spread": _spread(divcap_times),
        "baseline_s": median(baseline_times),
        "baseline_spread": _spread(baseline_times),
    }


def _spread(times: list[float]) -> float:
    """The range over the median."""
    return (max(times) - min(times)) / median(times)


def matmul_rate(device: str | torch.device = "cpu", size: int = 2048) -> float:
    """FLOP/s in float32: the best of a few products of large matrices.

    A CPU multiplies with one library for `@` and with another for convolutions, and either can be faster.
    """
    left, right = torch.randn(2, size, size, device=device)
    maps = left.view(1, size, 1, size).permute(0, 3, 1, 2)
    ways = (lambda: left @ right, lambda: F.conv2d(maps, right[..., None, None]))
    times = []
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for way in ways:
            times += [seconds_per_call(way, at_least=0.1) for _ in range(4)]
    flops = 2 * size**3
    return flops / min(times)
