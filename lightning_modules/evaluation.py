"""One pass over a split: its captions from every rank, each clip once, and their scores."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import torch

from datamodules.base import CaptionDataModule
from datamodules.clips import Clip
from divcap.errors import DivcapError
from divcap.metrics import score_captions
from divcap.metrics.plugins import score_plugins
from divcap.models.caption_model import CaptionModel

Item = TypeVar("Item")
Captioned = list[tuple[Clip, list[str]]]
Outputs = tuple[list[int], Mapping[str, Any]]
"""A batch's clips, and what its step returned."""
_NOT_VALUES = ("captions", "file_names")


def gather(items: list[Item], ranks: int) -> list[Item]:
    """Every rank's items, in the order of the ranks. Every rank must call this."""
    if ranks == 1:
        return items
    parts: list[Any] = [None] * ranks
    torch.distributed.all_gather_object(parts, items)
    return list(chain.from_iterable(parts))


def on_host(outputs: Mapping[str, Any]) -> dict[str, Any]:
    """A step's outputs, with its scalar tensors as floats."""
    return {key: value if key in _NOT_VALUES else float(value) for key, value in outputs.items()}


def mean_values(batches: Sequence[Outputs]) -> dict[str, float]:
    """The mean of each value over the batches, with each batch weighted by its number of clips."""
    sums: dict[str, float] = defaultdict(float)
    clip_count = 0
    for clips, values in batches:
        clip_count += len(clips)
        for key, value in values.items():
            if key not in _NOT_VALUES:
                sums[key] += len(clips) * value
    return {key: total / clip_count for key, total in sums.items()}


def training_captions(data: CaptionDataModule, model: CaptionModel, *, is_training: bool) -> list[str] | None:
    """The training captions, for the metric `novel_share`. None if `data` lacks the model's training set.

    A test may use other data than the model learned from, or run where only the test split is present.
    """
    facts = model.training_facts
    if not is_training and facts.get("data") != data.label:
        return None
    try:
        clips = data.clips("train")
    except DivcapError:
        return None
    if not is_training and facts.get("training clips") != sum(not clip.is_copy for clip in clips):
        return None
    return [caption for clip in clips for caption in clip.captions]


def _scores(
    captioned: Captioned, metrics: Sequence[str], trained_on: Sequence[str] | None
) -> dict[str, float]:
    predictions = [captions for _, captions in captioned]
    references = [clip.captions for clip, _ in captioned]
    scores = score_captions(predictions, references, training_captions=trained_on)
    return scores | score_plugins(metrics, predictions, references, taken=scores)


@dataclass
class Evaluation:
    values: dict[str, float]
    """The means of what the steps returned, such as `loss`."""
    captioned: Captioned
    """In the split's order. Empty for a stage that does not caption."""
    metrics: Sequence[str] = ()
    training_captions: Sequence[str] | None = None

    @classmethod
    def of(cls, batches: Sequence[Outputs], clips: Sequence[Clip], metrics: Sequence[str]) -> "Evaluation":
        numbered: list[tuple[int, list[str]]] = []
        for clip_ids, outputs in batches:
            if "captions" in outputs:
                numbered.extend(zip(clip_ids, outputs["captions"], strict=True))
        captioned = [(clips[clip_id], captions) for clip_id, captions in sorted(numbered)]
        return cls(mean_values(batches), captioned, metrics)

    @cached_property
    def scores(self) -> dict[str, float]:
        """The scores of all the clips as one corpus. If several data sets are mixed, each also has its own
        scores, under keys of the form `NAME/KEY`."""
        if not self.captioned:
            return {}
        scores = _scores(self.captioned, self.metrics, self.training_captions)
        by_data_set: dict[str, Captioned] = defaultdict(list)
        for clip, captions in self.captioned:
            if clip.data_set:
                by_data_set[clip.data_set].append((clip, captions))
        for name, captioned in by_data_set.items():
            of_data_set = _scores(captioned, self.metrics, self.training_captions)
            scores |= {f"{name}/{key}": value for key, value in of_data_set.items()}
        return scores
