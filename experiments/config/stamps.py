"""Which settings decide a stage's result, and the stamp that holds a folder to them."""

import hashlib
import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError
from divcap.files.atomic import write_json
from divcap.files.formats import read_versioned_json
from experiments.config.forms import flatten
from experiments.config.watchers import steering

STAMP_VERSION = 3
DATA_PATHS = ("root", "cache_dir", "folder", "table", "audio", "labels", "validation_table", "test_table")
LENGTHS = ("trainer.max_epochs", "trainer.max_steps")
MODEL_FOLDERS = ("model.generator", "model.discriminator", "model.init_from")
ARCHITECTURE = "architecture"
"""What the MLE stage's options come to: the fitted `max_tokens`, and those given beside `init_from`."""
HARDWARE = ("devices", "trainer.precision")

_FREE = {
    *("run", "wandb", "examples", "predictions", "checkpoints.every_seconds", "checkpoints.keep_epochs"),
    *(f"data.{key}" for key in (*DATA_PATHS, "download", "mirror", "num_workers", "allow_missing")),
    *(f"data.{key}" for key in ("name_column", "caption_column", "folder_splits")),
    *("model.metrics", "trainer.enable_checkpointing"),
    *(f"trainer.{key}" for key in ("accelerator", "strategy", "devices", "num_nodes", "default_root_dir")),
    *(f"trainer.{key}" for key in ("logger", "log_every_n_steps", "profiler", "num_sanity_val_steps")),
    *(f"trainer.{key}" for key in ("enable_progress_bar", "enable_model_summary", "detect_anomaly")),
}
"""Paths, workers and logging. Data and earlier stages are compared by their content instead."""

_METHOD = "model.method_version"
_OF_TESTING = ("seed_everything", "model.", "trainer.precision", "trainer.limit_test_batches")


def affects_result(key: str) -> bool:
    return not {key.partition(".")[0], ".".join(key.split(".")[:2])} & _FREE


def result_options(config: Mapping[str, Any]) -> dict[str, Any]:
    """A stage's section of an experiment file, with no paths and no unset Trainer options."""
    section: dict[str, Any] = {}
    for key, value in flatten(config, depth=2).items():
        group, _, option = key.partition(".")
        if not affects_result(key) or key in MODEL_FOLDERS or (group == "trainer" and value is None):
            continue
        section[group] = {**section.get(group, {}), option: value} if option else value
    return section


def result_settings(config: Mapping[str, Any], *, training: bool) -> dict[str, Any]:
    options = flatten(config, depth=2)
    settings = {key: value for key, value in options.items() if affects_result(key)}
    settings["trainer.callbacks"] = steering(settings.get("trainer.callbacks"))
    if "data.sets" in settings:
        sets = settings["data.sets"]
        settings["data.sets"] = [
            {key: each[key] for key in each if affects_result(f"data.{key}")} for each in sets
        ]
    for key in MODEL_FOLDERS:
        if settings.get(key):
            path = Path(settings[key])
            settings[key] = weights_fingerprint(path if path.is_file() else path / "weights.safetensors")
    if not training:
        settings.pop(_METHOD, None)  # The model carries its decoding.
        return {key: value for key, value in settings.items() if key.startswith(_OF_TESTING)}
    for key in ("data.test_split", "trainer.limit_test_batches", "trainer.limit_predict_batches"):
        settings.pop(key, None)
    return settings


def weights_fingerprint(path: Path) -> str:
    if not path.is_file():
        raise DivcapError(
            f"{path.parent}: no model is there. Train the stages before this one (`make pretrain`)"
        )
    with path.open("rb") as file:
        return f"weights {hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"


def write_stamp(folder: Path, settings: Mapping[str, Any]) -> None:
    write_json(folder / "settings.json", {"format_version": STAMP_VERSION, "settings": settings})


def option_defaults(section: str, part: type) -> dict[str, Any]:
    """The defaults of a constructor, and of those that it passes its other options on to."""
    return {
        f"{section}.{name}": option.default
        for each in reversed(part.__mro__)
        for name, option in inspect.signature(each.__init__).parameters.items()  # type: ignore[misc]
        if isinstance(option.default, bool | int | float | str | None)
    }


def stamped_method_version(folder: Path) -> int | None:
    """The version of the method that a stage began with, if it has a checkpoint or a model."""
    if not (folder / "settings.json").is_file() or not has_progress(folder):
        return None
    return read_stamp(folder).get(_METHOD, 1)


def ignored_by_init_from(folder: Path, architecture: Mapping[str, Any]) -> list[str]:
    """The options that a fine-tuning by an earlier release was given, and went without. It still does."""
    stored = read_stamp(folder) if (folder / "settings.json").is_file() and has_progress(folder) else {}
    if not stored.get("model.init_from") or ARCHITECTURE in stored:
        return []
    before = flatten(stored).items()
    return [
        key
        for key, value in architecture.items()
        if all(each in before for each in flatten({f"model.{key}": value}).items())
    ]


def earlier_data_options(data: Mapping[str, Any]) -> dict[str, Any]:
    """What a stored config from before `folder_splits` needs, to split its table as it did."""
    is_earlier = data.get("class_path") == "TableDataModule" and "folder_splits" not in data
    return {"folder_splits": False} if is_earlier else {}


def has_progress(folder: Path) -> bool:
    return (folder / "model").is_dir() or any((folder / "checkpoints").glob("[!.]*"))


def read_stamp(folder: Path) -> dict[str, Any]:
    path = folder / "settings.json"
    if not path.is_file():
        raise DivcapError(
            f"{folder}: holds results but no settings.json, so it is left alone. Name another folder"
        )
    stored = read_versioned_json(path, STAMP_VERSION).get("settings")
    if not isinstance(stored, dict):
        raise DivcapError(f"{path}: damaged: it has no settings")
    if "trainer.callbacks" in stored:
        stored["trainer.callbacks"] = steering(stored["trainer.callbacks"], stored=True)
    return stored


def differences(folder: Path, settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, str]:
    """How `settings` differ from those that the folder was made with. An option that a later release
    added counts as having had its default. One that a release removed is not compared."""
    defaults = {**defaults, _METHOD: 1}
    stored = {key: defaults[key] for key in settings if key in defaults} | read_stamp(folder)
    before = flatten(stored)
    now = flatten(json.loads(json.dumps({key: settings.get(key, stored[key]) for key in stored})))
    changed = [key for key in {**before, **now} if before.get(key, ...) != now.get(key, ...)]
    return {key: f"{_shown(before, key)} there, {_shown(now, key)} now" for key in changed}


def _shown(settings: Mapping[str, Any], key: str) -> str:
    return json.dumps(settings[key], ensure_ascii=False) if key in settings else "unset"


def describe(changes: Mapping[str, str]) -> str:
    return "".join(f"\n  {key}: {change}" for key, change in changes.items())
