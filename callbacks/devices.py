"""Saying which devices a run uses, and finding out at its start whether they work."""

import torch
from lightning.pytorch import Trainer

from divcap.errors import DivcapError
from divcap.messages import tell_once


def announce_devices(trainer: Trainer) -> None:
    device = trainer.strategy.root_device
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
        _try_kernel(device, name)
        description = f"{name} ({device})"
    elif device.type == "cpu":
        threads = torch.get_num_threads()
        description = "CPU, 1 thread" if threads == 1 else f"CPU, {threads} threads"
    else:
        description = str(device)
    if trainer.world_size > 1:
        description += f", in the first of {trainer.world_size} processes"
    tell_once(f"Device: {description}. Precision: {trainer.precision}.")


def _try_kernel(device: torch.device, name: str) -> None:
    """torch finds a card that its build has no kernels for, and fails only when it first runs one."""
    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        raise DivcapError(
            f"torch {torch.__version__} cannot run on the {name} ({cause}). "
            "`divcap doctor` gives the remedy, and --trainer.accelerator=cpu does without the GPU"
        ) from error
