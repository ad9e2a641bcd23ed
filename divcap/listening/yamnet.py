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

RATE = 16_000
# The spectrogram's frames, in samples.
WINDOW = 400
HOP = 160
_FFT = 512
_MELS = 64
# The patches that the network reads, in frames.
PATCH = 96
PATCH_HOP = 48

_FIRST_CHANNELS = 32
# The output channels and the stride of each separable convolution.
_BLOCK_CHANNELS = (64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024)
_BLOCK_STRIDES = (1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1)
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
    patch_length = (PATCH - 1) * HOP + WINDOW
    patch_step = PATCH_HOP * HOP
    later_patches = max(0, math.ceil((len(samples) - patch_length) / patch_step))
    missing = patch_length + later_patches * patch_step - len(samples)
    frames = F.pad(samples, (0, missing)).unfold(0, WINDOW, HOP) * torch.hann_window(WINDOW)
    squares = torch.view_as_real(torch.fft.rfft(frames, _FFT)).square_()
    magnitudes = (squares[..., 0] + squares[..., 1]).sqrt_()
    return (magnitudes @ _mel_matrix() + 0.001).log_()


class _Convolution(nn.Module):
    """Its weights start empty, because they are always loaded and drawing them would delay the start."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> None:
        super().__init__()
        shape = (outputs, inputs // groups, size, size)
        self.weight = nn.Parameter(torch.empty(shape, memory_format=torch.channels_last))
        self.bias = nn.Parameter(torch.empty(outputs))
        self.stride = stride
        self.groups = groups

    def forward(self, maps: Tensor) -> Tensor:
        if self.weight.shape[2] == 1:
            # A 1 × 1 convolution is a linear layer. `conv2d` would reorder its weights in every call.
            maps = F.linear(maps.permute(0, 2, 3, 1), self.weight[:, :, 0, 0], self.bias).permute(0, 3, 1, 2)
        elif self.stride == 2:  # TensorFlow pads an even size after its end only.
            maps = F.conv2d(F.pad(maps, (0, 1, 0, 1)), self.weight, self.bias, 2, groups=self.groups)
        else:
            maps = F.conv2d(maps, self.weight, self.bias, padding=1, groups=self.groups)
        return F.hardtanh_(maps, 0, LARGEST_ACTIVATION)


class Convolutions(nn.Sequential):
    def __init__(self) -> None:
        channels = _FIRST_CHANNELS
        super().__init__(_Convolution(1, channels, 3, stride=2))
        for outputs, stride in zip(_BLOCK_CHANNELS, _BLOCK_STRIDES, strict=True):
            self.append(_Convolution(channels, channels, 3, stride, groups=channels))
            self.append(_Convolution(channels, outputs, 1))
            channels = outputs

    def embed(self, features: Tensor) -> Tensor:
        """One clip's (time, mels) -> (patches, 1,024)."""
        patches = features.unfold(0, PATCH, PATCH_HOP).mT.contiguous()
        patches = patches[..., None].permute(0, 3, 1, 2)  # One channel, stored last as the weights' are.
        parts = patches.split(_PATCHES_AT_ONCE.get(features.device.type, 256))
        return torch.cat([self(part).mean(dim=(2, 3)) for part in parts])


def read_class_names(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as metadata:  # A TFLite file with metadata is also a zip archive.
        return metadata.read("yamnet_label_list.txt").decode().splitlines()


def _dequantised(model: Any, index: int, kind: type, axis: int = 0) -> Tensor:
    """One of the file's integer tensors as floats. Its output channels, which are on `axis`, come first."""
    tensor = model.Subgraphs(0).Tensors(index)
    values = model.Buffers(tensor.Buffer()).DataAsNumpy().view(kind).reshape(tensor.ShapeAsNumpy())
    scales = tensor.Quantization().ScaleAsNumpy().reshape(-1, *[1] * (values.ndim - 1))
    return torch.from_numpy(np.multiply(np.moveaxis(values, axis, 0), scales, dtype=np.float32))


def read_weights(path: Path) -> dict[str, Tensor]:
    """The convolutions as `layers`, and the `classifier`, in float32 and in PyTorch's order of axes."""
    import tflite

    model = tflite.Model.GetRootAs(path.read_bytes())
    graph = model.Subgraphs(0)
    kinds = tflite.BuiltinOperator
    state: dict[str, Tensor] = {}
    layers = 0
    for index in range(graph.OperatorsLength()):
        operator = graph.Operators(index)
        kind = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        # An operator's inputs are its activations, its weights and its bias.
        if kind == kinds.CONV_2D:
            name = f"layers.{layers}"
            weight = _dequantised(model, operator.Inputs(1), np.int8).permute(0, 3, 1, 2)
        elif kind == kinds.DEPTHWISE_CONV_2D:
            name = f"layers.{layers}"
            weight = _dequantised(model, operator.Inputs(1), np.int8, axis=3)
        elif kind == kinds.FULLY_CONNECTED and layers > 0:  # The one before any layer is the mel matrix.
            name = "classifier"
            weight = _dequantised(model, operator.Inputs(1), np.int8)
        else:
            continue
        state[f"{name}.weight"] = weight
        state[f"{name}.bias"] = _dequantised(model, operator.Inputs(2), np.int32)
        layers += 1
    return state
