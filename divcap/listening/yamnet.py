"""Google's YAMNet (Plakal and Ellis): a MobileNet over patches of 0.96 s, trained on AudioSet. Its published
file is read without TensorFlow."""

import math
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

RATE, WINDOW, HOP = 16_000, 400, 160
PATCH, PATCH_HOP = 96, 48
"""In spectrogram frames."""
_FFT, _MELS = 512, 64
_BLOCKS = ((64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1))
"""Each separable convolution's channels and stride."""
LARGEST_ACTIVATION = 6.0
_PATCHES_AT_ONCE = {"cpu": 16, "cuda": 1024}
"""On a CPU, more only push the first layers' maps out of the cache."""


@cache
def _mel_matrix() -> Tensor:
    """TensorFlow's: triangles that are straight on the HTK mel scale, from 125 to 7,500 Hz."""
    with torch.inference_mode(False):
        edges = torch.linspace(math.log1p(125 / 700), math.log1p(7500 / 700), _MELS + 2, dtype=torch.float64)
        mels = (torch.arange(_FFT // 2 + 1, dtype=torch.float64) * RATE / _FFT / 700).log1p()[:, None]
        return (1 - (mels - edges[1:-1]).abs() / (edges[1] - edges[0])).clamp(min=0).float()


def log_mel(samples: Tensor) -> Tensor:
    """(time, mels), with silence added to fill the last patch."""
    first, step = (PATCH - 1) * HOP + WINDOW, PATCH_HOP * HOP
    missing = first - len(samples) if len(samples) < first else -(len(samples) - first) % step
    frames = F.pad(samples, (0, missing)).unfold(0, WINDOW, HOP) * torch.hann_window(WINDOW)
    parts = torch.view_as_real(torch.fft.rfft(frames, _FFT)).square_()
    return ((parts[..., 0] + parts[..., 1]).sqrt_() @ _mel_matrix() + 0.001).log_()


class _Convolution(nn.Module):
    """Its weights start empty, because they are always loaded and drawing them would delay the start."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> None:
        super().__init__()
        shape = (outputs, inputs // groups, size, size)
        self.weight = nn.Parameter(torch.empty(shape, memory_format=torch.channels_last))
        self.bias = nn.Parameter(torch.empty(outputs))
        self.stride, self.groups = stride, groups

    def forward(self, maps: Tensor) -> Tensor:
        if self.weight.shape[2] == 1:  # As a convolution, its weights would be reordered in every call.
            maps = F.linear(maps.permute(0, 2, 3, 1), self.weight[:, :, 0, 0], self.bias).permute(0, 3, 1, 2)
        elif self.stride == 2:  # TensorFlow pads an even size after its end only.
            maps = F.conv2d(F.pad(maps, (0, 1, 0, 1)), self.weight, self.bias, 2, groups=self.groups)
        else:
            maps = F.conv2d(maps, self.weight, self.bias, padding=1, groups=self.groups)
        return F.hardtanh_(maps, 0, LARGEST_ACTIVATION)


class Convolutions(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(_Convolution(1, channels := 32, 3, stride=2))
        for outputs, stride in _BLOCKS:
            self.append(_Convolution(channels, channels, 3, stride, groups=channels))
            self.append(_Convolution(channels, outputs, 1))
            channels = outputs

    def embed(self, features: Tensor) -> Tensor:
        """One clip's (time, mels) -> (patches, 1,024)."""
        patches = features.unfold(0, PATCH, PATCH_HOP).mT.contiguous()[..., None].permute(0, 3, 1, 2)
        parts = patches.split(_PATCHES_AT_ONCE.get(features.device.type, 256))
        return torch.cat([self(part).mean(dim=(2, 3)) for part in parts])


def read_class_names(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as metadata:  # A TFLite file with metadata is also a zip archive.
        return metadata.read("yamnet_label_list.txt").decode().splitlines()


def _dequantised(model: Any, index: int, kind: type, axis: int = 0) -> Tensor:
    tensor = model.Subgraphs(0).Tensors(index)
    values = model.Buffers(tensor.Buffer()).DataAsNumpy().view(kind).reshape(tensor.ShapeAsNumpy())
    scales = tensor.Quantization().ScaleAsNumpy().reshape(-1, *[1] * (values.ndim - 1))
    return torch.from_numpy(np.multiply(np.moveaxis(values, axis, 0), scales, dtype=np.float32))


def read_weights(path: Path) -> dict[str, Tensor]:
    """The convolutions as `layers`, and the `classifier`, in float32 and in PyTorch's order of axes."""
    import tflite

    model, kinds = tflite.Model.GetRootAs(path.read_bytes()), tflite.BuiltinOperator
    graph, state = model.Subgraphs(0), dict[str, Tensor]()
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        kind = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        if kind in (kinds.CONV_2D, kinds.DEPTHWISE_CONV_2D):
            name, outputs = f"layers.{len(state) // 2}", 0 if kind == kinds.CONV_2D else 3
            weight = _dequantised(model, operator.Inputs(1), np.int8, outputs)
            weight = weight.permute(0, 3, 1, 2) if kind == kinds.CONV_2D else weight
        elif kind == kinds.FULLY_CONNECTED and state:  # An earlier one is the mel matrix.
            name, weight = "classifier", _dequantised(model, operator.Inputs(1), np.int8)
        else:
            continue
        state |= {f"{name}.weight": weight, f"{name}.bias": _dequantised(model, operator.Inputs(2), np.int32)}
    return state
