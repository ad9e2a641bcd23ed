"""Dropout that draws four masks from each random number."""

import math

import torch
from torch import Tensor, nn

_LEVELS = 2**16
_LOWEST_LEVEL = -(2**15)


class Dropout(nn.Dropout):
    """On a CPU, torch draws a number for every element, one at a time, which takes a tenth of a step."""

    def forward(self, input: Tensor) -> Tensor:
        is_usual_rate = 0 < self.p < 0.99
        if not (self.training and input.is_cpu and is_usual_rate):
            return super().forward(input)

        # Each random 64-bit number is read as four 16-bit ones.
        random_numbers = torch.empty(math.ceil(input.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
        draws = random_numbers.view(torch.int16)[: input.numel()].view(input.shape)

        # The lowest levels drop their element. Subtracting and clamping gives the mask of zeros and ones
        # with vectorised arithmetic, which casting a comparison's booleans would not use.
        dropped_levels = round(self.p * _LEVELS)
        highest_dropped = _LOWEST_LEVEL + dropped_levels - 1
        mask = draws.float().sub_(highest_dropped).clamp_(0, 1)
        return input * mask.mul_(_LEVELS / (_LEVELS - dropped_levels)).to(input.dtype)
