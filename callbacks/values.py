"""Logs what the steps return, and the scores of validation, against an axis that counts batches."""

from collections.abc import Mapping
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from datamodules.batches import Batch
from divcap.messages import tell
from lightning_modules.evaluation import Outputs, gather, mean_values, on_host

_SHOWN = (
    *("loss", "accuracy", "accuracy/naturalness", "reward/total/sample"),
    *("val/loss", "val/accuracy", "val/cider_d", "val/cider_d_mean", "val/mbleu_4", "val/vocab_size"),
)


def log_values(trainer: Trainer, values: Mapping[str, float]) -> None:
    module: Any = trainer.lightning_module
    for logger in trainer.loggers if values else ():
        logger.log_metrics(dict(values), step=module.batches_done)
        logger.save()


class CaptionValidation(Callback):
    """Logs the corpus metrics as `val/…`."""

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        scores = pl_module.evaluation("validation").scores
        log_values(trainer, {f"val/{key}": value for key, value in scores.items()})


class ValueLog(Callback):
    """Means over `trainer.log_every_n_steps` batches and over the ranks, and a line for each epoch."""

    def __init__(self) -> None:
        self._training: list[Outputs] = []
        self._latest: dict[str, float] = {}
        self._epoch_is_over = False

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        pl_module.to_loggers = False

    def teardown(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        pl_module.to_loggers = None

    def _flush(self, trainer: Trainer) -> None:
        ours, self._training = [(clips, on_host(values)) for clips, values in self._training], []
        means = mean_values(gather(ours, trainer.world_size))
        log_values(trainer, means)
        self._latest |= means

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Batch, batch_idx: int) -> None:
        if self._training and pl_module.batches_done % trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            self._flush(trainer)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        self._training.append((list(range(len(batch.clip_ids))), outputs))

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        evaluation = pl_module.evaluation("validation")
        log_values(trainer, {f"val/{key}": value for key, value in evaluation.values.items()})
        self._latest |= {
            f"val/{key}": value for key, value in (evaluation.values | evaluation.scores).items()
        }
        if trainer.sanity_checking:
            tell(f"{pl_module.stage} before training: {self._summary()}")
        elif self._epoch_is_over and trainer.state.fn == "fit":
            tell(f"{pl_module.stage} after training: {self._summary()}")

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._latest.clear()  # An unvalidated epoch must not show an older one's scores.
        self._epoch_is_over = False

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._flush(trainer)
        self._epoch_is_over = True
        tell(f"{pl_module.stage} epoch {trainer.current_epoch + 1}/{trainer.max_epochs}: {self._summary()}")

    def _summary(self) -> str:
        return "  ".join(f"{key} {self._latest[key]:.4g}" for key in _SHOWN if key in self._latest)
