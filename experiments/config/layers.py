"""A stage's file, then the experiment, the recipe and the command line. A later layer wins."""

from collections.abc import Iterable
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


@dataclass(frozen=True)
class Layered:
    recipe: str | None
    configs: dict[str, Config]
    default: dict[str, Config]
    """Before the command line."""
    given: dict[str, Config]
    """Only what the user set, in their own files and on the command line."""


def merge_layers(experiment: str, overrides: Overrides) -> Layered:
    overrides = list(overrides)
    layers = _read_layers("experiment", experiment)
    recipe = _chosen_recipe(layers, dict(overrides).get("recipe"))
    if recipe is not None:
        layers |= _read_layers("recipe", recipe)
    command_line = [(key, value) for key, value in overrides if key != "recipe"]

    stages = {stage: read_yaml(CONF / f"{stage}.yaml") for stage in STAGES}
    # The user's settings are also applied to configs with no options, to tell them from the defaults.
    blank = {stage: _without_options(config) for stage, config in stages.items()}
    stages["mle"]["model"]["init_args"] |= deepcopy(DEFAULT_PARTS)
    default = apply(stages, _settings(layers.values()))
    configs = apply(deepcopy(default), command_line)
    users_own = [layer for path, layer in layers.items() if not _is_shipped(path)]
    given = apply(blank, _settings(users_own) + command_line)

    # The shipped configs describe an architecture to train from scratch. A fine-tuned model keeps its own,
    # so every architecture option that the user did not set becomes None.
    mle_options = configs["mle"]["model"]["init_args"]
    if mle_options.get("init_from"):
        for key in DEFAULT_ARCHITECTURE:
            mle_options[key] = given["mle"]["model"]["init_args"].get(key)
    return Layered(recipe, configs, default, given)


def _without_options(config: Config) -> Config:
    """Only the `model` section of a stage's config, with its `init_args` emptied."""
    return {"model": config["model"] | {"init_args": {}}}


def _read_layers(kind: str, name: str, seen: tuple[Path, ...] = ()) -> dict[Path, Config]:
    """An experiment's or a recipe's file, after those that it is `based_on`."""
    path = find_config(kind, name)
    if path in seen:
        raise DivcapError(f"{path}: is based on itself")
    content = read_yaml(path)
    parent = content.pop("based_on", None)

    known = [*STAGES, *SECTIONS, *SHORTHANDS, "seed"]
    if kind == "experiment":
        known.append("recipe")
    if unknown := [key for key in content if key.partition(".")[0] not in known]:
        raise DivcapError(f"{path}: unknown settings {unknown}")
    for stage in STAGES:
        if not isinstance(content.get(stage, {}), dict):
            raise DivcapError(f"{path}: {stage} must be a mapping of settings")

    # A setting for one stage comes last, so that it beats one for every stage.
    general = {key: value for key, value in content.items() if key not in STAGES}
    by_stage = {key: value for key, value in content.items() if key in STAGES}
    earlier = _read_layers(kind, str(parent), (*seen, path)) if parent else {}
    return earlier | {path: general | by_stage}


def _chosen_recipe(layers: dict[Path, Config], on_command_line: object) -> str | None:
    """The command line's beats the experiment's. `paper` stands for no recipe at all."""
    chosen = None
    for layer in layers.values():
        chosen = layer.get("recipe", chosen)
    # `wandb agent` passes an unset value as one of these strings.
    if on_command_line not in (None, "", "None", "null"):
        chosen = on_command_line
    return None if chosen in (None, "", "paper") else str(chosen)


def _settings(layers: Iterable[Config]) -> list[tuple[str, Any]]:
    return [(key, value) for layer in layers for key, value in layer.items() if key != "recipe"]


def _is_shipped(path: Path) -> bool:
    return path.resolve().is_relative_to(CONF.resolve())
