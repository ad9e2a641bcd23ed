"""The training stages as Lightning runs them, on generated frames, with a clock on each part of a step."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer

from benchmarks.timing import now
from callbacks.tracking import Tracker
from divcap.tables.predictions import write_csv
from experiments.config.overrides import parse_overrides
from experiments.running.planning import make_plan
from experiments.running.stage import Stage
from experiments.running.stage_cli import make_stage

_WARM_UP_STEPS = 3
# The methods that make up each part of a step, by their paths from the Lightning module.
_PARTS = {
    "forward": ("_cross_entropy", "model.generator.token_likelihood", "model.generator.join"),
    "rollout": ("roll_out",),
    "discriminator": ("rewards.verdicts",),
    "rewards": ("rewards.forward",),
    "backward": ("manual_backward",),
    "clipping and optimizers": ("trainer.strategy.optimizer_step",),
    "masking": ("encode_for_training",),
}


def write_data_set(
    folder: Path, captions: Sequence[Sequence[str]], frames: Callable[[int], np.ndarray]
) -> None:
    """A table and one array of frames for each clip."""
    (folder / "frames").mkdir(parents=True)
    for clip in range(len(captions)):
        np.save(folder / "frames" / f"{clip}.npy", frames(clip))
    rows: list[tuple[str, str]] = []
    for clip, own in enumerate(captions):
        rows += [(f"{clip}.npy", caption) for caption in own]
    write_csv(folder / "captions.csv", ("file_name", "caption"), rows)


def stage_on(folder: Path, name: str, *settings: str, trial: bool = False) -> Stage:
    """A stage with the paper's settings, on the data set in `folder`."""
    common = [
        "--data.class_path=TableDataModule",
        f"--data.table={folder / 'captions.csv'}",
        "--data.input=frames",
        "--data.validation_share=0",
        "--model.encoder={name: precomputed}",
        "--wandb.mode=disabled",
        "--trainer.enable_progress_bar=false",
    ]
    overrides = parse_overrides([*common, *settings])
    return make_stage(make_plan("paper", overrides, out=folder / "run", trial=trial).configs[name])


class StepClock(Callback):
    """A step lasts from one batch's start to the next, so loading, logging and Lightning are in it."""

    def __init__(self) -> None:
        self.made = now()
        """When this clock was created, before the Trainer set anything up."""
        self.starts: list[float] = []
        """When each batch started."""
        self.parts: dict[str, float] = defaultdict(float)
        self.began = 0.0
        """When Lightning called this clock's `on_train_start`."""
        self.ended = 0.0
        """When the latest batch ended."""
        self._inside = False

    def _timed(self, part: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **options: Any) -> Any:
            # A part that another part calls is counted with the outer one.
            if self._inside or len(self.starts) <= _WARM_UP_STEPS:
                return method(*arguments, **options)
            self._inside = True
            start = now()
            result = method(*arguments, **options)
            self.parts[part] += now() - start
            self._inside = False
            return result

        return timed

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for part, paths in _PARTS.items():
            for path in paths:
                *owner_names, name = path.split(".")
                owner: Any = pl_module
                for owner_name in owner_names:
                    owner = getattr(owner, owner_name, None)
                if hasattr(owner, name):  # Not every stage has every part.
                    setattr(owner, name, self._timed(part, getattr(owner, name)))
        self.began = now()

    def on_train_batch_start(self, *arguments: Any) -> None:
        self.starts.append(now())

    def on_train_batch_end(self, *arguments: Any) -> None:
        self.ended = now()

    @property
    def start_up_seconds(self) -> float:
        return self.starts[0] - self.made

    @property
    def preparation_seconds(self) -> float:
        """The time from this clock's `on_train_start` to the first batch. The module's own `on_train_start`
        runs in between, and that is where the rewards do their one-time preparation."""
        return self.starts[0] - self.began

    @property
    def step_seconds(self) -> float:
        return median(np.diff(self.starts[_WARM_UP_STEPS:]).tolist())

    @property
    def shares(self) -> Mapping[str, float]:
        total = self.ended - self.starts[_WARM_UP_STEPS]
        shares = {part: spent / total for part, spent in self.parts.items()}
        return shares | {"loading, logging and Lightning": 1 - sum(shares.values())}


def timed_fit(stage: Stage) -> StepClock:
    clock = StepClock()
    stage.trainer.callbacks.append(clock)  # type: ignore[attr-defined]
    stage.fit(Tracker(stage.wandb, stage.folder, "benchmark", {}))
    stage.release()  # As `divcap run` does between stages.
    return clock
