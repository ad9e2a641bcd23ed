"""What every figure shares. None has a title, because a paper or a page gives it a caption."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

ACCURACY = "cider_d_mean"
FAINT = "#aab1b9"

_AXIS_NAMES = {
    ACCURACY: "Mean CIDEr-D (higher is more accurate)",
    "coverage": "Coverage (higher is better)",
    "mbleu_4": "mBLEU-4 (lower is more diverse)",
    "vocab_size": "Vocabulary size (higher is more diverse)",
}
# Dark enough to be read as text. With the markers, 77 systems differ, and none by colour alone.
_COLOURS = [
    "#0072b2",
    "#c24e00",
    "#00835f",
    "#b0458a",
    "#222222",
    "#8f6400",
    "#5b3fb5",
    "#0f7c8e",
    "#8c4b2f",
    "#6b7a00",
    "#c81e3c",
]
_MARKERS = "osD^vPX"
_DASHES = ("-", "--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)))
_LEGEND_LETTERS_PER_INCH = 12


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def dashes(index: int) -> Any:
    return _DASHES[index % len(_DASHES)]


def new_figure(size: tuple[float, float], layout: Any = "constrained") -> Figure:
    """With a canvas, so that its text can be measured. `size` is in inches."""
    figure = Figure(figsize=size, dpi=100, layout=layout)
    FigureCanvasAgg(figure)
    return figure


def frame_scores(axes: Axes, x: str, y: str) -> None:
    """The axes are never broken, so that twice the gap is twice the distance."""
    axes.margins(0.12)
    axes.locator_params(axis="x", nbins=5)
    axes.ticklabel_format(useOffset=False)
    axes.set_xlabel(_AXIS_NAMES.get(x, x), parse_math=False)
    axes.set_ylabel(_AXIS_NAMES.get(y, y), parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee", linewidth=0.6)
    axes.set_axisbelow(True)


def add_legend(figure: Figure, handles: Sequence[Line2D], *, columns: int, title: str | None = None) -> None:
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
    width = round(_LEGEND_LETTERS_PER_INCH * figure.get_figwidth() / columns)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=textwrap.fill(str(handle.get_label()), width), parse_math=False)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def figure_bytes(figure: Figure, kind: str, dpi: int = 150) -> bytes:
    """A `pdf`, `svg`, `png` or `jpeg` file. The same figure gives the same bytes."""
    content = io.BytesIO()
    without_dates: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    # Publishers refuse the Type 3 fonts that are Matplotlib's default.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "divcap"}):
        figure.savefig(content, format=kind, dpi=dpi, metadata=without_dates.get(kind))
    return content.getvalue()
