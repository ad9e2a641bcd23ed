"""From an experiment and its overrides to each stage's config and folder."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError
from divcap.files.formats import METHOD_VERSION
from divcap.messages import tell_once
from experiments.config.forms import Config, flatten, from_lightning, read_stage_config
from experiments.config.layers import (
    CONF,
    PRETRAINING,
    Overrides,
    apply,
    default_recipe,
    experiment_configs,
    find_config,
    layer_overrides,
    literal_path,
    with_absolute_paths,
    with_given_architecture,
)
from experiments.config.naming import changed_settings, folder_name
from experiments.config.stamps import earlier_data_options
from experiments.running.scratch import SCRATCH
from experiments.runs import VARIANTS, read_run_config

SHARED = (*PRETRAINING, "mle_test")
_RETUNED = (
    *("trainer.max_epochs", "checkpoints.monitor", "model.sigma", "model.schedule", "model.temperature"),
    *("model.learning_rate", "model.critic_learning_rate", "model.frame_dropout", "model.reward_options"),
    *("model.lambda_", "model.decoding"),
)


@dataclass(frozen=True)
class Plan:
    experiment: str
    recipe: str | None
    root: Path
    """Holds the pretrained stages."""
    folder: Path
    """Holds the adversarial stage and the results: `root`, or a trial inside it."""
    configs: dict[str, Config]
    scratch: Path | None = None
    """The one of those that `fast_dev_run` works in, and that is removed afterwards."""


def _trial_name(default: dict[str, Config], configs: dict[str, Config], recipe: str | None) -> str:
    """σ, λ and the recipe, then whatever else was changed."""
    gan = configs["gan"]
    changes = changed_settings(default["test"], configs["test"]) | changed_settings(default["gan"], gan)
    changes |= {key: count for key in ("devices", "num_nodes") if (count := gan["trainer"].get(key, 1)) != 1}
    dials = []
    for key, name in (("sigma", "sigma"), ("lambda_", "lambda")):
        changes.pop(f"model.{key}", None)
        value = gan["model"].get(key)
        dials.append(folder_name({name: float(value) if isinstance(value, int) else value}))
    return "-".join(filter(None, [*dials, recipe and Path(recipe).stem, folder_name(changes)]))


def _began_with(folder: Path, stage: str) -> Config | None:
    """A stage's config in a run that has begun."""
    if (folder / "config.yaml").is_file():
        with suppress(KeyError, TypeError, AttributeError):
            return from_lightning(read_run_config(folder)["stages"][stage])
    return read_stage_config(own) if (own := folder / stage / "config.yaml").is_file() else None


def _method_version(folder: Path, stage: str) -> Config:
    """A run that an earlier release began finishes as it began, in the stages not yet started too."""
    began = None if stage.endswith("test") else _began_with(folder, stage)
    version = began["model"].get("method_version", 1) if began else METHOD_VERSION
    return {"method_version": version} if version < METHOD_VERSION else {}


def _earlier_defaults(folder: Path) -> Overrides:
    """The retuned settings of an adversarial stage that began before format 3, which added the key that
    marks today's. With today's values, its folder would be refused."""
    began = _began_with(folder, "gan")
    if not began or "skip_duplicates" in (began["model"].get("decoding") or {}):
        return []
    stored = flatten(began, depth=2)
    # None comes first, because a mapping would merge with today's.
    return [(f"gan.{key}", value) for key in _RETUNED if key in stored for value in (None, stored[key])]


def variant_root(root: Path, changes: dict[str, Any]) -> Path:
    """For a sweep's trials that need their own pretraining."""
    return (
        root
        / VARIANTS
        / folder_name({key.replace("seed_everything", "seed"): each for key, each in changes.items()})
    )


def _root_for_seed(root: Path, seed: int, usual: int) -> Path:
    """A trial cannot share another seed's pretraining. Agents start side by side, so none may take a new
    folder for an unusual seed."""
    began = _began_with(root, "mle")
    holds = began["seed_everything"] if began else usual if "WANDB_SWEEP_ID" in os.environ else seed
    return root if seed == holds else variant_root(root, {"seed": seed})


