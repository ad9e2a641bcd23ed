"""Runs that differ only in their seed, as one system."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from experiments.runs import Run


@dataclass(frozen=True)
class System:
    name: str
    runs: list[Run]
    parameters: dict[str, Any]
    """The settings in which the compared systems differ, by their short names."""

    def _values(self) -> dict[str, list[float]]:
        seeds = [run.scores_and_gain for run in self.runs]
        shared = [key for key in seeds[0] if all(key in scores for scores in seeds)]
        return {key: [scores[key] for scores in seeds] for key in shared}

    @cached_property
    def means(self) -> dict[str, float]:
        return {key: fmean(values) for key, values in self._values().items()}

    @cached_property
    def deviations(self) -> dict[str, float]:
        """The sample standard deviation over the seeds. One seed has none."""
        return {key: stdev(values) for key, values in self._values().items() if len(values) > 1}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _varied(firsts: Sequence[Run]) -> dict[str, str]:
    """Each setting that differs, and its short name. A stage that one system lacks is no difference, but
    an option that it leaves unset is."""

    def values(key: str) -> set[str]:
        stage = key.partition(".")[0]
        having = [run for run in firsts if stage == "test" or f"{stage}.model.class_path" in run.settings]
        return {_text(run.settings.get(key)) for run in having}

    keys = dict.fromkeys(key for run in firsts for key, value in run.settings.items() if value is not None)
    varied = [key for key in keys if len(values(key)) > 1]
    endings = [key.rpartition(".")[2] for key in varied]
    return {
        key: end.rstrip("_") if endings.count(end) == 1 else key
        for key, end in zip(varied, endings, strict=True)
    }


def _parameters(run: Run, varied: Mapping[str, str]) -> dict[str, Any]:
    return {short: run.settings[key] for key, short in varied.items() if run.settings.get(key) is not None}


def _name(run: Run, firsts: Sequence[Run]) -> str:
    extras = _parameters(run, _varied([other for other in firsts if other.system == run.system]))
    return "; ".join([run.system, *(f"{key}={_text(value)}" for key, value in extras.items())])


def _seed_groups(runs: Sequence[Run]) -> list[list[Run]]:
    """A copy of a run is not another seed. The same settings and seed with other scores, as after a change
    to the code, are another system."""
    groups: list[dict[object, Run]] = []
    for run in runs:
        seed = run.results.get("seed")
        for group in groups:
            alike = next(iter(group.values())).settings == run.settings
            if alike and json.dumps(group.setdefault(seed, run).scores) == json.dumps(run.scores):
                break
        else:
            groups.append({seed: run})
    return [list(group.values()) for group in groups]


def group_by_seed(runs: Sequence[Run]) -> list[System]:
    """A system is named by its training, its decoding, and what sets it apart from others of that name."""
    groups = _seed_groups(runs)
    firsts = [group[0] for group in groups]
    varied, names = _varied(firsts), [_name(run, firsts) for run in firsts]
    systems = []
    for name, group in zip(names, groups, strict=True):
        twins = [run.folder.resolve() for run, other in zip(firsts, names, strict=True) if other == name]
        place = group[0].folder.resolve().relative_to(os.path.commonpath([each.parent for each in twins]))
        told_apart = name if len(twins) == 1 else f"{name} ({place.as_posix()})"
        systems.append(System(told_apart, group, _parameters(group[0], varied)))
    return systems
