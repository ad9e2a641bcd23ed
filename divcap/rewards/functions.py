"""A plain function of the captions' text, as a reward."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from divcap.errors import DivcapError
from divcap.rewards.interfaces import EncodedBatch, Reward, RewardContext


class FunctionReward(Reward):
    """Calls `function(captions, references, **options)` with a batch's captions in one list, and for each
    the references of its clip."""

    def __init__(
        self, context: RewardContext, name: str, function: Callable[..., Any], options: dict[str, Any]
    ) -> None:
        super().__init__(context)
        try:
            inspect.signature(function).bind([], [], **options)
        except TypeError as error:
            raise DivcapError(
                f"the reward {name!r} gets captions, references and its options: {error}"
            ) from error
        self.name, self.function, self.options = name, function, options
        self.decode = context.model.vocabulary.decode
        self.references = np.split(context.references, np.bincount(context.reference_clips).cumsum()[:-1])

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        texts = list(map(self.decode, captions.flatten(0, 1).tolist()))
        by_clip = [list(map(self.decode, self.references[clip].tolist())) for clip in batch.clip_ids.tolist()]
        references = [each for each in by_clip for _ in range(captions.shape[1])]
        found = self.function(texts, references, **self.options)
        try:
            return torch.as_tensor(found, dtype=torch.float32).reshape(captions.shape[:2]).to(captions.device)
        except (TypeError, ValueError, RuntimeError) as error:
            raise DivcapError(
                f"the reward {self.name!r} must give a list of {len(texts)} numbers, one for each caption, "
                f"and gave {found!r:.80}"
            ) from error
