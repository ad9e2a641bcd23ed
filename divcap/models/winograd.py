"""3×3 convolution with a quarter of the multiplications: F(4×4, 3×3) of Lavin and Gray (2016).

A 6×6 patch and a kernel are each turned into 36 numbers, whose products turn back into a 4×4 tile of the
output. Summing those products over the channels is 36 matrix multiplies.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from divcap.models.precision import is_cpu_float32

_POINTS = (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)
"""Where the method evaluates its polynomials, besides at infinity."""
_STRIP_TILES = 384
"""Tiles transformed at once: enough for fast matrix multiplies, and few enough to stay in the cache."""


def _evaluation(terms: int) -> Tensor:
    """(6, terms): a polynomial's coefficients -> its values."""
    points = torch.tensor(_POINTS, dtype=torch.float64)
    return torch.cat([points[:, None] ** torch.arange(terms), torch.eye(terms)[-1:]])


_FROM_PATCH_SIDE = _evaluation(6).inverse().T.float().contiguous()
_FROM_KERNEL = torch.kron(_evaluation(3), _evaluation(3)).float()
_TO_TILE_SIDE = _evaluation(4).T.float().contiguous()


def pays_off(maps: Tensor, weight: Tensor) -> bool:
    """Narrow layers spend what they save on transforming, and very wide ones on reading their kernels."""
    plain = is_cpu_float32(maps)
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
        tall, wide, side = -(-height // 4), width // 4, 4 // pool
        result = maps.new_empty(clips, tall, side, wide, side, len(bias))
        rows = max(1, _STRIP_TILES // wide)
        for image, pooled in zip(maps.permute(0, 2, 3, 1), result, strict=True):
            for top in range(0, tall, rows):
                tiles = self._convolve(_patches(image, top, min(top + rows, tall))).add_(bias)
                place = pooled[top : top + rows].permute(1, 3, 0, 2, 4)
                if pool == 1:
                    torch.clamp_min(tiles, 0, out=place)
                else:
                    pairs = torch.add(*tiles.relu_().unflatten(0, (2, 2)).unbind(1))
                    torch.add(pairs[:, 0::2], pairs[:, 1::2], out=place).div_(4)
        return result.view(clips, -1, width // pool, len(bias))[:, : height // pool].permute(0, 3, 1, 2)

    def _convolve(self, patches: Tensor) -> Tensor:
        """(6, 6, rows, columns, inputs) -> (4, 4, rows, columns, outputs)."""
        products = (patches.flatten(0, 1).flatten(1, 2) @ self._kernels).view(6, 6, -1)
        return (_TO_TILE_SIDE @ (_TO_TILE_SIDE @ products).flatten(1)).view(4, 4, *patches.shape[2:4], -1)


def _patches(image: Tensor, top: int, bottom: int) -> Tensor:
    """The transformed patches of some rows of tiles: (6, 6, rows, columns, inputs)."""
    height, width, inputs = image.shape
    strip = image[max(4 * top - 1, 0) : 4 * bottom + 1]
    above, below = int(top == 0), max(4 * bottom + 1 - height, 0)
    if above or below:
        strip = F.pad(strip, (0, 0, 0, 0, above, below))
    down = _FROM_PATCH_SIDE @ strip.flatten(1).unfold(0, 6, 4).mT
    own = down.view(-1, 6, width // 4, 4, inputs).permute(1, 3, 0, 2, 4)
    # A patch is its tile's four columns, and one from each neighbour.
    patches = own.new_empty(6, 6, *own.shape[2:])
    patches[:, 1:5] = own
    patches[:, 0, :, 0], patches[:, 0, :, 1:] = 0, own[:, 3, :, :-1]
    patches[:, 5, :, -1], patches[:, 5, :, :-1] = 0, own[:, 0, :, 1:]
    return (_FROM_PATCH_SIDE @ patches.view(6, 6, -1)).view(patches.shape)
