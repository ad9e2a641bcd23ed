"""The version check that every stored format goes through."""

from pathlib import Path

from divcap.errors import DivcapError


def check_format_version(content: object, newest: int, path: Path) -> None:
    version = content.get("format_version") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise DivcapError(f"{path}: has no format_version, so divcap did not write it")
    if version > newest:
        raise DivcapError(
            f"{path}: has format version {version}, and this divcap reads up to {newest}; upgrade divcap"
        )
