from itertools import combinations

import numpy as np
import pytest

from divcap.errors import DivcapError
from experiments.report.drawing import figure_bytes
from experiments.report.plots import curve_figure, trade_off_figure
from experiments.report.published import read_published


def scores(cider, mbleu, vocabulary=100):
    return {"cider_d_mean": cider, "mbleu_4": mbleu, "vocab_size": vocabulary}


def labels(figure):
    """Each must lie inside the plot, and clear of the others."""
    (axes,) = figure.axes
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in axes.texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(axes.bbox.contains(*corner) for box in boxes for corner in box.corners())
    return sorted(text.get_text() for text in axes.texts)


def key(figure):
    return [text.get_text() for legend in figure.legends for text in legend.get_texts()]


def test_a_gap_ten_times_another_is_drawn_ten_times_as_tall():
    systems = {"a": scores(0.81, 0.2), "b": scores(0.83, 0.45), "c": scores(1.03, 0.8)}
    (axes,) = trade_off_figure(systems, "mbleu_4").axes
    heights = [line.get_transform().transform(line.get_xydata())[0, 1] for line in axes.lines[:3]]
    small, large = np.diff(heights)
    assert large / small == pytest.approx(10)


def test_systems_are_named_and_controls_are_faint_curves_with_a_key():
    paper = read_published()
    systems = {"MLE": paper["Paper: MLE"], "C-GAN, λ=1": paper["Paper: λ=1"]}
    controls = {
        name: [scores(0.38 - n * slope / 99, 0.8 - n / 7) for n in range(4)]
        for slope, name in enumerate(["noise", "temperature", "top-k"], 1)
    }
    figure = trade_off_figure(systems, "mbleu_4", controls=controls, size=(7, 4.5))
    assert labels(figure) == ["C-GAN, λ=1", "MLE"]
    assert key(figure) == list(controls)
    curves = [line for line in figure.axes[0].lines if line.get_label() in controls]
    assert {(len(line.get_xdata()), line.get_marker()) for line in curves} == {(4, "")}


def test_a_large_sweep_is_numbered_and_has_a_key():
    rng = np.random.default_rng(0)
    systems = {f"C-GAN; noise σ={index}": scores(*rng.uniform(0.2, 0.8, 2)) for index in range(1, 26)}
    figure = trade_off_figure(systems, "mbleu_4")
    assert labels(figure) == sorted(map(str, range(1, 26)))
    assert key(figure) == [f"{number}. {name}" for number, name in enumerate(systems, 1)]
    assert figure.legends[0].get_window_extent().y1 < figure.axes[0].xaxis.label.get_window_extent().y0


def test_a_rule_of_decoding_is_in_the_labels_only_where_the_systems_differ_in_it():
    systems = {"a; beams, no repeats": scores(0.3, 0.5), "References": scores(0.9, 0.3)}
    assert labels(trade_off_figure(systems, "mbleu_4")) == ["References", "a\nbeams"]
    systems["b; beams"] = scores(0.5, 0.4)
    assert "a\nbeams, no repeats" in labels(trade_off_figure(systems, "mbleu_4"))


def test_deviations_are_error_bars():
    figure = trade_off_figure({"a": scores(0.3, 0.5)}, "mbleu_4", deviations={"a": scores(0.1, 0.2)})
    across, upright = (bars.get_segments()[0] for bars in figure.axes[0].collections)
    np.testing.assert_allclose([across, upright], [[[0.3, 0.3], [0.7, 0.3]], [[0.5, 0.2], [0.5, 0.4]]])


def test_the_line_to_a_label_cannot_pass_for_an_error_bar():
    systems = {"a": scores(0.3, 0.5), "b": scores(0.31, 0.52)}
    deviations = dict.fromkeys(systems, scores(0.01, 0.02))
    (axes,) = trade_off_figure(systems, "mbleu_4", deviations=deviations).axes
    assert all(len(bars.lines[1]) == 4 for bars in axes.containers)  # Their caps.
    of_points = {part for bars in axes.containers for part in bars.get_children()}
    colours = {bars.lines[0].get_color() for bars in axes.containers}
    leaders = [line for line in axes.lines if line not in of_points]
    assert len(leaders) == 2
    assert all(line.get_linestyle() == ":" and line.get_color() not in colours for line in leaders)


@pytest.mark.parametrize(("low", "high"), [(0.33801, 0.33809), (-0.000124, -0.000121), (1e6, 3e6), (0, 1)])
def test_every_tick_label_is_whole_and_clear_of_the_next(low, high):
    curve = curve_figure({"a": [(0, low), (1_500_000, high)]}, "Total reward")
    plot = trade_off_figure({"a": scores(low, low), "b": scores(high, high)}, "mbleu_4")
    for figure in (curve, plot):
        figure.draw_without_rendering()
        for axis in (figure.axes[0].xaxis, figure.axes[0].yaxis):
            first, last = axis.get_view_interval()
            ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
            boxes = [label.get_window_extent() for place, label in ticks if first <= place <= last]
            assert len(boxes) > 1 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))
            assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_names_are_plain_text():
    name, point = r"_run $\nosuchsymbol$", scores(0.3, 0.5)
    figure = trade_off_figure({name: point, "$^$": {}}, "mbleu_4", controls={name: [point]})
    assert labels(figure) == key(figure) == [name]
    assert figure_bytes(curve_figure({"$^$": [(0, 1)], "b": [(0, 2)]}, name), "png").startswith(b"\x89PNG")


def test_a_point_without_the_score_is_left_out():
    assert labels(trade_off_figure({"a": scores(0.3, 0.5), "b": {"cider_d": 0.4}}, "mbleu_4")) == ["a"]
    with pytest.raises(DivcapError, match="no system has both"):
        trade_off_figure({"b": {"cider_d": 0.4}}, "mbleu_4")
