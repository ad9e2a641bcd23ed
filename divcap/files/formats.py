"""The version check that every stored format goes through."""

import json
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError

RESULTS_VERSION = CHECKPOINT_VERSION = SETTINGS_VERSION = 3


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
