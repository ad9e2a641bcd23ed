"""The last and the best checkpoint, and stopping on a signal."""

import io
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import CheckpointIO

from callbacks.signals import deferring, handling
from divcap.errors import DivcapError, Stopped
from divcap.files.atomic import write_bytes
from divcap.models.weights import read_checkpoint
from lightning_modules.averaging import averaged_weights


class SafeCheckpointIO(CheckpointIO):
    """Writes each checkpoint atomically. Reads only local files, never URLs, and loads only tensors and plain
    values from them."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        content = io.BytesIO()
        torch.save(checkpoint, content)
        write_bytes(Path(path), content.getbuffer())

    def load_checkpoint(
        self, path: Any, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        path = Path(path)
        try:
            return read_checkpoint(path)
        except DivcapError as error:
            if path.name != "last.ckpt" or not path.is_file():
                raise
            remedy = "delete it to train this stage from its start"
            if path.with_name("best.ckpt").is_file():
                remedy = f"replace it by a copy of best.ckpt to continue from there, or {remedy}"
            raise DivcapError(f"{error}. To go on, {remedy}") from error

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)


class Checkpoints(Callback):
    """Keeps `checkpoints/last.ckpt` and `best.ckpt`. It validates the final weights if the Trainer has not,
    so that they can be the best. SIGTERM and Ctrl-C save a checkpoint, and then stop the run.

    Args:
        every_seconds: Save this often, besides at every epoch and at the end.
        monitor: The validation value that picks the best checkpoint.
        mode: Whether its highest or its lowest value is the best.
        export: Which of the two becomes the stage's `model/`. With nothing to validate on, the last does.
        keep_epochs: Also export the model after these epochs, to `epochs/N/`.
        keep_collapsed: Hand over the model even if its training collapsed, as an ablation may on purpose.
    """

    changes_training = False

    def __init__(
        self,
        every_seconds: float = 120.0,
        monitor: str = "val/cider_d",
        mode: Literal["max", "min"] = "max",
        export: Literal["best", "last"] = "last",
        keep_epochs: list[int] | None = None,
        keep_collapsed: bool = False,
    ) -> None:
        self.every_seconds = every_seconds
        self.monitor = monitor
        self.mode = mode
        self.export = export
        self.keep_epochs = keep_epochs or []
        self.keep_collapsed = keep_collapsed
        self.best: float | None = None
        self._saved_at = time.monotonic()
        self._validated_batch = -1
        self._handlers = ExitStack()
        self._interrupted = False
        self._terminations: list[int] = []

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["best"]

    @staticmethod
    def path(trainer: Trainer, which: str) -> Path:
        return Path(trainer.default_root_dir, "checkpoints", f"{which}.ckpt")

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        trainer.strategy.checkpoint_io = SafeCheckpointIO()
        # Lightning's SIGTERM handler exits with status 0, and talks to the other ranks mid-step, which hangs.
        trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Caching the validation frames can take long, so it is done before signals are made to wait.
        trainer.fit_loop.epoch_loop.val_loop.setup_data()
        self._interrupted = False
        self._terminations = self._handlers.enter_context(deferring(signal.SIGTERM))
        self._handlers.enter_context(handling(signal.SIGINT, self._interrupt))

    def _interrupt(self, number: int, frame: object) -> None:
        if self._interrupted:  # A second Ctrl-C does not wait for the checkpoint.
            raise KeyboardInterrupt
        self._interrupted = True

    def _save_last(self, trainer: Trainer, module: Any, due: bool) -> None:
        """Save if a save is due or a signal has come, and stop if it was a signal. One rank's reason counts
        for all of them, so that they save and stop at the same batch."""
        # Each reason becomes 0 or 1, so that a sum over the ranks counts the ranks that have it.
        reasons = [due, self._interrupted, bool(self._terminations)]
        votes = torch.tensor(reasons, dtype=torch.float32)
        if trainer.world_size > 1:
            votes = module.sum_over_ranks(votes.to(module.device))
        due_on_any_rank, interrupted, terminated = (votes > 0).tolist()
        if due_on_any_rank or interrupted or terminated:
            trainer.save_checkpoint(self.path(trainer, "last"), weights_only=False)
            self._saved_at = time.monotonic()
        if interrupted or terminated:
            self._terminations.clear()
            raise Stopped(
                f"{trainer.default_root_dir}: stopped and saved at batch {module.batches_done:,}. "
                "Run the same command to continue",
                signal.SIGTERM if terminated else signal.SIGINT,
            )

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        # A checkpoint holds no gradients, so none is saved while they are being accumulated.
        if pl_module.batches_done % pl_module.accumulation != 0:
            return
        # Accumulation can run across the end of an epoch, so an epoch's first chance to save may be any of
        # its first `accumulation` batches.
        is_new_epoch = batch_idx < pl_module.accumulation and pl_module.batches_done > 0
        is_overdue = time.monotonic() - self._saved_at >= self.every_seconds
        self._save_last(trainer, pl_module, due=is_new_epoch or is_overdue)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        if self.monitor not in trainer.callback_metrics:
            known = ", ".join(key for key in trainer.callback_metrics if key.startswith("val/"))
            raise DivcapError(f"checkpoints.monitor is {self.monitor!r}, and this stage logs {known}")
        self._validated_batch = pl_module.batches_done
        score = float(trainer.callback_metrics[self.monitor])
        if self._is_best(score):
            self.best = score
            trainer.save_checkpoint(self.path(trainer, "best"), weights_only=False)

    def _is_best(self, score: float) -> bool:
        """A tie goes to the later epoch. Otherwise a score that never moves would keep the first epoch."""
        if self.best is None:
            return True
        return score >= self.best if self.mode == "max" else score <= self.best

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        epoch = trainer.current_epoch + 1
        if epoch in self.keep_epochs and trainer.is_global_zero:
            with averaged_weights(trainer, pl_module):
                pl_module.export(Path(trainer.default_root_dir, "epochs", str(epoch)))

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.enable_validation and self._validated_batch != pl_module.batches_done:
            trainer.validating = True
            trainer.fit_loop.epoch_loop.val_loop.run()
            trainer.training = True
        self._save_last(trainer, pl_module, due=True)
        self._handlers.close()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._handlers.close()
