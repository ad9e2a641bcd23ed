"""Running one stage in its folder: resume it, train or test, and export the result."""

import gc
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from callbacks.checkpoints import Checkpoints
from callbacks.devices import announce_devices
from callbacks.signals import handling
from callbacks.tracking import StageLogger, Tracker, WandbOptions
from datamodules.base import CaptionDataModule
from datamodules.trained_sounds import copy_record_into, record_trained_sounds, trained_sounds
from divcap.errors import DivcapError, Stopped
from divcap.files.locking import locked
from divcap.messages import tell
from divcap.seeding import derive_seed
from experiments.config.files import Config
from experiments.config.settings import changed_settings
from experiments.ranks import end_children, first_rank_does, is_child, launched
from experiments.running.stage_folder import StageFolder
from lightning_modules.architecture import model_to_fine_tune
from lightning_modules.discriminator import DiscriminatorModule
from lightning_modules.stage import StageModule
from lightning_modules.training import TrainingModule


@dataclass
class Stage:
    config: Config
    """The stage's config, with its interpolations resolved and every default filled in."""
    trainer: Trainer
    module: StageModule
    data: CaptionDataModule
    wandb: WandbOptions
    make_trainer: Callable[..., Trainer]
    """Builds another Trainer like this stage's. Its keyword arguments override the config's."""

    @property
    def folder(self) -> Path:
        return Path(self.trainer.default_root_dir)

    @property
    def options(self) -> Config:
        return self.config["model"]["init_args"]

    @property
    def stored(self) -> StageFolder:
        """The stage's folder, as an object that compares what is stored there with this config."""
        return StageFolder(self.folder, self.config, self.module, self.data)

    @property
    def starts_from(self) -> Path | None:
        """The model that this stage trains further or tests, if there is one."""
        if self.options.get("init_from"):
            return model_to_fine_tune(self.options["init_from"])
        generator = self.options.get("generator")
        return Path(generator) if generator else None

    def leave_out_trained_sounds(self, checkpoint: Path | None = None) -> None:
        """Neither validate nor test on the sounds that `starts_from`, or the checkpoint, was trained on."""
        self.data.never_test_on(trained_sounds(self.starts_from, checkpoint))

    def move_to(self, folder: Path) -> None:
        if folder != self.folder:
            self.trainer = self.make_trainer(default_root_dir=str(folder))
            self.config["trainer"]["default_root_dir"] = str(folder)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with ExitStack() as held:
            first_rank_does(self.trainer, lambda: held.enter_context(locked(self.folder / "stage")))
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
        on_start: Callable[[], None] | None = None,
    ) -> None:
        """Train the stage and export its model, unless it is finished. A `shared` stage serves other trials
        too, so it is reused even if it was trained on other hardware."""
        if not isinstance(self.module, TrainingModule):
            raise DivcapError(f"{type(self.module).__name__} has nothing to train")
        trainer = self.trainer
        self.leave_out_trained_sounds()

        def start() -> bool:
            if not self.stored.prepare_to_train(trainer.world_size, shared=shared):
                return False
            if on_start is not None:
                on_start()
            clips = self.data.clips("train")
            record_trained_sounds(self.folder, clips, self.data.cache_dir, self.starts_from)
            for draft in self.folder.glob("checkpoints/.*.partial.*"):  # Left by a run that was killed.
                draft.unlink()
            return True

        with self._locked():
            if not first_rank_does(trainer, start):
                return
            last = Checkpoints.path(trainer, "last")
            if checkpoint is None and first_rank_does(trainer, last.is_file):
                tell(f"{self.folder}: continuing from the last checkpoint")
                checkpoint = last
            self._suit_validation_split()
            self.log_to(self.folder, tracker, name if name else self.module.stage)
            trainer.fit(self.module, datamodule=self.data, ckpt_path=checkpoint)
            first_rank_does(trainer, self._export)

    def _suit_validation_split(self) -> None:
        clips = len(self.data.clips("validation"))
        monitor = self.config["checkpoints"]["monitor"]
        if clips == 0:
            self.trainer.limit_val_batches = 0
            self.trainer.num_sanity_val_steps = 0
        elif clips == 1 and ("cider" in monitor or "coverage" in monitor):
            tell(
                f"{self.data.label}: CIDEr-D is always 0 on one validation clip, so it cannot choose an "
                "epoch. Add clips, or raise data.validation_share"
            )

    def _export(self) -> None:
        best = Checkpoints.path(self.trainer, "best")
        if self.config["checkpoints"]["export"] == "best" and best.is_file():
            self.module.take_weights(best)
        self.module.export(self.folder / "model")
        if not isinstance(self.module, DiscriminatorModule):  # Its folder holds no generator.
            copy_record_into(self.folder / "model")

    def test(
        self,
        tracker: Tracker,
        checkpoint: Path | None = None,
        *,
        name: str = "test",
        shared: bool = False,
        on_start: Callable[[], None] | None = None,
    ) -> None:
        self.leave_out_trained_sounds(checkpoint)
        with self._locked():
            if first_rank_does(self.trainer, lambda: self.stored.prepare_to_test(checkpoint, shared=shared)):
                if on_start is not None:
                    first_rank_does(self.trainer, on_start)
                self.log_to(self.folder / "test", tracker, name)
                self.trainer.test(self.module, datamodule=self.data, ckpt_path=checkpoint, verbose=False)
                self.trainer.strategy.barrier()

    def release(self) -> None:
        """Free the networks, optimizers and loaded inputs of a stage that is over. Its config stays."""
        self.trainer = self.make_trainer(default_root_dir=str(self.folder))
        del self.module, self.data, self.make_trainer
        gc.collect()


@contextmanager
def tracked(stage: Stage, folder: Path, config: Config) -> Iterator[Tracker]:
    """Start the other ranks and the command's W&B run, and end both on SIGTERM. `config` is what W&B
    shows: one stage's, or a mapping that holds several."""
    trainer = stage.make_trainer()  # A spare, which holds on to no stage's networks.

    def exit_at_once(number: int, frame: object) -> None:
        """Outside training there is nothing to save, so end the process. Raising an exception would not
        do, because the signal may arrive inside a library that catches every exception."""
        try:
            tracker.finish(128 + number)
            end_children(trainer)
            tell(f"divcap: {folder}: stopped. Run the same command to continue")
        finally:
            os._exit(128 + number)

    with launched(trainer):
        announce_devices(trainer)
        tracker = Tracker(
            stage.wandb,
            folder,
            folder.resolve().name,
            config,
            active=trainer.is_global_zero,
            settings_hash=_settings_hash(config),
        )
        on_sigterm: Any = signal.SIG_DFL
        if trainer.local_rank == 0:
            on_sigterm = exit_at_once
        elif is_child(trainer):
            # A child rank ignores the signal, and waits for the first rank to end it. If it exited first,
            # Lightning would kill the first rank while that is still reporting to W&B.
            on_sigterm = signal.SIG_IGN
        with handling(signal.SIGTERM, on_sigterm):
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


def _settings_hash(config: Config) -> str:
    """A hash of the deciding settings. A command that is run again has the same hash, and so continues its
    W&B run instead of starting a new one."""
    stages = [each for each in (config, *config.values()) if isinstance(each, dict) and "trainer" in each]
    settings = [changed_settings({}, each) for each in stages]
    return f"{derive_seed(repr(settings)):x}"[:8]
