"""One W&B run for all the stages of a command. Nothing that goes wrong with W&B ends the training."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lightning.pytorch import Trainer
from lightning.pytorch.loggers import Logger

from callbacks.signals import deferring
from callbacks.wandb_login import choose_mode, import_wandb
from divcap.audio.reading import read_sound
from divcap.files.atomic import write_text
from divcap.messages import tell


@dataclass
class WandbOptions:
    """Weights & Biases.

    Args:
        project: Used unless WANDB_PROJECT is set, as it is in a sweep.
        mode: `auto` and `online` upload if you are logged in, unless `wandb offline`, `wandb disabled` or
            WANDB_MODE says otherwise. `online` tells you when it cannot.
        timeout: Seconds to wait for the server when a run starts and when it ends.
        name: The run's name. The default is WANDB_NAME, or else the name of the run's folder.
        group: The group that the run belongs to.
        tags: The run's tags.
    """

    project: str = "divcap"
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    timeout: float = 60.0
    name: str | None = None
    group: str | None = None
    tags: list[str] = field(default_factory=list)


class Tracker:
    """Starts its run at the first thing logged. Only the first rank's tracker is `active`.
    A run that has not succeeded is continued by the next tracker with its folder and `settings_hash`."""

    def __init__(
        self,
        options: WandbOptions,
        folder: Path,
        name: str,
        config: Mapping[str, Any],
        *,
        active: bool = True,
        settings_hash: str = "",
    ) -> None:
        self._options = options
        self._folder = folder
        self._name = name
        self._config = dict(config)
        self._active = active
        self._has_warned = False
        self._run: Any = None
        self._id_file = folder / "wandb" / f"unfinished-{settings_hash}"

    @property
    def started(self) -> bool:
        return self._run is not None

    def attempt(self, action: Callable[[Any], object]) -> None:
        """Call `action` with the W&B run."""
        if not self._active:
            return
        with deferring(signal.SIGTERM):  # The signal's handler calls W&B too, and must not cut in.
            try:
                if self._run is None:
                    mode = choose_mode(self._options.mode)
                    if mode == "disabled":
                        self._active = False
                        return
                    self._run = self._start_or_go_offline(mode)
                    write_text(self._id_file, self._run.id)
                action(self._run)
            except Exception as error:  # W&B's failures share no base class.
                if not self.started:
                    self._active = False
                if not self._has_warned:
                    tell(f"W&B failed ({_first_line(error)}). Training goes on, with complete CSV logs.")
                self._has_warned = True

    def _start_or_go_offline(self, mode: str) -> Any:
        try:
            return self._start(mode)
        except Exception as error:
            if mode == "offline":
                raise
            tell(f"W&B cannot be reached ({_first_line(error)}). Logging offline, for `wandb sync` later.")
            return self._start("offline")

    def _start(self, mode: str) -> Any:
        """W&B refuses the id of a deleted run for ever. So a run that the server has seen is continued only
        if the server confirms that it still has it."""
        if agents_id := os.environ.get("WANDB_RUN_ID"):  # A sweep's agent names its trial's run.
            return self._init(mode, agents_id, resume="allow")
        if not self._id_file.is_file():
            return self._init(mode)
        earlier_id = self._id_file.read_text(encoding="utf-8").strip()
        if not self._was_uploaded(earlier_id):
            return self._init(mode, earlier_id, resume="allow")
        if mode == "offline":
            return self._init(mode)
        try:
            return self._init(mode, earlier_id, resume="must")
        except Exception as error:
            run = self._init(mode)
            tell(f"W&B cannot continue the run {earlier_id} ({_first_line(error)}). This is a new one.")
            return run

    def _was_uploaded(self, run_id: str) -> bool:
        """Whether the run was ever online, or has the marker file that `wandb sync` writes."""
        logs = self._folder / "wandb"
        # wandb adds a number to the folder's name if two starts fall within one second.
        return any(logs.glob(f"run-*-{run_id}*")) or any(logs.glob(f"offline-run-*-{run_id}*/*.synced"))

    def _init(self, mode: str, run_id: str | None = None, resume: str | None = None) -> Any:
        wandb = import_wandb()
        timeout = self._options.timeout
        settings = wandb.Settings(
            init_timeout=timeout, finish_timeout=timeout, console="off", silent=mode == "offline", quiet=True
        )
        self._folder.mkdir(parents=True, exist_ok=True)
        return wandb.init(
            id=run_id,
            resume=None if "WANDB_RESUME" in os.environ else resume,
            project=None if "WANDB_PROJECT" in os.environ else self._options.project,
            name=self._options.name or os.environ.get("WANDB_NAME") or self._name,
            group=self._options.group,
            tags=self._options.tags or None,
            dir=self._folder,
            config=self._config,
            mode=mode,
            settings=settings,
        )

    def summarise(self, scores: Mapping[str, Any]) -> None:
        self.attempt(lambda run: run.summary.update(dict(scores)))

    def finish(self, status: int) -> None:
        """`status` is the command's exit status."""

        def end(run: Any) -> None:
            self._active = False
            if status == 128 + signal.SIGTERM:
                run.mark_preempting()  # Otherwise a sweep counts the trial as tried.
            run.finish(exit_code=status)
            if status == 0:
                self._id_file.unlink(missing_ok=True)

        if self.started:
            self.attempt(end)
        self._active = False


def _first_line(error: Exception) -> str:
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


class StageLogger(Logger):
    """Logs `<stage>/<key>` against `<stage>/batch`."""

    def __init__(self, tracker: Tracker, stage: str) -> None:
        super().__init__()
        self._tracker = tracker
        self._stage = stage
        self._has_axis = False

    @property
    def name(self) -> str:
        return self._stage

    @property
    def version(self) -> str:
        return ""

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The tracker has the whole config already."""

    def _log(self, run: Any, values: Mapping[str, Any], batch: int | None) -> None:
        if not self._has_axis:
            run.define_metric(f"{self._stage}/*", step_metric=f"{self._stage}/batch")
            self._has_axis = True
        row = {f"{self._stage}/{key}": value for key, value in values.items()}
        run.log(row | {f"{self._stage}/batch": batch})

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self._tracker.attempt(lambda run: self._log(run, metrics, step))

    def log_examples(self, rows: Sequence[Mapping[str, Any]], batch: int) -> None:
        """A cell that is the path of a sound becomes a player."""
        self._tracker.attempt(lambda run: self._log(run, {"examples": _table(rows)}, batch))

    def alert(self, title: str, text: str) -> None:
        """Send a W&B alert, which reaches the user if they have turned alerts on."""
        self._tracker.attempt(lambda run: run.alert(title, text, level="WARN", wait_duration=0))

    def summarise(self, key: str, text: str) -> None:
        self._tracker.summarise({f"{self._stage}/{key}": text})


def wandb_loggers(trainer: Trainer) -> list[StageLogger]:
    return [logger for logger in trainer.loggers if isinstance(logger, StageLogger)]


def _table(rows: Sequence[Mapping[str, Any]]) -> Any:
    wandb = import_wandb()

    def cell(value: object) -> object:
        if not isinstance(value, Path):
            return value
        sound = read_sound(value)
        return wandb.Audio(sound.samples, sample_rate=sound.rate)

    cells = [list(map(cell, row.values())) for row in rows]
    return wandb.Table(columns=list(rows[0]), data=cells)
