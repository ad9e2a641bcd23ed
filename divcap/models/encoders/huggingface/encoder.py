"""Hugging Face audio encoders: AST, CLAP, Whisper and wav2vec2."""

import math
from collections.abc import Mapping
from itertools import islice
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.errors import DivcapError
from divcap.models.encoders.huggingface.families import find_family
from divcap.models.encoders.huggingface.loading import read_pretrained
from divcap.models.interfaces import Encoder, TrainingData, pad_clips, padding_mask
from divcap.registry import register_encoder


def _windows(clip: Tensor, longest: int) -> tuple[Tensor, ...]:
    """The fewest equal parts that fit, so that none is a sliver."""
    return clip.tensor_split(max(1, math.ceil(len(clip) / longest)))


def _check_pool(pool: object) -> None:
    if type(pool) is not int or pool < 1:
        raise DivcapError(f"the encoder's pool is {pool!r}, and must be a whole number of frames, 1 or more")


@register_encoder("huggingface")
class HuggingFaceEncoder(Encoder):
    """Encodes a clip one window at a time, joins the frames, and averages every `pool` of them.

    `model` only records which hub model the weights began as. It is None for a local folder.
    """

    def __init__(
        self,
        *,
        config: Mapping[str, Any],
        preprocessor: Mapping[str, Any],
        model: str | None = None,
        pool: int = 1,
    ) -> None:
        super().__init__()
        _check_pool(pool)
        self.family = find_family(config.get("model_type"))(config, preprocessor)
        self.network = self.family.network
        self.width = self.family.width
        self.sample_rate = self.family.sample_rate
        self.pool = pool
        self.train()

    @classmethod
    def initial(cls, data: TrainingData, **options: Any) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """`model` is a name on the Hugging Face hub, or a folder that `save_pretrained` wrote."""
        unknown_options = options.keys() - {"model", "pool"}
        if unknown_options or not options.get("model"):
            raise DivcapError(
                "the encoder 'huggingface' takes `model` and, if you like, `pool`, "
                f"as in {{name: huggingface, model: openai/whisper-tiny}}; it was given {options}"
            )
        _check_pool(options.get("pool", 1))
        found, weights = read_pretrained(str(options["model"]))
        return {**options, **found}, {f"network.{key}": value for key, value in weights.items()}

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):  # Statistics from a few windows would tie clips together.
                module.eval()
        return self

    def prepare(self, source: Tensor) -> Tensor:
        samples = F.pad(source, (0, max(0, self.family.shortest - len(source))))
        return torch.cat([self.family.prepare(window) for window in _windows(samples, self.family.window)])

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        windows: list[Tensor] = []
        window_counts = []
        for clip, length in zip(inputs, lengths.tolist(), strict=True):
            own_windows = _windows(clip[:length], self.family.steps)
            windows += own_windows
            window_counts.append(len(own_windows))

        encoded = iter(self.family.encode(windows))
        clips = []
        for count in window_counts:
            joined = torch.cat(list(islice(encoded, count)))
            clips.append(F.avg_pool1d(joined.T, self.pool, ceil_mode=True).T)
        frames, frame_counts = pad_clips(clips)
        return frames, padding_mask(frame_counts.to(frames.device), frames.shape[1])
