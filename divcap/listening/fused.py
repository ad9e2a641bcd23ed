"""YAMNet's convolutions as oneDNN's fused operations, for the tagger, whose weights never change."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from divcap.listening.yamnet import LARGEST_ACTIVATION, Convolutions

_NO_DILATION = [1, 1]


def _has_fused_operations() -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and torch.backends.mkldnn.is_available()


class FusedConvolutions(Convolutions):
    """The plain layers multiply through MKL, which runs at half of oneDNN's speed on AMD's processors.

    These are the operations that `torch.compile` uses for a frozen network, without its long start.
    """

    def __init__(self) -> None:
        super().__init__()
        self._packed_weights: list[Tensor] = []
        """In the order of memory that oneDNN prefers. They are made at the first call."""

    def forward(self, maps: Tensor) -> Tensor:
        is_plain_cpu_tensor = maps.device.type == "cpu" and maps.dtype == torch.float32
        if torch.is_grad_enabled() or not is_plain_cpu_tensor or not _has_fused_operations():
            return super().forward(maps)

        packed_weights = list(self._packed_weights)  # Another thread may be making its first call too.
        layers: list[Any] = list(self)
        for number, layer in enumerate(layers):
            stride = [layer.stride, layer.stride]
            padding = [0, 0]
            if layer.stride == 2:  # TensorFlow pads an even size after its end only.
                maps = F.pad(maps, (0, 1, 0, 1))
            elif layer.weight.shape[2] == 3:
                padding = [1, 1]
            geometry = (padding, stride, _NO_DILATION, layer.groups)
            if number == len(packed_weights):
                packed = torch.ops.mkldnn._reorder_convolution_weight(layer.weight, *geometry, maps.shape)
                packed_weights.append(packed)
            maps = torch.ops.mkldnn._convolution_pointwise(
                maps, packed_weights[number], layer.bias, *geometry, "hardtanh", [0.0, LARGEST_ACTIVATION], ""
            )
        self._packed_weights = packed_weights
        return maps
