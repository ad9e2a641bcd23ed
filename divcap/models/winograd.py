"""3×3 convolution with a quarter of the multiplications: F(4×4, 3×3) of Lavin and Gray (2016).

A 6×6 patch and a kernel are each turned into 36 numbers, whose products turn back into a 4×4 tile of the
output. Summing those products over the channels is 36 matrix multiplies.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

_POINTS = (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)
"""Where the method evaluates its polynomials, besides at infinity."""
_STRIP_TILES = 128
"""Tiles transformed at once: enough for fast matrix multiplies, and few enough to stay in the cache."""


def _evaluation(terms: int) -> Tensor:
    """(6, terms): a polynomial's coefficients -> its values."""
    points = torch.tensor(_POINTS, dtype=torch.float64)
    return torch.cat([points[:, None] ** torch.arange(terms), torch.eye(terms)[-1:]])


_FROM_PATCH_SIDE = _evaluation(6).inverse().T.float().contiguous()
_FROM_KERNEL = torch.kron(_evaluation(3), _evaluation(3)).float()
_TO_TILE = torch.kron(_evaluation(4), _evaluation(4)).T.float().contiguous()


def pays_off(maps: Tensor, weight: Tensor) -> bool:
    """Narrow layers spend what they save on transforming, and very wide ones on reading their kernels."""
    plain = maps.is_cpu and maps.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    outputs, inputs = weight.shape[:2]
    return (
        plain and not torch.is_grad_enabled() and inputs >= 64 and outputs <= 512 and maps.shape[3] % 4 == 0
    )


class WinogradLayer:
    """Convolution, a scale and a bias for each channel, ReLU, and average pooling."""

    def __init__(self, weight: Tensor, scale: Tensor) -> None:
        self._weight, self._scale = weight.clone(), scale
        scaled = (weight * scale.view(-1, 1, 1, 1)).permute(2, 3, 1, 0)
        self._kernels = (_FROM_KERNEL @ scaled.reshape(9, -1)).view(36, *scaled.shape[2:])

    def holds(self, weight: Tensor, scale: Tensor) -> bool:
        return torch.equal(self._scale, scale) and torch.equal(self._weight, weight)

    def __call__(self, maps: Tensor, bias: Tensor, pool: int) -> Tensor:
        clips, _, height, width = maps.shape
        result = maps.new_empty(clips, height // pool, width // pool, len(bias)).permute(0, 3, 1, 2)
        rows = 4 * max(1, _STRIP_TILES // (width // 4))
        for clip, image in enumerate(maps.permute(0, 2, 3, 1)):
            for top in range(0, height, rows):
                end = min(top + rows, (height + 3) // 4 * 4) + 1
                margins = (0, 0, 1, 1, int(top == 0), max(end - height, 0))
                strip = self._convolve(F.pad(image[max(top - 1, 0) : end], margins)).add_(bias).relu_()
                strip = strip.permute(0, 3, 1, 2)
                place = result[clip : clip + 1, :, top // pool : (top + rows) // pool]
                place.copy_((F.avg_pool2d(strip, pool) if pool > 1 else strip)[:, :, : place.shape[2]])
        return result

    def _convolve(self, padded: Tensor) -> Tensor:
        """(rows + 2, columns + 2, inputs) -> (1, rows, columns, outputs)."""
        rows, columns, inputs = len(padded) - 2, padded.shape[1] - 2, padded.shape[2]
        down = (_FROM_PATCH_SIDE @ padded.flatten(1).unfold(0, 6, 4).mT).view(-1, 6, columns + 2, inputs)
        patches = _FROM_PATCH_SIDE @ down.unfold(2, 6, 4).permute(1, 4, 0, 2, 3).reshape(6, 6, -1)
        products = patches.view(36, -1, inputs) @ self._kernels
        tiles = (_TO_TILE @ products.view(36, -1)).view(4, 4, rows // 4, columns // 4, -1)
        return tiles.permute(2, 0, 3, 1, 4).reshape(1, rows, columns, -1)
