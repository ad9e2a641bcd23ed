"""Whether a folder's work can be reused, carried on or redone, or must be refused. Nothing is deleted."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from datamodules.base import CaptionDataModule
from datamodules.clips import Split
from datamodules.fingerprints import WHOLE, fingerprint, first_fingerprint
from divcap.errors import DivcapError
from divcap.files.atomic import write_text
from divcap.files.outputs import require_none_in
from divcap.fingerprints import source_digest
from divcap.messages import tell
from divcap.models.caption_model import encoder_plugins
from divcap.registry import DECODERS, METRICS, REWARDS
from experiments.config import stamps
from experiments.config.forms import Config, as_yaml, to_lightning
from experiments.config.stamps import ARCHITECTURE, HARDWARE, LENGTHS, MODEL_FOLDERS, describe
from experiments.config.watchers import watching
from experiments.runs import CONTROL, SIGMAS, open_run
from lightning_modules.architecture import DEFAULT_ARCHITECTURE, new_architecture
from lightning_modules.mle import MLECaptionModule
from lightning_modules.stage import StageModule

SUPERSEDED = "superseded"
_OF_TRAINING = ("model", "checkpoints", "logs", "examples", "epochs", "config.yaml", "settings.json")
Settings = dict[str, Any]


def _set_aside(folder: Path, names: Iterable[str]) -> Path:
    place = next(each for number in count(1) if not (each := folder / SUPERSEDED / str(number)).exists())
    place.mkdir(parents=True)
    for name in names:
        with suppress(FileNotFoundError):
            (folder / name).rename(place / name)
    return place


def _is_longer(changes: Mapping[str, str], stored: Settings, settings: Settings) -> bool:
    def limit(value: int | None) -> float:
        return float("inf") if value in (None, -1) else value or 0

    return all(key in LENGTHS and limit(settings[key]) > limit(stored[key]) for key in changes)


def _refusal(folder: Path, changes: Mapping[str, str]) -> DivcapError:
    return DivcapError(
        f"{folder}: was made with other settings, and is left as it is:{describe(changes)}\n"
        "Use the same settings, or name another folder"
    )


@dataclass
class Claims:
    folder: Path
    config: Config
    module: StageModule
    data: CaptionDataModule

    def _plugins(self, *, training: bool) -> dict[str, str]:
        """The code from outside divcap that decides the result."""
        options = self.config["model"]
        architecture = getattr(self.module, "architecture", {})
        with suppress(OSError, ValueError, KeyError, TypeError):  # Loading the model names what is wrong.
            path = Path(options.get("generator") or options.get("init_from"), "model.json")
            architecture = json.loads(path.read_bytes())["architecture"]
        found = {}
        if architecture:
            found = encoder_plugins(architecture["encoder"]) | DECODERS.fingerprint(
                architecture["decoder"].get("name")
            )
        for name, weight in getattr(self.module, "reward_weights", {}).items():
            found |= {} if weight is None else REWARDS.fingerprint(name)
        for name in self.module.metrics if training else ():
            found |= METRICS.fingerprint(name) if name in self.config["checkpoints"]["monitor"] else {}
        own = {f"class {type(part).__name__}": source_digest(type(part)) for part in (self.module, self.data)}
        return found | {name: digest for name, digest in own.items() if digest}

    def _clips(self, *splits: Split) -> Settings:
        return {
            f"{split} clips": fingerprint(self.data.clips(split), self.data.cache_dir) for split in splits
        }

    def _with_architecture(self, settings: Settings) -> Settings:
        """An option that is not given counts as its default, or with `init_from` as nothing."""
        module = self.module
        if not isinstance(module, MLECaptionModule):
            return settings
        options = {f"model.{key}": value for key, value in new_architecture(module.given).items()}
        fitted = {"max_tokens": module.max_tokens_for(self.data)}
        if not module.init_from:
            return {key: options.get(key, value) for key, value in settings.items()} | {ARCHITECTURE: fitted}
        others = {key: value for key, value in settings.items() if key not in options or value is not None}
        return others | {ARCHITECTURE: module.given | fitted}

    def test_settings(self, checkpoint: Path | None) -> Settings:
        settings = self._with_architecture(stamps.result_settings(self.config, training=False))
        settings |= self._clips("test")
        weights = checkpoint and stamps.weights_fingerprint(checkpoint)
        return settings | self._plugins(training=False) | {"checkpoint": weights}

    def differences(self, folder: Path, settings: Settings) -> dict[str, str]:
        stored, settings = stamps.read_stamp(folder), dict(settings)
        splits: tuple[Split, ...] = ("train", "validation", "test")
        for split in splits:
            if (key := f"{split} clips") in settings and WHOLE not in str(stored.get(key)):
                settings[key] = first_fingerprint(self.data.clips(split))
        parts = {"model": self.module, "data": self.data}.items()
        defaults = {
            key: value
            for name, part in parts
            for key, value in stamps.option_defaults(name, type(part)).items()
        }
        defaults |= {f"model.{key}": value for key, value in DEFAULT_ARCHITECTURE.items()}
        return stamps.differences(folder, settings, defaults)

    def _record(self, folder: Path, settings: Settings) -> None:
        if (folder / "settings.json").exists():
            stamps.read_stamp(folder)  # Refuses another program's file.
        else:
            require_none_in(folder, "config.yaml")
        stamps.write_stamp(folder, settings)
        write_text(folder / "config.yaml", as_yaml(to_lightning(self.config)))

    def _rests_on_superseded(self, changes: Mapping[str, str], stored: Settings) -> bool:
        """Whether it began from an earlier stage's model that has since been trained further."""

        def was_there(key: str) -> bool:
            earlier = Path(self.config["model"][key.removeprefix("model.")] or "").parent / SUPERSEDED
            return stored[key] in map(stamps.weights_fingerprint, earlier.glob("*/model/weights.safetensors"))

        moved = changes.keys() & set(MODEL_FOLDERS)
        return bool(moved) and changes.keys() <= {*moved, *LENGTHS} and all(map(was_there, moved))

    def for_training(self, devices: int, *, shared: bool) -> bool:
        """Whether there is training left to do. A `shared` stage serves other runs too."""
        folder = self.folder
        settings = stamps.result_settings(self.config, training=True) | self._clips("train", "validation")
        settings = self._with_architecture(settings) | self._plugins(training=True) | {"devices": devices}
        if stamps.has_progress(folder) and (changes := self.differences(folder, settings)):
            stored, trained = stamps.read_stamp(folder), (folder / "model").is_dir()
            can_continue = (folder / "checkpoints" / "last.ckpt").is_file()
            if shared and trained and changes.keys() <= set(HARDWARE):
                tell(f"{folder}: reused, though it ran on other hardware:{describe(changes)}")
            elif self._rests_on_superseded(changes, stored):
                place = _set_aside(folder, _OF_TRAINING)
                tell(f"{folder}: an earlier stage was trained further, so this one starts again. See {place}")
            elif not shared and can_continue and _is_longer(changes, stored, settings):
                kept = f". The model so far goes to {_set_aside(folder, ['model'])}" if trained else ""
                tell(f"{folder}: trains further{kept}{describe(changes)}")
            else:
                raise _refusal(folder, changes)
        if not (folder / "model").is_dir():
            self._record(folder, settings)
            return True
        names = ", ".join(watching(self.config["trainer"]["callbacks"]))
        note = f". Callbacks taken only to watch are not run: {names}" if names else ""
        tell(f"{folder}: already trained, and reused{note}")
        return False

    def for_testing(self, checkpoint: Path | None, *, shared: bool) -> bool:
        folder, settings = self.folder, self.test_settings(checkpoint)
        metrics = {
            key: value for name in self.module.metrics for key, value in METRICS.fingerprint(name).items()
        }
        if (folder / "results.json").is_file():
            stored, changes = stamps.read_stamp(folder / "test"), self.differences(folder / "test", settings)
            # More metrics for the same captions lose nothing.
            lacks_full = (
                self.config["predictions"]["full_metrics"] and "spider" not in open_run(folder).results
            )
            if changes.keys() == {"test clips"} or self._rests_on_superseded(changes, stored):
                derived = ["model", CONTROL] if (folder / "gan").is_dir() else [SIGMAS]
                place = _set_aside(folder, [*derived, "results.json", "predictions.csv", "test"])
                tell(f"{folder}: is tested again, and its results so far go to {place}:{describe(changes)}")
            elif changes and not (shared and changes.keys() <= set(HARDWARE)):
                raise _refusal(folder, changes)
            elif not metrics.items() <= stored.get("metrics", {}).items():
                _set_aside(folder, ["results.json"])
            elif not lacks_full:
                tell(f"{folder}: already tested, and reused")
                return False
        if not (folder / "test" / "settings.json").exists():
            require_none_in(folder, "predictions.csv")
        self._record(folder / "test", settings | {"metrics": metrics})
        return True
