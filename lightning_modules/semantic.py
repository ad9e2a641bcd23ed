"""Stage 3: the semantic evaluator learns which captions belong to which clips."""

from pathlib import Path
from typing import Any

from torch import nn

from datamodules.base import CaptionDataModule
from datamodules.batches import Batch
from divcap.models.critics import SemanticEvaluator
from divcap.rewards.interfaces import EncodedBatch
from lightning_modules.stage import Values
from lightning_modules.training import TRAINING_ARGS, Optimization, Schedule, TrainingModule, require_range


class SemanticEvaluatorModule(TrainingModule):
    __doc__ = f"""Training of the semantic evaluator. It exports the generator with the evaluator inside.

    Args:
        generator: The model folder that the MLE stage wrote. The evaluator reads its encoder's frames.
        width: The dimensions of the space that clips and captions share.
        dropout: The evaluator's dropout rate.
        {TRAINING_ARGS}
    """

    stage = "semantic"

    def __init__(
        self,
        *,
        generator: str,
        width: int = 128,
        dropout: float = 0.2,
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
        require_range("dropout", dropout, 0, 1)
        self.generator_folder = Path(generator)
        self.width = width
        self.dropout = dropout

    def build(self, data: CaptionDataModule) -> None:
        self.model = self.starting_model(self.generator_folder)
        self.model.semantic = SemanticEvaluator(
            len(self.model.vocabulary), self.model.encoder.width, width=self.width, dropout=self.dropout
        )

    def trained_parts(self) -> list[nn.Module]:
        assert self.model.semantic is not None
        return [self.model.semantic]

    def _pair(self, clips: EncodedBatch) -> Values:
        assert self.model.semantic is not None
        loss, accuracy = self.model.semantic.pairing_loss(
            clips.frames, clips.padding, clips.captions, clips.clip_ids
        )
        return {"loss": loss, "accuracy": accuracy}

    def training_step(self, batch: Batch, batch_idx: int) -> Values:
        values = self._pair(self.encode_for_training(batch))
        self.update(values["loss"])
        return self.logged(values)

    def validation_step(self, batch: Batch, batch_idx: int) -> Values:
        return self._pair(self.encode(batch))
