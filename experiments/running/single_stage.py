"""`divcap fit`, `validate`, `test` and `predict`: one action on one stage, outside the pipeline."""

import shutil
from functools import partial
from pathlib import Path

from callbacks.collapse_record import refuse_collapsed
from callbacks.tracking import Tracker
from divcap.errors import DivcapError
from divcap.messages import tell
from divcap.metrics.display import format_scores
from divcap.seeding import derive_seed
from experiments.config.overrides import dials
from experiments.config.settings import as_written
from experiments.ranks import first_rank_does
from experiments.records import Role, RunRecord, find_record, write_record
from experiments.running.planning import SCRATCH
from experiments.running.reuse import describe_changes
from experiments.running.stage import Stage, tracked
from experiments.runs import CONTROL, EVALUATIONS, open_run
from lightning_modules.mle import MLECaptionModule
from lightning_modules.training import TrainingModule

_OPTIONS_IN_A_NAME = 3


def run_alone(stage: Stage, action: str, checkpoint: Path | None) -> None:
    if checkpoint is not None and not checkpoint.is_file():
        raise DivcapError(f"{checkpoint}: no such checkpoint; it must be a file on this machine")
    if action != "fit" and checkpoint is None and isinstance(stage.module, TrainingModule):
        raise DivcapError(
            f"{action} needs this stage's trained weights: pass --ckpt_path (a file, best or last), "
            "or use `--config test --model.generator=FOLDER` for a model folder"
        )
    scratch = stage.folder / SCRATCH
    is_scratch = action != "validate" and bool(stage.config["trainer"]["fast_dev_run"])
    if is_scratch:
        stage.move_to(scratch)

    with tracked(stage, stage.folder, dials(stage.config) | as_written(stage.config)) as tracker:
        if is_scratch:
            first_rank_does(stage.trainer, lambda: shutil.rmtree(scratch, ignore_errors=True))
        scores: dict[str, float] = {}
        if action == "fit":
            _fit(stage, tracker, checkpoint)
        elif action == "test":
            scores = _test(stage, tracker, checkpoint)
        elif action == "validate":
            scores = _validate(stage, tracker, checkpoint)
        else:
            _predict(stage, checkpoint)
        if scores and stage.trainer.is_global_zero:
            tracker.summarise(scores)
            print(format_scores(scores))
    if not stage.trainer.is_global_zero:
        return
    if is_scratch:
        shutil.rmtree(scratch)
    elif action == "fit" and not stage.config["checkpoints"]["keep_collapsed"]:
        refuse_collapsed(stage.folder)


def _fit(stage: Stage, tracker: Tracker, checkpoint: Path | None) -> None:
    if not isinstance(stage.module, MLECaptionModule):
        stage.fit(tracker, checkpoint)
        return
    run = Path(stage.config["run"])
    parent = run if _lies_in(stage.folder, run) and stage.folder.resolve() != run.resolve() else None
    record = RunRecord(Role.BASELINE, stage.folder.resolve().name, parent, seed=stage.module.seed)
    stage.fit(tracker, checkpoint, on_start=partial(_record_if_new, stage.folder, record))


def _test(stage: Stage, tracker: Tracker, checkpoint: Path | None) -> dict[str, float]:
    generator = stage.options.get("generator")
    stage.leave_out_trained_sounds(checkpoint)
    home = stage.folder
    stage.move_to(first_rank_does(stage.trainer, lambda: _test_folder(stage, checkpoint)))

    model = checkpoint or Path(str(generator))
    seed = stage.module.seed
    if stage.folder != home:
        parent = home if _lies_in(model, home) else None
        record = RunRecord(Role.EVALUATION, stage.folder.name, parent, seed=seed, settings=None)
    elif _lies_in(model, home / "gan"):
        record = RunRecord(Role.RUN, baseline=home / "mle", control=home / CONTROL, seed=seed)
    else:
        record = RunRecord(Role.EVALUATION, seed=seed)
    stage.test(tracker, checkpoint, on_start=partial(_record_if_new, stage.folder, record))
    return first_rank_does(stage.trainer, lambda: open_run(stage.folder).scores)


def _validate(stage: Stage, tracker: Tracker, checkpoint: Path | None) -> dict[str, float]:
    trainer = stage.trainer
    stage.leave_out_trained_sounds(checkpoint)
    if not first_rank_does(trainer, lambda: bool(stage.data.clips("validation"))):
        raise DivcapError(f"{stage.data.label}: there is no validation split")
    stage.log_to(stage.folder / "validate", tracker, stage.module.stage)
    trainer.validate(stage.module, datamodule=stage.data, ckpt_path=checkpoint, verbose=False)
    return {key: float(value) for key, value in trainer.callback_metrics.items()}


def _predict(stage: Stage, checkpoint: Path | None) -> None:
    settings = first_rank_does(stage.trainer, lambda: repr(stage.stored.test_settings(checkpoint)))
    stage.move_to(stage.folder / "predict" / _short_hash(settings))
    stage.trainer.predict(stage.module, datamodule=stage.data, ckpt_path=checkpoint, return_predictions=False)
    tell(f"Wrote {stage.folder / 'predictions.csv'}")


def _test_folder(stage: Stage, checkpoint: Path | None) -> Path:
    """If the stage's folder holds another test's results, one inside it, named for the difference."""
    if not (stage.folder / "results.json").is_file():
        return stage.folder
    changes = stage.stored.test_differences(checkpoint)
    if not changes:
        return stage.folder
    decoding = stage.options["decoding"] or {}
    words = [value if key == "method" else f"{key}{value}" for key, value in decoding.items()]
    name = "-".join([*words[:_OPTIONS_IN_A_NAME], _short_hash(describe_changes(changes))])
    folder = stage.folder / EVALUATIONS / name
    tell(f"{stage.folder} holds a test with other settings, so this one goes to {folder}")
    return folder


def _record_if_new(folder: Path, record: RunRecord) -> None:
    """One stage knows less about its folder than the run that made it."""
    if find_record(folder) is None:
        write_record(folder, record)


def _lies_in(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def _short_hash(text: str) -> str:
    return f"{derive_seed(text):x}"[:6]
