"""Accuracy against diversity, and training curves."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
import textalloc
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from divcap.errors import DivcapError

Y = "cider_d_mean"
_AXIS_NAMES = {
    Y: "Mean CIDEr-D (higher is more accurate)",
    "mbleu_4": "mBLEU-4 (lower is more diverse)",
    "vocab_size": "Vocabulary size (higher is more diverse)",
}
# Dark enough to be read as text. With the markers, 77 systems differ, and none by colour alone.
_COLOURS = (
    *("#0072b2", "#c24e00", "#00835f", "#b0458a", "#222222", "#8f6400"),
    *("#5b3fb5", "#0f7c8e", "#8c4b2f", "#6b7a00", "#c81e3c"),
)
_MARKERS = "osD^vPX"
_NO_REPEATS = ", no repeats"
_FAINT = "#aab1b9"
_LEADER = "#777777"
"""Grey and dotted, the line to a label cannot pass for an error bar, which is coloured and has caps."""
_DASHES = ("-", "--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)))
_MOST_NAMES, _LONGEST_NAME = 8, 55
"""Past either, names would hide the points, so the points are numbered."""

Scores = Mapping[str, float]
Curve = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class _Point:
    number: int
    name: str
    x: float
    y: float

    @property
    def style(self) -> dict[str, Any]:
        index = self.number - 1
        return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def needs_numbers(names: Sequence[str]) -> bool:
    return len(names) > _MOST_NAMES or max(map(len, names)) > _LONGEST_NAME


def trade_off_figure(
    systems: Mapping[str, Scores],
    x: str,
    *,
    title: str,
    note: str = "",
    deviations: Mapping[str, Scores] | None = None,
    controls: Mapping[str, Sequence[Scores]] | None = None,
    size: tuple[float, float] = (5.2, 4.0),
    key: bool = True,
) -> Figure:
    """Plot each system's `cider_d_mean` against its `x`. A system that lacks either is named in a note.

    Args:
        note: Small print under the title.
        deviations: By system, the half-lengths of its error bars.
        controls: Faint curves, each joined in the order given.
        size: In inches, without the legend.
        key: Where points are numbered, say under the plot what the numbers mean.
    """
    placed = [
        _Point(number, name, *_place(scores, x)) for number, (name, scores) in enumerate(systems.items(), 1)
    ]
    points = [point for point in placed if np.isfinite([point.x, point.y]).all()]
    if not points:
        raise DivcapError(f"nothing to plot: no system has both {Y} and {x}")
    figure = Figure(figsize=size, dpi=100, layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.subplots()
    figure.suptitle(textwrap.fill(title, round(9 * size[0])), parse_math=False)
    curves = _draw_controls(axes, controls or {}, x)
    for point in points:
        spread = (deviations or {}).get(point.name, {})
        bars: dict[str, Any] = {"xerr": spread.get(x), "yerr": spread.get(Y), "elinewidth": 1, "capsize": 3}
        axes.errorbar(point.x, point.y, **bars, **point.style, markersize=8, linestyle="", zorder=3)
    _frame(axes, x)
    if absent := [point.name for point in placed if point not in points]:
        note = textwrap.shorten(f"{note} Not shown, for lack of a score: {', '.join(absent)}", 300)
    axes.set_title(textwrap.fill(note, round(12 * size[0])), fontsize=9, parse_math=False)

    numbered = needs_numbers(list(systems))
    if numbered and key:
        marks = [Line2D([], [], linestyle="", label=f"{p.number}. {p.name}", **p.style) for p in points]
        _legend(figure, [*marks, *curves], columns=1)
    elif curves:
        _legend(figure, curves, columns=3, title="Controls, with no further training")
    labels = [str(point.number) for point in points] if numbered else _short([point.name for point in points])
    _label(axes, points, labels, curves)
    return figure


def curve_figure(lines: Mapping[str, Curve], title: str = "") -> Figure:
    """Logged values against the batch, from line name -> (batch, value)."""
    figure = Figure(figsize=(3.4, 2.4), dpi=100)
    FigureCanvasAgg(figure)
    axes = figure.add_subplot()
    for index, (name, curve) in enumerate(lines.items()):
        axes.plot(
            *zip(*curve, strict=True),
            label=name,
            color=_COLOURS[index % len(_COLOURS)],
            linestyle="--" if index else "-",
            linewidth=1.3,
            marker="." if len(curve) < 30 else "",
        )
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set_xlabel("Batch", fontsize=9)
    axes.tick_params(labelsize=9)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.locator_params(axis="y", nbins=5)
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.spines[["top", "right"]].set_visible(False)
    if len(lines) > 1:
        for text in axes.legend(fontsize=9, edgecolor="none").get_texts():
            text.set_parse_math(False)
    # Only the margins that depend on the tick labels are measured: layout engines take far longer.
    widest_x, widest_y = (
        max(label.get_window_extent().width for label in axis.get_ticklabels()) / figure.bbox.width
        for axis in (axes.xaxis, axes.yaxis)
    )
    left, right = widest_y + 0.04, widest_x / 2 + 0.01
    figure.subplots_adjust(left=left, right=1 - right, bottom=0.19, top=0.87 if title else 0.96)
    return figure


def figure_bytes(figure: Figure, kind: str, dpi: int = 150) -> bytes:
    """A `pdf`, `svg`, `png` or `jpeg` file. The same figure gives the same bytes."""
    content = io.BytesIO()
    dates: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    # Publishers refuse the Type 3 fonts that are Matplotlib's default.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "divcap"}):
        figure.savefig(content, format=kind, dpi=dpi, metadata=dates.get(kind))
    return content.getvalue()


def _place(scores: Scores, x: str) -> tuple[float, float]:
    return scores.get(x, np.nan), scores.get(Y, np.nan)


def _short(names: Sequence[str]) -> list[str]:
    """Training above decoding, without the rule against repeats if every decoding has it."""
    shared = _NO_REPEATS if all(_NO_REPEATS in name for name in names if "; " in name) else ""
    parts = (name.replace(shared, "").split("; ") for name in names)
    return ["\n".join(textwrap.fill(part, 24) for part in each) for each in parts]


def _draw_controls(axes: Axes, controls: Mapping[str, Sequence[Scores]], x: str) -> list[Line2D]:
    lines = []
    for index, (name, rows) in enumerate(controls.items()):
        if places := [place for row in rows if np.isfinite(place := _place(row, x)).all()]:
            style: dict[str, Any] = {"ls": _DASHES[index % len(_DASHES)], "marker": "." * (len(places) == 1)}
            lines += axes.plot(*zip(*places, strict=True), label=name, color=_FAINT, linewidth=1.2, **style)
    return lines


def _frame(axes: Axes, x: str) -> None:
    """The axes are never broken, so that twice the gap is twice the distance."""
    axes.margins(0.12)
    axes.locator_params(axis="x", nbins=5)
    axes.ticklabel_format(useOffset=False)
    axes.set_xlabel(_AXIS_NAMES.get(x, x), parse_math=False)
    axes.set_ylabel(_AXIS_NAMES[Y])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee", linewidth=0.6)
    axes.set_axisbelow(True)


def _legend(figure: Figure, handles: Sequence[Line2D], *, columns: int, title: str | None = None) -> None:
    """Under the plot, in room that is added to the figure."""
    # Matplotlib hides a name that starts with an underscore, so the names are set afterwards.
    legend = figure.legend(
        handles,
        ["name"] * len(handles),
        loc="outside lower center",
        ncols=columns,
        title=title,
        frameon=False,
        fontsize=9,
        title_fontsize=9,
    )
    width = round(12 * figure.get_figwidth() / columns)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=textwrap.fill(str(handle.get_label()), width), parse_math=False)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def _label(axes: Axes, points: Sequence[_Point], labels: Sequence[str], curves: Sequence[Line2D]) -> None:
    xs, ys = [point.x for point in points], [point.y for point in points]
    colours = [point.style["color"] for point in points]
    bars = (each.get_segments()[0] for each in axes.collections if isinstance(each, LineCollection))
    strokes = [*(np.asarray(curve.get_xydata()) for curve in curves), *bars]
    obstacles: dict[str, Any] = {
        "scatter_sizes": [6] * len(xs),
        "x_lines": [stroke[:, 0] for stroke in strokes] or None,
        "y_lines": [stroke[:, 1] for stroke in strokes] or None,
    }
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # The lines to the labels must not move them.
    textalloc.allocate(
        axes,
        xs,
        ys,
        list(labels),
        x_scatter=xs,
        y_scatter=ys,
        **obstacles,
        textsize=10,
        textcolor=colours,
        linecolor=_LEADER,
        linewidth=0.9,
        plot_kwargs={"linestyle": ":"},
        margin=0.01,
        min_distance=0.02,
        max_distance=0.35,
        nbr_candidates=600,
        avoid_label_lines_overlap=True,
        va="bottom",
        parse_math=False,
    )
