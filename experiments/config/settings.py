"""Which settings decide a result, and how two configs differ in them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pkgutil import resolve_name
from typing import Any

from jsonargparse import ArgumentParser

from divcap.seeding import derive_seed
from experiments.config.files import DATA_PATHS, Config

Settings = dict[str, Any]
"""Values by dotted keys, such as `model.sigma`."""

MODEL_FOLDERS = ("model.generator", "model.discriminator", "model.init_from")
_FINDING_CLIPS = (*DATA_PATHS, "name_column", "caption_column", "folder_splits", "allow_missing")
"""These data options say where the clips are. Moving the data changes no result, so a stage compares a hash
of the clips, and not these options."""
_LOADING_CLIPS = ("cache_dir", "download", "mirror", "num_workers")
_NOT_DECIDING = {
    "run": None,
    "wandb": None,
    "examples": None,
    "predictions": None,
    "checkpoints": ("every_seconds", "keep_epochs", "keep_collapsed"),
    "data": _FINDING_CLIPS + _LOADING_CLIPS,
    "model": ("metrics",),
    "trainer": (
        "accelerator",
        "strategy",
        "devices",
        "num_nodes",
        "default_root_dir",
        "logger",
        "log_every_n_steps",
        "profiler",
        "num_sanity_val_steps",
        "enable_checkpointing",
        "enable_progress_bar",
        "enable_model_summary",
        "detect_anomaly",
    ),
}
"""Each section's options for paths, workers and logging. None stands for the whole section."""
_CALLBACKS_THAT_CHANGE_TRAINING = {
    "BackboneFinetuning",
    "BatchSizeFinder",
    "EMAWeightAveraging",
    "EarlyStopping",
    "GradientAccumulationScheduler",
    "LearningRateFinder",
    "ModelPruning",
    "SpikeDetection",
    "StochasticWeightAveraging",
    "Timer",
    "WeightAveraging",
}
"""Lightning's callbacks that are known to change training. This list is for upgrading older stored settings,
where no class may be imported."""
_CALLBACKS_THAT_ONLY_OBSERVE = {
    "DeviceStatsMonitor",
    "LearningRateMonitor",
    "ModelCheckpoint",
    "ModelSummary",
    "OnExceptionCheckpoint",
    "RichModelSummary",
    "RichProgressBar",
    "TQDMProgressBar",
    "ThroughputMonitor",
}
"""Lightning's callbacks that are known to leave training as it is. In a current config, any other of its
callbacks is assumed to change the result, so that a stage is never wrongly reused."""
_LONGEST_NAME = 64


def as_written(config: Config) -> Config:
    """As in an experiment file and in W&B, with no `init_args`."""
    parts = {key: dict(config[key]) for key in ("model", "data") if key in config}
    for part in parts.values():
        part.update(part.pop("init_args", {}))
    return config | parts


def flatten(config: Mapping[str, Any], depth: int = 99) -> Settings:
    """Join nested keys with dots, down to `depth` levels."""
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
    """`trainer.callbacks` may be unset, one callback or a list, and a callback may be a bare class path."""
    if not callbacks:
        return []
    entries = callbacks if isinstance(callbacks, list) else [callbacks]
    return [each if isinstance(each, dict) else {"class_path": str(each)} for each in entries]


def changes_training(callback: Config) -> bool:
    """True of every callback, except Lightning's monitors and a class with `changes_training = False`."""
    class_path = str(callback.get("class_path"))
    module, _, name = class_path.rpartition(".")
    if not module or module.startswith("lightning."):
        return name not in _CALLBACKS_THAT_ONLY_OBSERVE
    # A class that cannot be imported is ignored here, because LightningCLI reports the error later.
    with suppress(ImportError, AttributeError, ValueError):
        return bool(getattr(resolve_name(class_path), "changes_training", True))
    return True


def steering_callbacks(callbacks: Any) -> list[Config]:
    """The callbacks that are known, by their class names alone, to change training. Nothing is imported."""
    steering = []
    for callback in listed_callbacks(callbacks):
        class_name = str(callback.get("class_path")).rpartition(".")[2]
        if class_name in _CALLBACKS_THAT_CHANGE_TRAINING:
            steering.append(callback)
    return steering


def deciding_settings(config: Config, *, all_callbacks: bool = False) -> Settings:
    """Each section's options that affect the result.

    Telling which callbacks affect it means importing them. `all_callbacks` keeps every one instead.
    """
    options = flatten(as_written(config), depth=2)
    settings = {key: value for key, value in options.items() if _decides(key)}
    if data_sets := settings.get("data.sets"):
        settings["data.sets"] = [_deciding_data_options(each) for each in data_sets]
    callbacks = listed_callbacks(settings.get("trainer.callbacks"))
    kept = [each for each in callbacks if all_callbacks or changes_training(each)]
    # An empty list is stored as None, so that it compares equal to callbacks that were never set.
    return settings | {"trainer.callbacks": kept if kept else None}


def changed_settings(default: Config, config: Config) -> Settings:
    """The deciding settings that `config` adds to `default`, or gives another value."""
    before = flatten(deciding_settings(default))
    now = flatten(deciding_settings(config))
    # If the `trainer` section is empty, `flatten` keeps it as a bare key, which is not a setting.
    now.pop("trainer", None)
    return {key: value for key, value in now.items() if key not in before or before[key] != value}


def changed_sources(default: Config, config: Config) -> Settings:
    """The options of `config` that may lead to other clips than those of `default`."""
    before = default["data"]["init_args"]
    now = config["data"]["init_args"]
    # `cache_dir` is in both tuples. It is a path, but it does not change which clips are read.
    options = [key for key in (*_FINDING_CLIPS, "sets") if key not in _LOADING_CLIPS]
    return {f"data.{key}": now.get(key) for key in options if now.get(key) != before.get(key)}


def folder_name(changes: Settings) -> str:
    """Such as `learning_rate0.001-max_epochs5`, or a hash if that would be long or unsafe.

    Different changes can have one name. `records.folder_for` keeps their folders apart.
    """
    methods = []
    others = []
    for key, value in sorted(changes.items()):
        if key.endswith(".method"):
            methods.append(str(value))
        else:
            others.append(f"{key.rpartition('.')[2]}{value}")
    name = "-".join(methods + others)
    if len(name) <= _LONGEST_NAME and re.fullmatch(r"[\w.-]*", name):
        return name
    description = repr(sorted(changes.items()))
    hex_digest = f"{derive_seed(description):x}"  # `derive_seed` serves here as a stable hash.
    return hex_digest[:8]


def _decides(key: str) -> bool:
    section, _, option = key.partition(".")
    if section not in _NOT_DECIDING:
        return True
    free_options = _NOT_DECIDING[section]
    return free_options is not None and option not in free_options


def _deciding_data_options(options: Config) -> Config:
    return {key: value for key, value in options.items() if _decides(f"data.{key}")}
