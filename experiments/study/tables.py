"""Writes the study's tables, plots and headline predictions."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from datamodules.clips import Clip
from divcap.files.atomic import write_bytes, write_json, write_text
from divcap.metrics.external.full import JUDGE_METRICS
from divcap.text.grids import markdown_text
from experiments.config.files import PRETRAINING
from experiments.config.settings import read_stage_config
from experiments.report.paper import TABLE_1, TABLE_2
from experiments.report.plots import figure_bytes, trade_off_figure
from experiments.runs import open_run, read_run_config, result_options
from experiments.study.plan import CONTROLS, Study
from experiments.study.scores import (
    Row,
    add_judgement,
    against_controls,
    against_own_control,
    finished_rows,
    human_scores,
    intervals,
)

STUDY_VERSION = 2
_COLUMNS = (
    *("bleu_4", "cider_d", "cider_d_mean", "spider", "vocab_size", "mbleu_4", "div_1", "div_2"),
    *("broken_share", "duplicate_share", "copied_share", "mean_length"),
)
MAIN_COLUMNS = ("cider_d", "cider_d_mean", "mbleu_4", "vocab_size", "duplicate_share", *JUDGE_METRICS)
_PAPER = TABLE_1 | TABLE_2


def _figure(key: str, value: float | None) -> str:
    if value is None:
        return "–"
    decimals = {"vocab_size": 0, "mean_length": 1}.get(key, 3)
    text = f"{value:.{decimals}f}"
    return text[1:] if text.startswith("0.") else text


def _table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines))


def score_table(
    rows: Sequence[Row],
    humans: Mapping[str, float],
    *,
    with_group: bool = False,
    columns: Sequence[str] = _COLUMNS,
) -> str:
    def line(name: str, seeds: str, scores: Mapping[str, float]) -> list[str]:
        return [name, seeds, *(_figure(key, scores.get(key)) for key in columns)]

    lines = []
    for row in rows:
        label = row.system.label
        lines.append(
            line(f"{row.system.group}, {label}" if with_group else label, str(len(row.seeds)), row.means)
        )
        if label in _PAPER:
            lines.append(
                [
                    f"*{cell}*" if cell.strip("–") else cell
                    for cell in line(f"paper, {label}", "", _PAPER[label])
                ]
            )
    return _table(["System", "Seeds", *(f"`{key}`" for key in columns)], [*lines, line("humans", "", humans)])


def example_tables(headlines: Sequence[Row], clips: Sequence[Clip]) -> str:
    """Two clips chosen by their place in the split, and not by how well they came out."""
    tables = []
    for clip in (clips[len(clips) // 3], clips[2 * len(clips) // 3]):
        captions = {row.system.label: row.runs[0].predictions[clip.file_name] for row in headlines}
        tables.append(
            _table(
                [markdown_text(clip.file_name), "Captions"],
                ([name, "<br>".join(map(markdown_text, each))] for name, each in captions.items()),
            )
        )
    return "\n\n".join(tables)


def _differences(systems: Mapping[str, Any], keys: Sequence[str]) -> list[list[str]]:
    cell = "{difference:+.3f} [{low:+.3f}, {high:+.3f}]"
    return [
        [label, *(cell.format(**found[key]) if key in found else "–" for key in keys)]
        for label, found in systems.items()
    ]


def control_table(gains: Mapping[str, Any]) -> str:
    keys = ("cider_d", "cider_d_mean", "mbleu_4", "div_2", "duplicate_share")
    return _table(["System", *(f"`{key}`" for key in keys)], _differences(gains, keys))


def _comparisons(headlines: Sequence[Row], figures: Mapping[str, Any]) -> dict[str, str]:
    keys = ("cider_d", "cider_d_mean", "mbleu_4", "div_2")
    spreads = [
        [
            row.system.label,
            *(
                ", ".join(_figure(key, scores.get(key)) for scores in row.seeds)
                for key in (*keys[:3], "vocab_size")
            ),
        ]
        for row in headlines
    ]
    curves = [
        [
            row.system.label,
            *(_figure(key, row.means.get(key)) for key in ("mbleu_4", "cider_d_mean")),
            *(_figure("", value) for value in figures["controls_at_same_mbleu"][row.system.label].values()),
        ]
        for row in headlines[1:]
    ]
    return {
        "Each seed": _table(["System", *(f"`{key}`" for key in (*keys[:3], "vocab_size"))], spreads),
        "Differences from MLE, first seed, with 95% paired bootstrap intervals over clips": _table(
            ["System", *(f"`{key}`" for key in keys)], _differences(figures["against_mle"], keys)
        ),
        "What training adds to the MLE model under the same decoding, with 95% intervals": control_table(
            figures["against_own_control"]
        ),
        "Each control's `cider_d_mean`, interpolated to the system's `mbleu_4`": _table(
            ["System", "`mbleu_4`", "`cider_d_mean`", *CONTROLS], curves
        ),
    }


def _write_plots(folder: Path, rows: Sequence[Row], humans: Mapping[str, float], title: str) -> None:
    """Only the headline systems are named. The tables have the rest."""
    names = {"λ=1": "C-GAN, λ=1"}
    systems = {names.get(row.system.label, row.system.label): row.means for row in rows if row.system.export}
    controls = {group: [row.means for row in rows if row.system.group == group] for group in CONTROLS}
    for key in ("mbleu_4", "vocab_size"):
        # On the plot, the humans would squeeze every system into one line.
        scores = (_figure(each, humans.get(each)) for each in (key, "cider_d_mean"))
        note = "The human captions lie far above, at ({}, {}).".format(*scores)
        figure = trade_off_figure(systems, key, title=title, note=note, controls=controls, size=(7, 4.5))
        write_bytes(folder / f"{key}.png", figure_bytes(figure, "png", dpi=120))


def export_row(row: Row, folder: Path) -> None:
    """The first seed's predictions, and every setting that decided them."""
    run = row.runs[0].folder
    write_bytes(folder / f"{row.system.export}.csv", (run / "predictions.csv").read_bytes())
    stages = read_run_config(run.parent if run.name == "mle" else run)["stages"]
    names = PRETRAINING if run.name == "mle" else (*PRETRAINING, "gan")
    configs = {name: stages[name] for name in names} | {
        "test": read_stage_config(run / "test" / "config.yaml")
    }
    experiment = {name: result_options(config) for name, config in configs.items()}
    heading = (
        f"# The settings that made {row.system.export}.csv. `divcap run` takes this file as its experiment.\n"
    )
    write_text(
        folder / f"{row.system.export}.yaml",
        heading + yaml.safe_dump(experiment, sort_keys=False, default_flow_style=None, allow_unicode=True),
    )


