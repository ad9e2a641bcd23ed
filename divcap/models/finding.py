"""Finds the model that a user names: a folder, a checkpoint, or a repository on the Hugging Face hub."""

from os import PathLike
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.hub import is_hub_name
from divcap.models.storage import MODEL_FILES, TRAINED_SOUNDS

BUILT_IN_MODEL = Path(__file__).parents[1] / "builtin"


def find_model(name: str | PathLike[str]) -> Path:
    folder = Path(name)
    if folder.exists():
        return folder
    if not isinstance(name, str) or not is_hub_name(name):
        raise DivcapError(f"{name}: no such model folder")
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise DivcapError(
            f"{name}: no such folder, and loading from the hub needs divcap's `hf` extra"
        ) from error
    try:
        return Path(snapshot_download(name, allow_patterns=[*MODEL_FILES, TRAINED_SOUNDS]))
    except Exception as error:  # The hub client's errors share no base class.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise DivcapError(
            f"{name}: no such folder, and the Hugging Face hub did not give it ({cause})"
        ) from error
