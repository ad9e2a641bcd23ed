"""Writes `predictions.csv` and `results.json`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from lightning.pytorch import LightningModule, Trainer

from callbacks.gathering import CaptionCallback, Captioned
from callbacks.values import log_values
from datamodules.clips import Split
from divcap.files.atomic import write_json
from divcap.files.formats import RESULTS_VERSION
from divcap.messages import tell
from divcap.metrics.external.full import score_full, unavailable_metrics
from divcap.tables import write_predictions


class PredictionWriter(CaptionCallback):
    """Writes the test split's captions into `trainer.default_root_dir`, and their scores when testing.

    Args:
        full_metrics: Add the metrics of `divcap score --full`, where they can run.
    """

    def __init__(self, full_metrics: bool = False) -> None:
        super().__init__()
        self.full_metrics = full_metrics
        self._known_unavailable: dict[str, str] = {}

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.full_metrics and trainer.is_global_zero:
            self._report(unavailable_metrics())

    def _report(self, unavailable: dict[str, str]) -> None:
        for metric in sorted(unavailable.keys() - self._known_unavailable.keys()):
            tell(f"{metric} is unavailable: {unavailable[metric]}")
        self._known_unavailable |= unavailable

    def on_captions(self, trainer: Trainer, module: Any, split: Split, captioned: Captioned) -> None:
        if split != "test" or not trainer.is_global_zero:
            return
        folder = Path(trainer.default_root_dir)
        write_predictions(
            folder / "predictions.csv", {clip.file_name: captions for clip, captions in captioned}
        )
        if not trainer.testing:
            return
        scores = dict(module.evaluation(split).scores)
        if self.full_metrics:
            full = score_full(
                [captions for _, captions in captioned], [clip.captions for clip, _ in captioned]
            )
            self._report(full.unavailable)
            scores |= full.scores
        log_values(trainer, scores)
        data = trainer.datamodule  # type: ignore[attr-defined]
        about = {
            "format_version": RESULTS_VERSION,
            "data": data.label,
            "split": data.split_name("test"),
            "clips": len(captioned),
        }
        write_json(
            folder / "results.json",
            about | {"seed": module.seed, "decoding": asdict(module.model.decoding)} | scores,
        )
