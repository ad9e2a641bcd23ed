"""A study is a sweep that is written up: its tables, its plots, and each row's captions and settings."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from matplotlib.figure import Figure

from divcap.files.outputs import Output
from divcap.metrics import score_humans
from divcap.metrics.display import heading
from divcap.text.grids import markdown_table
from experiments.config.settings import folder_name
from experiments.config.stored import read_stage_config
from experiments.evaluation import evaluate_kept_epochs
from experiments.report.drawing import figure_bytes
from experiments.report.plots import trade_off_figure
from experiments.report.published import read_published
from experiments.report.rows import SHUFFLED, TableRow
from experiments.report.table_forms import paper_grids
from experiments.report.tables import ScoreTable, named_table
from experiments.runs import GAIN, Run, open_run, result_options
from experiments.sweeps.local import Outcome
from experiments.sweeps.ranking import Setting, Trial

STUDY_VERSION = 3
_PAPERS_ROWS = {
    "mle": "Paper: MLE",
    "lambda_1.0": "Paper: λ=1",
    "lambda_0.7": "Paper: λ=0.7",
    "lambda_0.5": "Paper: λ=0.5",
    "lambda_0.3": "Paper: λ=0.3",
    "lambda_0.0": "Paper: λ=0",
    "naturalness_only": "Paper: discriminator alone",
    "semantic_only": "Paper: semantic evaluator alone",
}
"""For each of our rows that the paper has too, the name of its published figures."""
_PAPERS_COLUMNS = ("bleu_4", "cider_d_mean", "spider", "vocab_size", "mbleu_4", "div_1", "div_2")
_FURTHER_COLUMNS = ("cider_d_mean", SHUFFLED, GAIN, "coverage", "retrieval_at_10", "mbleu_4")
_COMPARED_WITH_CONTROL = ("cider_d_mean", "coverage", "retrieval_at_10", "mbleu_4")
_BY_EPOCH = ("cider_d_mean", "coverage", "vocab_size", "mbleu_4")

Rows = dict[str, list[Run]]
"""Each row's runs, one for each seed, by the name that the row's files get."""


@dataclass(frozen=True)
class StudyFolder:
    path: Path
    force: bool = False

    def write(self, name: str, content: str | bytes) -> None:
        """A file that the user has edited is not replaced."""
        output = Output(self.path / name, "study", self.force)
        output.write_bytes(content.encode() if isinstance(content, str) else content)

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        self.write(name, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def study_rows(outcome: Outcome) -> Rows:
    """The MLE models, and then the trials in the grid's order."""
    baselines = _named_rows(list(outcome.baselines.values()), default_name="mle")
    return baselines | _named_rows(list(outcome.trials.values()), default_name="")


def write_study(folder: StudyFolder, rows: Rows) -> str:
    """Returns the text of `study.md`."""
    for name, (first, *further_seeds) in rows.items():
        folder.write(f"{name}.csv", (first.folder / "predictions.csv").read_bytes())
        folder.write(f"{name}.yaml", _as_experiment(name, first))
        for run in further_seeds:
            folder.write(f"{name}-seed{run.seed}.csv", (run.folder / "predictions.csv").read_bytes())

    first_name = next(iter(rows))
    first_run = rows[first_name][0]
    people = _peoples_scores(first_run)
    table = named_table({**rows, "People": people}, _FURTHER_COLUMNS, baseline=first_name)
    figures = {
        "format_version": STUDY_VERSION,
        **{key: first_run.results[key] for key in ("data", "split", "clips")},
        "humans": people,
        "systems": [_row_figures(row) for row in table.rows if not row.is_given],
    }
    folder.write_json("study.json", figures)

    ours = {name: table.scores[name] for name in rows}
    for key in ("mbleu_4", "vocab_size"):
        figure = trade_off_figure(ours, key, deviations=table.deviations)
        folder.write(f"{key}.png", figure_bytes(figure, "png", dpi=120))
    parts = [
        "# The study",
        "## The paper's scores",
        "The paper's own rows are on Clotho's audio.",
        _markdown(named_table(_beside_the_papers(rows) | {"People": people}, _PAPERS_COLUMNS)),
        "## Are the captions right and specific?",
        _markdown(table),
        "![Accuracy against mBLEU-4](mbleu_4.png)",
        "![Accuracy against vocabulary size](vocab_size.png)",
    ]
    page = "\n\n".join(parts) + "\n"
    folder.write("study.md", page)
    return page


