"""Progress bars: redrawn in place on a terminal, and written as a few whole lines in a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

LOG_SECONDS = 30
"""A log gets a line this often, so short work leaves none."""


class _LogLines:
    """Stands in for standard error, and turns each of tqdm's redraws into a line of its own."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass


def progress_bar(
    items: Iterable[Any] | None = None, label: str = "", *, log_seconds: float = LOG_SECONDS, **options: Any
) -> tqdm:
    """A `tqdm` on standard error, which takes tqdm's other options. `delay` applies to a terminal."""
    if sys.stderr.isatty():
        return tqdm(items, label, **{"leave": False, **options})
    for_a_log = {
        "file": _LogLines(),
        "delay": log_seconds,
        "mininterval": log_seconds,
        "miniters": 0,
        "ascii": True,
        "position": 0,  # Any other position moves the cursor with escape codes.
    }
    return tqdm(items, label, **(options | for_a_log))
