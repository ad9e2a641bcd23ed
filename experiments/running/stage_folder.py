"""A stage's folder: the settings that made it, and what a new command may do with it. Nothing is deleted."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from datamodules.base import CaptionDataModule
from datamodules.clips import Split
from datamodules.identity import file_hash, fingerprint
from divcap.errors import DivcapError
from divcap.files.atomic import write_json, write_text
from divcap.files.formats import SETTINGS_VERSION
from divcap.files.outputs import require_none_in
from divcap.messages import tell
from experiments.config.files import Config, as_yaml
from experiments.config.settings import (
    MODEL_FOLDERS,
    Settings,
    changes_training,
    deciding_settings,
    listed_callbacks,
    option_defaults,
)
from experiments.config.stored import read_settings_file
from experiments.older_runs import in_todays_terms
from experiments.running.reuse import (
    Action,
    Decision,
    decide_testing,
    decide_training,
    describe_changes,
    differences,
)
from experiments.runs import CONTROL, SIGMAS, open_run
from lightning_modules.architecture import model_to_fine_tune
from lightning_modules.stage import StageModule

_SUPERSEDED = "superseded"
_AFFECTING_A_TEST = ("seed_everything", "model.", "trainer.precision", "trainer.limit_test_batches")
"""The beginnings of the keys that matter to a test."""
_NOT_OF_TRAINING = ("data.test_split", "trainer.limit_test_batches", "trainer.limit_predict_batches")
_TRAINING_FILES = ("model", "checkpoints", "logs", "examples", "epochs", "config.yaml", "settings.json")
_TEST_FILES = ("results.json", "predictions.csv", "test")


@dataclass
class StageFolder:
    path: Path
    config: Config
    module: StageModule
    data: CaptionDataModule

    def prepare_to_train(self, devices: int, *, shared: bool) -> bool:
        """Make the folder ready for training, or return False if the stage is finished.

        `shared` says that the stage is pretraining which other trials use too.
        """
        wanted = self._training_settings() | {"devices": devices}
        finished = (self.path / "model").is_dir()
        decision = Decision(Action.RUN)
        if finished or any(self.path.glob("checkpoints/[!.]*")):
            decision = decide_training(
                self._stored_settings(self.path, wanted),
                wanted,
                finished=finished,
                shared=shared,
                has_checkpoint=(self.path / "checkpoints" / "last.ckpt").is_file(),
                superseded=self._superseded_models(),
            )
        changes = describe_changes(decision.changes)

        if decision.action is Action.REFUSE:
            raise self._refusal(changes)
        if decision.action is Action.SKIP:
            if changes:
                tell(f"{self.path}: reused, though it ran on other hardware:{changes}")
            self._tell_reused()
            return False
        if decision.action is Action.REDO:
            place = self._set_aside(_TRAINING_FILES)
            tell(f"{self.path}: an earlier stage was trained further, so this one starts again. See {place}")
        if decision.action is Action.EXTEND and finished:
            place = self._set_aside(["model"])
            tell(f"{self.path}: trains further. The model so far goes to {place}{changes}")
        elif decision.action is Action.EXTEND:
            tell(f"{self.path}: trains further{changes}")
        self._store(self.path, wanted)
        return True

    def prepare_to_test(self, checkpoint: Path | None, *, shared: bool) -> bool:
        """Make the folder ready for a test, or return False if it has these results already."""
        wanted = self.test_settings(checkpoint)
        plugin_metrics = self.module.metric_plugins()
        if (self.path / "results.json").is_file():
            stored = self._stored_settings(self.path / "test", wanted)
            decision = decide_testing(stored, wanted, shared=shared, superseded=self._superseded_models())
            changes = describe_changes(decision.changes)
            scored_by = stored.get("metrics", {})
            has_plugin_metrics = all(scored_by.get(name) == code for name, code in plugin_metrics.items())

            if decision.action is Action.REFUSE:
                raise self._refusal(changes)
            if decision.action is Action.REDO:
                place = self._set_aside([*self._made_from_results(), *_TEST_FILES])
                tell(f"{self.path}: is tested again, and its results so far go to {place}:{changes}")
            elif not has_plugin_metrics:
                self._set_aside(["results.json"])
            elif self._has_full_metrics_if_wanted():
                tell(f"{self.path}: already tested, and reused")
                return False
        if not (self.path / "test" / "settings.json").exists():
            require_none_in(self.path, "predictions.csv")
        self._store(self.path / "test", wanted | {"metrics": plugin_metrics})
        return True

    def test_settings(self, checkpoint: Path | None) -> Settings:
        settings = {
            key: value for key, value in self._settings().items() if key.startswith(_AFFECTING_A_TEST)
        }
        weights = None if checkpoint is None else _weights_hash(checkpoint)
        return (
            self.module.deciding(settings, self.data) | self._fingerprints("test") | {"checkpoint": weights}
        )

    def test_differences(self, checkpoint: Path | None) -> dict[str, str]:
        """How this test would differ from the one whose results are in the folder."""
        wanted = self.test_settings(checkpoint)
        return differences(self._stored_settings(self.path / "test", wanted), wanted)

    def _training_settings(self) -> Settings:
        settings = {key: value for key, value in self._settings().items() if key not in _NOT_OF_TRAINING}
        settings |= self.module.metric_plugins(self.config["checkpoints"]["monitor"])
        return self.module.deciding(settings, self.data) | self._fingerprints("train", "validation")

    def _settings(self) -> Settings:
        """The settings that affect the result. Each model's path is replaced by a hash of its weights."""
        settings = deciding_settings(self.config)
        if start := settings.get("model.init_from"):
            settings["model.init_from"] = model_to_fine_tune(start)
        for key in MODEL_FOLDERS:
            if settings.get(key):
                settings[key] = _weights_hash(Path(settings[key]))
        return settings

    def _fingerprints(self, *splits: Split) -> Settings:
        return {
            f"{split} clips": fingerprint(self.data.clips(split), self.data.cache_dir) for split in splits
        }

    def _stored_settings(self, folder: Path, wanted: Settings) -> Settings:
        """The settings that the folder was made with. An option that divcap has gained since then counts as
        having had its default."""
        stored = in_todays_terms(folder, read_settings_file(folder), wanted, self.data.clips)
        parts: dict[str, type] = {"model": type(self.module), "data": type(self.data)}
        for key in wanted.keys() - stored.keys():
            section, _, option = key.partition(".")
            if section in parts and option in option_defaults(parts[section]):
                stored[key] = option_defaults(parts[section])[option]
        return stored

    def _store(self, folder: Path, settings: Settings) -> None:
        content: Config = {}
        if (folder / "settings.json").exists():
            content = read_settings_file(folder)  # This refuses another program's file.
            if notice := content.pop("notice", None):
                tell(f"{folder}: {notice}")
        else:
            require_none_in(folder, "config.yaml")
        write_text(folder / "config.yaml", as_yaml(self.config))
        content |= {"format_version": SETTINGS_VERSION, "settings": settings}
        write_json(folder / "settings.json", content)

    def _superseded_models(self) -> set[str]:
        """The hashes of the models that the stages before this one have set aside."""
        hashes = set()
        for key in MODEL_FOLDERS:
            option = key.removeprefix("model.")
            model_path = self.config["model"]["init_args"].get(option)
            if model_path:
                earlier_stage = Path(model_path).parent
                hashes |= {_weights_hash(each) for each in earlier_stage.glob(f"{_SUPERSEDED}/*/model")}
        return hashes

    def _made_from_results(self) -> list[str]:
        """The subfolders that would be out of date once this folder's test is replaced."""
        holds_adversarial_stage = (self.path / "gan").is_dir()
        if holds_adversarial_stage:
            # The published model has the test's scores on its card, and the control repeats the test.
            return ["model", CONTROL]
        # A control holds the same test at other σ. A baseline's `model/` is the trained stage, and stays.
        return [SIGMAS]

    def _has_full_metrics_if_wanted(self) -> bool:
        if not self.config["predictions"]["full_metrics"]:
            return True
        # Of the full metrics, SPIDEr needs the most optional software. If the results lack it, testing again
        # may add metrics whose software has been installed since.
        return "spider" in open_run(self.path).results

    def _set_aside(self, names: Iterable[str]) -> Path:
        number = 1
        while (self.path / _SUPERSEDED / str(number)).exists():
            number += 1
        place = self.path / _SUPERSEDED / str(number)
        place.mkdir(parents=True)
        for name in names:
            with suppress(FileNotFoundError):
                (self.path / name).rename(place / name)
        return place

    def _tell_reused(self) -> None:
        callbacks = listed_callbacks(self.config["trainer"]["callbacks"])
        watchers = [each["class_path"].rpartition(".")[2] for each in callbacks if not changes_training(each)]
        message = f"{self.path}: already trained, and reused"
        if watchers:
            message += f". Callbacks that watch are not run: {', '.join(watchers)}"
        tell(message)

    def _refusal(self, changes: str) -> DivcapError:
        return DivcapError(
            f"{self.path}: was made with other settings, and is left as it is:{changes}\n"
            "Use the same settings, or name another folder"
        )


def _weights_hash(model: Path) -> str:
    """`model` is a model's folder or a checkpoint."""
    weights = model if model.is_file() else model / "weights.safetensors"
    if not weights.is_file():
        raise DivcapError(f"{model}: no model is there. Train the stages before this one (`make pretrain`)")
    return f"weights {file_hash(weights)[:12]}"
