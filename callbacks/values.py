"""Logs what the steps return, and the scores of validation, against an axis that counts batches."""

from collections.abc import Mapping
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from datamodules.batches import Batch
from divcap.messages import tell
from lightning_modules.evaluation import Outputs, gather, mean_values, on_host

_SHOWN_FROM_VALIDATION = (
    "val/loss",
    "val/accuracy",
    "val/cider_d",
    "val/cider_d_mean",
    "val/coverage",
    "val/mbleu_4",
    "val/vocab_size",
)


def log_values(trainer: Trainer, values: Mapping[str, float]) -> None:
    if not values:
        return
    module: Any = trainer.lightning_module
    for logger in trainer.loggers:
        logger.log_metrics(dict(values), step=module.batches_done)
        logger.save()


def epoch_label(trainer: Trainer) -> str:
    """Such as `gan epoch 2/4`. A sweep relays the lines that start like this."""
    module: Any = trainer.lightning_module
    epoch = trainer.current_epoch + 1
    if trainer.max_epochs is None or trainer.max_epochs < 0:
        return f"{module.stage} epoch {epoch}"
    # When the final weights are validated, the count has already moved past the last epoch.
    return f"{module.stage} epoch {min(epoch, trainer.max_epochs)}/{trainer.max_epochs}"


class CaptionValidation(Callback):
    """Logs the corpus metrics as `val/…`."""

    changes_training = False

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        log_values(trainer, _as_validation(pl_module.evaluation("validation").scores))


class ValueLog(Callback):
    """Logs means over `trainer.log_every_n_steps` batches and over the ranks, and prints a line for each
    epoch. The line has the latest of those means, the epoch's validation, and an example caption."""

    changes_training = False

    def __init__(self) -> None:
        self._unlogged: list[Outputs] = []
        self._latest: dict[str, float] = {}
        self._validation_example: str | None = None
        self._epoch_is_over = False

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        # The module would send single batches' values to the loggers. This callback sends means instead.
        pl_module.to_loggers = False

    def teardown(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        pl_module.to_loggers = None  # Lightning's default, for a later Trainer without this callback.

    def _log_means(self, trainer: Trainer) -> None:
        ours = [(clips, on_host(values)) for clips, values in self._unlogged]
        self._unlogged = []
        means = mean_values(gather(ours, trainer.world_size))
        log_values(trainer, means)
        self._latest |= means

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Batch, batch_idx: int) -> None:
        if self._unlogged and pl_module.batches_done % trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            self._log_means(trainer)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        self._unlogged.append((batch.clip_ids.tolist(), outputs))

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        evaluation = pl_module.evaluation("validation")
        log_values(trainer, _as_validation(evaluation.values))
        self._latest |= _as_validation(evaluation.values | evaluation.scores)
        if evaluation.captioned:
            _, captions = evaluation.captioned[0]
            self._validation_example = captions[0]
        if trainer.sanity_checking:
            tell(f"{pl_module.stage} before training: {self._summary(pl_module)}")
        elif self._epoch_is_over and trainer.state.fn == "fit":
            tell(f"{pl_module.stage} after training: {self._summary(pl_module)}")

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # An epoch that is not validated must not show an older one's scores.
        self._latest.clear()
        self._validation_example = None
        self._epoch_is_over = False

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._log_means(trainer)
        self._epoch_is_over = True
        tell(f"{epoch_label(trainer)}: {self._summary(pl_module)}")

    def _summary(self, module: Any) -> str:
        parts = [f"{name} {value:.4g}" for name, value in _shown_values(self._latest).items()]
        example = self._validation_example
        if example is None:
            example = getattr(module, "example_caption", None)
        if example is not None:
            parts.append(f'"{example}"')
        return "  ".join(parts)


def _as_validation(values: Mapping[str, float]) -> dict[str, float]:
    return {f"val/{key}": value for key, value in values.items()}


def _shown_values(values: Mapping[str, float]) -> dict[str, float]:
    """What an epoch's line shows. The adversarial stage's loss says nothing of its progress, so that stage
    shows the sampled captions' rewards and their entropy instead."""
    shown = {}
    for key, value in values.items():
        if key.startswith("reward/") and key.endswith("/sample"):
            shown[key.removesuffix("/sample")] = value
    accuracies = [key for key in values if key.partition("/")[0] == "accuracy"]
    is_adversarial = "entropy" in values
    progress = "entropy" if is_adversarial else "loss"
    for key in (progress, *accuracies, *_SHOWN_FROM_VALIDATION):
        if key in values:
            shown[key] = values[key]
    return shown
