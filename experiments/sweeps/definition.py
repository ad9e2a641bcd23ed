"""Reading a W&B sweep definition: its grid, and the number that it ranks by."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from divcap.errors import DivcapError
from experiments.config.files import PRETRAINING, read_yaml


class Metric(NamedTuple):
    name: str = "val/diverse_cider"
    goal: str = "maximize"


def read_metric(path: Path) -> Metric:
    if (metric := read_yaml(path).get("metric")) is None:
        return Metric()
    if not isinstance(metric, dict) or not isinstance(name := metric.get("name"), str):
        raise DivcapError(f"{path}: `metric` needs a `name` and a `goal`")
    source, _, key = name.partition("/")
    if not key or source not in ("val", *PRETRAINING, "gan"):
        raise DivcapError(
            f"{path}: the metric {name!r} is not of validation or training, and a sweep must not choose on "
            f"the test split. Name a validation score, such as {Metric().name}"
        )
    # W&B would minimize, which for a score picks the worst trial.
    if metric.get("goal") not in ("maximize", "minimize"):
        raise DivcapError(f"{path}: the metric needs `goal: maximize` or `goal: minimize`")
    return Metric(name, metric["goal"])


def _axes(path: Path, parameters: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for name, axis in parameters.items():
        key, given = f"{prefix}{name}", axis if isinstance(axis, dict) else {}
        values = given.get("values", [given["value"]] if "value" in given else None)
        if values is None and isinstance(inner := given.get("parameters"), dict) and inner:
            yield from _axes(path, inner, f"{key}.")
        elif isinstance(values, list) and values and "parameters" not in given:
            yield key, values
        else:
            raise DivcapError(
                f"{path}: the parameter {key!r} needs `value`, a list of `values`, or nested `parameters`"
            )


def read_parameters(path: Path) -> dict[str, list[Any]]:
    """Each one's values. Nested parameters get dotted names."""
    definition = read_yaml(path)
    parameters = definition.get("parameters")
    if definition.get("method") != "grid" or not isinstance(parameters, dict) or not parameters:
        raise DivcapError(
            f"{path}: a local sweep needs `method: grid` and `parameters`; other methods need `wandb agent`"
        )
    axes: dict[str, list[Any]] = {}
    for key, values in _axes(path, parameters):
        if key in axes:
            raise DivcapError(f"{path}: the parameter {key!r} is given twice")
        axes[key] = values
    return axes


def grid(path: Path) -> list[list[str]]:
    """Each trial's arguments."""
    axes = [
        [f"--{key}={value if isinstance(value, str) else json.dumps(value)}" for value in values]
        for key, values in read_parameters(path).items()
    ]
    command = read_yaml(path).get("command") or []
    fixed = [str(word) for word in command[command.index("run") + 1 :]] if "run" in command else []
    fixed = [word for word in fixed if word not in ("${args}", "--trial")]
    return [[*fixed, *point] for point in itertools.product(*axes)]
