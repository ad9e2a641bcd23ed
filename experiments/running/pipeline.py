"""`divcap run`: the stages that are not finished, then the test."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from callbacks.tracking import Tracker
from datamodules.base import CaptionDataModule
from datamodules.fingerprints import state_note
from datamodules.inputs import require_readable
from divcap.errors import DivcapError
from divcap.files.atomic import write_text
from divcap.messages import tell
from divcap.models.decoding_options import DecodingOptions
from divcap.models.storage import load_model, save_model
from divcap.models.weights import weights_digest
from experiments.config.forms import as_yaml, read_yaml, to_lightning
from experiments.running.controls import run_controls
from experiments.running.planning import SHARED, Plan
from experiments.running.provenance import provenance
from experiments.running.ranks import first_rank_does
from experiments.running.scratch import scratch
from experiments.running.stage import Stage, tracked
from experiments.running.stage_cli import make_stage
from experiments.running.validation import validate_result, validation_scores
from experiments.runs import RUN_VERSION, open_run


def _write_run_config(plan: Plan, folder: Path, stages: dict[str, Stage]) -> None:
    """A stage that has run keeps the config that it ran with."""
    configs = {}
    for name, stage in stages.items():
        if name in SHARED or folder == plan.folder:
            stored = (stage.folder / "test" if name.endswith("test") else stage.folder) / "config.yaml"
            configs[name] = read_yaml(stored) if stored.is_file() else to_lightning(stage.config)
    about = {"format_version": RUN_VERSION, "experiment": plan.experiment, "recipe": plan.recipe}
    content = about | provenance() | {"pretrained": os.path.relpath(plan.root, folder), "stages": configs}
    write_text(folder / "config.yaml", as_yaml(content))


def publish_model(folder: Path) -> None:
    """`model/`: the tested generator, with the decoding that was tested and the scores on its card."""
    run, model = open_run(folder), load_model(folder / "gan" / "model")
    try:
        model.decoding = DecodingOptions.stored(run.results["decoding"])
        measured = f"{run.data_label}, {run.results['split']} split, {run.results['clips']} clips"
    except (KeyError, TypeError, DivcapError) as error:
        raise DivcapError(f"{folder / 'results.json'}: damaged ({error})") from error
    if not (folder / "model").exists():
        model.frequencies = model.frequencies.pruned()
        save_model(model, folder / "model", {"measured on": measured} | run.scores)
        return
    earlier = load_model(folder / "model")
    if (weights_digest(earlier), earlier.decoding) != (weights_digest(model), model.decoding):
        raise DivcapError(f"{folder / 'model'}: is not the model that was tested; move it and run again")


def _tracked_config(plan: Plan, stages: dict[str, Stage]) -> dict[str, Any]:
    gan = stages["gan"].config["model"]
    dials = {
        "experiment": plan.experiment,
        "recipe": plan.recipe,
        "sigma": gan.get("sigma"),
        "lambda": gan.get("lambda_"),
    }
    return dials | {name: stage.config for name, stage in stages.items()}


def _check_test_split(data: CaptionDataModule) -> None:
    """Training reads its own splits as it starts. A fault in this one must not wait a week to show."""
    clips = [clip for clip in data.clips("test") if isinstance(clip.source, Path)]
    if clips and not (note := state_note(clips, data.cache_dir, "readable")).exists():
        require_readable(clips)
        write_text(note, "")


def _summarise(tracker: Tracker, folder: Path, *, ranked: bool) -> None:
    validated = validation_scores(folder)
    if ranked and not validated:
        tell(f"{folder}: has no scores on a validation split, so the sweep cannot rank this trial")
    tracker.summarise(open_run(folder).scores_and_gain | validated)


def run_plan(plan: Plan, *, pretrain_only: bool = False) -> None:
    # All stages are built first, so that a mistake in the last one shows before the first one trains.
    stages = {name: make_stage(config) for name, config in plan.configs.items()}
    trainer, shared = stages["mle"].make_trainer(), plan.folder != plan.root
    has_agent = "WANDB_SWEEP_ID" in os.environ
    with (
        tracked(
            stages["mle"], plan.root if pretrain_only else plan.folder, _tracked_config(plan, stages)
        ) as tracker,
        scratch(trainer, plan.scratch, keep=True),
    ):
        first_rank_does(trainer, lambda: _check_test_split(stages["test"].data))
        for name in SHARED if pretrain_only else stages:
            stage, folder = stages[name], plan.root if name in SHARED else plan.folder
            (stage.test if name.endswith("test") else stage.fit)(
                tracker,
                name=name,
                shared=shared and name in SHARED,
                on_start=partial(_write_run_config, plan, folder, stages),
            )
            stage.release()
        if not pretrain_only:
            first_rank_does(trainer, lambda: publish_model(plan.folder))
            first_release = stages["gan"].config["model"].get("method_version") == 1
            if not first_release and open_run(plan.folder).training != "MLE":
                run_controls(plan, trainer, tracker)
            if shared or has_agent:
                validate_result(plan)
        if trainer.is_global_zero and (tracker.started or has_agent):
            _summarise(tracker, plan.root / "mle" if pretrain_only else plan.folder, ranked=has_agent)
