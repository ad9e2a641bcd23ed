"""`divcap run`: the stages that are not finished, then the test."""

import os
import shutil
from functools import partial
from pathlib import Path

from lightning.pytorch import Trainer

from callbacks.tracking import Tracker, WandbOptions
from datamodules.inputs import require_readable_once
from datamodules.trained_sounds import copy_record_into, trained_sounds
from divcap.messages import tell
from experiments.config.files import Config
from experiments.config.overrides import Overrides, dials
from experiments.config.settings import as_written
from experiments.noise_curve import MOST_POINTS
from experiments.publishing import publish_model
from experiments.ranks import first_rank_does
from experiments.records import Role, write_record
from experiments.running.planning import SHARED, Place, Plan
from experiments.running.provenance import write_run_config
from experiments.running.stage import Stage, tracked
from experiments.running.stage_cli import make_stage, make_test
from experiments.running.starting import (
    keeps_decoding,
    score_starting_model,
    starting_model,
    with_decoding_of,
)
from experiments.running.validation import validate_result
from experiments.runs import CONTROL, SIGMAS, open_run, validation_scores


def run_plan(plan: Plan, *, pretrain_only: bool = False) -> None:
    # All stages are parsed first, so that a mistake in the last one shows before the first one trains.
    stages = {name: make_stage(config) for name, config in plan.configs.items()}
    start = starting_model(plan, stages["mle"].options.get("init_from"))
    if start and keeps_decoding(start, plan, stages["gan"].config):
        plan = with_decoding_of(start, plan)
        stages["test"] = make_stage(plan.configs["test"])
    trainer = stages["mle"].make_trainer()
    has_agent = "WANDB_SWEEP_ID" in os.environ
    tracked_folder = plan.root if pretrain_only else plan.folder

    with tracked(stages["mle"], tracked_folder, _config_for_wandb(plan, stages)) as tracker:
        run = partial(_run_stage, plan, stages, tracker)
        if plan.is_scratch:
            first_rank_does(trainer, lambda: shutil.rmtree(plan.folder, ignore_errors=True))
        # Training reads its own splits as it starts. Check the test split's files now too, so that a bad one
        # is not found only after a week of training.
        test_data = stages["test"].data
        test_data.never_test_on(trained_sounds(stages["mle"].starts_from))
        first_rank_does(trainer, lambda: require_readable_once(test_data.clips("test"), test_data.cache_dir))

        run("mle")
        if start:
            score_starting_model(start, plan, tracker)
        run("discriminator")
        run("semantic")
        if not start or pretrain_only or plan.is_trial:  # Otherwise the starting model is the baseline.
            run("mle_test")

        if not pretrain_only:
            run("gan")
            run("test")
            if start or plan.is_trial or has_agent:
                validate_result(plan, make_stage(plan.configs["test"]))
            keep_collapsed = stages["gan"].config["checkpoints"]["keep_collapsed"]
            first_rank_does(trainer, lambda: _publish(plan.folder, keep_collapsed=keep_collapsed))
            if not open_run(plan.folder).is_untrained:
                _test_controls(plan, trainer, tracker)

        if trainer.is_global_zero and (tracker.started or has_agent):
            folder = plan.root / "mle" if pretrain_only else plan.folder
            validated = validation_scores(folder)
            if has_agent and not validated:
                tell(f"{folder}: has no scores on a validation split, so the sweep cannot rank this trial")
            tracker.summarise(open_run(folder).scores_and_gain | validated)


def _publish(folder: Path, *, keep_collapsed: bool) -> None:
    """Publish the model. Its list of trained sounds is copied in only the first time, so a user who deletes
    that list does not get it back."""
    is_new = not (folder / "model").exists()
    publish_model(folder, keep_collapsed=keep_collapsed)
    if is_new:
        copy_record_into(folder / "model")


def _config_for_wandb(plan: Plan, stages: dict[str, Stage]) -> Config:
    about = {"experiment": plan.experiment, "recipe": plan.recipe} | dials(stages["gan"].config)
    return about | {name: as_written(stage.config) for name, stage in stages.items()}


def _run_stage(plan: Plan, stages: dict[str, Stage], tracker: Tracker, name: str) -> None:
    stage = stages[name]
    action = stage.test if name in ("test", "mle_test") else stage.fit
    on_start = partial(_describe_folders, plan, stages, name)
    action(tracker, name=name, shared=plan.is_trial and name in SHARED, on_start=on_start)
    stage.release()


def _describe_folders(plan: Plan, stages: dict[str, Stage], starting: str) -> None:
    """As the stage named `starting` begins, write `run.json` and `config.yaml` for its run or its trial."""
    place = plan.pretraining if starting in SHARED else plan.result
    names = list(stages) if place is plan.result else SHARED
    write_record(place.folder, place.record)
    write_run_config(
        place.folder, plan.experiment, plan.recipe, {name: stages[name].config for name in names}
    )
    if starting in ("mle", "mle_test"):
        baseline = plan.place_within(plan.root, "mle", Role.BASELINE)
        write_record(baseline.folder, baseline.record)


def _test_controls(plan: Plan, trainer: Trainer, tracker: Tracker) -> None:
    """Test the MLE generator under the result's decoding, which shows what the adversarial stage added.

    Then test it with more or less noise, until two of its mBLEU-4 values lie on either side of the result's.
    """

    def test(place: Place, decoding: Config, tracker: Tracker, changes: Overrides = ()) -> None:
        generator = plan.configs["gan"]["model"]["init_args"]["generator"]
        # `model.decoding` is first set to None. Otherwise the new decoding would merge with the test's own.
        settings = [("model.generator", generator), ("model.decoding", None), ("model.decoding", decoding)]
        stage = make_test(plan.configs["test"], place.folder, [*settings, *changes])
        stage.test(tracker, name=CONTROL, on_start=partial(write_record, place.folder, place.record))

    def next_sigma() -> float | None:
        curve = open_run(plan.folder).noise_curve
        return None if curve is None else curve.next_sigma

    decoding = first_rank_does(trainer, lambda: open_run(plan.folder).results["decoding"])
    control = plan.place_within(plan.folder, CONTROL, Role.CONTROL)
    test(control, decoding, tracker)

    untracked = Tracker(WandbOptions(), plan.folder, CONTROL, {}, active=False)
    only_plain_metrics = [("model.metrics", None), ("predictions.full_metrics", False)]
    for _ in range(MOST_POINTS):
        sigma = first_rank_does(trainer, next_sigma)
        if sigma is None:
            return
        place = plan.place_within(control.folder, f"{SIGMAS}/{sigma:g}", Role.CONTROL)
        test(place, decoding | {"sigma": sigma}, untracked, only_plain_metrics)
