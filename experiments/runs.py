"""Finished runs: their scores, their captions, and the runs that they are compared with.

Reading a run never imports a class that its files name.
"""

import csv
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import datamodules
from datamodules.clips import Clip
from divcap.errors import DivcapError
from divcap.files.formats import RESULTS_VERSION, VALIDATION_VERSION, read_versioned_json
from divcap.files.migrations.runs import upgrade_results, upgrade_validation
from divcap.files.outputs import require_none_in
from divcap.tables import ColumnChoice, read_predictions
from experiments.config.files import PRETRAINING, Config
from experiments.config.settings import MODEL_FOLDERS, deciding_settings, flatten
from experiments.config.stored import read_stage_config
from experiments.noise_curve import NoiseCurve, Point
from experiments.older_runs import older_study_runs
from experiments.records import Role, RunRecord, pretrained_folder, read_record
from experiments.systems import describe_decoding, describe_training, takes_steps

TRIALS = "trials"
"""Holds the adversarial stages that share a run's pretraining."""
VARIANTS = "variants"
"""Holds the runs of a sweep that need their own pretraining, as another seed does."""
EVALUATIONS = "evaluations"
"""Holds the tests with other settings than the folder's own."""
CONTROL = "control"
"""The folder of the MLE generator's test under the result's decoding."""
STARTING = "starting_model"
"""The folder of a fine-tuning run's copy of the model that it began from, and of that model's test."""
SIGMAS = "other_sigmas"
"""The folder, inside the control's, that holds the same test at each further σ."""
VALIDATION = "test/validation.json"
"""The tested model's validation scores. The file lies in `test/`, so that it is set aside together with the
test whose decoding it used."""
GAIN = "gain_over_noise"
PREDICTED = ColumnChoice(caption="caption_predicted")
"""The column of a run's captions. The reader cannot guess it, as a poor model's may not look like text."""
UNTUNED = "Starting model"
"""What tables call the training of the model that fine-tuning began from."""

_RESULT_ROLES = (Role.RUN, Role.VARIANT, Role.TRIAL)
_MLE_ROLES = (Role.BASELINE, Role.CONTROL)
_NOT_SCORES = ("format_version", "data", "split", "clips", "seed", "decoding")


