"""A stage's file, then the experiment, the recipe and the command line. A later layer wins."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError
from experiments.config.files import CONF, STAGES, Config, read_yaml
from experiments.config.overrides import SECTIONS, SHORTHANDS, Overrides, apply
from lightning_modules.architecture import DEFAULT_ARCHITECTURE, DEFAULT_PARTS


def find_config(kind: str, name: str) -> Path:
    """A shipped experiment or recipe, or the user's own YAML file."""
    if name.lower().endswith((".yaml", ".yml")):
        shipped = CONF / kind / name
        return shipped if not Path(name).exists() and shipped.is_file() else Path(name)
    known = sorted(path.stem for path in (CONF / kind).glob("*.yaml"))
    if name not in known:
        raise DivcapError(f"there is no {kind} {name!r}; choose from {', '.join(known)}, or name a YAML file")
    return CONF / kind / f"{name}.yaml"


def _read_layers(kind: str, name: str, seen: tuple[Path, ...] = ()) -> dict[Path, Config]:
    """An experiment's or a recipe's file, after those that it is `based_on`."""
    if (path := find_config(kind, name)) in seen:
        raise DivcapError(f"{path}: is based on itself")
    content = read_yaml(path)
    parent = content.pop("based_on", None)
    known = (*STAGES, *SECTIONS, *SHORTHANDS, "seed", *["recipe"] * (kind == "experiment"))
    if unknown := [key for key in content if key.split(".")[0] not in known]:
        raise DivcapError(f"{path}: unknown settings {unknown}")
    if flat := [key for key in STAGES if not isinstance(content.get(key, {}), dict)]:
        raise DivcapError(f"{path}: {flat[0]} must be a mapping of settings")
    general_first = dict(sorted(content.items(), key=lambda item: item[0] in STAGES))
    return (_read_layers(kind, str(parent), (*seen, path)) if parent else {}) | {path: general_first}


def _settings(*layers: Config) -> list[tuple[str, Any]]:
    return [(key, value) for layer in layers for key, value in layer.items() if key != "recipe"]


@dataclass(frozen=True)
class Layered:
    recipe: str | None
    configs: dict[str, Config]
    default: dict[str, Config]
    """Before the command line."""
    given: dict[str, Config]
    """Only what the user set, in their own files and on the command line."""


def merge_layers(experiment: str, overrides: Overrides) -> Layered:
    """The override `recipe` beats the recipe that the experiment names."""
    layers, overrides = _read_layers("experiment", experiment), list(overrides)
    named = [None, *(layer["recipe"] for layer in layers.values() if "recipe" in layer)]
    chosen = dict(overrides).get("recipe")
    chosen = named[-1] if chosen in (None, "", "None", "null") else chosen  # As `wandb agent` writes none.
    recipe = None if chosen in (None, "", "paper") else str(chosen)
    layers |= _read_layers("recipe", recipe) if recipe else {}
    command_line = [(key, value) for key, value in overrides if key != "recipe"]

    stages = {stage: read_yaml(CONF / f"{stage}.yaml") for stage in STAGES}
    blank = {stage: {"model": each["model"] | {"init_args": {}}} for stage, each in stages.items()}
    stages["mle"]["model"]["init_args"] |= deepcopy(DEFAULT_PARTS)
    default = apply(stages, _settings(*layers.values()))
    configs = apply(deepcopy(default), command_line)
    own = [layer for path, layer in layers.items() if not path.resolve().is_relative_to(CONF.resolve())]
    given = apply(blank, _settings(*own) + command_line)

    # The shipped architectures are those of new models, so fine-tuning heeds only the user's.
    if (mle := configs["mle"]["model"]["init_args"]).get("init_from"):
        for key in DEFAULT_ARCHITECTURE:
            mle[key] = given["mle"]["model"]["init_args"].get(key)
    return Layered(recipe, configs, default, given)
