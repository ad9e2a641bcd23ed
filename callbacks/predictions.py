"""Writes `predictions.csv` and `results.json`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from callbacks.values import log_values
from divcap.files.atomic import write_json
from divcap.files.formats import RESULTS_VERSION
from divcap.messages import tell_once
from divcap.metrics.external.full import score_full, unavailable_metrics
from divcap.tables import write_predictions


class PredictionWriter(Callback):
    """Writes the test split's captions into `trainer.default_root_dir`, and their scores when testing.

    Args:
        full_metrics: Add the metrics of `divcap score --full`, where they can run.
    """

    changes_training = False

    def __init__(self, full_metrics: bool = False) -> None:
        self.full_metrics = full_metrics

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.full_metrics and trainer.is_global_zero:
            _tell_unavailable(unavailable_metrics())

    def on_test_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        evaluation = pl_module.evaluation("test")  # Every rank takes part in gathering it.
        captioned = evaluation.captioned
        if not trainer.is_global_zero or not captioned:
            return
        folder = Path(trainer.default_root_dir)
        captions_by_file = {clip.file_name: captions for clip, captions in captioned}
        write_predictions(folder / "predictions.csv", captions_by_file)
        if not trainer.testing:
            return
        scores = dict(evaluation.scores)
        if self.full_metrics:
            predictions = [captions for _, captions in captioned]
            references = [clip.captions for clip, _ in captioned]
            full = score_full(predictions, references)
            _tell_unavailable(full.unavailable)
            scores |= full.scores
        log_values(trainer, scores)
        data = trainer.datamodule  # type: ignore[attr-defined]
        about = {
            "format_version": RESULTS_VERSION,
            "data": data.label,
            "split": data.split_name("test"),
            "clips": len(captioned),
            "seed": pl_module.seed,
            "decoding": asdict(pl_module.model.decoding),
        }
        write_json(folder / "results.json", about | scores)

    on_predict_epoch_end = on_test_epoch_end


def _tell_unavailable(causes: dict[str, str]) -> None:
    for metric, cause in sorted(causes.items()):
        tell_once(f"{metric} is unavailable: {cause}")
