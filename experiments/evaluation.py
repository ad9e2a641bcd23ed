"""`divcap evaluate`: test the trained models under a folder, with their own decoding and data or others."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from datamodules.base import CaptionDataModule
from divcap.errors import DivcapError
from experiments.config.files import PRETRAINING, Config, literal_path, with_absolute_paths
from experiments.config.overrides import Overrides, apply
from experiments.config.settings import Settings, as_written, changed_settings, folder_name, option_defaults
from experiments.config.stored import read_run_config
from experiments.publishing import publish_model
from experiments.ranks import first_rank_does
from experiments.records import Role, RunRecord, folder_for, read_record, write_record
from experiments.running.stage import Stage, tracked
from experiments.running.stage_cli import make_test
from experiments.runs import EVALUATIONS, open_run, runs_under

_TABLE_OPTIONS = ("table", "audio", "labels", "test_table")
"""The data options that say which table is tested on."""
_DESCRIBING_A_TABLE = ("audio", "validation_table", "test_table", "name_column", "caption_column")
_OF_TRAINING = (
    *PRETRAINING,
    "gan",
    "checkpoints",
    "model.generator",
    "data.epoch_unit",
    "trainer.max_",
    "trainer.min_",
    "trainer.limit_train",
    "trainer.limit_val",
    "trainer.val_check",
    "trainer.check_val",
    "trainer.overfit",
    "trainer.gradient_clip",
    "trainer.accumulate",
    "trainer.default_root_dir",
    "trainer.fast_dev_run",
)
"""The beginnings of the keys that only training reads."""
_ON_ONE_DEVICE = [("trainer.devices", 1), ("trainer.num_nodes", 1), ("trainer.strategy", "auto")]
"""A test runs on one device unless this command is told otherwise, however many the training used."""


@dataclass(frozen=True)
class TrainedModel:
    """A folder's generator, and the config of that folder's own test."""

    folder: Path
    generator: Path
    test_config: Config

    def test_stage(self, config: Config, out: Path) -> Stage:
        return make_test(config, out, [("model.generator", literal_path(self.generator))])


def trained_runs(folder: Path) -> list[Path]:
    found = [run for run in runs_under(folder) if _generator_of(run).is_dir()]
    if not found:
        raise DivcapError(f"{folder}: no trained model is there. `divcap run` or `make pretrain` trains one")
    return found


def evaluate(folders: Sequence[Path], variants: Sequence[Overrides]) -> list[Path]:
    """Test each folder's generator with each list of overrides, and return where the results are."""
    done = []
    for folder in folders:
        model = TrainedModel(folder, _generator_of(folder), _stored_test_config(folder))
        for overrides in variants:
            config, changes = _test_config(model, [*_ON_ONE_DEVICE, *overrides])
            done.append(_test(model, config, changes))
    return done


def evaluate_kept_epochs(folder: Path) -> dict[int, Path]:
    """Test each model that `checkpoints.keep_epochs` kept, and return where each epoch's results are."""
    stored = _stored_test_config(folder)
    config = apply({"test": stored}, _ON_ONE_DEVICE)["test"]
    epochs = sorted(int(kept.name) for kept in folder.glob("gan/epochs/[0-9]*/"))
    results = {}
    for epoch in epochs:
        model = TrainedModel(folder, folder / "gan" / "epochs" / str(epoch), stored)
        results[epoch] = _test(model, config, {"epoch": epoch})
    return results


def _test(model: TrainedModel, config: Config, changes: Settings) -> Path:
    """Test the model, and return where its results are. With `changes` they get a folder of their own."""
    out = model.folder
    on_start = None
    if changes:
        name = folder_name({key: value for key, value in changes.items() if key != "data.places"})
        out = folder_for(changes, model.folder / EVALUATIONS, name)
        seed = config.get("seed_everything")
        record = RunRecord(Role.EVALUATION, out.name, model.folder, seed=seed, settings=changes)
        on_start = partial(write_record, out, record)

    stage = model.test_stage(config, out)
    with tracked(stage, stage.folder, as_written(stage.config)) as tracker:
        stage.test(tracker, on_start=on_start)
        if first_rank_does(stage.trainer, lambda: open_run(out).is_result):
            first_rank_does(stage.trainer, partial(publish_model, stage.folder))
    return stage.folder


