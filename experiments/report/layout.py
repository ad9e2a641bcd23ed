"""What the user may choose about a table, and what is chosen when they do not."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from divcap.errors import DivcapError
from divcap.metrics.display import COLUMNS, shown_keys
from experiments.records import Role
from experiments.report.rows import SHUFFLED, Scores, TableRow
from experiments.runs import GAIN, Run, open_run

PAPER_COLUMNS = ("coverage", "retrieval_at_10", "cider_d_mean", "mbleu_4")
"""As many as fit across a page, when each has its deviation."""
TERMINAL_COLUMNS = ("coverage", "retrieval_at_10", "cider_d_mean", SHUFFLED, "mbleu_4", "vocab_size", GAIN)
_OF_FULL_METRICS = ("spider", "fense", "flawed_share", "caption_quality_mean")
_SPELT_OUT = {"lambda=": "λ=", "sigma=": "σ="}


@dataclass(frozen=True)
class TableLayout:
    """A row is picked out by words of its name, such as `no_filler=0`, or by one of its runs' folders."""

    columns: Sequence[str] = ()
    rows: Sequence[str] = ()
    """The rows to show, in their order. By default all are shown."""
    names: Mapping[str, str] = field(default_factory=dict)
    """From a row to the name to give it."""
    baseline: str | None = None
    given: Mapping[str, Scores] = field(default_factory=dict)
    """Rows of scores from elsewhere, such as a paper's, to show under ours."""

    @property
    def measured_keys(self) -> Sequence[str]:
        """The scores that need a value for each clip."""
        return [*self.columns, *TERMINAL_COLUMNS]

    def check(self, tables: Sequence[Sequence[TableRow]]) -> None:
        """Refuse a choice that none of the tables can honour."""
        rows = [row for table in tables for row in table]
        choices = [*self.rows, *self.names]
        if self.baseline is not None:
            choices.append(self.baseline)
        for choice in choices:
            if all(find_row(choice, table) is None for table in tables):
                raise DivcapError(f"no row is {choice!r}. The rows are {_listed(rows)}")

        known = dict.fromkeys(key for row in rows for key in row.means)
        known |= dict.fromkeys(key for scores in self.given.values() for key in scores)
        for column in self.columns:
            if column not in known:
                raise DivcapError(f"no row has the score {column!r}. They have {', '.join(known)}")

    def arrange(self, rows: Sequence[TableRow]) -> tuple[list[TableRow], TableRow | None]:
        """The rows to show, under their final names, and the baseline, which need not be among them."""
        shown = list(rows)
        if self.rows:
            chosen = [find_row(choice, rows) for choice in self.rows]
            shown = list({row.name: row for row in chosen if row is not None}.values())
        baseline = None if self.baseline is None else find_row(self.baseline, rows)
        if baseline is None:
            baseline = default_baseline(shown)

        renamed = {row.name: row for row in rows}
        for choice, name in self.names.items():
            if row := find_row(choice, rows):
                renamed[row.name] = replace(row, name=name, is_named_by_user=True)
        names = [row.name for row in renamed.values()] + list(self.given)
        for name in names:
            if names.count(name) > 1:
                raise DivcapError(f"two rows would both be named {name!r}")
        return [renamed[row.name] for row in shown], None if baseline is None else renamed[baseline.name]


def default_columns(rows: Sequence[TableRow], usual: Sequence[str]) -> list[str]:
    """Those of `usual` that a row has, and the scores that the user went out of their way to compute."""
    ours = [row for row in rows if not row.is_given]
    present = shown_keys(row.means for row in ours)
    columns = [key for key in usual if key in present]
    # A system with one caption a clip has no mean CIDEr-D.
    if "cider_d" in present and any("cider_d_mean" not in row.means for row in ours):
        columns.insert(0, "cider_d")
    from_plugins = [key for key in present if key not in COLUMNS and key != SHUFFLED]
    columns += [key for key in _OF_FULL_METRICS if key in present]
    return list(dict.fromkeys(columns + from_plugins))


def default_baseline(rows: Sequence[TableRow]) -> TableRow | None:
    """Several results are compared with the plainest of them, and a lone result with where it began.

    A result that collapsed does not count.
    """
    if len(rows) < 2:
        return None
    results = [row for row in rows if row.is_result and not row.has_collapsed]
    if not results:
        return rows[0]
    if len(results) == 1:
        return _origin_of(results[0], rows)
    for row in results:
        if row.is_file or row.runs[0].tested_role not in (Role.TRIAL, Role.VARIANT):
            return row
    return min(results, key=_swept_values)


def _origin_of(result: TableRow, rows: Sequence[TableRow]) -> TableRow:
    others = [row for row in rows if row is not result]
    origins = [result.runs[0].start, result.runs[0].control] if result.runs else []
    for origin in origins:
        if origin is not None and (row := _row_of(origin, others)):
            return row
    return others[0]


def _swept_values(row: TableRow) -> list[float]:
    """The lowest values are the plainest trial's: a new reward's weight is 0 there."""
    values = row.parameters.values()
    return [value for value in values if isinstance(value, int | float)] or [math.inf]


def find_row(choice: str, rows: Sequence[TableRow]) -> TableRow | None:
    """None if no row fits. A choice that fits several is refused."""
    for row in rows:
        if row.name == choice:
            return row
    if (Path(choice) / "results.json").is_file():
        return _row_of(open_run(Path(choice)), rows)

    wanted = _words(Path(choice).name if Path(choice).is_file() else choice)
    fitting = [row for row in rows if wanted and wanted <= _words(row.name)]
    # Where the other names only add to one, as "…, no_filler=2" does, that one is meant.
    for row in fitting:
        if all(_words(row.name) < _words(other.name) for other in fitting if other is not row):
            return row
    if fitting:
        raise DivcapError(f"{choice!r} could be any of the rows {_listed(fitting)}. Give more of its name")
    return None


def _row_of(run: Run, rows: Sequence[TableRow]) -> TableRow | None:
    for row in rows:
        if any(each.folder.resolve() == run.folder.resolve() for each in row.runs):
            return row
    # A copy of a run, such as the control that several trials share, is in a row under another folder.
    return next((row for row in rows if row.runs and row.runs[0].settings == run.settings), None)


def _words(name: str) -> set[str]:
    """`sigma=2.0` is the same word as `σ=2`."""
    text = name.lower()
    for spelt, letter in _SPELT_OUT.items():
        text = text.replace(spelt, letter)
    words = re.findall(r"[^\s,;()]+", text)
    return {word.removesuffix(".0") for word in words}


def _listed(rows: Sequence[TableRow]) -> str:
    return ", ".join(dict.fromkeys(f"“{row.name}”" for row in rows))
