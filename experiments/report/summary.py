"""What a command prints about finished runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from experiments.config.files import DATA_PATHS
from experiments.config.overrides import Overrides
from experiments.report.layout import TableLayout
from experiments.report.sections import sections_of
from experiments.report.table_forms import terminal_text
from experiments.report.tables import ScoreTable, named_table, section_tables
from experiments.runs import Run, open_run
from experiments.verdict import verdict_on

_EXAMPLES = 3


def compare_runs(runs: Sequence[Run], layout: TableLayout, overrides: Overrides = ()) -> list[ScoreTable]:
    """A table for each set of test clips. Runs that differ only in their seed are one row, which follows its
    control. The command's `overrides` may say that the data has moved since the runs were tested."""
    given = dict(overrides)
    moved_data = {key: str(given[f"data.{key}"]) for key in DATA_PATHS if given.get(f"data.{key}")}
    with_controls = []
    for run in runs:
        control = run.control
        if control is not None and control is not run:
            with_controls.append(control)
        with_controls.append(run)
    located = [replace(run, moved_data=moved_data) for run in with_controls]
    return section_tables(sections_of(located), layout)


def summarise_run(folder: Path, *, kept: bool = True) -> str:
    run = open_run(folder)
    parts = ["\nCaptions for unseen clips"]
    for name, captions in list(run.predictions.items())[:_EXAMPLES]:
        parts.append("\n  ".join([name, *captions]))
    rows = {name: [each] for name, each in run.beside_baselines().items()}
    parts.append(terminal_text([named_table(rows)]))

    if verdict := verdict_on(run):
        parts.append(verdict.text)
    if not kept:
        parts.append("Nothing is kept of a fast_dev_run")
    elif (folder / "model").is_dir():  # A model that collapsed is held back.
        parts.append(f"The model is in {folder / 'model'}")
    return "\n\n".join(parts)
