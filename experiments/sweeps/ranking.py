"""Puts a sweep's trials in order, and says whether the first is really better than the rest.

Nothing here reads a score of the test split.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from callbacks.collapse_record import read_collapse
from experiments.config.files import PRETRAINING
from experiments.paired import PairedDifference, paired_difference
from experiments.records import pretrained_folder
from experiments.runs import logged_curves, read_validation
from experiments.sweeps.definition import SEED_KEYS, Metric

Setting = tuple[tuple[str, str], ...]
"""A point of the grid without its seed, as pairs of a parameter's name and its value."""


@dataclass(frozen=True)
class Trial:
    folder: Path
    parameters: Mapping[str, str]
    seed: int = 0
    row: str | None = None

    @property
    def setting(self) -> Setting:
        """What trials that differ only in their seed share."""
        return tuple((key, text) for key, text in self.parameters.items() if key not in SEED_KEYS)

    @cached_property
    def collapsed(self) -> bool:
        return read_collapse(self.folder / "gan").collapse is not None

    @cached_property
    def validation(self) -> dict[str, Any]:
        return read_validation(self.folder)

    @cached_property
    def values(self) -> dict[str, float]:
        """By their names in W&B's summary: the validation scores, and each stage's last logged values."""
        values = dict(self.validation.get("scores", {}))
        pretrained = pretrained_folder(self.folder)
        stages = {stage: pretrained / stage for stage in PRETRAINING} | {"gan": self.folder / "gan"}
        for stage, folder in stages.items():
            for key, curve in logged_curves(folder).items():
                _, values[f"{stage}/{key}"] = curve[-1]
        return {key: value for key, value in values.items() if value is not None and math.isfinite(value)}


@dataclass(frozen=True)
class Ranking:
    metric: Metric
    values: dict[str, float]
    """Of each trial that has the metric."""
    ranks: dict[str, int] = field(default_factory=dict)
    """From the first, which is 1. A setting's seeds share a rank, and so do settings that tie."""
    against_first: dict[str, PairedDifference] = field(default_factory=dict)
    """For each trial of another setting than the first: that setting's value less the first's."""
    obstacle: str = ""
    """Why there are no ranks."""
    is_mistake: bool = False
    """The obstacle is that the sweep names a metric which does not exist."""


def rank(trials: Mapping[str, Trial], metric: Metric) -> Ranking:
    """By each setting's mean over its seeds, because a lucky seed is not a better setting."""
    having = {name: trial for name, trial in trials.items() if metric.name in trial.values}
    values = {name: trial.values[metric.name] for name, trial in having.items()}
    if obstacle := _obstacle(trials, having, metric):
        return Ranking(metric, values, obstacle=obstacle)
    if not having:
        return Ranking(metric, values, obstacle=_unknown_metric(trials, metric), is_mistake=True)
    # Ranking a setting by only the seeds that survived would flatter it.
    collapsing = {trial.setting for trial in trials.values() if trial.collapsed}
    having = {name: trial for name, trial in having.items() if trial.setting not in collapsing}
    if not having:
        return Ranking(metric, values, obstacle="every setting collapsed")

    seeds: dict[Setting, list[Trial]] = {}
    for trial in having.values():
        seeds.setdefault(trial.setting, []).append(trial)
    means = {setting: fmean(each.values[metric.name] for each in group) for setting, group in seeds.items()}
    if len(means) > 1 and len(set(means.values())) == 1:
        return Ranking(metric, values, obstacle=f"every setting has the same {metric.name}")

    order = sorted(means.values(), reverse=metric.goal == "maximize")
    ranks = {name: order.index(means[trial.setting]) + 1 for name, trial in having.items()}
    ranks = dict(sorted(ranks.items(), key=lambda item: item[1]))
    first = having[next(iter(ranks))].setting
    against_first = {
        name: _difference(seeds[having[name].setting], seeds[first], metric.name)
        for name in ranks
        if having[name].setting != first
    }
    return Ranking(metric, values, ranks, against_first)


def describe_ranking(ranking: Ranking, trials: Mapping[str, Trial]) -> str:
    if ranking.obstacle:
        return f"This sweep cannot rank its trials: {ranking.obstacle}."
    metric = ranking.metric.name
    width = max(len(name) for name in ["trial", *ranking.ranks])
    lines = [f"rank  {'trial':<{width}}  {metric}  against the first"]
    for name, place in ranking.ranks.items():
        line = f"{place:>4}  {name:<{width}}  {ranking.values[name]:>{len(metric)}.4f}"
        if name in ranking.against_first:
            line += f"  {_in_words(ranking.against_first[name])}"
        lines.append(line)
    unranked = [name for name in trials if name not in ranking.ranks]
    if lacking := [name for name in unranked if name not in ranking.values]:
        lines.append(f"Not ranked, for lack of {metric}: {', '.join(lacking)}")
    if collapsing := [name for name in unranked if name in ranking.values]:
        lines.append(f"Not ranked, because training with their setting collapsed: {', '.join(collapsing)}")
    return "\n".join([*lines, _conclusion(ranking, trials)])


def _obstacle(trials: Mapping[str, Trial], having: Mapping[str, Trial], metric: Metric) -> str:
    if not trials:
        return "no trial has finished"
    if "val" not in metric.name.split("/"):
        return ""
    if not any(trial.validation for trial in trials.values()):
        return "there is no validation split that is kept from training"
    if len({trial.validation.get("references_hash") for trial in having.values()}) > 1:
        return "the trials were validated on different clips"
    return ""


def _unknown_metric(trials: Mapping[str, Trial], metric: Metric) -> str:
    known = list(dict.fromkeys(key for trial in trials.values() for key in trial.values))
    source = metric.name.partition("/")[0]
    alike = [key for key in known if key.startswith(f"{source}/")]
    return f"no trial has {metric.name}; they have {', '.join(alike if alike else known)}"


def _difference(ours: list[Trial], theirs: list[Trial], key: str) -> PairedDifference:
    """Over seeds and clips where the metric has a value for each clip, and otherwise over seeds alone."""
    by_clip = all(key in trial.validation.get("clip_values", {}) for trial in ours + theirs)

    def by_seed(trials: list[Trial]) -> dict[int, Any]:
        if by_clip:
            return {trial.seed: trial.validation["clip_values"][key] for trial in trials}
        return {trial.seed: trial.values[key] for trial in trials}

    return paired_difference(by_seed(ours), by_seed(theirs))


def _in_words(difference: PairedDifference) -> str:
    interval = f" [{difference.low:+.4f}, {difference.high:+.4f}]" if difference.has_interval else ""
    return f"{difference.difference:+.4f}{interval} {difference.verdict}"


def _conclusion(ranking: Ranking, trials: Mapping[str, Trial]) -> str:
    firsts = [name for name in ranking.ranks if name not in ranking.against_first]
    folders = ", ".join(str(trials[name].folder) for name in firsts)
    if not ranking.against_first:
        return f"Only one setting is ranked, so nothing is compared: {folders}"

    extreme = "highest" if ranking.metric.goal == "maximize" else "lowest"
    measure = f"the {extreme} {ranking.metric.name}"
    measure += " as a mean over seeds" if len(firsts) > 1 else " on one seed"
    close = [name for name, difference in ranking.against_first.items() if difference.within_noise]
    if not close:
        return f"Best, with {measure}: {folders}"
    return (
        f"No trial is best. The first has {measure}, but its lead is within noise of: {', '.join(close)}. "
        "More seeds or more validation clips may tell them apart."
    )
