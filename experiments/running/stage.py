"""Running one stage in its folder: resume it, train or test, and export the result."""

import gc
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from lightning.pytorch import Trainer
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from callbacks.checkpoints import Checkpoints
from callbacks.signals import handling
from callbacks.tracking import StageLogger, Tracker, WandbOptions
from datamodules.base import CaptionDataModule
from divcap.errors import DivcapError, Stopped
from divcap.messages import tell
from divcap.models.decoding_options import DecodingOptions
from divcap.models.weights import read_checkpoint
from divcap.seeding import derive_seed
from experiments.config.forms import Config
from experiments.config.naming import changed_settings
from experiments.config.stamps import describe
from experiments.running.claims import Claims
from experiments.running.ranks import end_children, first_rank_does, is_child, launched
from experiments.running.trained_sounds import record_trained_sounds, trained_sounds
from lightning_modules.stage import StageModule
from lightning_modules.training import TrainingModule


@dataclass
class Stage:
    config: Config
    """Resolved, with every default."""
    trainer: Trainer
    module: StageModule
    data: CaptionDataModule
    wandb: WandbOptions
    make_trainer: Callable[..., Trainer]
    """Another Trainer like this stage's, with the arguments that differ."""

    @property
    def folder(self) -> Path:
        return Path(self.trainer.default_root_dir)

    @property
    def is_trained(self) -> bool:
        return (self.folder / "model").is_dir()

    @property
    def claims(self) -> Claims:
        return Claims(self.folder, self.config, self.module, self.data)

    @property
    def _generator(self) -> str | None:
        return self.config["model"].get("generator")

    def move_to(self, folder: Path) -> None:
        if folder != self.folder:
            self.trainer = self.make_trainer(default_root_dir=str(folder))
            self.config["trainer"]["default_root_dir"] = str(folder)

    def move_aside_if_taken(self, checkpoint: Path | None = None) -> None:
        """If the folder holds another test's results, use one inside it, named for the difference."""
        self.data.never_test_on(trained_sounds(self._generator, checkpoint))

        def choose() -> Path:
            if not (self.folder / "results.json").is_file():
                return self.folder
            if not (
                changes := self.claims.differences(
                    self.folder / "test", self.claims.test_settings(checkpoint)
                )
            ):
                return self.folder
            decoding = self.config["model"]["decoding"] or {}
            words = [f"{key}{value}" if key != "method" else value for key, value in decoding.items()][:3]
            folder = (
                self.folder / "evaluations" / "-".join([*words, f"{derive_seed(describe(changes)):x}"[:6]])
            )
            tell(f"{self.folder} holds a test with other settings, so this one goes to {folder}")
            return folder

        self.move_to(first_rank_does(self.trainer, choose))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        def acquire() -> None:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.folder / ".lock")
            try:
                held.enter_context(lock.acquire(timeout=1))
            except Timeout:
                tell(f"{self.folder}: waiting for another run that is working here")
                held.enter_context(lock.acquire())
            for draft in self.folder.glob("checkpoints/.*.partial.*"):  # Left by a run that was killed.
                draft.unlink()

        with ExitStack() as held:
            first_rank_does(self.trainer, acquire)
            yield

    def log_to(self, folder: Path, tracker: Tracker, name: str) -> None:
        if self.trainer.is_global_zero:
            self.trainer.loggers = [
                CSVLogger(folder, name="logs"),
                StageLogger(tracker, name),
                *self.trainer.loggers,
            ]

    def fit(
        self,
        tracker: Tracker,
        checkpoint: Path | None = None,
        *,
        name: str = "",
        shared: bool = False,
        on_start: Callable[[], None] = lambda: None,
    ) -> None:
        """`shared` stages serve other runs too, so a finished one may come from other hardware."""
        if not isinstance(self.module, TrainingModule):
            raise DivcapError(f"{type(self.module).__name__} has nothing to train")
        trainer = self.trainer
        with self._locked():
            if not first_rank_does(
                trainer, lambda: self.claims.for_training(trainer.world_size, shared=shared)
            ):
                return
            first_rank_does(trainer, on_start)
            first_rank_does(trainer, lambda: record_trained_sounds(self.folder, self.data, self._generator))
            last = Checkpoints.path(trainer, "last")
            if checkpoint is None and first_rank_does(trainer, last.is_file):
                tell(f"{self.folder}: continuing from the last checkpoint")
                checkpoint = last
            if not (validated := len(self.data.clips("validation"))):
                trainer.limit_val_batches = trainer.num_sanity_val_steps = 0
            elif validated == 1 and "cider" in self.config["checkpoints"]["monitor"]:
                tell(
                    f"{self.data.label}: CIDEr-D is always 0 on one validation clip, so it cannot choose an "
                    "epoch. Add clips, or raise data.validation_share"
                )
            self.log_to(self.folder, tracker, name or self.module.stage)
            trainer.fit(self.module, datamodule=self.data, ckpt_path=checkpoint)
            first_rank_does(trainer, self._export)

    def _export(self) -> None:
        best = Checkpoints.path(self.trainer, "best")
        if self.config["checkpoints"]["export"] == "best" and best.is_file():
            checkpoint = read_checkpoint(best)
            self.module.load_state_dict(checkpoint["state_dict"])
            if "model" in checkpoint:  # σ may have been annealed since.
                self.module.model.decoding = DecodingOptions.stored(checkpoint["model"]["decoding"])
        self.module.export(self.folder / "model")

    def test(
        self,
        tracker: Tracker,
        checkpoint: Path | None = None,
        *,
        name: str = "test",
        shared: bool = False,
        on_start: Callable[[], None] = lambda: None,
    ) -> None:
        self.data.never_test_on(trained_sounds(self._generator, checkpoint))
        with self._locked():
            if first_rank_does(self.trainer, lambda: self.claims.for_testing(checkpoint, shared=shared)):
                first_rank_does(self.trainer, on_start)
                self.log_to(self.folder / "test", tracker, name)
                self.trainer.test(self.module, datamodule=self.data, ckpt_path=checkpoint, verbose=False)
                self.trainer.strategy.barrier()

    def release(self) -> None:
        """Free the networks, optimizers and loaded inputs of a stage that is over. Its config stays."""
        self.trainer = self.make_trainer(default_root_dir=str(self.folder))
        del self.module, self.data, self.make_trainer
        gc.collect()


