"""Reading and writing weights without running anything that a file names."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from divcap.errors import DivcapError, name_some
from divcap.files.atomic import write_bytes

_NUMPY_NAMES = (
    "numpy.ndarray",
    "numpy.dtype",
    "numpy.core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
)
"""What a pickle of NumPy's arrays and numbers calls, under NumPy 1 and under NumPy 2."""


class _Skipped:
    """Takes the place of a NumPy object while a checkpoint is read, so that none of NumPy's code is run."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def read_checkpoint(path: Path, *, skip_numpy: bool = False) -> dict[str, Any]:
    """`skip_numpy` is for other programs' checkpoints, whose training state may hold NumPy arrays."""
    if not path.is_file():
        raise DivcapError(f"{path}: no such checkpoint")
    stand_ins: list[Any] = [(_Skipped, name) for name in _NUMPY_NAMES] if skip_numpy else []
    try:
        with torch.serialization.safe_globals(stand_ins):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged archive fails in many ways.
        raise DivcapError(
            f"{path}: damaged, or holds Python objects besides tensors and plain values, so it is not loaded"
        ) from error
    if not isinstance(content, dict):
        raise DivcapError(f"{path}: not a checkpoint")
    return content


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(path.read_bytes())
    except OSError as error:
        raise DivcapError(f"{path}: {error.strerror}") from error
    except safetensors.SafetensorError as error:
        raise DivcapError(f"{path}: damaged safetensors file ({error})") from error


def serialise(tensors: Mapping[str, Tensor]) -> bytes:
    # Copies, because safetensors refuses tied weights.
    copies = {key: value.detach().cpu().contiguous().clone() for key, value in tensors.items()}
    return safetensors.torch.save(copies)


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    write_bytes(path, serialise(tensors))


def weights_digest(network: nn.Module) -> str:
    return hashlib.sha256(serialise(network.state_dict())).hexdigest()


def load_strictly(network: nn.Module, state: Mapping[str, Tensor], origin: object) -> None:
    expected = network.state_dict()
    shared = [key for key in expected if key in state]
    faults = {
        "missing": [key for key in expected if key not in state],
        "unexpected": [key for key in state if key not in expected],
        "of another shape": [key for key in shared if _shape_of(state[key]) != expected[key].shape],
    }
    if any(faults.values()):
        causes = "; ".join(f"{fault}: {name_some(keys, 3)}" for fault, keys in faults.items() if keys)
        raise DivcapError(f"{origin}: the weights do not fit the architecture ({causes})")
    not_finite = [key for key, value in state.items() if not value.isfinite().all()]
    if not_finite:
        raise DivcapError(f"{origin}: holds weights that are not finite ({name_some(not_finite, 3)})")
    network.load_state_dict(state)


def _shape_of(stored: object) -> torch.Size | None:
    return stored.shape if isinstance(stored, Tensor) else None
