"""Accuracy against diversity, and training curves."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import textalloc
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from divcap.errors import DivcapError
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
from experiments.report.rows import Scores

_NO_REPEATS = ", no repeats"
_LINE_TO_LABEL = "#777777"
"""Grey and dotted, the line to a label cannot pass for an error bar, which is coloured and has caps."""
# Past either limit, names would hide the points, so the points are numbered.
_MOST_NAMES = 8
_LONGEST_NAME = 55

_FEWEST_POINTS_WITHOUT_DOTS = 30
"""A training curve with fewer points than this has a dot at each one."""
# The margins of a training curve, beyond its tick labels, as shares of the figure's width.
_LEFT_MARGIN = 0.04
_LEFT_MARGIN_WITH_AXIS_NAME = 0.1
_RIGHT_MARGIN = 0.01

_BAR_OPACITY = 0.45
"""Faint enough that a label which has to cross an error bar can still be read."""

Curve = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class _Point:
    number: int
    name: str
    x: float
    y: float

    @property
    def style(self) -> dict[str, Any]:
        return {"color": colour(self.number - 1), "marker": marker(self.number - 1), "linestyle": ""}


def needs_numbers(names: Sequence[str]) -> bool:
    return len(names) > _MOST_NAMES or max(map(len, names)) > _LONGEST_NAME


def can_plot(scores: Scores, x: str, y: str = ACCURACY) -> bool:
    return bool(np.isfinite([scores.get(x, np.nan), scores.get(y, np.nan)]).all())


def trade_off_figure(
    systems: Mapping[str, Scores],
    x: str,
    y: str = ACCURACY,
    *,
    deviations: Mapping[str, Scores] | None = None,
    controls: Mapping[str, Sequence[Scores]] | None = None,
    size: tuple[float, float] = (5.2, 4.0),
    key: bool = True,
) -> Figure:
    """Plot each system's score `y` against its score `x`. A system that lacks either is left out.

    Args:
        deviations: By system, the half-lengths of its error bars.
        controls: Faint curves, each joined in the order given.
        size: In inches, without the legend.
        key: Where points are numbered, say under the plot what the numbers mean.
    """
    points = []
    for number, (name, scores) in enumerate(systems.items(), 1):
        if can_plot(scores, x, y):
            points.append(_Point(number, name, scores[x], scores[y]))
    if not points:
        raise DivcapError(f"nothing to plot: no system has both {y} and {x}")

    figure = new_figure(size)
    axes = figure.subplots()
    curves = _draw_controls(axes, controls or {}, x, y)
    for point in points:
        spread = (deviations or {}).get(point.name, {})
        bars: dict[str, Any] = {"xerr": spread.get(x), "yerr": spread.get(y), "elinewidth": 1, "capsize": 3}
        _, caps, strokes = axes.errorbar(point.x, point.y, **bars, **point.style, markersize=8, zorder=3)
        for part in (*caps, *strokes):
            part.set_alpha(_BAR_OPACITY)
    frame_scores(axes, x, y)

    numbered = needs_numbers(list(systems))
    if numbered and key:
        marks = [Line2D([], [], label=f"{point.number}. {point.name}", **point.style) for point in points]
        add_legend(figure, [*marks, *curves], columns=1)
    elif curves:
        add_legend(figure, curves, columns=3, title="Controls, with no further training")
    if numbered:
        labels = [str(point.number) for point in points]
    else:
        labels = _as_labels([point.name for point in points])
    _place_labels(axes, points, labels, curves)
    return figure


def curve_figure(lines: Mapping[str, Curve], axis_name: str = "") -> Figure:
    """Logged values against the batch. `lines` maps each line's name to its (batch, value) points."""
    figure = new_figure((3.4, 2.4), layout=None)
    axes = figure.add_subplot()
    for index, (name, curve) in enumerate(lines.items()):
        batches, values = zip(*curve, strict=True)
        axes.plot(
            batches,
            values,
            label=name,
            color=colour(index),
            linestyle=dashes(index),
            linewidth=1.3,
            marker="." if len(curve) < _FEWEST_POINTS_WITHOUT_DOTS else "",
        )
    axes.set_xlabel("Batch", fontsize=9)
    axes.set_ylabel(axis_name, fontsize=9, parse_math=False)
    axes.tick_params(labelsize=9)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.locator_params(axis="y", nbins=5)
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.spines[["top", "right"]].set_visible(False)
    if len(lines) > 1:
        for text in axes.legend(fontsize=9, edgecolor="none").get_texts():
            text.set_parse_math(False)

    # Only the margins that depend on the tick labels are measured, because layout engines take far longer.
    left_margin = _LEFT_MARGIN_WITH_AXIS_NAME if axis_name else _LEFT_MARGIN
    left = _widest_tick_label(axes.yaxis, figure) + left_margin
    # A label is centred on its tick, so half of the last one can stick out on the right.
    right = _widest_tick_label(axes.xaxis, figure) / 2 + _RIGHT_MARGIN
    figure.subplots_adjust(left=left, right=1 - right, bottom=0.19, top=0.96)
    return figure