def _settings_hash(config: Config) -> str:
    """Of one stage's config, or of a mapping that holds several."""
    stages = [each for each in (config, *config.values()) if isinstance(each, dict) and "trainer" in each]
    return f"{derive_seed(repr([changed_settings({}, each) for each in stages])):x}"[:8]


@contextmanager
def tracked(stage: Stage, folder: Path, config: dict[str, Any]) -> Iterator[Tracker]:
    """Start the other ranks and the command's W&B run, and end both on SIGTERM."""
    trainer = stage.make_trainer()  # A spare, which holds on to no stage's networks.

    def exit_at_once(number: int, frame: object) -> None:
        """Outside training there is nothing to save. A library could swallow an exception raised here."""
        try:
            tracker.finish(128 + number)
            end_children(trainer)
            tell(f"divcap: {folder}: stopped. Run the same command to continue")
        finally:
            os._exit(128 + number)

    with launched(trainer):
        tracker = Tracker(
            stage.wandb,
            folder,
            folder.resolve().name,
            config,
            active=trainer.is_global_zero,
            settings_hash=_settings_hash(config),
        )
        # A child waits to be ended: if it left first, Lightning would kill the rank that is telling W&B.
        others = signal.SIG_IGN if is_child(trainer) else signal.SIG_DFL
        with handling(signal.SIGTERM, exit_at_once if trainer.local_rank == 0 else others):
            status = 1
            try:
                if "WANDB_SWEEP_ID" in os.environ:
                    tracker.attempt(lambda run: None)  # Only a trial that has begun can be handed back.
                yield tracker
                status = 0
            except Stopped as stop:
                status = stop.exit_status
                raise
            except MisconfigurationException as error:
                raise DivcapError(f"bad configuration: {error}") from error
            finally:
                tracker.finish(status)
