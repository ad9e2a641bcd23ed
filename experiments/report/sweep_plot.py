"""A sweep over one or two numbers, such as σ and λ, drawn so that a reader can choose their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from experiments.records import Role
from experiments.report.drawing import (
    ACCURACY,
    FAINT,
    add_legend,
    colour,
    dashes,
    frame_scores,
    marker,
    new_figure,
)
from experiments.report.plots import can_plot
from experiments.report.rows import TableRow
from experiments.seeds import varied_settings

_FEWEST_RESULTS = 3
_LETTERS = {"sigma": "σ", "lambda": "λ"}
_TESTED_SIGMA = "test.decoding.sigma"
_DIVERSITY_SCORES = ("mbleu_4", "vocab_size")
_ACCURACY_SCORES = (ACCURACY, "coverage")
_INK = "#222222"
_MLE_STYLE: dict[str, Any] = {"color": _INK, "marker": "*", "markersize": 12, "linestyle": ""}


@dataclass(frozen=True)
class SweptSetting:
    key: str
    name: str
    values: list[float]
    """In rising order."""

    def value_in(self, row: TableRow) -> float:
        return row.runs[0].settings[self.key]

    def label(self, value: float) -> str:
        return f"{self.name}={value:g}"


@dataclass(frozen=True)
class SweepPlot:
    results: Sequence[TableRow]
    along: SweptSetting
    """The setting that changes along each line. The points' shapes show its values."""
    between: SweptSetting | None
    """The setting that changes from line to line, if the sweep has a second one."""
    controls: Sequence[TableRow]
    """The MLE model at each σ, if σ is what changes along the lines."""
    mle: TableRow | None

    @property
    def caption(self) -> str:
        if self.between is None:
            return f"Accuracy and diversity at each {self.along.name}"
        return (
            f"Accuracy and diversity, with a line for each {self.between.name} and a shape for each "
            f"{self.along.name}. Find the diversity that you want, and take the highest point there"
        )

    def figure(self) -> Figure:
        xs = [key for key in _DIVERSITY_SCORES if all(key in row.means for row in self.results)]
        ys = [key for key in _ACCURACY_SCORES if all(key in row.means for row in self.results)]
        figure = new_figure((4.2 * len(xs), 3.2 * len(ys)))
        panels = figure.subplots(len(ys), len(xs), sharex="col", sharey="row", squeeze=False)
        for y, row_of_panels in zip(ys, panels, strict=True):
            for x, axes in zip(xs, row_of_panels, strict=True):
                self._draw_panel(axes, x, y)
                frame_scores(axes, x, y)
                axes.label_outer()
        add_legend(figure, self._legend(), columns=3)
        return figure

    def _lines(self) -> list[tuple[Sequence[TableRow], dict[str, Any]]]:
        """Each line's rows, and its style. The style has a label if the legend must name the line."""
        lines: list[tuple[Sequence[TableRow], dict[str, Any]]] = []
        if self.between is None:
            lines.append((self.results, {"color": colour(0)}))
        else:
            for index, value in enumerate(self.between.values):
                rows = [row for row in self.results if self.between.value_in(row) == value]
                style = {
                    "color": colour(index),
                    "linestyle": dashes(index),
                    "label": self.between.label(value),
                }
                lines.append((rows, style))
        if self.controls:
            lines.append((self.controls, {"color": FAINT, "label": "MLE (control)", "zorder": 1}))
        return lines

    def _draw_panel(self, axes: Axes, x: str, y: str) -> None:
        for rows, style in self._lines():
            points = sorted((row for row in rows if can_plot(row.means, x, y)), key=self.along.value_in)
            axes.plot([row.means[x] for row in points], [row.means[y] for row in points], **style)
            for row in points:
                axes.errorbar(
                    row.means[x],
                    row.means[y],
                    xerr=row.deviations.get(x),
                    yerr=row.deviations.get(y),
                    color=style["color"],
                    marker=marker(self.along.values.index(self.along.value_in(row))),
                    markersize=7,
                    elinewidth=0.8,
                    capsize=2,
                    zorder=style.get("zorder", 3),
                )
        if self.mle is not None and can_plot(self.mle.means, x, y):
            axes.plot(self.mle.means[x], self.mle.means[y], **_MLE_STYLE)

    def _legend(self) -> list[Line2D]:
        handles = []
        for index, value in enumerate(self.along.values):
            label = self.along.label(value)
            handles.append(Line2D([], [], color=_INK, marker=marker(index), linestyle="", label=label))
        handles += [Line2D([], [], **style) for _, style in self._lines() if "label" in style]
        if self.mle is not None:
            handles.append(Line2D([], [], label=self.mle.name, **_MLE_STYLE))
        return handles


def find_sweep_plot(rows: Sequence[TableRow]) -> SweepPlot | None:
    """None unless three results or more differ in one or two numbers, and in nothing else."""
    of_runs = [row for row in rows if row.runs]
    results = [row for row in of_runs if row.is_result]
    if len(results) < _FEWEST_RESULTS or not all(can_plot(row.means, "mbleu_4") for row in results):
        return None
    settings = _swept_settings(results)
    if len(settings) not in (1, 2):
        return None
    along = settings[0]
    between = settings[1] if len(settings) == 2 else None

    controls = []
    if along.key == _TESTED_SIGMA:
        for row in of_runs:
            if row.runs[0].role is Role.CONTROL and row.runs[0].settings.get(along.key) in along.values:
                controls.append(row)
    mle = next((row for row in of_runs if row.runs[0].role is Role.BASELINE), None)
    return SweepPlot(results, along, between, controls, mle)


def _swept_settings(results: Sequence[TableRow]) -> list[SweptSetting]:
    """The settings in which the results differ, or an empty list if any of them is not a number.

    The first is the one to draw lines along: σ if it is swept, and otherwise the one with the most values.
    """
    runs = [row.runs[0] for row in results]
    # Decoding's σ is listed first, so that it is the one kept when two settings have the same values.
    keys = sorted(varied_settings(runs), key=lambda key: key != _TESTED_SIGMA)
    settings = []
    seen = []
    for key in keys:
        values = [run.settings.get(key) for run in runs]
        numbers = [
            value for value in values if isinstance(value, int | float) and not isinstance(value, bool)
        ]
        if len(numbers) < len(values):
            return []
        if values in seen:  # One option can set two settings, as --sigma does for training and decoding.
            continue
        seen.append(values)
        name = key.rpartition(".")[2].rstrip("_")
        settings.append(SweptSetting(key, _LETTERS.get(name, name), sorted(set(numbers))))
    return sorted(settings, key=lambda setting: (setting.key != _TESTED_SIGMA, -len(setting.values)))
