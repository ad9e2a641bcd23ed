"""Callbacks and modules that tests name in configs."""

import os
import signal
from pathlib import Path

import torch
from lightning.pytorch import Callback

from datamodules.inputs import FrameCache
from divcap.models.weights import weights_digest
from lightning_modules.gan import GANCaptionModule


class SignalAt(Callback):
    """Signals the whole process group in the middle of a stage, once."""

    def __init__(self, stage: str, batch: int, number: int):
        self.stage, self.batch, self.number = stage, batch, number

    def on_before_backward(self, trainer, module, loss):
        marker = Path(trainer.default_root_dir, "signalled")
        if (module.stage, module.batches_done, trainer.global_rank) == (
            self.stage,
            self.batch,
            0,
        ) and not marker.exists():
            marker.touch()
            os.killpg(os.getpgrp(), self.number)


class SignalInCache(Callback):
    """Sends SIGTERM to the whole process group while frames are being cached."""

    def setup(self, trainer, module, stage):
        ensure = FrameCache.ensure

        def signal_then_ensure(cache, clip):
            if trainer.is_global_zero:
                os.killpg(os.getpgrp(), signal.SIGTERM)
            return ensure(cache, clip)

        FrameCache.ensure = signal_then_ensure


class OneGroup(Callback):
    """As on a cluster where only the ranks' own backend can connect."""

    def __init__(self):
        torch.distributed.new_group = None


class RankRecord(Callback):
    """Writes each rank's first random draw and its final weights' digest."""

    def on_before_backward(self, trainer, module, loss):
        path = Path(trainer.default_root_dir, f"draw-{trainer.global_rank}")
        if not path.exists():
            path.write_text(str(torch.initial_seed()))

    def on_train_end(self, trainer, module):
        Path(trainer.default_root_dir, f"weights-{trainer.global_rank}").write_text(weights_digest(module))


class FixedDraws(GANCaptionModule):
    """A clip gets the same z and the same sample in any batch and on any rank."""

    def training_step(self, batch, batch_idx):
        self.clip_ids = batch.clip_ids.tolist()
        return super().training_step(batch, batch_idx)

    def draw(self, clips):
        draws = []
        for clip in self.clip_ids:
            torch.manual_seed(clip)
            draws.append(super().draw(1))
        return tuple(torch.cat(part) for part in zip(*draws, strict=True))