def write_study(study: Study, folder: Path) -> None:
    first = open_run(study.systems["MLE", "MLE"].folders[0])
    data = first.data()
    clips, training = (
        data.clips("test"),
        [caption for clip in data.clips("train") for caption in clip.captions],
    )
    rows, humans = finished_rows(study.systems.values(), training), human_scores(clips, training)
    headlines = [row for row in rows if row.system.export]
    compared = [row for row in rows if row.system.export or row.system.group == "MLE"]
    add_judgement(compared, humans, clips, folder)
    figures = {
        "format_version": STUDY_VERSION,
        **{key: first.results[key] for key in ("data", "split", "clips")},
        "humans": humans,
        "systems": [
            {
                "group": row.system.group,
                "label": row.system.label,
                "system": row.runs[0].system,
                "seeds": row.seeds,
            }
            for row in rows
        ],
        "against_mle": {row.system.label: intervals(row, headlines[0], clips) for row in headlines[1:]},
        "against_own_control": {
            row.system.label: found for row in headlines[1:] if (found := against_own_control(row, clips))
        },
        "controls_at_same_mbleu": {row.system.label: against_controls(row, rows) for row in headlines[1:]},
    }

    def table(*groups: str, with_group: bool = False) -> str:
        return score_table(
            [row for group in groups for row in rows if row.system.group == group],
            humans,
            with_group=with_group,
        )

    title = f"{first.data_label}, {first.results['split']} split"
    sections = {
        "The main systems": score_table(compared, humans, columns=MAIN_COLUMNS),
        "Table 1: the weight λ": table("MLE", "λ"),
        "Table 2: each reward alone": table("one reward"),
        "Table 3: example captions": example_tables(headlines, clips),
        "The noise σ, at λ=1": table("σ"),
        "Controls, from the MLE model": table(*CONTROLS, with_group=True),
        "Past the paper": table("past the paper", "selection from MLE"),
        **_comparisons(headlines, figures),
    }
    opening = (
        f"# The study\n\nMeasured on {markdown_text(title)}. Rows in italics are the paper's, on "
        "Clotho's audio. A dash is a figure that was not computed. Beam searches share the MLE "
        "model's rules, such as its ban on repeated trigrams; sampling and diverse beams have no such ban."
    )
    plots = "![Accuracy against mBLEU-4](mbleu_4.png)\n\n![Accuracy against vocabulary size](vocab_size.png)"
    write_text(
        folder / "study.md",
        "\n\n".join([opening, plots, *(f"## {name}\n\n{body}" for name, body in sections.items())]) + "\n",
    )
    write_json(folder / "study.json", figures)
    _write_plots(folder, rows, humans, title)
    for row in headlines:
        export_row(row, folder)
