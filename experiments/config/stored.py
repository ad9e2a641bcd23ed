"""Opens the configs and settings that a run has stored. What an earlier release stored is upgraded here."""

from contextlib import suppress
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.formats import RUN_VERSION, SETTINGS_VERSION, check_format_version, read_versioned_json
from divcap.files.migrations.runs import upgrade_config, upgrade_settings
from experiments.config.files import Config, read_yaml
from experiments.config.settings import steering_callbacks


def read_settings_file(folder: Path) -> Config:
    """`settings.json`: what decided the result in a stage's folder."""
    path = folder / "settings.json"
    if not path.is_file():
        raise DivcapError(f"{folder}: holds results but no {path.name}, so it is left alone. Name another")
    content = read_versioned_json(path, SETTINGS_VERSION)
    if not isinstance(content.get("settings"), dict):
        raise DivcapError(f"{path}: damaged: it has no settings")
    return upgrade_settings(content, steering_callbacks)


def read_stage_config(path: Path) -> Config:
    """A stage's config has LightningCLI's form, so its version is that of the settings beside it."""
    version = SETTINGS_VERSION
    if path.with_name("settings.json").is_file():
        version = read_settings_file(path.parent)["format_version"]
    try:
        return upgrade_config(read_yaml(path), version)
    except (AttributeError, TypeError) as error:
        raise DivcapError(f"{path}: damaged ({error})") from error


def read_run_config(folder: Path) -> Config:
    """A run's or a trial's `config.yaml`, which holds the config of each of its stages."""
    config = read_yaml(folder / "config.yaml")
    check_format_version(config, RUN_VERSION, folder / "config.yaml")
    with suppress(KeyError, TypeError, AttributeError):  # Whoever needs a stage names the fault.
        for stage in config["stages"].values():
            upgrade_config(stage, config["format_version"])
    return config
