"""Run folders. Nothing that a folder names is imported."""

import csv
import os
import platform
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import datamodules
import divcap
from datamodules.clips import Clip
from divcap.errors import DivcapError
from divcap.files.atomic import write_text
from divcap.files.formats import RESULTS_VERSION, check_format_version, read_versioned_json
from divcap.files.migrations.runs import upgrade_config, upgrade_results
from divcap.files.outputs import require_none_in
from divcap.tables import ColumnChoice, read_predictions
from experiments.config.files import PRETRAINING, Config, as_yaml, read_yaml
from experiments.config.settings import MODEL_FOLDERS, deciding_settings, flatten, read_stage_config
from experiments.noise_curve import NoiseCurve, Point
from experiments.systems import describe_decoding, describe_training

RUN_VERSION = 3
VARIANTS = "variants"
"""Holds the runs of a sweep that need their own pretraining, as another seed does."""
CONTROL = "control"
"""The folder of the MLE generator's test under the result's decoding."""
STARTING = "starting_model"
"""The folder of a fine-tuning run's copy of the model that it began from, and of that model's test."""
SIGMAS = "other_sigmas"
"""In the control: the same test at each further σ."""
VALIDATION_VERSION = 1
VALIDATION = "test/validation.json"
"""Beside the settings that it was decoded with, and superseded with them."""
GAIN = "gain_over_noise"
PREDICTED = ColumnChoice(caption="caption_predicted")
"""The column of a run's captions. It is named, because a poor model's may not look like any."""
UNTUNED = "Starting model"
"""What tables call the training of the model that fine-tuning began from."""
_ROLES = ("mle", CONTROL, STARTING)
_NOT_SCORES = ("format_version", "data", "split", "clips", "seed", "decoding")


