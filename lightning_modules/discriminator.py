"""Stage 2: the discriminator learns to tell human captions from the pretrained generator's."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from datamodules.base import CaptionDataModule
from datamodules.batches import Batch
from divcap.decoding.rollout import sample_and_greedy
from divcap.models.critics import Discriminator
from divcap.models.storage import save_discriminator
from divcap.models.weights import load_strictly
from divcap.rewards.critics import Fake, NaturalnessCritic
from divcap.rewards.interfaces import EncodedBatch, RewardContext, Verdict
from lightning_modules.stage import Values
from lightning_modules.training import TRAINING_ARGS, Optimization, Schedule, TrainingModule, require_range


class DiscriminatorModule(TrainingModule):
    __doc__ = f"""Pretraining of the discriminator.

    Args:
        generator: The model folder that the MLE stage wrote.
        width: The width of its GRU.
        fakes: What it sees besides human captions. The paper uses sampled ones alone.
        {TRAINING_ARGS}
    """

    stage = "discriminator"

    def __init__(
        self,
        *,
        generator: str,
        width: int = 128,
        fakes: list[Fake] | None = None,
        learning_rate: float = 1e-3,
        schedule: Schedule = "constant",
        warmup_epochs: float = 0.0,
        weight_decay: float = 0.0,
        gradient_clip_val: float | None = 2.0,
        accumulate_grad_batches: int = 1,
        frame_masking: bool = True,
        frame_dropout: float = 0.0,
        seed: int = 0,
        decoding: dict[str, Any] | None = None,
        metrics: list[str] | None = None,
    ) -> None:
        optimization = Optimization(
            learning_rate, schedule, warmup_epochs, weight_decay, gradient_clip_val, accumulate_grad_batches
        )
        super().__init__(optimization, frame_masking, frame_dropout, seed, decoding, metrics)
        require_range("width", width, 1)
        self.generator_folder = Path(generator)
        self.width = width
        self.fakes = fakes or ["sampled"]

    def build(self, data: CaptionDataModule) -> None:
        self.model = self.starting_model(self.generator_folder)
        self._build_critic()

    def restore(self, checkpoint: Mapping[str, Any], path: Path) -> None:
        self._build_critic()
        load_strictly(self, checkpoint["state_dict"], path)

    def _build_critic(self) -> None:
        discriminator = Discriminator(len(self.model.vocabulary), width=self.width)
        # This critic reads each batch's own human captions, and needs no others.
        context = RewardContext(
            self.model, discriminator, references=np.empty((0, 1)), reference_clips=np.empty(0)
        )
        self.critic = NaturalnessCritic(context, fakes=self.fakes)

    def trained_parts(self) -> list[nn.Module]:
        return [self.critic]

    def _judge(self, clips: EncodedBatch) -> Verdict:
        generator = self.model.generator
        memory = generator.join_without_noise(clips.frames, clips.padding, 1)
        uniforms = torch.rand(len(clips.frames), 1, generator.max_tokens)
        sampled, greedy = sample_and_greedy(generator, memory, uniforms)
        return self.critic.loss(clips, generator.words(sampled), generator.words(greedy))

    def training_step(self, batch: Batch, batch_idx: int) -> Values:
        verdict = self._judge(self.encode_for_training(batch))
        self.update(verdict.loss)
        return self.logged({"loss": verdict.loss, "accuracy": verdict.accuracy})

    def validation_step(self, batch: Batch, batch_idx: int) -> Values:
        verdict = self._judge(self.encode(batch))
        return {"loss": verdict.loss, "accuracy": verdict.accuracy}

    def export(self, folder: str | PathLike[str]) -> None:
        save_discriminator(self.critic.discriminator, Path(folder))
