"""Scores that were published elsewhere, for a table to show beside ours."""

from pathlib import Path

from divcap.errors import DivcapError
from experiments.config.files import read_yaml

PAPER = Path(__file__).with_name("paper.yaml")
"""The figures of the paper that divcap implements."""


def read_published(path: Path = PAPER) -> dict[str, dict[str, float]]:
    """From a YAML file that maps each row's name to its scores."""
    rows = {}
    for name, scores in read_yaml(path).items():
        if not isinstance(scores, dict) or not all(map(_is_number, scores.values())):
            raise DivcapError(
                f"{path}: the row {name!r} must map scores to numbers, as {{cider_d: 0.41}} does"
            )
        rows[str(name)] = {str(key): float(value) for key, value in scores.items()}
    if not rows:
        raise DivcapError(f"{path}: has no rows")
    return rows


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
