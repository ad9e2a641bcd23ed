"""Whether a folder's work can be reused, carried on or redone, or must be refused. Nothing is deleted."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from datamodules.base import CaptionDataModule
from datamodules.clips import Split
from datamodules.identity import file_hash, fingerprint
from divcap.errors import DivcapError
from divcap.files.atomic import write_json, write_text
from divcap.files.formats import SETTINGS_VERSION
from divcap.files.migrations.runs import method_notice, upgrade_fingerprint
from divcap.files.outputs import require_none_in
from divcap.messages import tell
from experiments.config.files import Config, as_yaml
from experiments.config.settings import (
    MODEL_FOLDERS,
    Settings,
    changes_training,
    deciding_settings,
    flatten,
    listed_callbacks,
    option_defaults,
    read_settings_file,
)
from experiments.runs import CONTROL, SIGMAS, open_run
from lightning_modules.architecture import model_to_fine_tune
from lightning_modules.stage import StageModule

_SUPERSEDED = "superseded"
_LENGTHS = {"trainer.max_epochs", "trainer.max_steps"}
_HARDWARE = {"devices", "trainer.precision"}
_OF_TESTING = ("seed_everything", "model.", "trainer.precision", "trainer.limit_test_batches")
_NOT_OF_TRAINING = ("data.test_split", "trainer.limit_test_batches", "trainer.limit_predict_batches")
_TRAINING_FILES = ("model", "checkpoints", "logs", "examples", "epochs", "config.yaml", "settings.json")


def describe(changes: Mapping[str, str]) -> str:
    return "".join(f"\n  {key}: {change}" for key, change in changes.items())


def _weights_hash(path: Path) -> str:
    if not (weights := path if path.is_file() else path / "weights.safetensors").is_file():
        raise DivcapError(f"{path}: no model is there. Train the stages before this one (`make pretrain`)")
    return f"weights {file_hash(weights)[:12]}"


def _is_longer(now: int | None, before: int | None) -> bool:
    return before not in (None, -1) and (now in (None, -1) or (now or 0) > (before or 0))


@dataclass
class Reuse:
    folder: Path
    config: Config
    module: StageModule
    data: CaptionDataModule

    def _settings(self, *splits: Split) -> Settings:
        """The deciding settings, with hashes for the models, the clips and the code from outside divcap."""
        settings = deciding_settings(self.config)
        if start := settings.get("model.init_from"):
            settings["model.init_from"] = model_to_fine_tune(start)
        settings |= {key: _weights_hash(Path(settings[key])) for key in MODEL_FOLDERS if settings.get(key)}
        if splits == ("test",):
            settings = {key: value for key, value in settings.items() if key.startswith(_OF_TESTING)}
        else:
            settings = {key: value for key, value in settings.items() if key not in _NOT_OF_TRAINING}
            settings |= self.module.metric_plugins(self.config["checkpoints"]["monitor"])
        clips = {f"{name} clips": fingerprint(self.data.clips(name), self.data.cache_dir) for name in splits}
        return self.module.deciding(settings, self.data) | clips

    def test_settings(self, checkpoint: Path | None) -> Settings:
        return self._settings("test") | {"checkpoint": checkpoint and _weights_hash(checkpoint)}

    def differences(self, folder: Path, settings: Settings) -> dict[str, str]:
        """An option that the folder predates counts as its default. One that is gone is not compared."""
        stored = read_settings_file(folder)["settings"]
        for key in settings.keys() - stored.keys():
            section, _, option = key.partition(".")
            part = {"model": self.module, "data": self.data}.get(section)
            if part is not None and option in (defaults := option_defaults(type(part))):  # type: ignore[arg-type]
                stored[key] = defaults[option]
        for split in ("train", "validation", "test"):
            if (key := f"{split} clips") in settings and key in stored:
                stored[key] = upgrade_fingerprint(stored[key], settings[key], self.data.clips(split))
        pair = [stored, {key: settings.get(key, stored[key]) for key in stored}]
        before, now = map(flatten, json.loads(json.dumps(pair)))

        def shown(values: Settings, key: str) -> str:
            return json.dumps(values[key], ensure_ascii=False) if key in values else "unset"

        changed = [key for key in before | now if before.get(key, ...) != now.get(key, ...)]
        return {key: f"{shown(before, key)} there, {shown(now, key)} now" for key in changed}

    def needs_training(self, devices: int, *, shared: bool) -> bool:
        """A `shared` stage serves other runs too."""
        folder, settings = self.folder, self._settings("train", "validation") | {"devices": devices}
        trained = (folder / "model").is_dir()
        has_begun = trained or any((folder / "checkpoints").glob("[!.]*"))
        if has_begun and (changes := self.differences(folder, settings)):
            stored = read_settings_file(folder)["settings"]
            longer = all(key in _LENGTHS and _is_longer(settings[key], stored[key]) for key in changes)
            if shared and trained and changes.keys() <= _HARDWARE:
                tell(f"{folder}: reused, though it ran on other hardware:{describe(changes)}")
            elif self._rests_on_superseded(changes, stored):
                place = self._set_aside(_TRAINING_FILES)
                tell(f"{folder}: an earlier stage was trained further, so this one starts again. See {place}")
            elif longer and not shared and (folder / "checkpoints" / "last.ckpt").is_file():
                kept = f". The model so far goes to {self._set_aside(['model'])}" if trained else ""
                tell(f"{folder}: trains further{kept}{describe(changes)}")
            else:
                raise self._refusal(changes)
        if not (folder / "model").is_dir():
            self._record(folder, settings)
            return True
        callbacks = listed_callbacks(self.config["trainer"]["callbacks"])
        idle = ", ".join(
            each["class_path"].split(".")[-1] for each in callbacks if not changes_training(each)
        )
        tell(
            f"{folder}: already trained, and reused"
            + f". Callbacks that watch are not run: {idle}" * bool(idle)
        )
        return False

    def needs_testing(self, checkpoint: Path | None, *, shared: bool) -> bool:
        folder, settings, metrics = self.folder, self.test_settings(checkpoint), self.module.metric_plugins()
        if (folder / "results.json").is_file():
            stored = read_settings_file(folder / "test")["settings"]
            changes = self.differences(folder / "test", settings)
            if changes.keys() == {"test clips"} or self._rests_on_superseded(changes, stored):
                derived = ["model", CONTROL] if (folder / "gan").is_dir() else [SIGMAS]
                place = self._set_aside([*derived, "results.json", "predictions.csv", "test"])
                tell(f"{folder}: is tested again, and its results so far go to {place}:{describe(changes)}")
            elif changes and not (shared and changes.keys() <= _HARDWARE):
                raise self._refusal(changes)
            elif not metrics.items() <= stored.get("metrics", {}).items():
                self._set_aside(["results.json"])
            elif not self.config["predictions"]["full_metrics"] or "spider" in open_run(folder).results:
                tell(f"{folder}: already tested, and reused")
                return False
        if not (folder / "test" / "settings.json").exists():
            require_none_in(folder, "predictions.csv")
        self._record(folder / "test", settings | {"metrics": metrics})
        return True

    def _record(self, folder: Path, settings: Settings) -> None:
        content: Config = {}
        if (folder / "settings.json").exists():
            content = read_settings_file(folder)  # This refuses another program's file.
            if notice := method_notice(content):
                tell(f"{folder}: {notice}")
        else:
            require_none_in(folder, "config.yaml")
        write_text(folder / "config.yaml", as_yaml(self.config))
        write_json(
            folder / "settings.json", content | {"format_version": SETTINGS_VERSION, "settings": settings}
        )

    def _rests_on_superseded(self, changes: Mapping[str, str], stored: Settings) -> bool:
        """Whether it began from an earlier stage's model that has since been trained further."""

        def was_there(key: str) -> bool:
            earlier = Path(self.config["model"]["init_args"][key.removeprefix("model.")] or "").parent
            return stored[key] in map(_weights_hash, earlier.glob(f"{_SUPERSEDED}/*/model"))

        moved = changes.keys() & set(MODEL_FOLDERS)
        return bool(moved) and changes.keys() <= moved | _LENGTHS and all(map(was_there, moved))

    def _set_aside(self, names: Iterable[str]) -> Path:
        places = (self.folder / _SUPERSEDED / str(number) for number in count(1))
        (place := next(each for each in places if not each.exists())).mkdir(parents=True)
        for name in names:
            with suppress(FileNotFoundError):
                (self.folder / name).rename(place / name)
        return place

    def _refusal(self, changes: Mapping[str, str]) -> DivcapError:
        return DivcapError(
            f"{self.folder}: was made with other settings, and is left as it is:{describe(changes)}\n"
            "Use the same settings, or name another folder"
        )