@dataclass(frozen=True)
class Run:
    """A folder with `results.json` and `predictions.csv`: a run, a trial, or a run's `mle/`."""

    folder: Path
    results: dict[str, Any]

    @property
    def name(self) -> str:
        folder = self.folder.resolve()
        if folder.parent.name in ("trials", "evaluations"):
            return f"{folder.parent.parent.name}/{folder.name}"
        return f"{folder.parent.name}/{folder.name}" if folder.name in _ROLES else folder.name

    @property
    def scores(self) -> dict[str, float]:
        return {
            key: value
            for key, value in self.results.items()
            if key not in _NOT_SCORES and isinstance(value, int | float)
        }

    @property
    def data_label(self) -> str:
        return str(self.results.get("data"))

    @cached_property
    def predictions(self) -> dict[str, list[str]]:
        return read_predictions(self.folder / "predictions.csv", PREDICTED)

    @property
    def is_result(self) -> bool:
        """As opposed to a baseline, a control or a further test."""
        return (self.folder / "gan").is_dir()

    @property
    def start(self) -> "Run | None":
        """The model that this run fine-tuned."""
        folder = self.folder.resolve()
        root = folder.parent if folder.name == "mle" else pretrained_folder(self.folder)
        return open_run(root / STARTING) if (root / STARTING / "results.json").is_file() else None

    @property
    def baseline(self) -> "Run | None":
        """The MLE model that this run started from."""
        folder = pretrained_folder(self.folder) / "mle"
        return open_run(folder) if (folder / "results.json").is_file() else None

    @property
    def control(self) -> "Run | None":
        """The MLE model under this run's decoding. With no adversarial step, that is the run itself."""
        if (self.folder / CONTROL / "results.json").is_file():
            return open_run(self.folder / CONTROL)
        return self if self.training == "MLE" and self.is_result else None

    @property
    def varies_by_noise(self) -> bool:
        """Whether z is all that makes a clip's captions differ."""
        decoding = self.results.get("decoding") or {}
        return decoding.get("method") in ("noise", "greedy") and bool(decoding.get("sigma"))

    @cached_property
    def noise_curve(self) -> NoiseCurve | None:
        """The control at each σ that it was tested with."""
        if not self.varies_by_noise or "mbleu_4" not in self.scores or (control := self.control) is None:
            return None
        others = [open_run(path.parent) for path in control.folder.glob(f"{SIGMAS}/*/results.json")]
        return NoiseCurve(sorted(run._point() for run in (control, *others)), self.scores["mbleu_4"])

    def _point(self) -> Point:
        try:
            return Point(
                float(self.results["decoding"]["sigma"]), self.scores["mbleu_4"], self.scores["cider_d_mean"]
            )
        except (KeyError, TypeError, ValueError) as error:
            raise DivcapError(f"{self.folder / 'results.json'}: damaged ({error})") from error

    @property
    def gain_over_noise(self) -> float | None:
        """`cider_d_mean`, less that of the MLE generator with as much noise as gives the same mBLEU-4."""
        untrained = self.noise_curve.cider_d_mean if self.noise_curve else None
        return None if untrained is None else self.scores["cider_d_mean"] - untrained

    @property
    def scores_and_gain(self) -> dict[str, float]:
        return self.scores | ({} if (gain := self.gain_over_noise) is None else {GAIN: gain})

    @cached_property
    def training(self) -> str:
        """What trained the generator last."""
        folder = self.folder.resolve()
        path = (
            (folder.parent.parent if folder.parent.name == "evaluations" else folder) / "gan" / "config.yaml"
        )
        if path.is_file():
            return describe_training(read_stage_config(path), path)
        if STARTING in (names := {folder.name, folder.parent.parent.name}):
            return UNTUNED
        return "MLE" if names & {"mle", CONTROL} else "a stored model"

    @property
    def system(self) -> str:
        """Its training and its decoding, in a few words."""
        return f"{self.training}; {describe_decoding(self.results.get('decoding') or {})}"

    def beside_baselines(self) -> dict[str, "Run"]:
        """Any starting model, MLE, MLE decoded as this run is, and this run, under their true names."""
        rows = [("", self.start), ("", self.baseline), (" (control)", self.control)]
        named = {run.system + role: run for role, run in rows if run is not None and run is not self}
        return named | {self.system + " (result)" * (self.system in named): self}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What decided the result, as `stage.section.option`, but for the seed and for paths."""
        folder = self.folder.resolve()
        home = folder.parent.parent if folder.parent.name == "evaluations" else folder
        trained = home.parent if home.name in ("mle", CONTROL) else home
        places = {"mle": pretrained_folder(trained) / "mle"}
        if (home / "gan").is_dir():
            places |= {name: pretrained_folder(home) / name for name in PRETRAINING} | {"gan": home / "gan"}
        paths = {name: place / "config.yaml" for name, place in places.items()}
        stages = {
            name: result_options(read_stage_config(path)) for name, path in paths.items() if path.is_file()
        }
        tested = {key: self.results.get(key) for key in ("data", "split", "clips", "decoding")}
        flat = flatten(stages | {"test": tested})
        return {key: value for key, value in flat.items() if not key.endswith("seed_everything")}

    def curves(self, stage: str = "gan") -> dict[str, list[tuple[int, float]]]:
        """Each logged value by batch. Where a resumed run repeats batches, its values win."""
        values: dict[str, dict[int, float]] = {}
        for path in sorted(
            self.folder.glob(f"{stage}/logs/version_*/metrics.csv"), key=lambda log: (len(str(log)), log)
        ):
            with path.open(encoding="utf-8", errors="replace", newline="") as file, suppress(csv.Error):
                for row in csv.DictReader(file):
                    with suppress(KeyError, TypeError, ValueError):  # A killed run can leave half a row.
                        batch = int(row.pop("step"))
                        for key, text in row.items():
                            if key and text:
                                values.setdefault(key, {})[batch] = float(text)
        return {key: sorted(points.items()) for key, points in values.items() if points}

    def data(self) -> Any:
        """The data module that the run was tested on. It downloads nothing."""
        path = self.folder / "test" / "config.yaml"
        try:
            data = read_stage_config(path)["data"]
            if (name := data["class_path"]) not in datamodules.__all__:
                raise DivcapError(f"{path}: {name} is not one of divcap's data modules")
            return getattr(datamodules, name)(**data["init_args"] | {"download": False})
        except (KeyError, TypeError) as error:
            raise DivcapError(f"{path}: damaged ({error})") from error

    def test_clips(self) -> list[Clip]:
        """Less those that the test left out, because the model was trained on their sound."""
        return [clip for clip in self.data().clips("test") if clip.file_name in self.predictions]


def pretrained_folder(folder: Path) -> Path:
    """A trial shares the pretrained stages of the run that it lies in."""
    resolved = folder.resolve()
    return resolved.parent.parent if resolved.parent.name == "trials" else folder


def read_run_config(folder: Path) -> Config:
    config = read_yaml(folder / "config.yaml")
    check_format_version(config, RUN_VERSION, folder / "config.yaml")
    with suppress(KeyError, TypeError, AttributeError):  # Whoever needs a stage names the fault.
        for stage in config["stages"].values():
            upgrade_config(stage, config["format_version"])
    return config


def write_run_config(folder: Path, pretrained: Path, about: Config, configs: dict[str, Config]) -> None:
    """A stage that has run keeps the config that it ran with."""
    for name in configs:
        home = Path(configs[name]["trainer"]["default_root_dir"], "test" if name.endswith("test") else "")
        if (path := home / "config.yaml").is_file():
            configs[name] = read_stage_config(path)
    libraries = {name: version(name) for name in ("torch", "torchaudio", "lightning", "numpy")}
    versions = {"divcap": divcap.__version__, "python": platform.python_version(), **libraries}
    content = {"format_version": RUN_VERSION, **about, "versions": versions, "commit": _commit()}
    content |= {"pretrained": os.path.relpath(pretrained, folder), "stages": configs}
    write_text(folder / "config.yaml", as_yaml(content))


def _commit() -> str | None:
    if (checkout := Path(divcap.__file__).parent.parent).joinpath(".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            return subprocess.check_output(
                command, cwd=checkout, text=True, stderr=subprocess.DEVNULL
            ).strip()
    return None


def result_options(config: Config) -> Config:
    """A stage's section of an experiment file, with no paths and no unset Trainer options."""
    section: Config = {}
    for key, value in deciding_settings(config, all_callbacks=True).items():
        group, _, option = key.partition(".")
        if key not in MODEL_FOLDERS and (group != "trainer" or value is not None):
            section[group] = {**section.get(group, {}), option: value} if option else value
    return section


