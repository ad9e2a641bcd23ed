"""From a stage's config, an experiment, a recipe and the command line to each stage's final config."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

import divcap
import lightning_modules
from divcap.errors import DivcapError
from experiments.config.forms import Config, from_lightning, read_stage_config, read_yaml
from experiments.config.shorthands import SHORTHANDS, for_a_run
from experiments.config.stamps import DATA_PATHS
from lightning_modules.architecture import DEFAULT_ARCHITECTURE, DEFAULT_PARTS

CONF = Path(divcap.__file__).parent.parent / "conf"
PRETRAINING = ("mle", "discriminator", "semantic")
STAGES = (*PRETRAINING, "gan", "test")
_SECTIONS = ("seed_everything", "trainer", "data", "model", "checkpoints", "examples", "predictions", "wandb")


Overrides = Sequence[tuple[str, Any]]


def find_config(kind: str, name: str) -> Path:
    """A shipped experiment or recipe, or the user's own YAML file."""
    if name.lower().endswith((".yaml", ".yml")):
        shipped = CONF / kind / name
        return shipped if not Path(name).exists() and shipped.is_file() else Path(name)
    known = sorted(path.stem for path in (CONF / kind).glob("*.yaml"))
    if name not in known:
        raise DivcapError(f"there is no {kind} {name!r}; choose from {', '.join(known)}, or name a YAML file")
    return CONF / kind / f"{name}.yaml"


def none_as_null(text: str) -> str:
    """`wandb agent` writes values as Python does. In quotes, None stays a word."""
    with suppress(yaml.YAMLError):  # Whoever reads the value names the fault.
        for token in list(yaml.scan(text)):
            if isinstance(token, yaml.ScalarToken) and token.plain and token.value == "None":
                text = f"{text[: token.start_mark.index]}null{text[token.end_mark.index :]}"
    return text


def parse_overrides(arguments: Sequence[str]) -> list[tuple[str, Any]]:
    """`--key=value` or `--key value`, with the values read as YAML."""
    overrides, rest = [], list(arguments)
    while rest:
        key, equals, text = rest.pop(0).partition("=")
        if not key.startswith("--"):
            raise DivcapError(f"unexpected argument {key!r}; settings are given as --key=value")
        if not equals and (not rest or rest[0].startswith("--")):
            raise DivcapError(f"{key} needs a value")
        text = text if equals else rest.pop(0)
        try:
            value: Any = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={none_as_null(text)}"]))
        except (yaml.YAMLError, OmegaConfBaseException) as error:
            raise DivcapError(f"{key}: {text!r} is not a valid YAML value; put it in quotes") from error
        overrides.append((key[2:].replace(".init_args", ""), value["value"]))
    return overrides


def _merged(base: Any, change: Any) -> Any:
    """Mappings merge, except that a part with a new `name` starts afresh."""
    if not isinstance(base, Mapping) or not isinstance(change, Mapping):
        return deepcopy(change)
    if "name" in base and change.get("name", base["name"]) != base["name"]:
        return deepcopy(dict(change))
    return {**base, **{key: _merged(base.get(key), value) for key, value in change.items()}}


def _takes(config: Config, option: str) -> bool:
    name = config["model"]["class_path"]
    if name not in lightning_modules.__all__:
        return False
    classes = [
        each
        for each in getattr(lightning_modules, name).__mro__
        if each.__module__.startswith("lightning_modules")
    ]
    return any(option in inspect.signature(each.__init__).parameters for each in classes)


