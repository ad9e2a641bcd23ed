"""`divcap evaluate`: test the trained models under a folder, with their own decoding and data or others."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

from datamodules.base import CaptionDataModule
from divcap.errors import DivcapError
from divcap.seeding import derive_seed
from experiments.config.files import STAGES, Config, literal_path, with_absolute_paths
from experiments.config.overrides import Overrides, apply
from experiments.config.settings import as_written, changed_settings, folder_name, option_defaults
from experiments.publishing import publish_model
from experiments.ranks import first_rank_does
from experiments.running.stage import Stage, tracked
from experiments.running.stage_cli import make_test
from experiments.runs import STARTING, read_run_config, runs_under

_TABLE_OPTIONS = ("table", "audio", "labels", "test_table")
_OF_TRAINING = (
    *(f"trainer.{key}" for key in ("max_", "min_", "limit_train", "limit_val", "val_check", "check_val")),
    *(
        f"trainer.{key}"
        for key in ("overfit", "gradient_clip", "accumulate", "default_root_dir", "fast_dev_run")
    ),
    *("checkpoints", "model.generator", "data.epoch_unit", *STAGES[:-1]),
)


def _is_baseline(folder: Path) -> bool:
    return folder.resolve().name in ("mle", STARTING)


def _generator_of(folder: Path) -> Path:
    return folder / "model" if _is_baseline(folder) else folder / "gan" / "model"


def trained_runs(folder: Path) -> list[Path]:
    if not (found := [each for each in runs_under(folder) if _generator_of(each).is_dir()]):
        raise DivcapError(f"{folder}: no trained model is there. `divcap run` or `make pretrain` trains one")
    return found


def _stored_test_config(folder: Path) -> Config:
    home, name = (folder.resolve().parent, "mle_test") if _is_baseline(folder) else (folder, "test")
    try:
        stored = read_run_config(home)["stages"][name]
        stored["data"]["init_args"] = with_absolute_paths(stored["data"]["init_args"])
        return stored
    except (KeyError, TypeError, AttributeError) as error:
        raise DivcapError(
            f"{home / 'config.yaml'}: damaged: it has no settings for the {name} stage"
        ) from error


def evaluation_folder(folder: Path, changes: Config) -> Path:
    """Other settings never replace a run's own results."""
    return folder / "evaluations" / folder_name(changes) if changes else folder


def _changed(stored: Config, overrides: Overrides) -> Config:
    """Nothing is trained here, so a setting for training is refused rather than ignored."""
    given = {key.removeprefix("test."): value for key, value in overrides}
    if refused := [key for key in given if key.startswith(_OF_TRAINING)]:
        raise DivcapError(f"--{refused[0]} has no effect on a test, and evaluate trains nothing")
    config, data = deepcopy(stored), stored["data"]["init_args"]
    kind = given.get("data.class_path") or ("TableDataModule" if "data.table" in given else None)
    same_kind = "table" in data and ("labels" in data) == ("data.labels" in given)
    if kind and kind != stored["data"]["class_path"] and ("data.class_path" in given or not same_kind):
        general = option_defaults(CaptionDataModule).keys() - {"merge_splits"}
        config["data"] = {"class_path": kind, "init_args": {key: data[key] for key in data if key in general}}
    config = apply({"test": config}, overrides)["test"]
    config["data"]["init_args"] = with_absolute_paths(config["data"]["init_args"])
    return config


def _test_stage(folder: Path, config: Config, out: Path) -> Stage:
    return make_test(config, out, [("model.generator", literal_path(_generator_of(folder)))])


def _is_other_table(folder: Path, stored: Config, config: Config) -> bool:
    """As opposed to the run's own data in another place."""
    before, now = stored["data"], config["data"]
    if all(now["init_args"].get(key) == before["init_args"].get(key) for key in _TABLE_OPTIONS):
        return False
    if now["class_path"] != before["class_path"] or not (folder / "results.json").is_file():
        return True
    reuse = _test_stage(folder, config, folder).reuse
    try:
        return "test clips" in reuse.differences(folder / "test", reuse.test_settings(None))
    except DivcapError:
        return True


def _evaluation(folder: Path, overrides: Overrides) -> Stage:
    stored = _stored_test_config(folder)
    config = _changed(stored, overrides)
    changes = changed_settings(stored, config)
    if _is_other_table(folder, stored, config):
        data, named = config["data"]["init_args"], dict(overrides)
        if config["data"]["class_path"] == "TableDataModule" and "data.table" in named:
            # Nothing of the first table describes this one.
            options = ("audio", "validation_table", "test_table", "name_column", "caption_column")
            data |= {key: None for key in options if f"data.{key}" not in named}
            data |= {key: named.get(f"data.{key}", True) for key in ("folder_splits", "test_only")}
        places = derive_seed(*(str(data.get(key)) for key in _TABLE_OPTIONS))
        changes |= {"data": f"-{Path(data.get('table') or 'other').stem}-{places:x}"[:-10]}
        changes.pop("data.class_path", None)
    return _test_stage(folder, config, evaluation_folder(folder, changes))


def evaluate(folders: Sequence[Path], variants: Sequence[Overrides]) -> list[Path]:
    """Test each folder's generator with each list of overrides, and return where the results are."""
    # How many devices test is this command's choice, and not that of the training.
    alone = [("trainer.devices", 1), ("trainer.num_nodes", 1), ("trainer.strategy", "auto")]
    done = []
    for folder in folders:
        for overrides in variants:
            stage = _evaluation(folder, [*alone, *overrides])
            with tracked(stage, stage.folder, as_written(stage.config)) as tracker:
                stage.test(tracker)
                if (stage.folder / "gan").is_dir():
                    first_rank_does(stage.trainer, partial(publish_model, stage.folder))
            done.append(stage.folder)
    return done
