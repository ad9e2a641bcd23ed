"""Collects a split's captions from every rank, each clip once."""

from typing import Any, TypeVar

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from datamodules.batches import Batch
from datamodules.clips import Clip, Split

Item = TypeVar("Item")
Captioned = list[tuple[Clip, list[str]]]


def gather(trainer: Trainer, items: list[Item]) -> list[Item]:
    if trainer.world_size == 1:
        return items
    parts: list[Any] = [None] * trainer.world_size
    torch.distributed.all_gather_object(parts, items)
    return [item for part in parts for item in part]


class CaptionCallback(Callback):
    def __init__(self) -> None:
        self._captions: list[tuple[int, list[str]]] = []

    def on_captions(self, trainer: Trainer, module: Any, split: Split, captioned: Captioned) -> None:
        """Called on every rank, with the clips in the split's order."""
        raise NotImplementedError

    def _keep(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if "captions" in outputs and not batch.filler:
            self._captions += zip(batch.clip_ids.tolist(), outputs["captions"], strict=True)

    on_validation_batch_end = on_test_batch_end = on_predict_batch_end = _keep

    def _finish(self, trainer: Trainer, module: LightningModule, split: Split) -> None:
        captions, self._captions = sorted(gather(trainer, self._captions)), []
        if captions:
            clips = trainer.datamodule.clips(split)  # type: ignore[attr-defined]
            self.on_captions(trainer, module, split, [(clips[index], each) for index, each in captions])

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._finish(trainer, pl_module, "validation")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._finish(trainer, pl_module, "test")

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._finish(trainer, pl_module, "test")
