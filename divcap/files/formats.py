"""The version check that every stored format goes through."""

import json
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError

RUN_VERSION = 4
"""Of a run's `run.json` and `config.yaml`."""
SETTINGS_VERSION = 4
RESULTS_VERSION = 3
CHECKPOINT_VERSION = 3
VALIDATION_VERSION = 2


def check_format_version(content: object, newest: int, path: Path) -> None:
    version = content.get("format_version") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise DivcapError(f"{path}: has no format_version, so divcap did not write it")
    if version > newest:
        raise DivcapError(
            f"{path}: has format version {version}, and this divcap reads up to {newest}; upgrade divcap"
        )


def read_versioned_json(path: Path, newest: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DivcapError(f"{path}: damaged: not JSON ({error})") from error
    check_format_version(content, newest, path)
    return content
