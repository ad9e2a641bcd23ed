"""Which plots a table of systems has, and those plots as files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from divcap.errors import DivcapError
from divcap.files.outputs import Output
from divcap.messages import tell
from experiments.report.drawing import ACCURACY, figure_bytes
from experiments.report.plots import Curve, can_plot, curve_figure, trade_off_figure
from experiments.report.rows import TableRow
from experiments.report.sections import REFERENCES
from experiments.report.sweep_plot import find_sweep_plot
from experiments.report.tables import ScoreTable
from experiments.report.wording import curve_title

_TRADE_OFFS = {"mbleu_4": "Accuracy and diversity within a clip", "vocab_size": "Accuracy and vocabulary"}
_CURVES_SHOWN = ("reward/", "accuracy/", "entropy", "val/coverage", "val/cider_d_mean", "val/mbleu_4")
_CURVE_POINTS = 300
_ROWS_OF_A_RUN = 3
"""MLE, the control and the result. A table with more rows is taken for a sweep."""
_LONGEST_FILE_NAME = 80

Panels = dict[str, dict[str, Curve]]
"""By the logged value's name, the lines of its plot."""


@dataclass(frozen=True)
class ScorePlot:
    figure: Figure
    caption: str
    left_out: str = ""
    """Sentences for the caption, which say what the figure does not show."""


def plotted_scores(table: ScoreTable) -> dict[str, dict[str, float]]:
    """Each point's scores, by its label. Published scores are for other clips, so they are left out."""
    short_names = table.short_names
    scores = {short_names.get(row.name, row.name): row.means for row in table.rows if not row.is_given}
    if REFERENCES in table.scores and not _references_would_flatten(table):
        scores[REFERENCES] = table.scores[REFERENCES]
    return scores


def _references_would_flatten(table: ScoreTable) -> bool:
    """Whether the references lie further above a sweep's best system than that lies above its worst."""
    heights = [row.means[ACCURACY] for row in table.rows if not row.is_given and ACCURACY in row.means]
    if len(heights) <= _ROWS_OF_A_RUN or ACCURACY not in table.scores.get(REFERENCES, {}):
        return False
    return table.scores[REFERENCES][ACCURACY] - max(heights) > max(heights) - min(heights)


def trade_offs(table: ScoreTable, *, key: bool) -> dict[str, ScorePlot]:
    """The plots of accuracy against diversity, by the score on the horizontal axis.

    If the points are numbered, `key` adds a legend that names them.
    """
    scores = plotted_scores(table)
    short_names = table.short_names
    deviations = {short_names.get(row.name, row.name): row.deviations for row in table.rows}
    plots = {}
    for x, caption in _TRADE_OFFS.items():
        if not any(can_plot(row.means, x) for row in table.rows if not row.is_given):
            continue
        notes = []
        if short_names:
            notes.append(f"Points that name no decoding use {table.shared_decoding}.")
        if _references_would_flatten(table):
            notes.append(f"The references lie above the plot, at {table.scores[REFERENCES][ACCURACY]:.3f}.")
        if lacking := [name for name, each in scores.items() if not can_plot(each, x)]:
            notes.append(f"Not shown, for lack of a score: {', '.join(lacking)}.")
        figure = trade_off_figure(scores, x, deviations=deviations, key=key)
        plots[x] = ScorePlot(figure, caption, " ".join(notes))
    return plots


def training_panels(rows: Sequence[TableRow]) -> dict[str, Panels]:
    """The first seed's curves, for each system that logged adversarial steps."""
    found = {}
    for row in rows:
        if not row.runs or row.runs[0].is_untrained:
            continue
        panels = curve_panels(row.runs[0].curves())
        if panels:
            found[row.name] = panels
    return found


def curve_panels(curves: Mapping[str, Curve]) -> Panels:
    """Group the logged curves into plots. `reward/X/sample` and `reward/X/baseline` share one."""
    panels: Panels = {}
    for prefix in _CURVES_SHOWN:
        keys = [key for key in curves if key.startswith(prefix) and curves[key]]
        # In reverse order, reward/total comes before the built-in rewards, and `sample` before `baseline`.
        for key in sorted(keys, reverse=True):
            panel, _, line = key.rpartition("/")
            if line not in ("sample", "baseline"):
                panel = line = key
            panels.setdefault(panel, {})[line] = _averaged(curves[key])
    return panels


def _averaged(curve: Curve) -> Curve:
    """A long curve is averaged in consecutive groups."""
    groups = np.array_split(np.array(curve, dtype=float), min(len(curve), _CURVE_POINTS))
    return [tuple(group.mean(axis=0)) for group in groups]


def save_plots(tables: Sequence[ScoreTable], folder: Path, kind: str, *, force: bool = False) -> list[Path]:
    """Systems that were tested on other clips than the first go in `data2/`, `data3/` and so on."""
    written = []
    for number, table in enumerate(tables, 1):
        home = folder if number == 1 else folder / f"data{number}"
        for name, figure in _named_figures(table):
            path = home / f"{name}.{kind}"
            Output(path, "report", force).write_bytes(figure_bytes(figure, kind, dpi=200))
            written.append(path)
    if not written:
        raise DivcapError(f"{folder}: no plot was written: these runs have neither the scores nor any curves")
    return written


def _named_figures(table: ScoreTable) -> Iterator[tuple[str, Figure]]:
    plots = trade_offs(table, key=True)
    for x in _TRADE_OFFS:
        if x not in plots:
            tell(f"divcap: there is no plot of {x}: no system has both it and {ACCURACY}")
            continue
        if plots[x].left_out:
            tell(f"divcap: for the caption of the plot of {x}: {plots[x].left_out}")
        yield x, plots[x].figure
    if sweep := find_sweep_plot(table.rows):
        yield "sweep", sweep.figure()

    row_numbers = {row.name: number for number, row in enumerate(table.rows, 1)}
    for name, panels in training_panels(table.rows).items():
        folder = f"training/{row_numbers[name]}-{_file_name(name)}"
        for key, lines in panels.items():
            yield f"{folder}/{_file_name(key)}", curve_figure(lines, curve_title(key))


def _file_name(text: str) -> str:
    """Letters, digits and dashes only, which every file system and LaTeX accept."""
    spelt = text.lower().replace("λ=", "lambda").replace("σ=", "sigma").replace(".", "_")
    return "-".join(re.findall(r"\w+", spelt, re.ASCII))[:_LONGEST_FILE_NAME]