def apply(configs: dict[str, Config], overrides: Overrides) -> dict[str, Config]:
    """A key reaches the stage that it starts with, or else every stage that has it."""
    configs = dict(configs)
    for key, value in overrides:
        key, value = for_a_run(key, value)
        path = key.split(".")
        if isinstance(value, Mapping) and (path[-1] in ("model", *STAGES) and len(path) == 1):
            configs = apply(configs, [(f"{key}.{inner}", leaf) for inner, leaf in value.items()])
            continue
        stages = [path.pop(0)] if path[0] in STAGES else list(STAGES)
        if not path or path[0] not in _SECTIONS:
            raise DivcapError(
                f"unknown setting {key!r}: it must start with a stage, or with one of {', '.join(_SECTIONS)}"
            )
        if len(stages) == 1 and path[0] == "wandb":
            raise DivcapError(f"{key}: a command is one W&B run, so its settings take no stage")
        if len(stages) > 1 and path[0] == "model" and len(path) > 1:
            stages = (
                ["test"]
                if path[1] == "decoding"
                else [each for each in stages if _takes(configs[each], path[1])]
            )
            if not stages:
                raise DivcapError(f"unknown setting {key!r}: no stage's model has it")
        if path[0] != "seed_everything" and len(path) == 1 and not isinstance(value, Mapping):
            raise DivcapError(f"{key} must be a mapping of settings, not {value!r}")
        for name in reversed(path):
            value = {name: value}
        for stage in stages:
            configs[stage] = _merged(configs[stage], from_lightning(value))
    return configs


def layer_overrides(
    kind: str, name: str, seen: tuple[Path, ...] = (), *, shipped: bool = True
) -> list[tuple[str, Any]]:
    """An experiment's or a recipe's settings, after those of the one it is `based_on`.
    Without `shipped`, only those in the user's own files."""
    path = find_config(kind, name)
    if not shipped and path.resolve().is_relative_to(CONF.resolve()):
        return []
    if path in seen:
        raise DivcapError(f"{path}: is based on itself")
    content = read_yaml(path)
    parent = content.pop("based_on", None)
    if kind == "experiment":
        content.pop("recipe", None)
    if unknown := [
        key for key in content if key.split(".")[0] not in (*STAGES, *_SECTIONS, *SHORTHANDS, "seed")
    ]:
        raise DivcapError(f"{path}: unknown settings {unknown}")
    if flat := [key for key in STAGES if not isinstance(content.get(key, {}), dict)]:
        raise DivcapError(f"{path}: {flat[0]} must be a mapping of settings")
    inherited = layer_overrides(kind, str(parent), (*seen, path), shipped=shipped) if parent else []
    return inherited + sorted(content.items(), key=lambda item: item[0] in STAGES)


def default_recipe(experiment: str) -> str | None:
    """The `recipe` that an experiment names, or that the one it is based on does."""
    layer_overrides("experiment", experiment)  # Refuses a circle.
    content = read_yaml(find_config("experiment", experiment))
    if "recipe" in content or not content.get("based_on"):
        return content.get("recipe")
    return default_recipe(str(content["based_on"]))


def experiment_configs(experiment: str) -> dict[str, Config]:
    stages = {stage: read_stage_config(CONF / f"{stage}.yaml") for stage in STAGES}
    stages["mle"]["model"] = deepcopy(DEFAULT_PARTS) | stages["mle"]["model"]
    return apply(stages, layer_overrides("experiment", experiment))


def with_given_architecture(mle: Config, experiment: str, recipe: str | None, overrides: Overrides) -> Config:
    """For `init_from`: the shipped files' architecture is that of a new model, so only the user's counts."""
    given = layer_overrides("experiment", experiment, shipped=False)
    given += layer_overrides("recipe", recipe, shipped=False) if recipe else []
    stages = {stage: read_stage_config(CONF / f"{stage}.yaml") for stage in STAGES}
    own = apply(stages, [*given, *overrides])["mle"]["model"]
    others = {key: value for key, value in mle["model"].items() if key not in DEFAULT_ARCHITECTURE}
    return mle | {"model": others | {key: own[key] for key in DEFAULT_ARCHITECTURE if key in own}}


def with_absolute_paths(data: Config) -> Config:
    placed = data | {key: literal_path(data[key]) for key in DATA_PATHS if data.get(key)}
    if isinstance(sets := data.get("sets"), list):
        placed["sets"] = [with_absolute_paths(each) if isinstance(each, dict) else each for each in sets]
    return placed


def literal_path(path: object) -> str:
    """Absolute, so that a stored config works from any folder, and safe from interpolation."""
    return str(Path(str(path)).expanduser().absolute()).replace("${", "\\${")
