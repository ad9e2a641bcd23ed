"""Which settings decide a result, how they are stored, and folder names that say how they differ."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from jsonargparse import ArgumentParser

from divcap.errors import DivcapError
from divcap.files.formats import SETTINGS_VERSION, read_versioned_json
from divcap.files.migrations.runs import upgrade_config, upgrade_settings
from divcap.seeding import derive_seed
from experiments.config.files import DATA_PATHS, Config, read_yaml

Settings = dict[str, Any]
"""Values by dotted keys, such as `model.sigma`."""
MODEL_FOLDERS = ("model.generator", "model.discriminator", "model.init_from")
_FREE = {
    *("run", "wandb", "examples", "predictions", "checkpoints.every_seconds", "checkpoints.keep_epochs"),
    *(f"data.{key}" for key in (*DATA_PATHS, "download", "mirror", "num_workers", "allow_missing")),
    *(f"data.{key}" for key in ("name_column", "caption_column", "folder_splits")),
    *("model.metrics", "trainer.enable_checkpointing", "checkpoints.keep_collapsed"),
    *(f"trainer.{key}" for key in ("accelerator", "strategy", "devices", "num_nodes", "default_root_dir")),
    *(f"trainer.{key}" for key in ("logger", "log_every_n_steps", "profiler", "num_sanity_val_steps")),
    *(f"trainer.{key}" for key in ("enable_progress_bar", "enable_model_summary", "detect_anomaly")),
}
"""Paths, workers and logging. Data and earlier stages are compared by their content instead."""
_CHANGING_TRAINING = (
    *("EarlyStopping", "Timer", "StochasticWeightAveraging", "WeightAveraging", "EMAWeightAveraging"),
    *("BackboneFinetuning", "ModelPruning", "GradientAccumulationScheduler", "BatchSizeFinder"),
    *("LearningRateFinder", "SpikeDetection"),
)
_LONGEST_NAME = 64


def as_written(config: Config) -> Config:
    """As in an experiment file and in W&B, with no `init_args`."""
    parts = {key: dict(config[key]) for key in ("model", "data") if key in config}
    for part in parts.values():
        part.update(part.pop("init_args", {}))
    return config | parts


def flatten(config: Mapping[str, Any], depth: int = 99) -> Settings:
    flat: Settings = {}
    for key, value in config.items():
        if isinstance(value, Mapping) and value and depth > 1:
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flatten(value, depth - 1).items()}
        else:
            flat[key] = value
    return flat


@cache
def option_defaults(part: type) -> Settings:
    parser = ArgumentParser()
    parser.add_class_arguments(part, fail_untyped=False)
    return parser.get_defaults().as_dict()


def listed_callbacks(callbacks: Any) -> list[Config]:
    entries = callbacks if isinstance(callbacks, list) else [callbacks] if callbacks else []
    return [each if isinstance(each, dict) else {"class_path": str(each)} for each in entries]


def changes_training(callback: Config, *, look_up: bool = True) -> bool:
    """True of some of Lightning's, their subclasses, and any whose class has `changes_training = True`."""
    path = str(callback.get("class_path"))
    if look_up and "." in path:
        with suppress(ImportError, AttributeError, ValueError):  # LightningCLI names the fault.
            found = resolve_name(path)
            bases = {base.__name__ for base in found.__mro__}
            return getattr(found, "changes_training", False) or not bases.isdisjoint(_CHANGING_TRAINING)
    return path.rpartition(".")[2] in _CHANGING_TRAINING


def deciding_settings(config: Config, *, all_callbacks: bool = False) -> Settings:
    """Each section's options that affect the result. With `all_callbacks`, none of them is imported."""
    options = flatten(as_written(config), depth=2).items()
    settings = {key: value for key, value in options if not {key, key.partition(".")[0]} & _FREE}
    if sets := settings.get("data.sets"):
        settings["data.sets"] = [{k: v for k, v in each.items() if f"data.{k}" not in _FREE} for each in sets]
    callbacks = listed_callbacks(settings.get("trainer.callbacks"))
    kept = [each for each in callbacks if all_callbacks or changes_training(each)]
    return settings | {"trainer.callbacks": kept or None}


def changed_settings(default: Config, config: Config) -> Settings:
    before, now = (flatten(deciding_settings(each)) for each in (default, config))
    return {key: value for key, value in now.items() if before.get(key, ...) != value and key != "trainer"}


def folder_name(changes: Settings) -> str:
    """Such as `learning_rate0.001-max_epochs5`, or a hash if that would be long or unsafe."""
    words = {key: key.rpartition(".")[2] + str(value) for key, value in sorted(changes.items())}
    method = [str(changes[key]) for key in words if key.endswith(".method")]
    name = "-".join(method + [word for key, word in words.items() if not key.endswith(".method")])
    if len(name) <= _LONGEST_NAME and re.fullmatch(r"[\w.-]*", name):
        return name
    return f"{derive_seed(repr(sorted(changes.items()))):x}"[:8]


def read_settings_file(folder: Path) -> Config:
    """`settings.json`: what decided the result in a stage's folder."""
    if not (path := folder / "settings.json").is_file():
        raise DivcapError(f"{folder}: holds results but no {path.name}, so it is left alone. Name another")
    if not isinstance((content := read_versioned_json(path, SETTINGS_VERSION)).get("settings"), dict):
        raise DivcapError(f"{path}: damaged: it has no settings")
    return upgrade_settings(
        content,
        lambda given: [each for each in listed_callbacks(given) if changes_training(each, look_up=False)],
    )


def read_stage_config(path: Path) -> Config:
    stored = path.with_name("settings.json").is_file()
    version = read_settings_file(path.parent)["format_version"] if stored else SETTINGS_VERSION
    try:
        return upgrade_config(read_yaml(path), version)
    except (AttributeError, TypeError) as error:
        raise DivcapError(f"{path}: damaged ({error})") from error