def write_schedule(folder: StudyFolder, rows: Rows) -> str:
    """Score each row's first seed at every kept epoch. Returns the text of `schedule.md`."""
    curves = {name: _runs_by_epoch(runs[0]) for name, runs in rows.items() if not runs[0].is_untrained}
    scores = {name: {epoch: run.scores for epoch, run in curve.items()} for name, curve in curves.items()}
    folder.write_json("schedule.json", {"format_version": STUDY_VERSION, "curves": scores})
    folder.write("schedule.png", figure_bytes(_schedule_figure(scores), "png", dpi=110))

    parts = ["# The scores by epoch", "Epoch 0 is the MLE model under the same decoding."]
    for name, curve in curves.items():
        epochs = {f"Epoch {epoch}": [run] for epoch, run in curve.items()}
        parts += [f"## {name}", _markdown(named_table(epochs, _BY_EPOCH))]
    page = "\n\n".join([*parts, "![Scores by epoch](schedule.png)"]) + "\n"
    folder.write("schedule.md", page)
    return page


def _named_rows(trials: Sequence[Trial], default_name: str) -> Rows:
    """A setting's seeds make one row. Its name is that of the sweep's row, and whatever else was varied."""
    seeds: dict[Setting, list[Trial]] = {}
    for trial in trials:
        seeds.setdefault(trial.setting, []).append(trial)

    rows: Rows = {}
    for group in seeds.values():
        trial = group[0]
        own_name = default_name if trial.row is None else trial.row
        words = [own_name, folder_name(_varied_parameters(trial, trials))]
        name = "-".join(word for word in words if word)
        if not name or name in rows:
            name += f"row{len(rows) + 1}"
        rows[name] = [open_run(each.folder) for each in group]
    return rows


def _varied_parameters(trial: Trial, trials: Sequence[Trial]) -> dict[str, str]:
    """Those in which it differs from some trial of the same row."""
    same_row = [other for other in trials if other.row == trial.row]
    varied = {}
    for key, text in trial.setting:
        if any(other.parameters.get(key) != text for other in same_row):
            varied[key] = text
    return varied


def _peoples_scores(run: Run) -> dict[str, float]:
    references = [clip.captions for clip in run.test_clips()]
    training_captions = [caption for clip in run.data().clips("train") for caption in clip.captions]
    return score_humans(references, training_captions=training_captions)


def _beside_the_papers(rows: Rows) -> dict[str, Any]:
    published = read_published()
    interleaved: dict[str, Any] = {}
    for name, runs in rows.items():
        interleaved[name] = runs
        if name in _PAPERS_ROWS:
            interleaved[_PAPERS_ROWS[name]] = published[_PAPERS_ROWS[name]]
    return interleaved


def _row_figures(row: TableRow) -> dict[str, Any]:
    """With what the adversarial stage adds to the MLE model under the same decoding, if it has that stage."""
    figures: dict[str, Any] = {"name": row.name, "system": row.runs[0].system, "seeds": _each_seed(row)}
    controls = [run.control for run in row.runs if run.control is not None and not run.is_untrained]
    if len(controls) < len(row.runs):
        return figures
    table = named_table({"control": controls, "result": row.runs}, _COMPARED_WITH_CONTROL, baseline="control")
    figures["control"] = _each_seed(table.rows[0])
    figures["against_control"] = {
        key: {"difference": each.difference, "low": each.low, "high": each.high, "verdict": each.verdict}
        for key, each in table.differences["result"].items()
        if each.has_interval
    }
    return figures


def _each_seed(row: TableRow) -> list[dict[str, Any]]:
    return [{"seed": seed, **found.scores} for seed, found in row.seeds.items()]


def _as_experiment(name: str, run: Run) -> str:
    folders = run.stage_folders() | {"test": run.folder / "test"}
    configs = {stage: read_stage_config(folder / "config.yaml") for stage, folder in folders.items()}
    experiment = {stage: result_options(config) for stage, config in configs.items()}
    comment = f"# The settings that made {name}.csv. `divcap run` takes this file as its experiment.\n"
    return comment + yaml.safe_dump(experiment, sort_keys=False, default_flow_style=None, allow_unicode=True)


def _runs_by_epoch(run: Run) -> dict[int, Run]:
    runs = {} if run.control is None else {0: run.control}
    runs |= {epoch: open_run(results) for epoch, results in evaluate_kept_epochs(run.folder).items()}
    return runs | {run.settings["gan.trainer.max_epochs"]: run}


def _schedule_figure(curves: Mapping[str, Mapping[int, Mapping[str, float]]]) -> Figure:
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(_BY_EPOCH)), _BY_EPOCH, strict=True):
        for name, curve in curves.items():
            values = [scores.get(key, float("nan")) for scores in curve.values()]
            axes.plot(list(curve), values, marker="o", label=name)
        axes.set(xlabel="Epoch", ylabel=heading(key))
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _markdown(table: ScoreTable) -> str:
    return "\n\n".join(markdown_table(title, grid) for title, grid in paper_grids(table))
