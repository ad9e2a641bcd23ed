"""Testing a stored model."""

from pathlib import Path
from typing import Any

from datamodules.base import CaptionDataModule
from lightning_modules.stage import STAGE_ARGS, StageModule


class CaptioningModule(StageModule):
    __doc__ = f"""Captions with a stored model, and trains nothing.

    Args:
        generator: A model folder or a checkpoint.
        {STAGE_ARGS}
    """

    stage = "test"

    def __init__(
        self,
        *,
        generator: str,
        seed: int = 0,
        decoding: dict[str, Any] | None = None,
        metrics: list[str] | None = None,
    ) -> None:
        super().__init__(seed, decoding, metrics)
        self.generator_folder = Path(generator)

    def build(self, data: CaptionDataModule) -> None:
        self.model = self.starting_model(self.generator_folder)
