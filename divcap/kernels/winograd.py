"""3×3 convolution with 2/9 of the multiplications: F(6×4, 3×3) of Lavin and Gray (2016).

An 8×6 patch and a kernel are each turned into 48 numbers, whose products turn back into a 6×4 tile of the
output. Summing those products over the channels is 48 matrix multiplies.

Between a block's two layers an image stays tiled, as (column in tile, row in tile, rows of tiles, columns of
tiles, channels), with a row of zero tiles above and below. The transforms then read it without a copy.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

_TALL = 6
_WIDE = 4
"""A tile's rows and columns."""
_FEWEST_INPUTS = 64
"""A layer with fewer channels spends what it saves on the transforms."""
_MOST_OUTPUTS = 512
"""A layer with more channels spends what it saves on reading its larger kernels."""
_STRIP_TILES = 600
"""Tiles transformed at once: enough for fast matrix multiplies, and few enough to stay in the cache."""


class _AxisTransforms:
    """The method's matrices along one axis. It evaluates polynomials at `points`, and at infinity."""

    def __init__(self, *points: float) -> None:
        def evaluation(terms: int) -> Tensor:
            powers = torch.tensor(points, dtype=torch.float64)[:, None] ** torch.arange(terms)
            return torch.cat([powers, torch.eye(terms)[-1:]])

        from_patch = evaluation(len(points) + 1).inverse().T.float()
        # A patch is a tile and a neighbour on each side. Those reach only the first and the last number.
        self.from_tile = from_patch[:, 1:-1].contiguous()
        self.before = float(from_patch[0, 0])
        self.after = float(from_patch[-1, -1])
        self.from_kernel = evaluation(3)
        self.to_tile = evaluation(len(points) - 1).T.float().contiguous()


_DOWN = _AxisTransforms(0, 1, -1, 2, -2, 1 / 2, -1 / 2)
_ACROSS = _AxisTransforms(0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)
_FROM_KERNEL = torch.kron(_DOWN.from_kernel, _ACROSS.from_kernel).float()


def pays_off(maps: Tensor, channels: int) -> bool:
    """Whether a block that makes `channels` from these maps should be a `WinogradBlock`."""
    is_float32 = maps.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    is_cpu_inference = maps.is_cpu and not torch.is_grad_enabled()
    has_suitable_channels = _FEWEST_INPUTS <= channels <= _MOST_OUTPUTS
    has_whole_tiles = maps.shape[3] % _WIDE == 0
    return is_float32 and is_cpu_inference and has_suitable_channels and has_whole_tiles


def _transform(weight: Tensor) -> Tensor:
    """(outputs, inputs, 3, 3) -> (48, inputs, outputs)."""
    outputs, inputs = weight.shape[:2]
    return (_FROM_KERNEL @ weight.permute(2, 3, 1, 0).reshape(9, -1)).unflatten(1, (inputs, outputs))


