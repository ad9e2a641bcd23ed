"""A table of systems that were tested on the same clips, with their differences from a baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from experiments.paired import PairedDifference
from experiments.report.layout import TERMINAL_COLUMNS, TableLayout, default_columns
from experiments.report.rows import SHUFFLED, Scores, TableRow, given_row, score_run
from experiments.report.sections import Section, clips_of, tested_on
from experiments.runs import GAIN, Run
from experiments.systems import describe_decoding

_NOT_COMPARED = (SHUFFLED, GAIN)
"""These columns already compare a system with a control, so they get no difference from the baseline."""


@dataclass(frozen=True)
class ScoreTable:
    tested_on: str
    rows: Sequence[TableRow]
    chosen_columns: Sequence[str] = ()
    baseline: TableRow | None = None
    note: str = ""
    """Why the clips could not be read, if they could not."""

    def columns(self, usual: Sequence[str] = TERMINAL_COLUMNS) -> list[str]:
        return list(self.chosen_columns) if self.chosen_columns else default_columns(self.rows, usual)

    def compared_columns(self, usual: Sequence[str] = TERMINAL_COLUMNS) -> list[str]:
        compared = {key for differences in self.differences.values() for key in differences}
        return [key for key in self.columns(usual) if key in compared]

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        """By the row's name, the means over its seeds."""
        return {row.name: row.means for row in self.rows}

    @property
    def deviations(self) -> dict[str, dict[str, float]]:
        return {row.name: row.deviations for row in self.rows}

    @property
    def seed_counts(self) -> set[int]:
        return {len(row.seeds) for row in self.rows if not row.is_given}

    @property
    def shared_decoding(self) -> str | None:
        """How all the results are decoded, if they are decoded alike."""
        results = [row.runs[0] for row in self.rows if row.runs and row.is_result]
        decodings = {describe_decoding(run.results.get("decoding") or {}) for run in results}
        return decodings.pop() if len(decodings) == 1 else None

    @property
    def short_names(self) -> dict[str, str]:
        """From a row's name to that name without the shared decoding, for the rows that can drop it."""
        ending = f"; {self.shared_decoding}"
        taken = {row.name for row in self.rows}
        short_names = {}
        for row in self.rows:
            if row.is_named_by_user or not row.runs or not row.runs[0].system.endswith(ending):
                continue
            short_name = row.name.replace(ending, "", 1)
            if short_name not in taken:
                short_names[row.name] = short_name
        return short_names

    @cached_property
    def differences(self) -> dict[str, dict[str, PairedDifference]]:
        """By the row's name and then the score, for each row that has a score in common with the baseline."""
        if self.baseline is None:
            return {}
        keys = [key for key in self.columns() if key not in _NOT_COMPARED]
        found: dict[str, dict[str, PairedDifference]] = {}
        for row in self.rows:
            if row.is_given or row.name == self.baseline.name:
                continue
            for key in keys:
                if difference := row.difference_from(self.baseline, key):
                    found.setdefault(row.name, {})[key] = difference
        return found

    def seeds_compared(self, name: str) -> int:
        return next(iter(self.differences[name].values())).seeds


def section_tables(sections: Sequence[Section], layout: TableLayout) -> list[ScoreTable]:
    """One table for each section, since scores on different clips do not compare."""
    all_rows = [section.rows(layout.measured_keys) for section in sections]
    layout.check(all_rows)
    tables = []
    for section, section_rows in zip(sections, all_rows, strict=True):
        rows, baseline = layout.arrange(section_rows)
        if rows:
            rows += [given_row(name, scores) for name, scores in layout.given.items()]
        tables.append(ScoreTable(section.tested_on, rows, layout.columns, baseline, section.note))
    return tables


def named_table(
    rows: Mapping[str, Sequence[Run] | Scores], columns: Sequence[str] = (), baseline: str | None = None
) -> ScoreTable:
    """A table of exactly these rows, in this order.

    Args:
        rows: From each row's name to its runs, one for each seed, or to given scores, such as a paper's or
            people's. The runs must have been tested on the same clips.
        columns: The scores to show. By default they are those of `divcap evaluate`.
        baseline: The name of the row to compare the others with. By default nothing is compared.
    """
    first_run = next(each[0] for each in rows.values() if not isinstance(each, Mapping))
    clips, note = clips_of(first_run)
    keys = TableLayout(columns).measured_keys
    built = {}
    for name, content in rows.items():
        if isinstance(content, Mapping):
            row = given_row(name, content)
        else:
            seeds = {run.seed: score_run(run, clips, keys) for run in content}
            row = TableRow(name, seeds, content, content[0].predictions)
        built[name] = replace(row, is_named_by_user=True)
    baseline_row = None if baseline is None else built[baseline]
    return ScoreTable(tested_on(first_run), list(built.values()), columns, baseline_row, note)
