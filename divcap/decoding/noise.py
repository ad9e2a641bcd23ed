"""A mixture of Gaussians for z, with one draw from each of its modes in turn."""

from functools import cache

import torch
from torch import Tensor

from divcap.seeding import derive_seed

_SHARE_BETWEEN_MODES = 0.96
"""The share of z's variance that lies between the modes. The rest is within each mode. Narrow modes do not
overlap, so the generator can learn a different way to describe a sound for each."""


@cache
def _centres(modes: int, width: int) -> list[list[int]]:
    """Each mode's centre, a vector of ±1. The signs come from a hash and not from torch's random generator,
    so that stored models keep their modes even if that generator changes."""
    centres = []
    for mode in range(modes):
        centres.append([1 if derive_seed("mode", mode, place) % 2 else -1 for place in range(width)])
    return centres


def around_modes(noise: Tensor, modes: int) -> Tensor:
    """Move slot k of standard normal (clips, slots, steps, width) to mode k mod `modes`, keeping the
    variance. Independent draws often ask for the same caption twice; draws from different modes do not."""
    if not modes:
        return noise
    mode_of_slot = torch.arange(noise.shape[1]) % modes
    centres = torch.tensor(_centres(modes, noise.shape[-1]))[mode_of_slot, None]
    return _SHARE_BETWEEN_MODES**0.5 * centres + (1 - _SHARE_BETWEEN_MODES) ** 0.5 * noise
