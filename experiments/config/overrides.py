"""Settings as people write them, such as `--gan.model.draws=5` or `--sigma=2`, merged into configs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from pkgutil import resolve_name
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

import lightning_modules
from divcap.errors import DivcapError
from divcap.models.decoding_options import merged_options
from experiments.config.files import STAGES, Config
from experiments.config.settings import option_defaults

Overrides = Iterable[tuple[str, Any]]
SECTIONS = ("seed_everything", "trainer", "data", "model", "checkpoints", "examples", "predictions", "wandb")
SHORTHANDS = {
    "sigma": "σ: of training in the adversarial stage, else of decoding.",
    "lambda": "λ, of the adversarial stage.",
    "diversity": "From 0 to 1: sample many candidates and select a set.",
}
DIALS = {"sigma": "sigma", "lambda": "lambda_"}
"""The shorthands that are options of the adversarial stage, and those options' names."""


def dials(config: Config) -> dict[str, Any]:
    """σ and λ by their short names, if it is the adversarial stage's config."""
    options = config["model"]["init_args"]
    return {name: options[option] for name, option in DIALS.items() if option in options}


def expand(shorthand: str, value: Any, decoding: Mapping[str, Any] | None, *, adversarial: bool) -> Config:
    """The options that a shorthand sets, in a module that has this `decoding`."""
    if adversarial and shorthand in DIALS:
        return {DIALS[shorthand]: value}
    if shorthand == "sigma":  # Any method can draw z, so one that was chosen stays.
        return {"decoding": {"method": "noise", **(decoding or {}), "sigma": value}}
    if shorthand == "diversity":
        own = {"method": "noise"} if adversarial else {}
        return {
            "decoding": merged_options({**own, **(decoding or {})}, {"method": "select", "diversity": value})
        }
    raise DivcapError(f"--{shorthand} belongs to the adversarial stage")


def none_as_null(text: str) -> str:
    """`wandb agent` writes values as Python does. In quotes, None stays a word."""
    with suppress(yaml.YAMLError):  # Whoever reads the value names the fault.
        for token in list(yaml.scan(text)):
            if isinstance(token, yaml.ScalarToken) and token.plain and token.value == "None":
                text = f"{text[: token.start_mark.index]}null{text[token.end_mark.index :]}"
    return text


def parse_overrides(arguments: Sequence[str]) -> list[tuple[str, Any]]:
    """Each is `--key=value`, with the value in YAML."""
    overrides = []
    for key, equals, text in (argument.partition("=") for argument in arguments):
        if not equals or not key.startswith("--"):
            raise DivcapError(f"{key} needs a value: settings are given as --key=value")
        try:
            value: Any = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={none_as_null(text)}"]))
        except (yaml.YAMLError, OmegaConfBaseException) as error:
            raise DivcapError(f"{key}: {text!r} is not a valid YAML value; put it in quotes") from error
        overrides.append((key[2:].replace(".init_args", ""), value["value"]))
    return overrides


def merged(base: Any, change: Any, key: str = "") -> Any:
    """Mappings merge, except that a part with a new `name` starts afresh, and a new decoding method keeps
    only what it inherits."""
    if not isinstance(base, Mapping) or not isinstance(change, Mapping):
        return deepcopy(change)
    if key == "decoding":
        return merged_options(base, change)
    if "name" in base and change.get("name", base["name"]) != base["name"]:
        return deepcopy(dict(change))
    return {**base, **{key: merged(base.get(key), value, key) for key, value in change.items()}}


def _takes(config: Config, option: str) -> bool:
    name = config["model"]["class_path"]
    with suppress(ImportError, AttributeError, ValueError):  # LightningCLI names the fault.
        return option in option_defaults(
            resolve_name(name) if "." in name else getattr(lightning_modules, name)
        )
    return False


def apply(configs: Mapping[str, Config], overrides: Overrides) -> dict[str, Config]:
    """A key reaches the stage that it starts with, or else every stage that has it."""
    configs = dict(configs)
    for key, value in overrides:
        if key in SHORTHANDS:
            stage = "gan" if key in DIALS and "gan" in configs else "test"
            decoding = configs[stage]["model"]["init_args"].get("decoding")
            key, value = f"{stage}.model", expand(key, value, decoding, adversarial=stage == "gan")
        path = ["seed_everything"] if key == "seed" else key.replace(".init_args", "").split(".")
        stages = [path.pop(0)] if (named := path[0] in STAGES) else list(configs)
        if isinstance(value, Mapping) and path in ([], ["model"], ["data"]):
            configs = apply(configs, [(f"{key}.{inner}", leaf) for inner, leaf in value.items()])
            continue
        if not path or path[0] not in SECTIONS:
            raise DivcapError(f"unknown setting {key!r}: it must start with a stage or {', '.join(SECTIONS)}")
        if path[1:] == [] and path[0] != "seed_everything" and not isinstance(value, Mapping):
            raise DivcapError(f"{key} must be a mapping of settings, not {value!r}")
        if named and path[0] == "wandb":
            raise DivcapError(f"{key}: a command is one W&B run, so its settings take no stage")
        if not named and path[0] == "model":
            stages = ["test"] if path[1] == "decoding" else [s for s in stages if _takes(configs[s], path[1])]
            if not stages:
                raise DivcapError(f"unknown setting {key!r}: no stage's model has it")
        if path[0] in ("model", "data") and path[1] != "class_path":
            path.insert(1, "init_args")
        for name in reversed(path):
            value = {name: value}
        configs |= {stage: merged(configs[stage], value) for stage in stages}
    return configs
