"""One table of several systems' scores, each with its paired difference from a baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from divcap.metrics.bootstrap import Difference, compare_corpora, compare_means
from divcap.metrics.corpus import Corpus
from divcap.metrics.display import (
    format_interval,
    format_score,
    heading,
    paper_interval,
    paper_score,
    shown_keys,
)
from divcap.text.grids import Grid, aligned


@dataclass(eq=False)
class ScoredSystem:
    name: str
    corpus: Corpus
    scores: dict[str, float]
    full_clip_scores: dict[str, np.ndarray] = field(default_factory=dict)
    """Each clip's value of the metrics that need a model or Java."""


class Comparison:
    def __init__(self, systems: Sequence[ScoredSystem], baseline: ScoredSystem, tested_on: str) -> None:
        """`baseline` is one of the systems."""
        self.systems = systems
        self.baseline = baseline
        self.tested_on = tested_on
        self.intervals = {
            system: _intervals(system, baseline) for system in systems if system is not baseline
        }

    def records(self) -> list[dict[str, object]]:
        """One for each system, with every score unrounded."""
        records = []
        for system in self.systems:
            record: dict[str, object] = {"system": system.name, "tested_on": self.tested_on, **system.scores}
            if system is not self.baseline:
                record.update(self._flat_differences(system))
            records.append(record)
        return records

    def flat_record(self, system: ScoredSystem) -> dict[str, float]:
        """A system's scores, the baseline's as `KEY_against`, and their differences."""
        against = {f"{key}_against": value for key, value in self.baseline.scores.items()}
        return system.scores | against | self._flat_differences(system)

    def for_a_terminal(self) -> str:
        """A line for each score. A difference comes after both of the systems that it compares."""
        keys = list(dict.fromkeys(key for system in self.systems for key in system.scores))
        first = self.systems[0]
        columns = [["metric", *keys]]
        for system in self.systems:
            scores = [format_score(key, system.scores.get(key)) for key in keys]
            columns.append([system.name, *scores])
            if system is not first:
                compared = first if system is self.baseline else system
                differences = self._differences(compared)
                intervals = self.intervals[compared]
                columns.append(
                    ["difference"] + [format_score(key, differences.get(key), "+") for key in keys]
                )
                columns.append(["95% interval"] + [format_interval(key, intervals.get(key)) for key in keys])
        return aligned(list(zip(*columns, strict=True)))

    def for_a_paper(self) -> tuple[str, Grid]:
        """A title, and the main scores: a row for each system, with its difference and interval under it."""
        keys = shown_keys(system.scores for system in self.systems)
        rows = [["System"] + [heading(key) for key in keys]]
        for system in self.systems:
            rows.append([system.name] + [paper_score(key, system.scores.get(key)) for key in keys])
            if system is not self.baseline:
                differences = self._differences(system)
                intervals = self.intervals[system]
                rows.append(["difference"] + [paper_score(key, differences.get(key), "+") for key in keys])
                rows.append(["95% interval"] + [paper_interval(key, intervals.get(key)) for key in keys])
        title = f"Scores on {self.tested_on}"
        if len(self.systems) > 1:
            title += f". Differences are from {self.baseline.name}, with paired bootstrap intervals"
        return title, rows

    def _differences(self, system: ScoredSystem) -> dict[str, float]:
        baseline = self.baseline.scores
        return {key: value - baseline[key] for key, value in system.scores.items() if key in baseline}

    def _flat_differences(self, system: ScoredSystem) -> dict[str, float]:
        """As `KEY_difference`, `KEY_low` and `KEY_high`."""
        flat = {}
        for key, difference in self._differences(system).items():
            flat[f"{key}_difference"] = difference
            interval = self.intervals[system].get(key)
            if interval is not None:
                flat[f"{key}_low"] = interval.low
                flat[f"{key}_high"] = interval.high
        return flat


def _intervals(system: ScoredSystem, baseline: ScoredSystem) -> dict[str, Difference]:
    # METEOR's corpus score is not the mean of its clips' scores, so those give it no interval.
    means = {key: scores for key, scores in system.full_clip_scores.items() if key != "meteor"}
    return compare_corpora(system.corpus, baseline.corpus) | compare_means(means, baseline.full_clip_scores)
