"""One action on one stage, outside the pipeline."""

import shutil
from pathlib import Path

from callbacks.collapse_record import refuse_collapsed
from datamodules.identity import trained_sounds
from divcap.errors import DivcapError
from divcap.messages import tell
from divcap.metrics.display import format_scores
from divcap.seeding import derive_seed
from experiments.config.overrides import dials
from experiments.config.settings import as_written
from experiments.ranks import first_rank_does
from experiments.running.planning import SCRATCH
from experiments.running.reuse import describe
from experiments.running.stage import Stage, tracked
from experiments.runs import open_run
from lightning_modules.training import TrainingModule


def run_alone(stage: Stage, action: str, checkpoint: Path | None) -> None:
    """`divcap fit`, `validate`, `test` and `predict`."""
    if checkpoint is not None and not checkpoint.is_file():
        raise DivcapError(f"{checkpoint}: no such checkpoint; it must be a file on this machine")
    if action != "fit" and checkpoint is None and isinstance(stage.module, TrainingModule):
        raise DivcapError(
            f"{action} needs this stage's trained weights: pass --ckpt_path (a file, best or last), "
            "or use `--config test --model.generator=FOLDER` for a model folder"
        )
    scratch = stage.folder / SCRATCH
    if tried := action != "validate" and stage.config["trainer"]["fast_dev_run"]:
        stage.move_to(scratch)
    with tracked(stage, stage.folder, dials(stage.config) | as_written(stage.config)) as tracker:
        trainer, scores = stage.trainer, {}
        if tried:
            first_rank_does(trainer, lambda: shutil.rmtree(scratch, ignore_errors=True))
        if action == "fit":
            stage.fit(tracker, checkpoint)
        elif action == "test":
            stage.data.never_test_on(trained_sounds(stage.options.get("generator"), checkpoint))
            stage.move_to(first_rank_does(trainer, lambda: _test_folder(stage, checkpoint)))
            stage.test(tracker, checkpoint)
            scores = first_rank_does(trainer, lambda: open_run(stage.folder).scores)
        elif action == "validate":
            if not first_rank_does(trainer, lambda: bool(stage.data.clips("validation"))):
                raise DivcapError(f"{stage.data.label}: there is no validation split")
            stage.log_to(stage.folder / "validate", tracker, stage.module.stage)
            trainer.validate(stage.module, datamodule=stage.data, ckpt_path=checkpoint, verbose=False)
            scores = {key: float(value) for key, value in trainer.callback_metrics.items()}
        else:
            identity = first_rank_does(trainer, lambda: repr(stage.reuse.test_settings(checkpoint)))
            stage.move_to(stage.folder / "predict" / f"{derive_seed(identity):x}"[:6])
            stage.trainer.predict(
                stage.module, datamodule=stage.data, ckpt_path=checkpoint, return_predictions=False
            )
            tell(f"Wrote {stage.folder / 'predictions.csv'}")
        if scores and trainer.is_global_zero:
            tracker.summarise(scores)
            print(format_scores(scores))
    if tried and trainer.is_global_zero:
        shutil.rmtree(scratch)
    if action == "fit" and trainer.is_global_zero and not stage.config["checkpoints"]["keep_collapsed"]:
        refuse_collapsed(stage.folder)


def _test_folder(stage: Stage, checkpoint: Path | None) -> Path:
    """If the stage's folder holds another test's results, one inside it, named for the difference."""
    if not (stage.folder / "results.json").is_file():
        return stage.folder
    if not (changes := stage.reuse.differences(stage.folder / "test", stage.reuse.test_settings(checkpoint))):
        return stage.folder
    decoding = stage.options["decoding"] or {}
    words = [f"{key}{value}" if key != "method" else value for key, value in decoding.items()][:3]
    folder = stage.folder / "evaluations" / "-".join([*words, f"{derive_seed(describe(changes)):x}"[:6]])
    tell(f"{stage.folder} holds a test with other settings, so this one goes to {folder}")
    return folder