def _holds_a_baseline(record: RunRecord) -> bool:
    return record.role in (Role.BASELINE, Role.STARTING_MODEL)


def _generator_of(folder: Path) -> Path:
    return folder / "model" if _holds_a_baseline(read_record(folder)) else folder / "gan" / "model"


def _stored_test_config(folder: Path) -> Config:
    record = read_record(folder)
    if not _holds_a_baseline(record):
        run, stage = folder, "test"
    elif record.parent is not None:
        run, stage = record.parent, "mle_test"
    else:
        raise DivcapError(f"{folder}: was trained outside a run, so it has no test. Use `divcap test`")
    try:
        config = read_run_config(run)["stages"][stage]
        config["data"]["init_args"] = with_absolute_paths(config["data"]["init_args"])
    except (KeyError, TypeError, AttributeError) as error:
        message = f"{run / 'config.yaml'}: damaged: it has no settings for the {stage} stage"
        raise DivcapError(message) from error
    return config


def _test_config(model: TrainedModel, overrides: Overrides) -> tuple[Config, Settings]:
    """The config with the overrides, and the settings that set it apart from the folder's own test."""
    given = {key.removeprefix("test."): value for key, value in overrides}
    for key in given:
        if key.startswith(_OF_TRAINING):
            raise DivcapError(f"--{key} has no effect on a test, and evaluate trains nothing")

    config = deepcopy(model.test_config)
    config["model"]["init_args"]["generator"] = str(model.generator)  # `--sigma` needs its decoding method.
    if other_module := _other_data_module(config["data"], given):
        general = option_defaults(CaptionDataModule).keys() - {"merge_splits"}
        kept = {key: value for key, value in config["data"]["init_args"].items() if key in general}
        config["data"] = {"class_path": other_module, "init_args": kept}
    config = apply({"test": config}, overrides)["test"]
    data = config["data"]["init_args"] = with_absolute_paths(config["data"]["init_args"])
    changes = changed_settings(model.test_config, config)
    changes.pop("model.generator", None)
    if not _is_other_table(model, config):
        return config, changes

    if config["data"]["class_path"] == "TableDataModule" and "data.table" in given:
        # The options that described the run's own table do not apply to the new one, so they are reset.
        data |= {key: None for key in _DESCRIBING_A_TABLE if f"data.{key}" not in given}
        data |= {key: given.get(f"data.{key}", True) for key in ("folder_splits", "test_only")}
    changes.pop("data.class_path", None)
    changes["data"] = f"-{Path(data.get('table') or 'other').stem}"
    changes["data.places"] = [data.get(key) for key in _TABLE_OPTIONS]
    return config, changes


def _other_data_module(data: Config, given: Settings) -> str | None:
    """The data module that the given settings call for, unless it is the run's own."""
    named = given.get("data.class_path")
    if named is None and "data.table" in given:
        reads_a_table = "table" in data["init_args"]
        reads_labels = "labels" in data["init_args"]
        own_module_fits = reads_a_table and reads_labels == ("data.labels" in given)
        named = None if own_module_fits else "TableDataModule"
    return None if named == data["class_path"] else named


def _is_other_table(model: TrainedModel, config: Config) -> bool:
    """Whether `config` names a different table, and not just the run's own data in a new place."""
    before = model.test_config["data"]
    now = config["data"]
    if all(now["init_args"].get(key) == before["init_args"].get(key) for key in _TABLE_OPTIONS):
        return False
    if now["class_path"] != before["class_path"] or not (model.folder / "results.json").is_file():
        return True
    stage = model.test_stage(config, model.folder)
    try:
        return "test clips" in stage.stored.test_differences(None)
    except DivcapError:
        return True
