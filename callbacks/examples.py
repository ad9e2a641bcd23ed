"""A few clips' captions, to read while a run goes on."""

from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer

from callbacks.tracking import wandb_loggers
from datamodules.clips import Split
from divcap.files.atomic import write_text


class ExampleCaptions(Callback):
    """Shows example captions in a W&B table, and in the stage's `examples/` folder at each validation.

    Args:
        clips: How many.
        upload_audio: Put the audio in the W&B table, which uploads it.
    """

    changes_training = False

    def __init__(self, clips: int = 8, upload_audio: bool = False) -> None:
        self.clips = clips
        self.upload_audio = upload_audio

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._show(trainer, pl_module, "validation")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._show(trainer, pl_module, "test")

    on_predict_epoch_end = on_test_epoch_end

    def _show(self, trainer: Trainer, module: Any, split: Split) -> None:
        shown = module.evaluation(split).captioned[: self.clips]  # Every rank takes part in gathering them.
        if not trainer.is_global_zero or not shown:
            return
        if trainer.state.fn == "fit":
            blocks = ["\n  ".join([clip.file_name, *captions]) for clip, captions in shown]
            path = Path(trainer.default_root_dir, "examples", f"batch-{module.batches_done:07d}.txt")
            write_text(path, "\n\n".join(blocks) + "\n")
        with_audio = self.upload_audio and module.model.encoder.input_kind == "audio"
        rows = []
        for clip, captions in shown:
            row = {"file": clip.file_name}
            if with_audio:
                row["audio"] = clip.source
            row["captions"] = "\n".join(captions)
            row["human captions"] = "\n".join(clip.captions)
            rows.append(row)
        for logger in wandb_loggers(trainer):
            logger.log_examples(rows, module.batches_done)
