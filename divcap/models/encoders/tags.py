"""Tags predicted from a clip's sound, as a cheap stand-in for an audio encoder."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from divcap.errors import DivcapError, name_some
from divcap.models.interfaces import Encoder, TrainingData, padding_mask
from divcap.registry import register_encoder

_RANKS = 8
"""Tags past this rank share the last rank's embedding."""


@register_encoder("tags")
class TagEncoder(Encoder):
    """One frame per tag: its embedding plus that of its rank. Tags never seen in training share id 0."""

    input_kind = "tags"

    def __init__(self, *, tags: Sequence[str], width: int = 128) -> None:
        super().__init__()
        self.width = width
        self.ids = {tag: index for index, tag in enumerate(tags, start=1)}
        self.embedding = nn.Embedding(len(tags) + 1, width, padding_idx=0)
        self.ranks = nn.Parameter(torch.zeros(_RANKS, width))
        with torch.no_grad():
            self.embedding.weight.mul_(0.1)

    @classmethod
    def initial(cls, data: TrainingData, **options: Any) -> tuple[dict[str, Any], None]:
        known_tags = set[str]().union(*data.training_sources())
        return {**options, "tags": sorted(known_tags)}, None

    def check(self, tags: Sequence[str]) -> None:
        if not any(tag in self.ids for tag in tags):
            raise DivcapError(
                f"this model knows none of the tags given; it knows {name_some(list(self.ids))}"
            )

    def prepare(self, source: Sequence[str]) -> Tensor:
        return torch.tensor([self.ids.get(tag, 0) for tag in source])

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        ranks = torch.arange(inputs.shape[1], device=inputs.device).clamp(max=_RANKS - 1)
        return self.embedding(inputs) + self.ranks[ranks], padding_mask(lengths, inputs.shape[1])
