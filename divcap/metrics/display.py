"""Scores as plain-text tables."""

import math
from collections.abc import Mapping, Sequence

ABSENT = "-"
_DECIMALS = {"vocab_size": 0, "mean_length": 2}


def format_score(key: str, value: float | None) -> str:
    if value is None or math.isnan(value):
        return ABSENT
    return f"{value:.{_DECIMALS.get(key, 4)}f}"


def format_table(rows: Mapping[str, Mapping[str, float]], keys: Sequence[str]) -> str:
    """A header, then one line for each system. A score that a system lacks is a dash."""
    body = [[name, *(format_score(key, row.get(key)) for key in keys)] for name, row in rows.items()]
    return align([["system", *keys], *body])


def align(lines: Sequence[Sequence[str]]) -> str:
    """The first column to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    padded = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in lines)
    return "\n".join("  ".join(cells).rstrip() for cells in padded)
