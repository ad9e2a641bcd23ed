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
_COLUMNS_OF_FULL = ("spider", "fense", "flawed_share", "caption_quality_mean")
"""The main scores that `--full` adds."""
_SPELT_OUT = {"lambda=": "λ=", "sigma=": "σ="}


@dataclass(frozen=True)
class TableLayout:
    """The user's choices for a table.

    `rows`, `names` and `baseline` each refer to a row by words of its default name, such as `no_filler=0`,
    or by the folder of one of its runs.
    """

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
            without_repeats = {row.name: row for row in chosen if row is not None}
            shown = list(without_repeats.values())
        baseline = None if self.baseline is None else find_row(self.baseline, rows)
        if baseline is None:
            baseline = default_baseline(shown)

        renamed = {row.name: row for row in rows}  # Its keys stay the default names.
        for choice, name in self.names.items():
            if row := find_row(choice, rows):
                renamed[row.name] = replace(row, name=name, is_named_by_user=True)
        names = [row.name for row in renamed.values()] + list(self.given)
        for name in names:
            if names.count(name) > 1:
                raise DivcapError(f"two rows would both be named {name!r}")
        if baseline is not None:
            baseline = renamed[baseline.name]
        return [renamed[row.name] for row in shown], baseline


def default_columns(rows: Sequence[TableRow], usual: Sequence[str]) -> list[str]:
    """Those of `usual` that a row has, and any scores from `--full` or from a plugin."""
    ours = [row for row in rows if not row.is_given]
    present = shown_keys(row.means for row in ours)
    columns = [key for key in usual if key in present]
    # A system with one caption a clip has no mean CIDEr-D.
    if "cider_d" in present and any("cider_d_mean" not in row.means for row in ours):
        columns.insert(0, "cider_d")
    from_plugins = [key for key in present if key not in COLUMNS and key != SHUFFLED]
    columns += [key for key in _COLUMNS_OF_FULL if key in present]
    return list(dict.fromkeys(columns + from_plugins))


def default_baseline(rows: Sequence[TableRow]) -> TableRow | None:
    """The row to compare with when the user names none.

    A lone result is compared with the model that it began from. Among several results the baseline is the
    first that is not a sweep's trial, or else the trial with the lowest swept values, such as a new reward's
    weight of 0. A result that collapsed is passed over.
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
    """The row of the model that the result fine-tuned, or else of its control, or else the first row."""
    others = [row for row in rows if row is not result]
    origins = [result.runs[0].start, result.runs[0].control] if result.runs else []
    for origin in origins:
        if origin is not None and (row := _row_of(origin, others)):
            return row
    return others[0]


def _swept_values(row: TableRow) -> list[float]:
    """A key for sorting trials. A trial that sets no number comes last."""
    numbers = [value for value in row.parameters.values() if isinstance(value, int | float)]
    return numbers if numbers else [math.inf]


def find_row(choice: str, rows: Sequence[TableRow]) -> TableRow | None:
    """The row that the user means by `choice`, or None. A choice that fits several rows is refused."""
    for row in rows:
        if row.name == choice:
            return row
    if (Path(choice) / "results.json").is_file():
        return _row_of(open_run(Path(choice)), rows)

    # A file of predictions is given by its path, and its row has only the file's name.
    wanted = _words(Path(choice).name if Path(choice).is_file() else choice)
    if not wanted:
        return None
    fitting = [row for row in rows if wanted <= _words(row.name)]
    # "λ=1" fits both "C-GAN, λ=1" and "C-GAN, λ=1, fluency=2". A name that all the others contain is the one
    # meant, since no longer choice could pick it out.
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
    """The words of a name, in a form that makes `sigma=2.0` equal to `σ=2`."""
    text = name.lower()
    for spelt, letter in _SPELT_OUT.items():
        text = text.replace(spelt, letter)
    words = re.findall(r"[^\s,;()]+", text)
    return {word.removesuffix(".0") for word in words}


def _listed(rows: Sequence[TableRow]) -> str:
    return ", ".join(dict.fromkeys(f"“{row.name}”" for row in rows))
