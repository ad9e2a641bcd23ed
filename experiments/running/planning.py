"""Gives each stage's config its folder, and the models that it starts from."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError
from divcap.files.migrations.runs import changed_defaults
from divcap.messages import tell_once
from experiments.config.files import PRETRAINING, Config, literal_path, with_absolute_paths
from experiments.config.layers import Layered, merge_layers
from experiments.config.overrides import DIALS, Overrides, apply, dials, merged
from experiments.config.settings import (
    Settings,
    as_written,
    changed_settings,
    flatten,
    folder_name,
    read_settings_file,
    read_stage_config,
)
from experiments.runs import VARIANTS, read_run_config

SHARED = (*PRETRAINING, "mle_test")
"""The stages that a run's trials have in common."""
SCRATCH = "fast-dev-run"
"""Where `fast_dev_run` works, so that its one-step models never pass for a run's own."""
_OF_NOISE = ("sigma", "noise_modes", "noise_per_step", "decoding")


@dataclass(frozen=True)
class Plan:
    experiment: str
    recipe: str | None
    root: Path
    """Holds the pretrained stages."""
    folder: Path
    """Holds the adversarial stage and the results: `root`, or a trial inside it."""
    configs: dict[str, Config]
    sets_noise: bool = False
    """Whether a recipe, or the user, chose how the adversarial stage's model decodes."""


def make_plan(
    experiment: str, overrides: Overrides = (), *, out: Path | None = None, trial: bool = False
) -> Plan:
    layered = merge_layers(experiment, overrides)
    root = out or Path("runs", Path(experiment).stem)
    cache = (root.parents[2] if root.parent.name == VARIANTS else root.parent) / "cache"
    root, folder = _folders(layered, root, trial)
    configs = apply(layered.configs, _kept_defaults(layered, root, folder))
    if configs["gan"] != layered.configs["gan"]:
        tell_once(f"{folder}: keeps the defaults that it began with. A new folder gets today's")

    # The baseline is the MLE model's own five beams, whatever the run decodes with.
    baseline: Config = {"model": {"init_args": {"decoding": None, "generator": "${run}/mle/model"}}}
    if folder.name == SCRATCH != root.name:
        baseline["trainer"] = {"fast_dev_run": False}
    configs["mle_test"] = merged(configs["test"], baseline)
    places = {name: root / name for name in PRETRAINING}
    places |= {"mle_test": root / "mle", "gan": folder / "gan", "test": folder}
    placed = {name: _placed(configs[name], place, places, cache) for name, place in places.items()}
    noise = layered.given["gan"]["model"]["init_args"].keys() & _OF_NOISE
    return Plan(experiment, layered.recipe, root, folder, placed, bool(layered.recipe or noise))


def variant_root(root: Path, changes: Settings) -> Path:
    """For a sweep's trials that need their own pretraining."""
    return root / VARIANTS / folder_name({key.replace("_everything", ""): changes[key] for key in changes})


def _folders(layered: Layered, root: Path, trial: bool) -> tuple[Path, Path]:
    if any("default_root_dir" in given.get("trainer", {}) for given in layered.given.values()):
        raise DivcapError("trainer.default_root_dir: a run's folder is given by --out")
    if "generator" in layered.given["test"]["model"]["init_args"]:
        raise DivcapError(
            "model.generator: a run tests the model that it trains. Name a stage, as in "
            "--gan.model.generator, or use `divcap test --config test --model.generator=FOLDER`"
        )
    seed = pretrained_seed = layered.configs["mle"]["seed_everything"]
    if (begun := root / "mle" / "config.yaml").is_file():
        pretrained_seed = read_stage_config(begun).get("seed_everything")
    elif "WANDB_SWEEP_ID" in os.environ:  # Agents start side by side, so the folder is the usual seed's.
        pretrained_seed = layered.default["mle"]["seed_everything"]
    if trial and seed != pretrained_seed:
        root = variant_root(root, {"seed": seed})
    tried = {name for name, config in layered.configs.items() if config["trainer"].get("fast_dev_run")}
    if tried & set(PRETRAINING):
        return root / SCRATCH, root / SCRATCH
    return root, (root / "trials" / (SCRATCH if tried else _trial_name(layered)) if trial or tried else root)


def _trial_name(layered: Layered) -> str:
    """σ, λ and the recipe, then whatever else was changed."""
    default, gan, test = layered.default, layered.configs["gan"], layered.configs["test"]
    changes = changed_settings(default["test"], test) | changed_settings(default["gan"], gan)
    changes |= {key: count for key in ("devices", "num_nodes") if (count := gan["trainer"].get(key, 1)) != 1}
    for option in DIALS.values():
        changes.pop(f"model.{option}", None)
    names = [folder_name({key: float(x) if isinstance(x, int) else x}) for key, x in dials(gan).items()]
    return "-".join(filter(None, [*names, Path(layered.recipe or "").stem, folder_name(changes)]))


def _kept_defaults(layered: Layered, root: Path, folder: Path) -> Iterator[tuple[str, Any]]:
    """Where a shipped default has changed, a stage that has begun keeps its own, or it would be refused."""
    same_recipe = (folder / "config.yaml").is_file() and read_run_config(folder).get(
        "recipe"
    ) == layered.recipe
    for stage in ("mle", "gan", "test") if same_recipe else ("mle",):
        if not (place := (root if stage == "mle" else folder) / stage).joinpath("settings.json").is_file():
            continue
        stored = flatten(as_written(read_stage_config(place / "config.yaml")), depth=2)
        given = flatten(as_written(layered.given[stage]), depth=2)
        for key in changed_defaults(stage, read_settings_file(place)):
            if key in stored and isinstance(given.get(key, {}), dict):
                address = key if key.startswith("data.") else f"{stage}.{key}"
                yield address, None  # Or a mapping would merge with today's.
                yield address, merged(stored[key], given[key]) if key in given else stored[key]


def _placed(config: Config, folder: Path, places: dict[str, Path], cache: Path) -> Config:
    own = {f"${{run}}/{name}/model": place / "model" for name, place in places.items()}
    options, inputs = config["model"]["init_args"], {}
    for key in ("generator", "discriminator"):
        if (path := options.get(key)) and (path in own or "${" not in str(path)):
            inputs[key] = literal_path(own.get(path, path))
    data = with_absolute_paths({"root": "data", "cache_dir": cache} | config["data"]["init_args"])
    changes = {
        "run": literal_path(places["mle"].parent),
        "trainer": {"default_root_dir": literal_path(folder)},
        "model": {"init_args": inputs},
        "data": {"init_args": data},
    }
    return merged(config, changes)
