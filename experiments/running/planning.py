"""Gives each stage's config its folder, and the models that it starts from."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from divcap.errors import DivcapError
from divcap.messages import tell_once
from experiments.config.files import PRETRAINING, Config, literal_path, with_absolute_paths
from experiments.config.layers import Layered, merge_layers
from experiments.config.overrides import DIALS, Overrides, apply, dials, merged
from experiments.config.settings import Settings, changed_settings, folder_name
from experiments.config.stored import read_stage_config
from experiments.older_runs import defaults_it_began_with
from experiments.records import Role, RunRecord, folder_for, read_record
from experiments.runs import CONTROL, TRIALS, VARIANTS

SHARED = (*PRETRAINING, "mle_test")
"""The stages that a run's trials have in common."""
SCRATCH = "fast-dev-run"
"""Where `fast_dev_run` works, so that its one-step models never pass for a run's own."""
_NOISE_OPTIONS = {"sigma", "noise_modes", "noise_per_step", "decoding"}


@dataclass(frozen=True)
class Place:
    """A folder, and the record that it gets when work begins there."""

    folder: Path
    record: RunRecord


@dataclass(frozen=True)
class Plan:
    experiment: str
    recipe: str | None
    pretraining: Place
    """The run that holds the pretrained stages."""
    result: Place
    """The place of the adversarial stage and the results: `pretraining` itself, or a trial inside it."""
    configs: dict[str, Config]
    sets_noise: bool = False
    """Whether a recipe, or the user, chose how the adversarial stage's model decodes."""
    is_scratch: bool = False
    """Whether the result is a `fast_dev_run`, whose folder is deleted afterwards."""

    @property
    def root(self) -> Path:
        return self.pretraining.folder

    @property
    def folder(self) -> Path:
        return self.result.folder

    @property
    def is_trial(self) -> bool:
        return self.result.record.role is Role.TRIAL

    def place_within(self, parent: Path, name: str, role: Role) -> Place:
        """The place for a baseline, a starting model or a control, in the subfolder `name` of `parent`."""
        return Place(parent / name, RunRecord(role, name, parent, seed=self.pretraining.record.seed))


def make_plan(
    experiment: str, overrides: Overrides = (), *, out: Path | None = None, trial: bool = False
) -> Plan:
    layered = merge_layers(experiment, overrides)
    _refuse_own_places(layered)
    run = _run_place(out or Path("runs", Path(experiment).stem), layered)
    cache = _cache_beside(run)

    # Choose the folders.
    dev_runs = {name for name, config in layered.configs.items() if config["trainer"].get("fast_dev_run")}
    if trial and _seed(layered.configs) != _pretrained_seed(run.folder, layered):
        run = variant_place(run.folder, {"seed": _seed(layered.configs)}, _seed(layered.configs))
    if dev_runs & set(PRETRAINING):
        run = result = _run_place(run.folder / SCRATCH, layered)
    elif dev_runs:
        result = _trial_place(run, run.folder / TRIALS / SCRATCH, {"trainer.fast_dev_run": True})
    elif trial:
        settings = trial_settings(layered)
        result = _trial_place(run, folder_for(settings, run.folder / TRIALS, _trial_name(layered)), settings)
    else:
        result = run

    configs = apply(layered.configs, defaults_it_began_with(layered, run.folder, result.folder))
    if configs["gan"] != layered.configs["gan"]:
        tell_once(f"{result.folder}: keeps the defaults that it began with. A new folder gets today's")

    # The baseline is the MLE model with its own beam search, whatever decoding the run's test has.
    baseline: Config = {"model": {"init_args": {"decoding": None, "generator": "${run}/mle/model"}}}
    if dev_runs and result is not run:  # The baseline lies outside the scratch folder, and is kept.
        baseline["trainer"] = {"fast_dev_run": False}
    configs["mle_test"] = merged(configs["test"], baseline)

    # Give each stage its folder.
    folders = {name: run.folder / name for name in PRETRAINING}
    folders |= {"mle_test": run.folder / "mle", "gan": result.folder / "gan", "test": result.folder}
    placed = {name: _placed(configs[name], folder, folders, cache) for name, folder in folders.items()}

    gives_noise = not _NOISE_OPTIONS.isdisjoint(layered.given["gan"]["model"]["init_args"])
    sets_noise = layered.recipe is not None or gives_noise
    return Plan(experiment, layered.recipe, run, result, placed, sets_noise, is_scratch=bool(dev_runs))