@dataclass(frozen=True)
class Run:
    """A folder with `results.json` and `predictions.csv`. Its `role` says what kind it is."""

    folder: Path
    results: dict[str, Any]
    moved_data: dict[str, str] = field(default_factory=dict)
    """Options of the data module, such as `root`, that say where its files are now."""

    @cached_property
    def record(self) -> RunRecord:
        return read_record(self.folder)

    @property
    def role(self) -> Role:
        return self.record.role

    @property
    def tested_role(self) -> Role:
        """For an evaluation, the role of the folder whose model it tests. For any other, its own."""
        return read_record(self._model_home).role

    @property
    def name(self) -> str:
        """Such as `tags`, or `tags/mle` for a folder within that run."""
        own_name = _own_name(self.folder)
        if self.record.parent is None or self.role is Role.VARIANT:
            return own_name
        return f"{_own_name(self.record.parent)}/{own_name}"

    @property
    def seed(self) -> int | None:
        return self.results.get("seed")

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
        """Whether this is what a run or a trial set out to train, and not a baseline or a further test."""
        return self.role in _RESULT_ROLES and (self.folder / "gan").is_dir()

    @property
    def is_untrained(self) -> bool:
        """Whether the tested model has taken no adversarial step in this run."""
        if self.tested_role in (*_MLE_ROLES, Role.STARTING_MODEL):
            return True
        return self._adversarial_config is not None and not takes_steps(self._adversarial_config)

    @property
    def start(self) -> "Run | None":
        """The test of the model that this run began from. None if the run did not fine-tune a model."""
        if self.role not in (*_RESULT_ROLES, Role.BASELINE):
            return None
        return _open_if_finished(pretrained_folder(self.folder) / STARTING)

    @property
    def baseline(self) -> "Run | None":
        """The MLE model that this run started from."""
        return _open_if_finished(self.record.baseline)

    @property
    def control(self) -> "Run | None":
        """The MLE model under this run's decoding. With no adversarial step, that is the run itself."""
        if control := _open_if_finished(self.record.control):
            return control
        return self if self.is_result and self.is_untrained else None

    @property
    def varies_by_noise(self) -> bool:
        """Whether the noise vector z is all that makes a clip's captions differ."""
        decoding = self.results.get("decoding") or {}
        return decoding.get("method") in ("noise", "greedy") and bool(decoding.get("sigma"))

    @cached_property
    def noise_curve(self) -> NoiseCurve | None:
        """The control's scores at each σ that it was tested with. None if this run has no such control."""
        if not self.varies_by_noise or "mbleu_4" not in self.scores:
            return None
        control = self.control
        if control is None:
            return None
        others = [open_run(path.parent) for path in control.folder.glob(f"{SIGMAS}/*/results.json")]
        return NoiseCurve(sorted(run._point() for run in (control, *others)), self.scores["mbleu_4"])

    def _point(self) -> Point:
        try:
            sigma = float(self.results["decoding"]["sigma"])
            return Point(sigma, self.scores["mbleu_4"], self.scores["cider_d_mean"])
        except (KeyError, TypeError, ValueError) as error:
            raise DivcapError(f"{self.folder / 'results.json'}: damaged ({error})") from error

    @property
    def gain_over_noise(self) -> float | None:
        """`cider_d_mean`, less that of the MLE generator with as much noise as gives the same mBLEU-4."""
        if self.noise_curve is None or self.noise_curve.cider_d_mean is None:
            return None
        return self.scores["cider_d_mean"] - self.noise_curve.cider_d_mean

    @property
    def scores_and_gain(self) -> dict[str, float]:
        gain = self.gain_over_noise
        return self.scores if gain is None else self.scores | {GAIN: gain}

    @property
    def _model_home(self) -> Path:
        """The folder whose model was tested."""
        if self.role is Role.EVALUATION and self.record.parent is not None:
            return self.record.parent
        return self.folder

    @cached_property
    def _adversarial_config(self) -> Config | None:
        path = self._model_home / "gan" / "config.yaml"
        if self.tested_role in _RESULT_ROLES and path.is_file():
            return read_stage_config(path)
        return None

    @cached_property
    def training(self) -> str:
        """What trained the generator last, in a few words."""
        if self._adversarial_config is not None:
            return describe_training(self._adversarial_config, self._model_home / "gan" / "config.yaml")
        if self.tested_role is Role.STARTING_MODEL:
            return UNTUNED
        return "MLE" if self.tested_role in _MLE_ROLES else "a stored model"

    @property
    def system(self) -> str:
        """The run's name in tables, of the form "training; decoding"."""
        return f"{self.training}; {describe_decoding(self.results.get('decoding') or {})}"

    def beside_baselines(self) -> dict[str, "Run"]:
        """This run and those that it is compared with, keyed by their `system` names. In order, they are the
        starting model, the MLE baseline, the control and this run. Any that does not exist is left out."""
        named = {}
        for baseline in (self.start, self.baseline):
            if baseline is not None:
                named[baseline.system] = baseline
        control = self.control
        if control is not None and control is not self:
            named[f"{control.system} (control)"] = control
        own_name = f"{self.system} (result)" if self.system in named else self.system
        return named | {own_name: self}

    def stage_folders(self) -> dict[str, Path]:
        """The stages that made the tested model, and its critics."""
        if self.tested_role is Role.BASELINE:
            return {"mle": self._model_home}
        pretrained = pretrained_folder(self.folder)
        if self.tested_role is Role.CONTROL:
            return {"mle": pretrained / "mle"}
        if self.tested_role in _RESULT_ROLES:
            return {name: pretrained / name for name in PRETRAINING} | {"gan": self._model_home / "gan"}
        return {}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The settings that decided the result, keyed as `stage.section.option`, without seeds and paths."""
        sections = {}
        for name, folder in self.stage_folders().items():
            if (folder / "config.yaml").is_file():
                sections[name] = result_options(read_stage_config(folder / "config.yaml"))
        sections["test"] = {key: self.results.get(key) for key in ("data", "split", "clips", "decoding")}
        return {key: value for key, value in flatten(sections).items() if not key.endswith("seed_everything")}

    def curves(self, stage: str = "gan") -> dict[str, list[tuple[int, float]]]:
        return logged_curves(self.folder / stage)

    def data(self) -> Any:
        """The data module that the run was tested on. It downloads nothing."""
        path = self.folder / "test" / "config.yaml"
        try:
            data = read_stage_config(path)["data"]
            name = data["class_path"]
            if name not in datamodules.__all__:
                raise DivcapError(f"{path}: {name} is not one of divcap's data modules")
            return getattr(datamodules, name)(**data["init_args"] | self.moved_data | {"download": False})
        except (KeyError, TypeError) as error:
            raise DivcapError(f"{path}: damaged ({error})") from error

    def test_clips(self) -> list[Clip]:
        """The clips that were captioned. A test leaves out any whose sound the model was trained on."""
        return [clip for clip in self.data().clips("test") if clip.file_name in self.predictions]


def open_run(folder: str | Path) -> Run:
    folder = Path(folder)
    if not (folder / "results.json").is_file():
        if (folder / "mle" / "results.json").is_file():
            raise DivcapError(
                f"{folder}: has no results of its own yet; name {folder / 'mle'} or one of its trials"
            )
        raise DivcapError(f"{folder}: not a finished run: it has no results.json")
    return Run(folder, upgrade_results(read_versioned_json(folder / "results.json", RESULTS_VERSION)))


def runs_under(folder: Path) -> list[Path]:
    """Where results may lie in a run or a sweep: its starting model, its MLE stage, itself, its trials, and
    the same in each of its variants."""
    if read_record(folder).role not in (Role.RUN, Role.VARIANT):
        return [folder]
    before = [place for place in (folder / STARTING, folder / "mle") if place.is_dir()]
    after = [
        *sorted(folder.glob(f"{TRIALS}/*/")),
        *older_study_runs(folder),
        *sorted(folder.glob(f"{VARIANTS}/*/")),
    ]
    found = []
    for place in before:
        found += runs_under(place)
    found.append(folder)
    for place in after:
        found += runs_under(place)
    return found


def require_unused(folder: Path, *patterns: str) -> None:
    """Refuse a sweep's or a study's folder that has files matching `patterns`, unless a run has begun in it.
    Without a run, divcap cannot have written those files, and must not overwrite them."""
    if not any((run / "config.yaml").is_file() for run in runs_under(folder)):
        require_none_in(folder, *patterns)


def read_validation(folder: Path) -> dict[str, Any]:
    """The content of the folder's `validation.json`. Empty if its model was not validated after its test."""
    path = folder / VALIDATION
    return upgrade_validation(read_versioned_json(path, VALIDATION_VERSION)) if path.is_file() else {}