def _inputs(name: str, config: Config, places: dict[str, Path]) -> Config:
    """The models that a stage starts from: the run's own, unless others were named."""
    usual = {
        "mle": {},
        "gan": {"generator": "semantic", "discriminator": "discriminator"},
        "test": {"generator": "gan"},
    }
    shipped = read_stage_config(CONF / f"{name.removeprefix('mle_')}.yaml")
    if config["trainer"]["default_root_dir"] != shipped["trainer"]["default_root_dir"]:
        raise DivcapError("trainer.default_root_dir: a run's folder is given by --out")
    inputs = {}
    for key, stage in usual.get(name, {"generator": "mle"}).items():
        given = config["model"].get(key)
        if given == shipped["model"][key]:
            inputs[key] = literal_path(places[stage] / "model")
        elif name.endswith("test"):
            raise DivcapError(
                "model.generator: a run tests the model that it trains. Name a stage, as in "
                "--gan.model.generator, or use `divcap test --config test --model.generator=FOLDER`"
            )
        elif given and "${" not in str(given):
            inputs[key] = literal_path(given)
    return inputs


def make_plan(
    experiment: str, overrides: Overrides = (), *, out: Path | None = None, trial: bool = False
) -> Plan:
    """The override `recipe` names a layer that lies between the experiment and the other overrides.
    A run that the first release began keeps that release's recipe."""
    plan = _plan(experiment, overrides, out, trial)
    first = CONF / "recipe" / "version1" / f"{Path(plan.recipe or '').stem}.yaml"
    if first.is_file() and _method_version(plan.folder, "gan"):
        shipped = find_config("recipe", str(plan.recipe)) == CONF / "recipe" / first.name
        return _plan(experiment, overrides, out, trial, str(first)) if shipped else plan
    return plan


def _plan(
    experiment: str, overrides: Overrides, out: Path | None, trial: bool, layer: str | None = None
) -> Plan:
    root = out or Path("runs", Path(experiment).stem)
    cache = (root.parents[2] if root.parent.name == VARIANTS else root.parent) / "cache"
    chosen = dict(overrides).get("recipe")
    chosen = default_recipe(experiment) if chosen in (None, "", "None", "null") else chosen
    recipe = None if chosen in (None, "", "paper") else str(chosen)
    base, layer = experiment_configs(experiment), layer or recipe
    default = apply(base, layer_overrides("recipe", layer)) if layer else base
    settings = [(key, value) for key, value in overrides if key != "recipe"]
    configs = apply(default, settings)
    if configs["mle"]["model"].get("init_from"):
        configs["mle"] = with_given_architecture(configs["mle"], experiment, layer, settings)
    if trial:
        root = _root_for_seed(root, configs["mle"]["seed_everything"], default["mle"]["seed_everything"])
    tried = {name for name, config in configs.items() if config["trainer"].get("fast_dev_run")}
    if tried & set(PRETRAINING):
        root = folder = root / SCRATCH
    elif tried:
        folder = root / "trials" / SCRATCH
    else:
        folder = root / "trials" / _trial_name(default, configs, recipe) if trial else root
    if kept := _earlier_defaults(folder):
        given = layer_overrides("experiment", experiment, shipped=False)
        given += layer_overrides("recipe", layer) if layer else []
        configs["gan"], today = apply(base, [*kept, *given, *settings])["gan"], configs["gan"]
        if configs["gan"] != today:
            tell_once(
                f"{folder}: keeps the adversarial defaults that it began with. A new folder gets today's"
            )
    # The baseline is the MLE model's own five beams, whatever the run decodes with.
    scoring = {key: value for key, value in configs["test"]["model"].items() if key == "metrics"}
    configs["mle_test"] = configs["test"] | {"model": base["test"]["model"] | scoring | {"decoding": None}}
    if tried and not tried & set(PRETRAINING):
        configs["mle_test"]["trainer"] = configs["test"]["trainer"] | {"fast_dev_run": False}
    places = {name: root / name for name in PRETRAINING}
    places |= {"mle_test": root / "mle", "gan": folder / "gan", "test": folder}
    placed, earlier = {}, earlier_data_options((_began_with(root, "mle") or {}).get("data", {}))
    for name in (*SHARED, "gan", "test"):
        config, began = configs[name], _method_version(root if name in SHARED else folder, name)
        placed[name] = config | {
            "run": literal_path(root),
            "trainer": config["trainer"] | {"default_root_dir": literal_path(places[name])},
            "model": began | config["model"] | _inputs(name, config, places),
            "data": with_absolute_paths({"root": "data", "cache_dir": cache, **earlier, **config["data"]}),
        }
    return Plan(experiment, recipe, root, folder, placed, folder if tried else None)
