"""Makes Lightning's weight-averaging callbacks work with a module that builds its networks in `setup`,
optimizes manually, and has frozen parts."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import StochasticWeightAveraging, WeightAveraging
from torch import nn

from divcap.errors import DivcapError


def _callbacks(trainer: Trainer) -> list[Callback]:
    return trainer.callbacks  # type: ignore[attr-defined]


def check_averaging(trainer: Trainer) -> None:
    """Refuse what `prepare_averaging` could not honour."""
    callbacks = _callbacks(trainer)
    averaging = [each for each in callbacks if isinstance(each, WeightAveraging | StochasticWeightAveraging)]
    if len(averaging) > 1:
        names = " and ".join(type(each).__name__ for each in averaging)
        raise DivcapError(f"trainer.callbacks has {names}, and only one callback can average the weights")
    for callback in averaging:
        if type(callback) is StochasticWeightAveraging:
            _first_averaged_epoch(callback, trainer.max_epochs)
        elif isinstance(callback, StochasticWeightAveraging):
            raise DivcapError(
                f"trainer.callbacks: {type(callback).__name__} changes StochasticWeightAveraging, whose own "
                "code cannot train this module. Derive it from Lightning's WeightAveraging instead"
            )


def prepare_averaging(trainer: Trainer, module: LightningModule) -> None:
    """Call this once the module's networks exist. An averaging callback copies the module in its `setup`,
    which Lightning runs before the networks are built, so that `setup` is run again here."""
    callbacks = _callbacks(trainer)
    prepared: list[Callback] = []
    for callback in callbacks:
        if isinstance(callback, ExactCopies):  # An earlier fit added this one, and a new one is added below.
            continue
        if isinstance(callback, StochasticWeightAveraging):
            callback = EpochAveraging(callback, trainer.max_epochs)
        prepared.append(callback)
        if isinstance(callback, WeightAveraging):
            callback.setup(trainer, module, "fit")
            prepared.append(ExactCopies(callback))
    callbacks[:] = prepared


@contextmanager
def averaged_weights(trainer: Trainer, module: LightningModule) -> Iterator[None]:
    """Swap the averaged weights into the module for a while. With no averaging callback it does nothing."""
    callbacks = _callbacks(trainer)
    averaging = next((each for each in callbacks if isinstance(each, WeightAveraging)), None)
    if averaging is None:
        yield
        return
    averaging._swap_models(module)
    try:
        yield
    finally:
        averaging._swap_models(module)


def _first_averaged_epoch(callback: StochasticWeightAveraging, max_epochs: int | None) -> int:
    """The result counts from 0, as `trainer.current_epoch` does. Lightning's `swa_epoch_start` counts from 1
    if it is an int, and is a share of `max_epochs` if it is a float."""
    start = callback._swa_epoch_start
    if max_epochs is None or max_epochs < 0:
        if isinstance(start, float):
            raise DivcapError(
                f"StochasticWeightAveraging starts after {start:.0%} of trainer.max_epochs, which is not "
                "set. Set it, or give swa_epoch_start as a whole number"
            )
        return start - 1
    if isinstance(start, float):
        return max(int(start * max_epochs) - 1, 0)
    trains = max_epochs > 0
    if trains and start > max_epochs:
        raise DivcapError(
            f"StochasticWeightAveraging starts at epoch {start}, and trainer.max_epochs is {max_epochs}"
        )
    return start - 1


class EpochAveraging(WeightAveraging):
    """Stochastic weight averaging, with the options that were given to Lightning's callback of that name.

    That callback takes one optimizer only, and leaves its schedule to automatic optimization. It also resets
    every batch norm, frozen or not, and trains an extra epoch to refill them. This one averages the weights
    and the trained batch norms' statistics at the end of each epoch from `swa_epoch_start` on.
    """

    def __init__(self, given: StochasticWeightAveraging, max_epochs: int | None) -> None:
        super().__init__(device=given._device, avg_fn=given._avg_fn)
        self._rates = given._swa_lrs
        self._annealing_epochs = given._annealing_epochs
        self._annealing_strategy = given._annealing_strategy
        self._first_epoch = _first_averaged_epoch(given, max_epochs)

    def should_update(self, step_idx: int | None = None, epoch_idx: int | None = None) -> bool:
        """Never: `on_train_batch_end` makes the update itself, on an epoch's last batch. The base class would
        make it at the epoch's end, when that epoch has already been validated without it."""
        return False

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        """Move the first optimizer's rates from the stage's schedule to `swa_lrs`."""
        groups = trainer.optimizers[0].param_groups
        rates = self._rates if isinstance(self._rates, list) else [self._rates] * len(groups)
        if len(rates) != len(groups):
            raise DivcapError(
                f"StochasticWeightAveraging has {len(rates)} swa_lrs for {len(groups)} groups of weights"
            )
        if trainer.current_epoch < self._first_epoch:
            return
        epochs_done = trainer.current_epoch - self._first_epoch + batch_idx / trainer.num_training_batches
        progress = 1.0 if epochs_done >= self._annealing_epochs else epochs_done / self._annealing_epochs
        if self._annealing_strategy == "cos":
            progress = (1 - math.cos(math.pi * progress)) / 2
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = (1 - progress) * group.get("scheduled_lr", group["lr"]) + progress * rate

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        ends_epoch = batch_idx + 1 == trainer.num_training_batches
        if ends_epoch and trainer.current_epoch >= self._first_epoch:
            assert self._average_model is not None
            self._average_model.update_parameters(pl_module)


class ExactCopies(Callback):
    """Runs after an averaging callback, and copies into its average whatever must not be averaged.

    Until the callback's first update, all the weights are copied. Otherwise its average would still hold the
    untrained weights, and those would be validated and exported. After that, only the frozen weights and
    constant buffers are copied, because rounding makes the running average of a constant drift.
    """

    def __init__(self, averaging: WeightAveraging) -> None:
        self._averaging = averaging

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._copy(pl_module)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._copy(pl_module)

    @torch.no_grad()
    def _copy(self, module: LightningModule) -> None:
        average = self._averaging._average_model
        assert average is not None
        has_begun = bool(average.n_averaged)
        for layer, averaged_layer in zip(module.modules(), average.module.modules(), strict=True):
            for name, parameter in layer.named_parameters(recurse=False):
                if not has_begun or not parameter.requires_grad:
                    averaged_layer.get_parameter(name).copy_(parameter)
            for name, buffer in layer.named_buffers(recurse=False):
                if not has_begun or not _is_running_statistic(layer, buffer):
                    averaged_layer.get_buffer(name).copy_(buffer)


def _is_running_statistic(layer: nn.Module, buffer: torch.Tensor) -> bool:
    return layer.training and getattr(layer, "track_running_stats", False) and buffer.is_floating_point()