def variant_place(parent: Path, settings: Settings, seed: int) -> Place:
    """The place of a variant, which is a run inside `parent` for trials that need their own pretraining.
    `settings` are those in which that pretraining differs from the parent's."""
    folder = folder_for(settings, parent / VARIANTS, folder_name(settings))
    record = RunRecord(Role.VARIANT, folder.name, parent, folder / "mle", folder / CONTROL, seed, settings)
    return Place(folder, record)


def trial_settings(layered: Layered) -> Settings:
    """A trial's identity: σ, λ, the recipe, and whatever else the command line changes."""
    settings = dials(layered.configs["gan"])
    if layered.recipe is not None:
        settings["recipe"] = Path(layered.recipe).stem
    for stage, changes in _trial_changes(layered).items():
        settings |= {f"{stage}.{key}": value for key, value in changes.items()}
    return settings


def _trial_name(layered: Layered) -> str:
    """Such as `sigma2.0-lambda0.8-modes-max_epochs3`."""
    words = []
    for dial, value in dials(layered.configs["gan"]).items():
        words.append(folder_name({dial: float(value) if isinstance(value, int) else value}))
    if layered.recipe is not None:
        words.append(Path(layered.recipe).stem)
    changes = _trial_changes(layered)
    if changes["test"] or changes["gan"]:
        words.append(folder_name(changes["test"] | changes["gan"]))
    return "-".join(words)


def _trial_changes(layered: Layered) -> dict[str, Settings]:
    """What the command line changes in the last two stages, besides σ and λ."""
    changes = {
        name: changed_settings(layered.default[name], layered.configs[name]) for name in ("gan", "test")
    }
    for option in DIALS.values():
        changes["gan"].pop(f"model.{option}", None)
    for key in ("devices", "num_nodes"):  # They multiply the batch size.
        count = layered.configs["gan"]["trainer"].get(key, 1)
        if count != 1:
            changes["gan"][key] = count
    return changes


def _refuse_own_places(layered: Layered) -> None:
    if any("default_root_dir" in given.get("trainer", {}) for given in layered.given.values()):
        raise DivcapError("trainer.default_root_dir: a run's folder is given by --out")
    if "generator" in layered.given["test"]["model"]["init_args"]:
        raise DivcapError(
            "model.generator: a run tests the model that it trains. Name a stage, as in "
            "--gan.model.generator, or use `divcap test --config test --model.generator=FOLDER`"
        )


def _run_place(folder: Path, layered: Layered) -> Place:
    record = read_record(folder)
    if record.role is not Role.VARIANT:
        if record.parent is not None:
            role = record.role.replace("_", " ")
            raise DivcapError(f"{folder}: holds a {role} of {record.parent}. Name that run, or a new folder")
        record = RunRecord(Role.RUN, baseline=folder / "mle", control=folder / CONTROL)
    return Place(folder, replace(record, seed=_seed(layered.configs)))


def _trial_place(run: Place, folder: Path, settings: Settings) -> Place:
    baseline = run.folder / "mle"
    record = RunRecord(
        Role.TRIAL, folder.name, run.folder, baseline, folder / CONTROL, run.record.seed, settings
    )
    return Place(folder, record)


def _cache_beside(run: Place) -> Path:
    """The feature cache lies beside the run's folder. A variant uses that of its parent run."""
    return (run.record.parent or run.folder).parent / "cache"


def _seed(configs: dict[str, Config]) -> int:
    return configs["mle"]["seed_everything"]


def _pretrained_seed(folder: Path, layered: Layered) -> int | None:
    """The seed that the pretrained stages in `folder` have, or are going to have."""
    if (folder / "mle" / "config.yaml").is_file():
        return read_stage_config(folder / "mle" / "config.yaml").get("seed_everything")
    if "WANDB_SWEEP_ID" in os.environ:
        # W&B agents start at the same time with different seeds, so all must agree on the default seed.
        return _seed(layered.default)
    return _seed(layered.configs)


def _placed(config: Config, folder: Path, folders: dict[str, Path], cache: Path) -> Config:
    """A stage's config, with absolute paths for its folder, its data and the models that it reads."""
    own_models = {f"${{run}}/{name}/model": place / "model" for name, place in folders.items()}
    models = {}
    for option in ("generator", "discriminator"):
        path = config["model"]["init_args"].get(option)
        if path in own_models:
            models[option] = literal_path(own_models[path])
        elif path and "${" not in str(path):  # The user's own interpolation is left to be resolved.
            models[option] = literal_path(path)
    data = with_absolute_paths({"root": "data", "cache_dir": cache} | config["data"]["init_args"])
    changes = {
        "run": literal_path(folders["mle"].parent),
        "trainer": {"default_root_dir": literal_path(folder)},
        "model": {"init_args": models},
        "data": {"init_args": data},
    }
    return merged(config, changes)
