"""Runs that differ only in their seed, as one system."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from experiments.records import Role
from experiments.runs import Run

_REWARD_WEIGHT = "gan.model.reward_weights."
_LAMBDA = "gan.model.lambda_"


@dataclass(frozen=True)
class System:
    name: str
    runs: list[Run]
    """One for each seed."""
    parameters: dict[str, Any]
    """The settings in which the compared systems differ, by their short names."""


def group_by_seed(runs: Sequence[Run]) -> list[System]:
    """A system is named by its training, its decoding, and what sets it apart from others of that name."""
    groups = _seed_groups(runs)
    firsts = [group[0] for group in groups]
    varied = varied_settings(firsts)
    names = [_name(run, firsts) for run in firsts]
    controls = [run.settings for run in runs if run.role is Role.CONTROL]

    systems = []
    for name, group in zip(names, groups, strict=True):
        first = group[0]
        namesakes = [run for run, other_name in zip(firsts, names, strict=True) if other_name == name]
        if len(namesakes) > 1:
            name += f" ({_place_among(first, namesakes)})"
        if first.settings in controls:
            name += " (control)"
        systems.append(System(name, group, _parameters(first, varied)))
    return systems


def varied_settings(runs: Sequence[Run]) -> dict[str, str]:
    """Each setting in which the runs differ, and its short name."""
    keys = dict.fromkeys(key for run in runs for key, value in run.settings.items() if value is not None)
    varied = [key for key in keys if len(_values_of(key, runs)) > 1]
    endings = [key.rpartition(".")[2] for key in varied]
    short_names = {}
    for key, ending in zip(varied, endings, strict=True):
        is_unique = endings.count(ending) == 1
        short_names[key] = ending.rstrip("_") if is_unique else key
    return short_names


def _seed_groups(runs: Sequence[Run]) -> list[list[Run]]:
    groups: list[dict[int | None, Run]] = []
    for run in runs:
        group = next((group for group in groups if _belongs(run, group)), None)
        if group is None:
            groups.append({run.seed: run})
        elif run.seed not in group:  # Otherwise it is a copy of a run that the group has.
            group[run.seed] = run
    return [list(group.values()) for group in groups]


def _belongs(run: Run, group: Mapping[int | None, Run]) -> bool:
    """Whether the run is a further seed of the group's system, or a copy of one of its runs.

    A run with the same settings and seed but other scores, as after a change to the code, is neither.
    """
    first = next(iter(group.values()))
    if run.settings != first.settings:
        return False
    if run.seed not in group:
        return True
    # The scores are compared as text, because NaN does not equal itself as a number.
    return json.dumps(run.scores) == json.dumps(group[run.seed].scores)


def _values_of(key: str, runs: Sequence[Run]) -> set[str]:
    """The values that a setting takes. An unset option counts as a value, but a run that lacks the
    setting's whole stage, as MLE lacks the adversarial one, does not count at all."""
    stage = key.partition(".")[0]
    with_stage = [run for run in runs if stage == "test" or f"{stage}.model.class_path" in run.settings]
    return {_as_text(run.settings.get(key)) for run in with_stage}


def _parameters(run: Run, varied: Mapping[str, str]) -> dict[str, Any]:
    return {short: run.settings[key] for key, short in varied.items() if run.settings.get(key) is not None}


def _name(run: Run, firsts: Sequence[Run]) -> str:
    namesakes = [other for other in firsts if other.system == run.system]
    shown = varied_settings(namesakes)
    for key, weight in _swept_weights(firsts).items():
        is_in_name = f" {weight}=" in run.system
        if not is_in_name and not run.is_untrained:
            shown[key] = weight
    settings = [f"{name}={_as_text(value)}" for name, value in _parameters(run, shown).items()]
    return "; ".join([run.system, *settings])


def _swept_weights(runs: Sequence[Run]) -> dict[str, str]:
    """The weights that every trained system sets, and not all alike, each with the name to show."""
    trained = [run for run in runs if not run.is_untrained]
    varied = varied_settings(trained)
    weights = [key for key in varied if key.startswith(_REWARD_WEIGHT)]
    # Recipes differ in both λ and the weights. Their names already tell them apart, so λ is not added.
    if _LAMBDA in varied and not weights:
        return {_LAMBDA: "λ"}
    set_by_all = [key for key in weights if all(key in run.settings for run in trained)]
    return {key: key.removeprefix(_REWARD_WEIGHT) for key in set_by_all}


def _place_among(run: Run, namesakes: Sequence[Run]) -> str:
    """The run's path from the folder that holds all its namesakes, which nothing else tells apart."""
    shared = os.path.commonpath([each.folder.resolve().parent for each in namesakes])
    return run.folder.resolve().relative_to(shared).as_posix()


def _as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)
