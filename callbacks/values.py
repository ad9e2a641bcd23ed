"""Logs what the steps return, against an axis that counts batches."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from callbacks.gathering import gather
from datamodules.batches import Batch
from divcap.messages import tell

_SHOWN = (
    *("loss", "accuracy", "accuracy/naturalness", "reward/total/sample"),
    *("val/loss", "val/accuracy", "val/cider_d", "val/cider_d_mean", "val/mbleu_4", "val/vocab_size"),
)


def log_values(trainer: Trainer, values: Mapping[str, float]) -> None:
    """To the loggers, and to callbacks such as early stopping."""
    module: Any = trainer.lightning_module
    trainer.callback_metrics.update(
        {key: torch.tensor(value, dtype=torch.float64) for key, value in values.items()}
    )
    for logger in trainer.loggers:
        logger.log_metrics(dict(values), step=module.batches_done)
        logger.save()


class ValueLog(Callback):
    """Means over `trainer.log_every_n_steps` batches and over the ranks, and a line for each epoch."""

    def __init__(self) -> None:
        self._training: list[tuple[int, Mapping[str, Any]]] = []
        self._validation: list[tuple[int, Mapping[str, Any]]] = []

    def _flush(
        self, trainer: Trainer, batches: list[tuple[int, Mapping[str, Any]]], prefix: str = ""
    ) -> None:
        ours = [
            (clips, {key: float(value) for key, value in values.items() if key != "captions"})
            for clips, values in batches
        ]
        batches.clear()
        sums: dict[str, float] = defaultdict(float)
        everyone = gather(trainer, ours)
        for clips, values in everyone:
            for key, value in values.items():
                sums[prefix + key] += clips * value
        if sums:
            total = sum(clips for clips, _ in everyone)
            log_values(trainer, {key: value / total for key, value in sums.items()})

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Batch, batch_idx: int) -> None:
        if self._training and pl_module.batches_done % trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            self._flush(trainer, self._training)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        rate = pl_module.learning_rates[0] * pl_module.rate_factor()
        self._training.append((len(batch.clip_ids), {**outputs, "learning_rate": rate}))

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not batch.filler:
            self._validation.append((len(batch.clip_ids), outputs))

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._flush(trainer, self._validation, "val/")

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking:
            tell(f"{pl_module.stage} before training: {_summary(trainer)}")

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.callback_metrics.clear()  # An unvalidated epoch must not show an older one's scores.

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._flush(trainer, self._training)
        tell(f"{pl_module.stage} epoch {trainer.current_epoch + 1}/{trainer.max_epochs}: {_summary(trainer)}")


def _summary(trainer: Trainer) -> str:
    metrics = trainer.callback_metrics
    return "  ".join(f"{key} {float(metrics[key]):.4g}" for key in _SHOWN if key in metrics)
