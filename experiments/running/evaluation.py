"""`divcap evaluate`: test the trained models under a folder, with their own decoding and data or others."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from datamodules.base import CaptionDataModule
from divcap.errors import DivcapError
from divcap.seeding import derive_seed
from experiments.config.forms import Config, from_lightning
from experiments.config.layers import STAGES, Overrides, apply, literal_path, with_absolute_paths
from experiments.config.naming import changed_settings, folder_name
from experiments.config.shorthands import SHORTHANDS, for_one_stage
from experiments.config.stamps import earlier_data_options, option_defaults
from experiments.running.pipeline import publish_model
from experiments.running.ranks import first_rank_does
from experiments.running.stage import Stage, tracked
from experiments.running.stage_cli import make_stage
from experiments.runs import read_run_config, runs_under

_TABLE_OPTIONS = ("table", "audio", "labels", "test_table")
_OF_TRAINING = (
    *(f"trainer.{key}" for key in ("max_", "min_", "limit_train", "limit_val", "val_check", "check_val")),
    *(
        f"trainer.{key}"
        for key in ("overfit", "gradient_clip", "accumulate", "default_root_dir", "fast_dev_run")
    ),
    *("checkpoints", "model.generator", "data.epoch_unit", *STAGES[:-1]),
)


def _generator_of(folder: Path) -> Path:
    return folder / "model" if folder.resolve().name == "mle" else folder / "gan" / "model"


def trained_runs(folder: Path) -> list[Path]:
    if not (found := [each for each in runs_under(folder) if _generator_of(each).is_dir()]):
        raise DivcapError(f"{folder}: no trained model is there. `divcap run` or `make pretrain` trains one")
    return found


def _stored_test_config(folder: Path) -> Config:
    home, name = (folder.resolve().parent, "mle_test") if folder.resolve().name == "mle" else (folder, "test")
    try:
        stored = from_lightning(read_run_config(home)["stages"][name])
        return stored | {"data": with_absolute_paths(earlier_data_options(stored["data"]) | stored["data"])}
    except (KeyError, TypeError, AttributeError) as error:
        raise DivcapError(
            f"{home / 'config.yaml'}: damaged: it has no settings for the {name} stage"
        ) from error


def evaluation_folder(folder: Path, changes: Config) -> Path:
    """Other settings never replace a run's own results."""
    return folder / "evaluations" / folder_name(changes) if changes else folder


def _changed(stored: Config, overrides: Overrides) -> Config:
    """Nothing is trained here, so a setting for training is refused rather than ignored."""
    config, given = stored, {key.removeprefix("test."): value for key, value in overrides}
    kind = given.get("data.class_path") or ("TableDataModule" if "data.table" in given else None)
    same_kind = "table" in stored["data"] and ("labels" in stored["data"]) == ("data.labels" in given)
    if kind and kind != stored["data"]["class_path"] and ("data.class_path" in given or not same_kind):
        general = option_defaults("data", CaptionDataModule).keys() - {"data.merge_splits"}
        data = {key: value for key, value in stored["data"].items() if f"data.{key}" in general}
        config = stored | {"data": {"class_path": kind, **data}}
    for key, value in overrides:
        if key.removeprefix("test.").startswith(_OF_TRAINING):
            raise DivcapError(f"--{key} has no effect on a test, and evaluate trains nothing")
        if key in SHORTHANDS:
            option, value = for_one_stage(key, value, config["model"])
            key = f"model.{option}"
        config = apply(dict.fromkeys(STAGES, config), [(key, value)])["test"]
    return config | {"data": with_absolute_paths(config["data"])}


def _test_stage(folder: Path, config: Config, out: Path) -> Stage:
    trainer = config["trainer"] | {"default_root_dir": literal_path(out)}
    model = config["model"] | {"generator": literal_path(_generator_of(folder))}
    return make_stage(config | {"trainer": trainer, "model": model})


def _is_other_table(folder: Path, stored: Mapping[str, object], config: Config) -> bool:
    """As opposed to the run's own data in another place."""
    if all(config["data"].get(key) == stored.get(key) for key in _TABLE_OPTIONS):
        return False
    if config["data"]["class_path"] != stored["class_path"] or not (folder / "results.json").is_file():
        return True
    claims = _test_stage(folder, config, folder).claims
    try:
        return "test clips" in claims.differences(folder / "test", claims.test_settings(None))
    except DivcapError:
        return True


def _evaluation(folder: Path, overrides: Overrides) -> Stage:
    stored = _stored_test_config(folder)
    config = _changed(stored, overrides)
    changes = changed_settings(stored, config)
    if _is_other_table(folder, stored["data"], config):
        data, named = config["data"], dict(overrides)
        if data["class_path"] == "TableDataModule" and "data.table" in named:
            # Nothing of the first table describes this one.
            options = ("audio", "validation_table", "test_table", "name_column", "caption_column")
            data |= {key: None for key in options if f"data.{key}" not in named}
            data["folder_splits"] = named.get("data.folder_splits", True)
            data["test_only"] = named.get("data.test_only", True)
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
            with tracked(stage, stage.folder, stage.config) as tracker:
                stage.test(tracker)
                if (stage.folder / "gan").is_dir():
                    first_rank_does(stage.trainer, partial(publish_model, stage.folder))
            done.append(stage.folder)
    return done
