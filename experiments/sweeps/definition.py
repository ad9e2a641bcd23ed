"""Reads a sweep file: the points of its grid, and the number that it ranks them by.

The file is a W&B sweep definition. One that only runs locally may also have `settings` and named `rows`.
"""

import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from divcap.errors import DivcapError
from experiments.config.files import PRETRAINING, read_yaml

SWEEPS = Path(__file__).parent
SEED_KEYS = ("seed", "seed_everything")
_DECIMALS = 12
_RESERVED_ROW_NAMES = ("mle", "study", "schedule")
"""`divcap study` names a file after each row, and has files of its own with these names."""
_ROW_NAME = re.compile(r"\w[\w.-]*")
_PARAMETERS_MACRO = re.compile(r"\$\{args\w*\}")
_VARIABLE_MACRO = re.compile(r"\$\{envvar:(\w+)\}")


class Metric(NamedTuple):
    name: str = "val/coverage"
    goal: str = "maximize"


@dataclass(frozen=True)
class GridPoint:
    parameters: dict[str, Any]
    row: str | None = None

    @property
    def texts(self) -> dict[str, str]:
        """Each value as it is written on a command line."""
        return {key: _as_text(value) for key, value in self.parameters.items()}

    @property
    def arguments(self) -> list[str]:
        return _as_arguments(self.parameters)


@dataclass(frozen=True)
class Sweep:
    path: Path
    metric: Metric
    fixed_arguments: list[str]
    """The settings in the file's `command`, which every trial gets."""
    points: list[GridPoint]
    base_arguments: list[str]
    """The file's `settings`, which count as if they were typed after `divcap sweep`."""

    @property
    def parameter_names(self) -> list[str]:
        return list(dict.fromkeys(name for point in self.points for name in point.parameters))

    def with_seeds(self, seeds: Sequence[int]) -> "Sweep":
        """Every point of the grid with each of these seeds, in place of the file's own."""
        unseeded: list[GridPoint] = []
        for point in self.points:
            parameters = {key: value for key, value in point.parameters.items() if key not in SEED_KEYS}
            if GridPoint(parameters, point.row) not in unseeded:
                unseeded.append(GridPoint(parameters, point.row))
        points = [
            GridPoint(each.parameters | {"seed": seed}, each.row) for seed in seeds for each in unseeded
        ]
        return replace(self, points=points)


def find_sweep(name: str) -> Path:
    """A shipped sweep, or the user's own YAML file."""
    known = sorted(path.stem for path in SWEEPS.glob("*.yaml"))
    if name in known:
        return SWEEPS / f"{name}.yaml"
    if not name.lower().endswith((".yaml", ".yml")):
        raise DivcapError(f"there is no sweep {name!r}; choose from {', '.join(known)}, or name a YAML file")
    return Path(name)


def read_sweep(path: Path) -> Sweep:
    content = read_yaml(path)
    parameters = content.get("parameters") or {}
    rows = content.get("rows") or {}
    is_grid = content.get("method") == "grid" and isinstance(parameters, dict)
    has_points = bool(parameters) or bool(rows)
    if not (is_grid and has_points):
        raise DivcapError(
            f"{path}: a local sweep needs `method: grid` and `parameters`; other methods need `wandb agent`"
        )

    axes: dict[str, list[Any]] = {}
    for key, values in _axes(path, parameters):
        if key in axes:
            raise DivcapError(f"{path}: the parameter {key!r} is given twice")
        axes[key] = values
    grid = [GridPoint(dict(zip(axes, values, strict=True))) for values in itertools.product(*axes.values())]
    points = _for_each_row(path, rows, grid) if rows else grid
    settings = content.get("settings") or {}
    if not isinstance(settings, dict):
        raise DivcapError(f"{path}: `settings` must be a mapping of settings")
    return Sweep(
        path,
        metric=_metric(path, content.get("metric")),
        fixed_arguments=_fixed_arguments(path, content),
        points=points,
        base_arguments=_as_arguments(settings),
    )


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _as_arguments(settings: dict[str, Any]) -> list[str]:
    return [f"--{key}={_as_text(value)}" for key, value in settings.items()]


