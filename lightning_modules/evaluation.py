"""One pass over a split: its captions from every rank, each clip once, and their scores."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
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
    if ranks == 1:
        return items
    parts: list[Any] = [None] * ranks
    torch.distributed.all_gather_object(parts, items)
    return [item for part in parts for item in part]


def on_host(outputs: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value if key in _NOT_VALUES else float(value) for key, value in outputs.items()}


def mean_values(batches: Sequence[Outputs]) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for clips, values in batches:
        for key in [key for key in values if key not in _NOT_VALUES]:
            sums[key] += len(clips) * values[key]
    return {key: total / sum(len(clips) for clips, _ in batches) for key, total in sums.items()}


def training_captions(data: CaptionDataModule, model: CaptionModel, *, is_training: bool) -> list[str] | None:
    """What `novel_share` compares with, or None if `data` does not hold the model's training set.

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
        pairs = (
            zip(ids, outputs["captions"], strict=True) for ids, outputs in batches if "captions" in outputs
        )
        captions = sorted(pair for batch in pairs for pair in batch)
        return cls(mean_values(batches), [(clips[index], each) for index, each in captions], metrics)

    @cached_property
    def scores(self) -> dict[str, float]:
        """Of all the clips as one corpus, and of each of several data sets as `NAME/KEY`."""
        scores = _scores(self.captioned, self.metrics, self.training_captions) if self.captioned else {}
        for name in filter(None, dict.fromkeys(clip.data_set for clip, _ in self.captioned)):
            ours = [pair for pair in self.captioned if pair[0].data_set == name]
            of_data_set = _scores(ours, self.metrics, self.training_captions)
            scores |= {f"{name}/{key}": value for key, value in of_data_set.items()}
        return scores
