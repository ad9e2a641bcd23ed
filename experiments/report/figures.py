"""Which plots a report has, and those plots as files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from divcap.errors import DivcapError
from divcap.files.atomic import write_bytes
from divcap.files.outputs import Output
from divcap.messages import tell
from experiments.report.plots import Curve, Y, curve_figure, figure_bytes, trade_off_figure
from experiments.report.sections import REFERENCES, Section
from experiments.report.wording import curve_title

TRADE_OFFS = {"mbleu_4": "Accuracy and diversity within a clip", "vocab_size": "Accuracy and vocabulary"}
_CURVES_SHOWN = ("reward/", "accuracy/", "entropy", "val/cider_d_mean", "val/mbleu_4")
_CURVE_POINTS = 300
_ROWS_OF_A_RUN = 3

Panels = dict[str, dict[str, Curve]]


def plotted_scores(section: Section) -> dict[str, dict[str, float]]:
    """Without the references, where they lie so far above a sweep that they would flatten it."""
    systems = {name: section.scores[name] for name in section.predictions}
    heights = [scores[Y] for scores in systems.values() if Y in scores]
    references = section.scores.get(REFERENCES, {}).get(Y, -np.inf)
    far = len(heights) > _ROWS_OF_A_RUN and references - max(heights) > np.ptp(heights)
    return systems if far else section.scores


def trade_offs(section: Section, *, key: bool) -> dict[str, Figure]:
    """By the score on the horizontal axis."""
    scores, note = plotted_scores(section), ""
    if scores.keys() != section.scores.keys():
        note = f"The references lie above the plot, at {section.scores[REFERENCES][Y]:.3f}."
    return {
        x: trade_off_figure(scores, x, title=title, note=note, deviations=section.deviations, key=key)
        for x, title in TRADE_OFFS.items()
        if any({x, Y} <= section.scores[name].keys() for name in section.predictions)
    }


def training_panels(section: Section) -> dict[str, Panels]:
    """The first seed's curves, for each system that took adversarial steps."""
    firsts = {name: system.runs[0] for name, system in section.systems.items()}
    panels = {name: curve_panels(run.curves()) for name, run in firsts.items() if run.training != "MLE"}
    return {name: each for name, each in panels.items() if each}


def curve_panels(curves: Mapping[str, Curve]) -> Panels:
    """A reward's sample and baseline share a panel. A long curve is averaged in consecutive groups."""
    panels: Panels = {}
    for prefix in _CURVES_SHOWN:
        for key in sorted((key for key in curves if key.startswith(prefix) and curves[key]), reverse=True):
            title, _, line = key.rpartition("/") if key.endswith(("/sample", "/baseline")) else (key, "", key)
            groups = np.array_split(np.array(curves[key], dtype=float), min(len(curves[key]), _CURVE_POINTS))
            panels.setdefault(title, {})[line] = [tuple(group.mean(axis=0)) for group in groups]
    return panels


def save_plots(sections: Sequence[Section], folder: Path, kind: str, *, force: bool = False) -> list[Path]:
    """Systems that were tested on other clips than the first go in `data2/`, `data3/` and so on."""
    written = []
    for number, section in enumerate(sections, 1):
        home = folder if number == 1 else folder / f"data{number}"
        for name, figure in _named_figures(section):
            written.append(home / f"{name}.{kind}")
            with Output(written[-1], "report", force).replacing():
                write_bytes(written[-1], figure_bytes(figure, kind, dpi=200))
    if not written:
        raise DivcapError(f"{folder}: no plot was written: these runs have neither the scores nor any curves")
    return written


def _named_figures(section: Section) -> Iterator[tuple[str, Figure]]:
    figures = trade_offs(section, key=True)
    for x in sorted(TRADE_OFFS.keys() - figures.keys()):
        tell(f"divcap: there is no plot of {x}: no system has both it and {Y}")
    yield from figures.items()
    for name, panels in training_panels(section).items():
        folder = f"training/{list(section.systems).index(name) + 1}-{_file_name(name)}"
        for key, lines in panels.items():
            yield f"{folder}/{_file_name(key)}", curve_figure(lines, curve_title(key))


def _file_name(text: str) -> str:
    """Letters, digits and dashes only, which every file system and LaTeX accept."""
    spelt = text.lower().replace("λ=", "lambda").replace("σ=", "sigma").replace(".", "_")
    return "-".join(re.findall(r"\w+", spelt, re.ASCII))[:80]
