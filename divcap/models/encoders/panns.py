"""The PANNs CNN10 and CNN14 encoders, with the official checkpoints' parameter names."""

from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.audio.frontend import FRONT_ENDS, MELS, WINDOW, LogMel, spec_augment
from divcap.errors import DivcapError
from divcap.kernels import winograd
from divcap.models.interfaces import Encoder, TrainingData, padding_mask
from divcap.models.weights import read_checkpoint
from divcap.registry import register_encoder

_UNUSED_PARTS = ("fc1.", "fc_audioset.", "spectrogram_extractor.", "logmel_extractor.")


class _ConvBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, kernel_size=3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.bn2 = nn.BatchNorm2d(outputs)
        self._fast_block: winograd.WinogradBlock | None = None
        self._fast_block_weights: list[Tensor] = []

    def forward(self, maps: Tensor, lengths: Tensor | None, pool: int) -> Tensor:
        """`lengths` is None if no clip is padded."""
        if not self.training and pool == 2 and winograd.pays_off(maps, self.conv2.out_channels):
            heights = [maps.shape[2]] * len(maps) if lengths is None else lengths.tolist()
            return self._winograd()(maps, heights)
        for conv, norm in ((self.conv1, self.bn1), (self.conv2, self.bn2)):
            if lengths is not None:  # Past its end a clip must see zeros, as it does when alone.
                is_sound = ~padding_mask(lengths, maps.shape[2])
                maps = maps * is_sound[:, None, :, None]  # Unlike masked_fill, it keeps the channels last.
            if self.training:
                maps = norm(conv(maps))
            else:
                weight, bias = _folded(conv, norm)
                maps = F.conv2d(maps, weight, bias, padding=1)
            maps = maps.relu_()
        return F.avg_pool2d(maps, pool) if pool > 1 else maps

    def _winograd(self) -> winograd.WinogradBlock:
        """This block as a faster Winograd convolution. It is cached until the weights change."""
        state = list(self.state_dict().values())
        if self._fast_block is None or not all(map(torch.equal, state, self._fast_block_weights)):
            first_weight, first_bias = _folded(self.conv1, self.bn1)
            second_weight, second_bias = _folded(self.conv2, self.bn2)
            self._fast_block = winograd.WinogradBlock(
                [first_weight, second_weight], [first_bias, second_bias]
            )
            self._fast_block_weights = [each.clone() for each in state]
        return self._fast_block


def _folded(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The weight and bias of one convolution that equals `conv` followed by `norm` in eval mode."""
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return conv.weight * scale.view(-1, 1, 1, 1), norm.bias - scale * norm.running_mean


@register_encoder("cnn10")
class Cnn10(Encoder):
    """`width` is the first block's channels: 64 in the official network."""

    checkpoint_name: ClassVar[str] = "cnn10"
    blocks: ClassVar[int] = 4
    pooled_blocks: ClassVar[int] = 4

    def __init__(
        self, *, width: int = 64, front_end: str = "paper", dropout: float = 0.2, spec_augment: bool = True
    ) -> None:
        super().__init__()
        if front_end not in FRONT_ENDS:
            raise DivcapError(f"front_end is {front_end!r}; choose {' or '.join(FRONT_ENDS)}")
        if not 0 <= dropout <= 1:
            raise DivcapError(f"the encoder's dropout is {dropout}, and must be from 0 to 1")
        self.sample_rate, hop = FRONT_ENDS[front_end]
        self.log_mel = LogMel(self.sample_rate, hop).forward  # Not a submodule: it stays on the CPU.
        self.shortest = max(WINDOW, hop * 2**self.pooled_blocks)
        self.dropout = dropout
        self.spec_augment = spec_augment
        self.bn0 = nn.BatchNorm2d(MELS)
        channels = [1] + [width * 2**block for block in range(self.blocks)]
        for block in range(self.blocks):
            self.add_module(f"conv_block{block + 1}", _ConvBlock(channels[block], channels[block + 1]))
        self.width = channels[-1]
        self.to(memory_format=torch.channels_last)

    @classmethod
    def download(cls, data: TrainingData, **options: Any) -> None:
        if options.get("weights", "panns") == "panns":
            data.pretrained_weights(cls.checkpoint_name)

    @classmethod
    def initial(cls, data: TrainingData, **options: Any) -> tuple[dict[str, Any], dict[str, Tensor] | None]:
        """`weights` is `panns` (the official checkpoint), a path to one like it, or `random`."""
        weights = options.pop("weights", "panns")
        if weights == "random":
            return options, None
        path = data.pretrained_weights(cls.checkpoint_name) if weights == "panns" else Path(str(weights))
        # PANNs' training script also stores its sampler's state, as NumPy arrays.
        state = read_checkpoint(path, skip_numpy=True).get("model")
        if not isinstance(state, dict):
            raise DivcapError(f"{path}: not a PANNs checkpoint: it has no 'model' entry")
        return options, {key: value for key, value in state.items() if not str(key).startswith(_UNUSED_PARTS)}

    def prepare(self, source: Tensor) -> Tensor:
        return self.log_mel(F.pad(source, (0, max(0, self.shortest - len(source)))))

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        # The first batch norm takes each mel band as a channel.
        features = self.bn0(inputs.transpose(1, 2)[..., None]).squeeze(-1).transpose(1, 2)
        if self.training and self.spec_augment:
            features = spec_augment(features, lengths)
        maps = features.contiguous()[..., None].permute(0, 3, 1, 2)  # Channels last.
        is_padded = bool((lengths != inputs.shape[1]).any())
        for block in range(self.blocks):
            pool = 2 if block < self.pooled_blocks else 1
            convolutions = self.get_submodule(f"conv_block{block + 1}")
            maps = convolutions(maps, lengths if is_padded else None, pool)
            maps = F.dropout(maps, self.dropout, self.training)
            lengths = lengths // pool
        return maps.mean(dim=3).transpose(1, 2), padding_mask(lengths, maps.shape[2])


@register_encoder("cnn14")
class Cnn14(Cnn10):
    checkpoint_name = "cnn14"
    blocks = 6
    pooled_blocks = 5
