"""Frames that another model computed: one `.npy` array of (frames, channels) per clip."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from divcap.errors import DivcapError
from divcap.models.interfaces import Encoder, TrainingData, padding_mask
from divcap.registry import register_encoder

MAX_FRAMES = 100_000
_MAPPED_BYTES = 2**24


def _open_array(path: Path) -> np.ndarray:
    """Reading is quicker than mapping, but a large file is mapped, so that it can be refused unread."""
    if path.stat().st_size >= _MAPPED_BYTES:
        return np.lib.format.open_memmap(path, mode="r")
    with path.open("rb") as file:
        return np.lib.format.read_array(file)


def _as_float32(frames: np.ndarray) -> np.ndarray:
    """Contiguous and writable, as torch needs it, and copied only if it is not yet so."""
    if frames.dtype == np.float16:  # NumPy widens these one at a time, and torch does it faster.
        return (
            torch.from_numpy(np.require(frames, requirements=["C_CONTIGUOUS", "WRITEABLE"])).float().numpy()
        )
    with np.errstate(over="ignore"):
        return np.require(frames, np.float32, ["C_CONTIGUOUS", "WRITEABLE", "ENSUREARRAY"])


def read_frames(source: Path | np.ndarray, width: int | None = None) -> np.ndarray:
    name = "the array" if isinstance(source, np.ndarray) else source
    try:
        frames = source if isinstance(source, np.ndarray) else _open_array(source)
    except Exception as error:  # NumPy's header parser raises many kinds.
        raise DivcapError(f"{name}: not a readable .npy array ({error})") from error
    is_table_of_numbers = frames.ndim == 2 and frames.dtype.kind in "fiu"
    if not is_table_of_numbers or frames.size == 0 or len(frames) > MAX_FRAMES:
        raise DivcapError(
            f"{name}: expected numbers shaped (1 to {MAX_FRAMES:,} frames, channels), "
            f"found {frames.dtype} shaped {frames.shape}"
        )
    if width is not None and width != frames.shape[1]:
        raise DivcapError(f"{name}: has {frames.shape[1]} channels, and the model reads {width}")
    frames = _as_float32(frames)
    if not np.isfinite(frames).all():
        raise DivcapError(f"{name}: holds values that are not finite")
    return frames


@register_encoder("precomputed")
class PrecomputedEncoder(Encoder):
    input_kind = "frames"

    def __init__(self, *, width: int) -> None:
        super().__init__()
        self.width = width

    @classmethod
    def initial(cls, data: TrainingData, **options: Any) -> tuple[dict[str, Any], None]:
        return {"width": read_frames(data.training_sources()[0]).shape[1], **options}, None

    def prepare(self, source: Path | np.ndarray) -> Tensor:
        return torch.from_numpy(read_frames(source, self.width))

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return inputs, padding_mask(lengths, inputs.shape[1])