def _metric(path: Path, metric: Any) -> Metric:
    if metric is None:
        return Metric()
    if not isinstance(metric, dict) or not isinstance(metric.get("name"), str):
        raise DivcapError(f"{path}: `metric` needs a `name` and a `goal`")
    name = metric["name"]
    source, _, key = name.partition("/")
    if not key or source not in ("val", *PRETRAINING, "gan"):
        raise DivcapError(
            f"{path}: the metric {name!r} is not of validation or training, and a sweep must not choose on "
            f"the test split. Name a validation score, such as {Metric().name}"
        )
    # Without a goal W&B minimizes the metric, and so would call the trial with the lowest score best.
    if metric.get("goal") not in ("maximize", "minimize"):
        raise DivcapError(f"{path}: the metric needs `goal: maximize` or `goal: minimize`")
    return Metric(name, metric["goal"])


def _axes(path: Path, parameters: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each parameter and its values. Nested parameters get dotted names."""
    for name, axis in parameters.items():
        key = f"{prefix}{name}"
        given = axis if isinstance(axis, dict) else {}
        values = _values(given)
        nested = given.get("parameters")
        if values and nested is None:
            yield key, values
        elif not values and nested and isinstance(nested, dict):
            yield from _axes(path, nested, f"{key}.")
        else:
            raise DivcapError(
                f"{path}: the parameter {key!r} needs `value`, a list of `values`, whole numbers for "
                "`min` and `max`, or nested `parameters`"
            )


def _values(axis: dict[str, Any]) -> list[Any]:
    """Empty unless the axis is one that a grid can cover."""
    if "values" in axis:
        return axis["values"] if isinstance(axis["values"], list) else []
    if "value" in axis:
        return [axis["value"]]
    distribution = axis.get("distribution", "int_uniform")
    low: Any = axis.get("min")
    high: Any = axis.get("max")
    step: Any = axis.get("q", 1)
    if distribution == "int_uniform" and type(low) is int and type(high) is int:
        return list(range(low, high + 1))
    are_numbers = all(type(each) in (int, float) for each in (low, high, step))
    if distribution == "q_uniform" and are_numbers and step > 0:
        return _evenly_spaced(low, high, step)
    return []


def _evenly_spaced(low: float, high: float, step: float) -> list[float]:
    """From `low` up to and including `high`."""
    values = []
    value = low
    while value <= high:
        values.append(value)
        # Unrounded, 0.2 + 0.1 is 0.30000000000000004, which would miss a `high` of 0.3.
        value = round(low + len(values) * step, _DECIMALS)
    return values


def _for_each_row(path: Path, rows: Any, grid: list[GridPoint]) -> list[GridPoint]:
    if not isinstance(rows, dict):
        raise DivcapError(f"{path}: `rows` must map each row's name to its settings")
    for name, settings in rows.items():
        if not _ROW_NAME.fullmatch(str(name)) or str(name).lower() in _RESERVED_ROW_NAMES:
            raise DivcapError(
                f"{path}: a row cannot be called {name!r}. Use letters, digits, dots, dashes and "
                "underscores, and not `mle`, `study` or `schedule`"
            )
        if not isinstance(settings, dict):
            raise DivcapError(f"{path}: the row {name!r} must be a mapping of settings")
        if twice := settings.keys() & grid[0].parameters.keys():
            raise DivcapError(f"{path}: the parameter {min(twice)!r} is given twice")
    return [
        GridPoint(point.parameters | settings, str(name)) for point in grid for name, settings in rows.items()
    ]


def _fixed_arguments(path: Path, content: dict[str, Any]) -> list[str]:
    """What follows `run` in the command that `wandb agent` would start, less the parameters."""
    command = [str(word) for word in content.get("command") or []]
    if "run" not in command:
        return []

    def variable(macro: re.Match[str]) -> str:
        if macro[1] not in os.environ:
            raise DivcapError(f"{path}: its command needs the environment variable {macro[1]}")
        return os.environ[macro[1]]

    words = command[command.index("run") + 1 :]
    words = [word for word in words if word != "--trial" and not _PARAMETERS_MACRO.fullmatch(word)]
    return _joined_with_values([_VARIABLE_MACRO.sub(variable, word) for word in words])


def _joined_with_values(words: Sequence[str]) -> list[str]:
    """Turn each `--key value` into `--key=value`."""
    joined: list[str] = []
    for word in words:
        awaits_value = bool(joined) and joined[-1].startswith("--") and "=" not in joined[-1]
        if awaits_value and not word.startswith("--"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