def read_validation(folder: Path) -> dict[str, Any]:
    """Empty if the trial has no validation split."""
    path = folder / VALIDATION
    return read_versioned_json(path, VALIDATION_VERSION) if path.is_file() else {}


def validation_scores(folder: Path) -> dict[str, float]:
    """As `val/KEY`."""
    return dict(read_validation(folder).get("scores", {}))


def require_unused(folder: Path, *patterns: str) -> None:
    """Until a run has begun in a sweep's or a study's folder, files of these names are someone else's."""
    if not any((run / "config.yaml").is_file() for run in runs_under(folder)):
        require_none_in(folder, *patterns)


def runs_under(folder: Path) -> list[Path]:
    """Where results may lie in a run, a sweep or a study: its starting model, its MLE stage, itself, its
    trials, and the same in each run inside it that has its own pretraining."""
    inner = sorted([*folder.glob(f"{VARIANTS}/*/"), *folder.glob("seed[0-9]*/")])
    return [
        folder / STARTING,
        folder / "mle",
        folder,
        *sorted(folder.glob("trials/*/")),
        *(run for each in inner for run in runs_under(each)),
    ]


def open_run(folder: Path) -> Run:
    if not (folder / "results.json").is_file():
        if (folder / "mle" / "results.json").is_file():
            raise DivcapError(
                f"{folder}: has no results of its own yet; name {folder / 'mle'} or one of its trials"
            )
        raise DivcapError(f"{folder}: not a finished run: it has no results.json")
    return Run(folder, upgrade_results(read_versioned_json(folder / "results.json", RESULTS_VERSION)))
