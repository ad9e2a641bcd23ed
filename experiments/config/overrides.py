"""Settings as people write them, such as `--gan.model.draws=5` or `--sigma=2`, merged into configs."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

import lightning_modules
from divcap.decoding.dials import sigma_options
from divcap.errors import DivcapError
from divcap.models.decoding_options import merged_options
from divcap.models.storage import open_model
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


def expand(shorthand: str, value: Any, options: Mapping[str, Any], *, adversarial: bool) -> Config:
    """The options that a shorthand sets, in a module that has these `options` so far."""
    if adversarial and shorthand in DIALS:
        return {DIALS[shorthand]: value}
    decoding = options.get("decoding") or {}
    if shorthand == "sigma":
        method = decoding.get("method") or _method_of(options.get("generator"))
        return {"decoding": {**decoding, **sigma_options(method, value)}}
    if shorthand == "diversity":
        own = {"method": "noise"} if adversarial else {}
        return {"decoding": merged_options({**own, **decoding}, {"method": "select", "diversity": value})}
    raise DivcapError(f"--{shorthand} belongs to the adversarial stage")


def _method_of(generator: object) -> str:
    """How a module's model decodes until it is told otherwise. A new model searches with beams."""
    if generator is None or not Path(str(generator)).exists():  # The stage names a model that is missing.
        return "beam"
    return open_model(Path(str(generator))).decoding.method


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
    for argument in arguments:
        flag, equals, text = argument.partition("=")
        if not equals or not flag.startswith("--"):
            raise DivcapError(f"{flag} needs a value: settings are given as --key=value")
        try:
            parsed: Any = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={none_as_null(text)}"]))
        except (yaml.YAMLError, OmegaConfBaseException) as error:
            raise DivcapError(f"{flag}: {text!r} is not a valid YAML value; put it in quotes") from error
        key = flag.removeprefix("--").replace(".init_args", "")
        overrides.append((key, parsed["value"]))
    return overrides


def merged(base: Any, change: Any, key: str = "") -> Any:
    """Mappings merge, except that a part with a new `name` starts afresh, and a new decoding method keeps
    only what it inherits."""
    if not isinstance(base, Mapping) or not isinstance(change, Mapping):
        return deepcopy(change)
    if key == "decoding":
        return merged_options(base, change)
    if "name" in base and "name" in change and change["name"] != base["name"]:
        return deepcopy(dict(change))
    return {**base, **{inner: merged(base.get(inner), value, inner) for inner, value in change.items()}}


def apply(configs: Mapping[str, Config], overrides: Overrides) -> dict[str, Config]:
    """A key reaches the stage that it starts with, or else every stage that has it."""
    configs = dict(configs)
    for key, value in overrides:
        configs = _apply_one(configs, key, value)
    return configs


def _apply_one(configs: dict[str, Config], key: str, value: Any) -> dict[str, Config]:
    if key in SHORTHANDS:
        stage = "gan" if key in DIALS and "gan" in configs else "test"
        options = expand(key, value, configs[stage]["model"]["init_args"], adversarial=stage == "gan")
        return _apply_one(configs, f"{stage}.model", options)

    path = ["seed_everything"] if key == "seed" else key.replace(".init_args", "").split(".")
    named_stage = path.pop(0) if path[0] in STAGES else None
    # A whole stage, model or data module is taken option by option, since each may go its own way.
    if isinstance(value, Mapping) and path in ([], ["model"], ["data"]):
        return apply(configs, [(f"{key}.{option}", leaf) for option, leaf in value.items()])
    _check(key, path, value, named_stage)
    stages = [named_stage] if named_stage else _stages_reached(configs, key, path)

    if path[0] in ("model", "data") and path[1] != "class_path":
        path.insert(1, "init_args")
    for name in reversed(path):
        value = {name: value}
    return configs | {stage: merged(configs[stage], value) for stage in stages}


def _check(key: str, path: list[str], value: Any, named_stage: str | None) -> None:
    if not path or path[0] not in SECTIONS:
        raise DivcapError(f"unknown setting {key!r}: it must start with a stage or {', '.join(SECTIONS)}")
    is_whole_section = len(path) == 1 and path[0] != "seed_everything"
    if is_whole_section and not isinstance(value, Mapping):
        raise DivcapError(f"{key} must be a mapping of settings, not {value!r}")
    if named_stage and path[0] == "wandb":
        raise DivcapError(f"{key}: a command is one W&B run, so its settings take no stage")


def _stages_reached(configs: Mapping[str, Config], key: str, path: list[str]) -> list[str]:
    """By a key that names no stage."""
    if path[0] != "model":
        return list(configs)
    if path[1] == "decoding":
        return ["test"]
    stages = [stage for stage, config in configs.items() if _takes(config, path[1])]
    if not stages:
        raise DivcapError(f"unknown setting {key!r}: no stage's model has it")
    return stages


def _takes(config: Config, option: str) -> bool:
    class_path = config["model"]["class_path"]
    with suppress(ImportError, AttributeError, ValueError):  # LightningCLI names the fault.
        module = resolve_name(class_path) if "." in class_path else getattr(lightning_modules, class_path)
        return option in option_defaults(module)
    return False
