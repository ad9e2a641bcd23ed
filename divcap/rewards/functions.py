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
        self.name = name
        self.function = function
        self.options = options
        self._vocabulary = context.model.vocabulary
        clip_ends = np.bincount(context.reference_clips).cumsum()
        self._references_by_clip = np.split(context.references, clip_ends[:-1])

    def _texts(self, captions: Tensor | np.ndarray) -> list[str]:
        return [self._vocabulary.decode(caption) for caption in captions.tolist()]

    def forward(self, batch: EncodedBatch, captions: Tensor) -> Tensor:
        texts = self._texts(captions.flatten(0, 1))
        draws = captions.shape[1]
        references = []
        for clip in batch.clip_ids.tolist():
            references += [self._texts(self._references_by_clip[clip])] * draws
        found = self.function(texts, references, **self.options)
        try:
            return torch.as_tensor(found, dtype=torch.float32).reshape(captions.shape[:2]).to(captions.device)
        except (TypeError, ValueError, RuntimeError) as error:
            raise DivcapError(
                f"the reward {self.name!r} must give a list of {len(texts)} numbers, one for each caption, "
                f"and gave {found!r:.80}"
            ) from error
