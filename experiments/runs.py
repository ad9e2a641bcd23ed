"""Reading run folders. Nothing that a folder names is imported."""

import csv
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import datamodules
from datamodules.clips import Clip
from divcap.errors import DivcapError
from divcap.formats import RESULTS_VERSION, read_versioned_json
from divcap.tables import read_predictions
from experiments.configs import read_yaml

RUN_VERSION = 1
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
        return f"{folder.parent.name}/mle" if folder.name == "mle" else folder.name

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
        return read_predictions(self.folder / "predictions.csv")

    @property
    def baseline(self) -> "Run | None":
        """The MLE model that this run started from."""
        folder = pretrained_folder(self.folder) / "mle"
        return open_run(folder) if (folder / "results.json").is_file() else None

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
            data = read_yaml(path)["data"]
            if data["class_path"] not in datamodules.__all__:
                raise DivcapError(f"{path}: {data['class_path']} is not one of divcap's data modules")
            return getattr(datamodules, data["class_path"])(**data["init_args"] | {"download": False})
        except (KeyError, TypeError) as error:
            raise DivcapError(f"{path}: damaged ({error})") from error

    def test_clips(self) -> list[Clip]:
        return self.data().clips("test")


def pretrained_folder(folder: Path) -> Path:
    """A trial shares the pretrained stages of the run that it lies in."""
    resolved = folder.resolve()
    return resolved.parent.parent if resolved.parent.name == "trials" else folder


def open_run(folder: Path) -> Run:
    if not (folder / "results.json").is_file():
        if (folder / "mle" / "results.json").is_file():
            raise DivcapError(
                f"{folder}: has no results of its own yet; name {folder / 'mle'} or one of its trials"
            )
        raise DivcapError(f"{folder}: not a finished run: it has no results.json")
    return Run(folder, read_versioned_json(folder / "results.json", RESULTS_VERSION))
