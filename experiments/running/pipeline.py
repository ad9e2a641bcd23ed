"""`divcap run`: the stages that are not finished, then the test."""

import os
import shutil
from functools import partial
from pathlib import Path

from lightning.pytorch import Trainer

from callbacks.tracking import Tracker, WandbOptions
from datamodules.inputs import require_readable_once
from divcap.messages import tell
from experiments.config.overrides import dials
from experiments.config.settings import as_written
from experiments.noise_curve import MOST_POINTS
from experiments.publishing import publish_model
from experiments.ranks import first_rank_does
from experiments.running.planning import SCRATCH, SHARED, Plan
from experiments.running.stage import Stage, tracked
from experiments.running.stage_cli import make_stage, make_test
from experiments.running.starting import (
    keeps_decoding,
    score_starting_model,
    starting_model,
    with_decoding_of,
)
from experiments.running.validation import validate_result
from experiments.runs import CONTROL, SIGMAS, open_run, validation_scores, write_run_config


def run_plan(plan: Plan, *, pretrain_only: bool = False) -> None:
    # All stages are parsed first, so that a mistake in the last one shows before the first one trains.
    stages = {name: make_stage(config) for name, config in plan.configs.items()}
    start = starting_model(plan, stages["mle"].options.get("init_from"))
    if start and keeps_decoding(start, plan, stages["gan"].config):
        plan = with_decoding_of(start, plan)
        stages["test"] = make_stage(plan.configs["test"])
    trainer, is_trial = stages["mle"].make_trainer(), plan.folder != plan.root
    has_agent = "WANDB_SWEEP_ID" in os.environ
    about = {"experiment": plan.experiment, "recipe": plan.recipe}
    logged = about | dials(stages["gan"].config) | {name: as_written(stages[name].config) for name in stages}

    def run(name: str) -> None:
        stage, folder = stages[name], plan.root if name in SHARED else plan.folder
        configs = {key: stages[key].config for key in (stages if folder == plan.folder else SHARED)}
        on_start = partial(write_run_config, folder, plan.root, about, configs)
        action = stage.test if name.endswith("test") else stage.fit
        action(tracker, name=name, shared=is_trial and name in SHARED, on_start=on_start)
        stage.release()

    with tracked(stages["mle"], plan.root if pretrain_only else plan.folder, logged) as tracker:
        if plan.folder.name == SCRATCH:
            first_rank_does(trainer, lambda: shutil.rmtree(plan.folder, ignore_errors=True))
        # Training reads its own splits as it starts. A fault in this one must not wait a week to show.
        data = stages["test"].data
        first_rank_does(trainer, lambda: require_readable_once(data.clips("test"), data.cache_dir))
        run("mle")
        if start:
            score_starting_model(start, plan, tracker)
        run("discriminator")
        run("semantic")
        if not start or pretrain_only or is_trial:  # Else the starting model is the baseline.
            run("mle_test")
        if not pretrain_only:
            run("gan")
            run("test")
            if start or is_trial or has_agent:
                validate_result(plan, make_stage(plan.configs["test"]))
            keep_collapsed = stages["gan"].config["checkpoints"]["keep_collapsed"]
            first_rank_does(trainer, lambda: publish_model(plan.folder, keep_collapsed=keep_collapsed))
            if open_run(plan.folder).training != "MLE":
                _test_controls(plan, trainer, tracker)
        if trainer.is_global_zero and (tracker.started or has_agent):
            folder = plan.root / "mle" if pretrain_only else plan.folder
            if not (validated := validation_scores(folder)) and has_agent:
                tell(f"{folder}: has no scores on a validation split, so the sweep cannot rank this trial")
            tracker.summarise(open_run(folder).scores_and_gain | validated)


def _test_controls(plan: Plan, trainer: Trainer, tracker: Tracker) -> None:
    """The MLE generator under the result's decoding, and then with other noise until the result's mBLEU-4
    is bracketed. That shows what the adversarial stage added."""

    def control(folder: Path, decoding: dict[str, object], *changes: tuple[str, object]) -> Stage:
        generator = plan.configs["gan"]["model"]["init_args"]["generator"]
        settings = [("model.generator", generator), ("model.decoding", None), ("model.decoding", decoding)]
        return make_test(plan.configs["test"], folder, [*settings, *changes])

    def next_sigma() -> float | None:
        return curve.next_sigma if (curve := open_run(plan.folder).noise_curve) else None

    decoding = first_rank_does(trainer, lambda: open_run(plan.folder).results["decoding"])
    control(plan.folder / CONTROL, decoding).test(tracker, name=CONTROL)
    untracked = Tracker(WandbOptions(), plan.folder, CONTROL, {}, active=False)
    plain = (("model.metrics", None), ("predictions.full_metrics", False))
    for _ in range(MOST_POINTS):
        if (sigma := first_rank_does(trainer, next_sigma)) is None:
            return
        folder = plan.folder / CONTROL / SIGMAS / f"{sigma:g}"
        control(folder, decoding | {"sigma": sigma}, *plain).test(untracked)