def _empty_tiles(height: int, width: int, channels: int) -> Tensor:
    return torch.empty(_WIDE, _TALL, math.ceil(height / _TALL) + 2, width // _WIDE, channels)


def _zero_outside(tiles: Tensor, height: int) -> Tensor:
    """Clear the rows of tiles above and below the image, and the part of its last row that is empty."""
    tiles[:, :, 0] = 0
    tiles[:, :, -1] = 0
    lines_in_last_row = (height - 1) % _TALL + 1
    tiles[:, lines_in_last_row:, -2] = 0
    return tiles


def _tile(image: Tensor) -> Tensor:
    """From (height, width, channels)."""
    tiles = _empty_tiles(*image.shape)
    for row in range(_TALL):
        lines = image[row::_TALL].unflatten(1, (-1, _WIDE))
        tiles[:, row, 1 : 1 + len(lines)] = lines.permute(2, 0, 1, 3)
    return _zero_outside(tiles, len(image))


def _convolve(tiles: Tensor, kernels: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Strips of rows of tiles, and each one's output, tiled."""
    rows = tiles.shape[2] - 2
    columns, inputs = tiles.shape[3:]
    strips = math.ceil(rows * columns / _STRIP_TILES)
    step = math.ceil(rows / strips)
    for top in range(0, rows, step):
        strip = tiles[:, :, top : top + step + 2]
        # Transform each patch down its columns: the tile itself, then a line of the tiles above and below.
        down = (_DOWN.from_tile @ strip[:, :, 1:-1].flatten(2)).unflatten(2, (-1, columns, inputs))
        down[:, 0].add_(strip[:, -1, :-2], alpha=_DOWN.before)
        down[:, -1].add_(strip[:, 0, 2:], alpha=_DOWN.after)
        # The same across its rows.
        both = (_ACROSS.from_tile @ down.flatten(2).transpose(0, 1)).unflatten(2, down.shape[2:])
        both[:, 0, :, 1:].add_(down[-1, :, :, :-1], alpha=_ACROSS.before)
        both[:, -1, :, :-1].add_(down[0, :, :, 1:], alpha=_ACROSS.after)
        # Multiply by the kernels, and transform back.
        products = (both.view(len(kernels), -1, inputs) @ kernels).view(*both.shape[:2], -1)
        output = _DOWN.to_tile @ (_ACROSS.to_tile @ products).transpose(0, 1)
        yield slice(top, top + step), output.view(_WIDE, _TALL, -1, columns, kernels.shape[2])


class WinogradBlock:
    """Two convolutions, each with a bias and ReLU, and then 2×2 average pooling."""

    def __init__(self, weights: Sequence[Tensor], biases: Sequence[Tensor]) -> None:
        self._first_is_plain = weights[0].shape[1] < _FEWEST_INPUTS
        self._first = weights[0] if self._first_is_plain else _transform(weights[0])
        self._first_bias = biases[0]
        self._second = _transform(weights[1] / 4)  # Average pooling then only has to add.
        self._second_bias = biases[1]

    def __call__(self, maps: Tensor, lengths: Sequence[int]) -> Tensor:
        """(clips, channels, height, width), of which each clip has its first `lengths` rows."""
        clips, _, height, width = maps.shape
        tiled_height = math.ceil(height / _TALL) * _TALL
        result = maps.new_empty(clips, tiled_height // 2, width // 2, len(self._second_bias))
        for image, length, pooled in zip(maps, lengths, result, strict=True):
            tiles = self._first_layer(image[:, :length])
            self._second_layer_into(pooled, tiles)
            pooled[length // 2 :] = 0
        return result[:, : height // 2].permute(0, 3, 1, 2)

    def _first_layer(self, image: Tensor) -> Tensor:
        if self._first_is_plain:
            windows = F.unfold(image, 3, padding=1).T.unflatten(0, image.shape[1:])
            tiles = F.linear(_tile(windows), self._first.flatten(1), self._first_bias)
            return _zero_outside(tiles.relu_(), image.shape[1])
        tiles = _empty_tiles(image.shape[1], image.shape[2], len(self._first_bias))
        for rows, output in _convolve(_tile(image.permute(1, 2, 0)), self._first):
            torch.clamp_min(output.add_(self._first_bias), 0, out=tiles[:, :, 1:-1][:, :, rows])
        return _zero_outside(tiles, image.shape[1])

    def _second_layer_into(self, pooled: Tensor, tiles: Tensor) -> None:
        pooled_tiles = pooled.view(-1, _TALL // 2, tiles.shape[3], _WIDE // 2, pooled.shape[2])
        places = pooled_tiles[: tiles.shape[2] - 2]
        for rows, output in _convolve(tiles, self._second):
            # relu(x + b) is max(x, -b) + b, so adding the bias can wait until after pooling.
            torch.maximum(output, -self._second_bias / 4, out=output)
            pairs = output[0::2] + output[1::2]
            place = places[rows].permute(3, 1, 0, 2, 4)
            torch.add(pairs[:, 0::2], pairs[:, 1::2], out=place).add_(self._second_bias)
