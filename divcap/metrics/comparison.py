"""One table of several systems' scores, each with its paired difference from a baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass

from divcap.metrics.bootstrap import Difference
from divcap.metrics.display import format_interval, format_score, heading, paper_score, shown_keys
from divcap.text.grids import Grid, aligned


@dataclass(frozen=True)
class Scored:
    name: str
    scores: dict[str, float]
    intervals: dict[str, Difference]
    """Of its differences from the baseline."""

    def differences_from(self, baseline: "Scored") -> dict[str, float]:
        """As `KEY_difference`, `KEY_low` and `KEY_high`."""
        flat = {}
        for key in filter(baseline.scores.__contains__, self.scores):
            flat[f"{key}_difference"] = self.scores[key] - baseline.scores[key]
            if key in self.intervals:
                flat |= {f"{key}_low": self.intervals[key].low, f"{key}_high": self.intervals[key].high}
        return flat


@dataclass(frozen=True)
class Comparison:
    systems: Sequence[Scored]
    baseline: Scored
    """One of the systems."""
    tested_on: str

    def _differences(self, system: Scored) -> dict[str, float]:
        return {} if system is self.baseline else system.differences_from(self.baseline)

    def records(self) -> list[dict[str, object]]:
        """Every score, unrounded."""
        return [
            {"system": system.name, "tested_on": self.tested_on, **system.scores, **self._differences(system)}
            for system in self.systems
        ]

    def for_a_terminal(self) -> str:
        """A line for each score. Two systems come side by side, and then their difference."""
        keys = list(dict.fromkeys(key for system in self.systems for key in system.scores))
        columns = [["metric", *keys]]
        for system in self.systems:
            columns.append([system.name, *(format_score(key, system.scores.get(key)) for key in keys)])
            if system is self.systems[0]:
                continue
            compared = self.systems[0] if system is self.baseline else system
            found = self._differences(compared)
            columns += [
                ["difference", *(format_score(key, found.get(f"{key}_difference"), "+") for key in keys)],
                ["95% interval", *(format_interval(key, compared.intervals.get(key)) for key in keys)],
            ]
        return aligned(list(zip(*columns, strict=True)))

    def for_a_paper(self) -> tuple[str, Grid]:
        """A title, and the main scores: a row for each system, with its difference and interval under it."""
        keys = shown_keys(system.scores for system in self.systems)
        rows = [["System", *map(heading, keys)]]
        for system in self.systems:
            rows.append([system.name, *(paper_score(key, system.scores.get(key)) for key in keys)])
            if found := self._differences(system):
                differences = (paper_score(key, found.get(f"{key}_difference"), "+") for key in keys)
                intervals = (_interval(key, system.intervals.get(key)) for key in keys)
                rows += [["difference", *differences], ["95% interval", *intervals]]
        paired = f". Differences are from {self.baseline.name}, with paired bootstrap intervals"
        return f"Scores on {self.tested_on}" + paired * (len(self.systems) > 1), rows


def _interval(key: str, interval: Difference | None) -> str:
    if interval is None:
        return "–"
    return f"[{paper_score(key, interval.low, '+')}, {paper_score(key, interval.high, '+')}]"
