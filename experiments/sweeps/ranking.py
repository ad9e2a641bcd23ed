"""Puts a sweep's trials in order. Nothing here reads a score of the test split."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean

from experiments.config.files import PRETRAINING
from experiments.runs import Run, pretrained_folder, read_validation, validation_scores
from experiments.sweeps.definition import Metric

_SEEDS = ("seed", "seed_everything")


@dataclass(frozen=True)
class Trial:
    folder: Path
    parameters: Mapping[str, str]

    @property
    def setting(self) -> tuple[tuple[str, str], ...]:
        """What trials that differ only in their seed share."""
        return tuple(item for item in self.parameters.items() if item[0] not in _SEEDS)

    @cached_property
    def values(self) -> dict[str, float]:
        """By their names in W&B's summary: the validation scores, and each stage's last logged values."""
        values = validation_scores(self.folder)
        for stage in (*PRETRAINING, "gan"):
            home = self.folder if stage == "gan" else pretrained_folder(self.folder)
            values |= {f"{stage}/{key}": curve[-1][1] for key, curve in Run(home, {}).curves(stage).items()}
        return {key: value for key, value in values.items() if value is not None and math.isfinite(value)}


@dataclass(frozen=True)
class Ranking:
    metric: Metric
    values: dict[str, float]
    """Of each trial that has the metric."""
    ranks: dict[str, int] = field(default_factory=dict)
    """From the best, which is 1. A setting's seeds share a rank, and so do settings that tie."""
    obstacle: str = ""
    """Why there are no ranks."""
    is_mistake: bool = False
    """The obstacle is that the sweep names a metric which does not exist."""


def rank(trials: Mapping[str, Trial], metric: Metric) -> Ranking:
    """By each setting's mean over its seeds, because a lucky seed is not a better setting."""
    values = {name: each.values[metric.name] for name, each in trials.items() if metric.name in each.values}
    if not trials:
        return Ranking(metric, values, obstacle="no trial has finished")
    if "val" in metric.name.split("/"):
        if not any(validation_scores(trial.folder) for trial in trials.values()):
            return Ranking(metric, values, obstacle="there is no validation split that is kept from training")
        if len({read_validation(trials[name].folder).get("references_hash") for name in values}) > 1:
            return Ranking(metric, values, obstacle="the trials were validated on different clips")
    if not values:
        known = {key: None for trial in trials.values() for key in trial.values}
        alike = [key for key in known if key.partition("/")[0] == metric.name.partition("/")[0]]
        obstacle = f"no trial has {metric.name}; they have {', '.join(alike or known)}"
        return Ranking(metric, values, obstacle=obstacle, is_mistake=True)
    seeds: dict[object, list[float]] = {}
    for name, value in values.items():
        seeds.setdefault(trials[name].setting, []).append(value if metric.goal == "minimize" else -value)
    costs = {setting: fmean(each) for setting, each in seeds.items()}
    if len(costs) > 1 and len(set(costs.values())) == 1:
        return Ranking(metric, values, obstacle=f"every setting has the same {metric.name}")
    order = sorted(costs.values())
    ranks = {name: order.index(costs[trials[name].setting]) + 1 for name in values}
    return Ranking(metric, values, dict(sorted(ranks.items(), key=lambda item: item[1])))


def describe_ranking(ranking: Ranking, trials: Mapping[str, Trial]) -> str:
    if ranking.obstacle:
        return f"This sweep cannot rank its trials: {ranking.obstacle}."
    name, width = ranking.metric.name, max(map(len, ["trial", *ranking.ranks]))
    lines = [f"rank  {'trial':<{width}}  {name}"] + [
        f"{place:>4}  {trial:<{width}}  {ranking.values[trial]:>{len(name)}.4f}"
        for trial, place in ranking.ranks.items()
    ]
    if unranked := [trial for trial in trials if trial not in ranking.ranks]:
        lines.append(f"Not ranked, for lack of {name}: {', '.join(unranked)}")
    seeded = len({trials[trial].setting for trial in ranking.ranks}) < len(ranking.ranks)
    measure = f"{'highest' if ranking.metric.goal == 'maximize' else 'lowest'} {name}"
    best = ", ".join(str(trials[trial].folder) for trial, place in ranking.ranks.items() if place == 1)
    return "\n".join([*lines, f"Best, with the {measure}{' as a mean over seeds' * seeded}: {best}"])
