"""Refuses a clip that would exhaust the memory while the encoder trains, before the first step."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import psutil
import torch
from torch import Tensor

from datamodules.clips import Clip
from datamodules.inputs import CachedInputs, PreparedInputs
from divcap.audio.reading import sound_seconds
from divcap.errors import DivcapError
from divcap.files.downloading import show_bytes
from divcap.models.interfaces import Encoder, pad_clips

_ALWAYS_FITS_SECONDS = 45
"""Clips up to this length are not checked. If those do not fit, the cause is the batch size."""


def available_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    available = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):  # The limit that `ulimit -v` sets.
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit > 0:
            available = min(available, limit - process.memory_info().vms)
    return available


def _bytes_kept(encoder: Encoder, prepared: Tensor, device: torch.device) -> int:
    """What the backward pass keeps for one clip, besides the weights."""
    network = deepcopy(encoder).train()
    size_by_address: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        size_by_address[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    inputs, lengths = pad_clips([prepared])
    with (
        torch.random.fork_rng(devices=[]),
        torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor),
    ):
        network(inputs.to(device), lengths.to(device))
    weights = {weight.untyped_storage().data_ptr() for weight in network.parameters()}
    return sum(size for address, size in size_by_address.items() if address not in weights)


def require_memory(
    clips: Sequence[Clip],
    inputs: PreparedInputs | CachedInputs,
    encoder: Encoder,
    batch_size: int,
    device: torch.device,
) -> None:
    """A batch is padded to its longest clip, so the longest of all decides."""
    path = clips[int(inputs.lengths.argmax())].source
    assert isinstance(path, Path)
    if not list(encoder.parameters()):
        return
    seconds = sound_seconds(path)
    if seconds <= _ALWAYS_FITS_SECONDS:
        return

    # Measure ten seconds of a tone, and scale that up to the batch.
    probe = encoder.prepare(0.1 * torch.arange(10 * encoder.sample_rate).sin())
    rows = min(batch_size, sum(len(clip.captions) for clip in clips))
    needed = _bytes_kept(encoder, probe, device) * inputs.lengths.max() / len(probe) * rows
    free = available_bytes(device)
    if needed > free:
        raise DivcapError(
            f"{path}: lasts {seconds:,.0f} s. Training the encoder on a batch of {rows} padded to that "
            f"needs about {show_bytes(needed)}, and {show_bytes(free)} is free. Cut the clip, lower "
            "data.batch_size, or pass --model.freeze_encoder=true"
        )