def validation_scores(folder: Path) -> dict[str, float]:
    """The folder's validation scores, under keys of the form `val/KEY`."""
    return dict(read_validation(folder).get("scores", {}))


def result_options(config: Config) -> Config:
    """A stage's section of an experiment file, with no paths and no unset Trainer options."""
    section: Config = {}
    for key, value in deciding_settings(config, all_callbacks=True).items():
        group, _, option = key.partition(".")
        if key in MODEL_FOLDERS or (group == "trainer" and value is None):
            continue
        if option:
            section.setdefault(group, {})[option] = value
        else:
            section[group] = value
    return section


def logged_curves(stage_folder: Path) -> dict[str, list[tuple[int, float]]]:
    """Each logged value by batch. Where a resumed run repeats batches, its values win."""
    logs = stage_folder.glob("logs/version_*/metrics.csv")
    values: dict[str, dict[int, float]] = {}
    for path in sorted(logs, key=lambda log: (len(str(log)), log)):  # So version_9 precedes version_10.
        with path.open(encoding="utf-8", errors="replace", newline="") as file, suppress(csv.Error):
            for row in csv.DictReader(file):
                with suppress(KeyError, TypeError, ValueError):  # A killed run can leave half a row.
                    batch = int(row.pop("step"))
                    for key, text in row.items():
                        if key and text:
                            values.setdefault(key, {})[batch] = float(text)
    return {key: sorted(points.items()) for key, points in values.items() if points}


def _own_name(folder: Path) -> str:
    return read_record(folder).name or folder.resolve().name


def _open_if_finished(folder: Path | None) -> Run | None:
    if folder is None or not (folder / "results.json").is_file():
        return None
    return open_run(folder)
