"""The MLE generator under a result's decoding, which shows what the adversarial stage added."""

from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer

from callbacks.tracking import Tracker, WandbOptions
from experiments.config.forms import Config
from experiments.config.layers import literal_path
from experiments.noise_curve import MOST_POINTS
from experiments.running.planning import Plan
from experiments.running.ranks import first_rank_does
from experiments.running.stage import Stage
from experiments.running.stage_cli import make_stage
from experiments.runs import CONTROL, SIGMAS, open_run


def _mle_test(plan: Plan, config: Config, folder: Path, decoding: dict[str, Any]) -> Stage:
    trainer = config["trainer"] | {"default_root_dir": literal_path(folder)}
    model = config["model"] | {"generator": plan.configs["gan"]["model"]["generator"], "decoding": decoding}
    return make_stage(config | {"trainer": trainer, "model": model})


def _next_sigma(folder: Path) -> float | None:
    curve = open_run(folder).noise_curve
    return curve.next_sigma if curve else None


def run_controls(plan: Plan, trainer: Trainer, tracker: Tracker) -> None:
    """At the result's own σ, and then at others until they bracket the result's mBLEU-4."""
    config, control = plan.configs["test"], plan.folder / CONTROL
    decoding = first_rank_does(trainer, lambda: open_run(plan.folder).results["decoding"])
    _mle_test(plan, config, control, decoding).test(tracker, name=CONTROL)
    plain = config | {"model": config["model"] | {"metrics": None}, "predictions": {"full_metrics": False}}
    untracked = Tracker(WandbOptions(), control, CONTROL, {}, active=False)
    for _ in range(MOST_POINTS):
        if (sigma := first_rank_does(trainer, lambda: _next_sigma(plan.folder))) is None:
            return
        _mle_test(plan, plain, control / SIGMAS / f"{sigma:g}", decoding | {"sigma": sigma}).test(untracked)