def _widest_tick_label(axis: Axis, figure: Figure) -> float:
    """As a share of the figure's width."""
    return max(label.get_window_extent().width for label in axis.get_ticklabels()) / figure.bbox.width


def _as_labels(names: Sequence[str]) -> list[str]:
    """Turn names of the form "training; decoding" into labels in which each part starts a new line.
    The words ", no repeats" are dropped if every name with a decoding has them."""
    with_decoding = [name for name in names if "; " in name]
    if all(_NO_REPEATS in name for name in with_decoding):
        names = [name.replace(_NO_REPEATS, "") for name in names]
    labels = []
    for name in names:
        lines = [textwrap.fill(part, 24) for part in name.split("; ")]
        labels.append("\n".join(lines))
    return labels


def _draw_controls(axes: Axes, controls: Mapping[str, Sequence[Scores]], x: str, y: str) -> list[Line2D]:
    lines = []
    for index, (name, curve) in enumerate(controls.items()):
        points = [scores for scores in curve if can_plot(scores, x, y)]
        if not points:
            continue
        lines += axes.plot(
            [scores[x] for scores in points],
            [scores[y] for scores in points],
            label=name,
            color=FAINT,
            linewidth=1.2,
            linestyle=dashes(index),
            marker="." if len(points) == 1 else "",
        )
    return lines


def _place_labels(
    axes: Axes, points: Sequence[_Point], labels: Sequence[str], curves: Sequence[Line2D]
) -> None:
    """Clear of each other, the points, the error bars and the curves."""
    xs = [point.x for point in points]
    ys = [point.y for point in points]
    error_bars = [each.get_segments()[0] for each in axes.collections if isinstance(each, LineCollection)]
    strokes = [np.asarray(curve.get_xydata()) for curve in curves] + error_bars
    obstacles: dict[str, Any] = {"x_scatter": xs, "y_scatter": ys, "scatter_sizes": [6] * len(points)}
    if strokes:
        obstacles["x_lines"] = [stroke[:, 0] for stroke in strokes]
        obstacles["y_lines"] = [stroke[:, 1] for stroke in strokes]
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # The lines to the labels must not move the limits.
    textalloc.allocate(
        axes,
        xs,
        ys,
        list(labels),
        **obstacles,
        textsize=10,
        textcolor=[point.style["color"] for point in points],
        linecolor=_LINE_TO_LABEL,
        linewidth=0.9,
        plot_kwargs={"linestyle": ":"},
        margin=0.01,
        min_distance=0.02,
        max_distance=0.45,
        nbr_candidates=600,
        avoid_label_lines_overlap=True,
        va="bottom",
        parse_math=False,
    )
