"""Scores as plain-text tables."""

import math
from collections.abc import Mapping, Sequence

from divcap.metrics.bootstrap import Difference

ABSENT = "-"
_DECIMALS = {"vocab_size": 0, "mean_length": 2}


def format_score(key: str, value: float | None, sign: str = "") -> str:
    return ABSENT if value is None or math.isnan(value) else f"{value:{sign}.{_DECIMALS.get(key, 4)}f}"


def format_table(rows: Mapping[str, Mapping[str, float]], keys: Sequence[str]) -> str:
    """A header, then one line for each system. A score that a system lacks is a dash."""
    body = [[name, *(format_score(key, row.get(key)) for key in keys)] for name, row in rows.items()]
    return _align([["system", *keys], *body])


def format_scores(scores: Mapping[str, float]) -> str:
    """One system: a line for each score."""
    return _align([[key, format_score(key, value)] for key, value in scores.items()])


def format_comparison(
    names: tuple[str, str],
    first: Mapping[str, float],
    second: Mapping[str, float],
    intervals: Mapping[str, Difference],
) -> str:
    """Two systems: a line for each score, with the difference and its interval."""
    lines = [["metric", *names, "difference", "95% interval"]]
    for key in {**first, **second}:
        scores = [format_score(key, each.get(key)) for each in (first, second)]
        difference = format_score(key, first.get(key, math.nan) - second.get(key, math.nan), "+")
        bounds = ABSENT
        if interval := intervals.get(key):
            bounds = f"[{format_score(key, interval.low, '+')}, {format_score(key, interval.high, '+')}]"
        lines.append([key, *scores, difference, bounds])
    return _align(lines)


def _align(lines: Sequence[Sequence[str]]) -> str:
    """The first column to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    padded = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in lines)
    return "\n".join("  ".join(cells).rstrip() for cells in padded)
