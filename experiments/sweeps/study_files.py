"""Writes a study's tables and plots, and each row's captions with the settings that made them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml
from matplotlib.figure import Figure

from divcap.files.outputs import Output
from divcap.metrics.display import heading, paper_score
from divcap.text.grids import markdown_table
from experiments.config.stored import read_stage_config
from experiments.evaluation import evaluate_kept_epochs
from experiments.report.drawing import figure_bytes
from experiments.report.plots import trade_off_figure
from experiments.runs import GAIN, Run, open_run, result_options
from experiments.sweeps.study import SHUFFLED, STUDY_VERSION, StudyClips, StudyRow, scores_of

_ACCURACY = ("bleu_4", "cider_d_mean", SHUFFLED, "spider", "coverage", "retrieval_at_10", GAIN)
_DIVERSITY = ("vocab_size", "mbleu_4", "div_1", "div_2", "self_bleu", "novel_share", "broken_share")
_BY_EPOCH = ("cider_d_mean", "coverage", "vocab_size", "mbleu_4")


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


def write_study(folder: StudyFolder, rows: Sequence[StudyRow], figures: Mapping[str, Any]) -> str:
    """Returns the text of `study.md`."""
    for row in rows:
        first, *further = row.runs
        folder.write(f"{row.name}.csv", (first.folder / "predictions.csv").read_bytes())
        folder.write(f"{row.name}.yaml", _as_experiment(row.name, first))
        for run in further:
            folder.write(f"{row.name}-seed{run.seed}.csv", (run.folder / "predictions.csv").read_bytes())
    folder.write_json("study.json", figures)

    means = {system["name"]: _means(system["seeds"]) for system in figures["systems"]}
    for key in ("mbleu_4", "vocab_size"):
        folder.write(f"{key}.png", figure_bytes(trade_off_figure(means, key), "png", dpi=120))
    parts = [
        "# The study",
        f"Measured on {figures['data']}, {figures['split']} split, {figures['clips']} clips.",
        _table("Accuracy", means | {"people": figures["humans"]}, _ACCURACY),
        _table("Diversity", means | {"people": figures["humans"]}, _DIVERSITY),
        "![Accuracy against mBLEU-4](mbleu_4.png)",
        "![Accuracy against vocabulary size](vocab_size.png)",
    ]
    page = "\n\n".join(parts) + "\n"
    folder.write("study.md", page)
    return page


def write_schedule(folder: StudyFolder, rows: Sequence[StudyRow], clips: StudyClips) -> str:
    """Score each row's first seed at every kept epoch. Returns the text of `schedule.md`."""
    curves = {row.name: _by_epoch(row.runs[0], clips) for row in rows if not row.runs[0].is_untrained}
    folder.write_json("schedule.json", {"format_version": STUDY_VERSION, "curves": curves})

    figure = Figure(figsize=(12, 3.2), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(_BY_EPOCH)), _BY_EPOCH, strict=True):
        for name, curve in curves.items():
            values = [scores.get(key, float("nan")) for scores in curve.values()]
            axes.plot(list(curve), values, marker="o", label=name)
        axes.set(xlabel="Epoch", ylabel=heading(key))
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=len(curves), frameon=False)
    folder.write("schedule.png", figure_bytes(figure, "png", dpi=110))

    parts = ["# The scores by epoch", "Epoch 0 is the MLE model under the same decoding."]
    for name, curve in curves.items():
        parts.append(_table(name, {f"epoch {epoch}": scores for epoch, scores in curve.items()}, _BY_EPOCH))
    page = "\n\n".join([*parts, "![Scores by epoch](schedule.png)"]) + "\n"
    folder.write("schedule.md", page)
    return page


def _by_epoch(run: Run, clips: StudyClips) -> dict[int, dict[str, float]]:
    runs = {} if run.control is None else {0: run.control}
    runs |= {epoch: open_run(results) for epoch, results in evaluate_kept_epochs(run.folder).items()}
    runs[run.settings["gan.trainer.max_epochs"]] = run
    return {epoch: scores_of(each, clips) for epoch, each in runs.items()}


def _as_experiment(name: str, run: Run) -> str:
    folders = run.stage_folders() | {"test": run.folder / "test"}
    configs = {stage: read_stage_config(folder / "config.yaml") for stage, folder in folders.items()}
    experiment = {stage: result_options(config) for stage, config in configs.items()}
    comment = f"# The settings that made {name}.csv. `divcap run` takes this file as its experiment.\n"
    return comment + yaml.safe_dump(experiment, sort_keys=False, default_flow_style=None, allow_unicode=True)


def _means(seeds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    shared = [key for key in seeds[0] if key != "seed" and all(key in scores for scores in seeds)]
    return {key: fmean(scores[key] for scores in seeds) for key in shared}


def _table(title: str, rows: Mapping[str, Mapping[str, float]], keys: Sequence[str]) -> str:
    present = [key for key in keys if any(key in scores for scores in rows.values())]
    body = [[name, *(paper_score(key, scores.get(key)) for key in present)] for name, scores in rows.items()]
    return markdown_table(title, [["System", *map(heading, present)], *body])
