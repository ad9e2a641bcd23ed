"""Config files. A stage's config has LightningCLI's form, in memory and on disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

import divcap
from divcap.errors import DivcapError

Config = dict[str, Any]
CONF = Path(divcap.__file__).parent.parent / "conf"
PRETRAINING = ("mle", "discriminator", "semantic")
STAGES = (*PRETRAINING, "gan", "test")
DATA_PATHS = ("root", "cache_dir", "folder", "table", "audio", "labels", "validation_table", "test_table")


def read_yaml(path: Path) -> Config:
    try:
        content = OmegaConf.to_container(OmegaConf.load(path))
    except (yaml.YAMLError, OmegaConfBaseException, ValueError, AssertionError, RecursionError) as error:
        raise DivcapError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    except OSError as error:
        raise DivcapError(f"{path}: {error.strerror or 'must hold a mapping of settings'}") from error
    if not isinstance(content, dict) or not content:
        raise DivcapError(f"{path}: must hold a mapping of settings")
    return {str(key): value for key, value in content.items()}


def as_yaml(content: Mapping[str, Any]) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True)


def resolved(config: Config) -> Any:
    """With its interpolations filled in."""
    try:
        return OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except OmegaConfBaseException as error:
        raise DivcapError(f"bad configuration: {str(error).splitlines()[0]}") from error


def literal_path(path: object) -> str:
    """Absolute, so that a stored config works from any folder, and safe from interpolation."""
    return str(Path(str(path)).expanduser().absolute()).replace("${", "\\${")


def with_absolute_paths(data: Config) -> Config:
    """`data` holds a data module's options."""
    placed = data | {key: literal_path(data[key]) for key in DATA_PATHS if data.get(key)}
    sets = data.get("sets")
    if isinstance(sets, list):
        placed["sets"] = [with_absolute_paths(each) if isinstance(each, dict) else each for each in sets]
    return placed
