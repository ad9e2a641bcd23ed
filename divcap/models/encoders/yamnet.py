"""YAMNet's convolutions as an encoder."""

from typing import Any

from torch import Tensor

from divcap.listening.yamnet import RATE, Convolutions, log_mel, read_weights
from divcap.models.interfaces import Encoder, TrainingData, pad_clips, padding_mask
from divcap.registry import register_encoder


@register_encoder("yamnet")
class Yamnet(Encoder):
    """One frame of 1,024 channels for every 0.48 s."""

    sample_rate = RATE
    width = 1024

    def __init__(self) -> None:
        super().__init__()
        self.layers = Convolutions()

    @classmethod
    def download(cls, data: TrainingData, **options: Any) -> None:
        data.pretrained_weights("yamnet")

    @classmethod
    def initial(cls, data: TrainingData, **options: Any) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """The constructor's options, and the pretrained weights that a new encoder starts from."""
        weights = read_weights(data.pretrained_weights("yamnet"))
        return options, {key: value for key, value in weights.items() if key.startswith("layers.")}

    def prepare(self, source: Tensor) -> Tensor:
        return log_mel(source)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        clips = zip(inputs, lengths.tolist(), strict=True)
        frames, counts = pad_clips([self.layers.embed(clip[:length]) for clip, length in clips])
        return frames, padding_mask(counts.to(frames.device), frames.shape[1])
