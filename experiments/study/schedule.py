"""The paper's whole adversarial schedule, for λ=1 and for each reward alone, scored at fixed epochs."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from divcap.files.atomic import write_bytes, write_json, write_text
from experiments.runs import CONTROL, open_run
from experiments.study.plan import System
from experiments.study.scores import add_judgement, against_own_control, finished_rows, human_scores
from experiments.study.tables import (
    MAIN_COLUMNS,
    STUDY_VERSION,
    control_table,
    example_tables,
    export_row,
    score_table,
)
from experiments.sweeps.jobs import Job, RunCommand

# A reward that is not paid is dropped, which changes no gradient and saves its time.
ROWS = {
    "λ=1": ("full_lambda1", "--lambda=1.0", "{cider: null}"),
    "λ=0": ("full_lambda0", "--lambda=0.0", "{naturalness: null, semantic: null}"),
    "naturalness only": ("full_naturalness", "--lambda=1.0", "{semantic: null, cider: null}"),
    "semantic only": ("full_semantic", "--lambda=1.0", "{naturalness: null, cider: null}"),
}
_CURVES = {
    "cider_d_mean": "CIDEr-D, mean of five",
    "vocab_size": "Vocabulary",
    "mbleu_4": "mBLEU-4",
    "broken_share": "Broken",
}


class Schedule:
    def __init__(self, base: RunCommand) -> None:
        plan = base.plan()
        gan = plan.configs["gan"]
        last = gan["trainer"]["max_epochs"]
        epochs = [epoch for epoch in gan["checkpoints"].get("keep_epochs") or () if epoch < last]
        self.root, self.jobs = plan.root, [Job("pretrain", base.arguments("--pretrain-only"))]
        self.systems: list[System] = []
        self.curves: dict[str, dict[int, Path]] = {}
        """Where each row's results are, by epoch."""
        for label, (name, dial, weights) in ROWS.items():
            trial = base.with_settings(dial, f"--gan.model.reward_weights={weights}")
            folder = trial.plan(trial=True).folder
            self.jobs.append(Job(name, trial.arguments("--trial"), after="pretrain"))
            self.systems.append(System("whole schedule", label, [folder], name))
            self.curves[label] = {0: folder / CONTROL}
            for epoch in epochs:
                out = self.curves[label][epoch] = folder / "evaluations" / f"epoch{epoch}"
                model = folder / "gan" / "epochs" / str(epoch)
                test = ("test", f"--config={folder / 'test' / 'config.yaml'}", f"--model.generator={model}")
                self.jobs.append(
                    Job(f"{name}-{epoch}", (*test, f"--trainer.default_root_dir={out}"), after=name)
                )
            self.curves[label][last] = folder


def _plot(curves: dict[str, dict[int, dict[str, float]]], path: Path) -> None:
    figure = Figure(figsize=(12, 3), layout="constrained")
    for axes, (key, title) in zip(figure.subplots(1, len(_CURVES)), _CURVES.items(), strict=True):
        for label, points in curves.items():
            axes.plot(list(points), [scores[key] for scores in points.values()], marker="o", label=label)
        axes.set(title=title, xlabel="Epoch")
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=len(curves), frameon=False)
    figure.savefig(image := io.BytesIO(), format="png", dpi=110)
    write_bytes(path, image.getvalue())


def write_schedule(schedule: Schedule, folder: Path) -> None:
    first = open_run(schedule.root / "mle")
    data = first.data()
    clips, training = (
        data.clips("test"),
        [caption for clip in data.clips("train") for caption in clip.captions],
    )
    start = System("whole schedule", "MLE, decoded alike", [schedule.curves["λ=1"][0]])
    rows = finished_rows([start, *schedule.systems], training)
    humans = human_scores(clips, training)
    add_judgement(rows, humans, clips, folder)
    gains = {row.system.label: against_own_control(row, clips) for row in rows[1:]}
    curves = {
        label: {epoch: open_run(place).scores for epoch, place in points.items()}
        for label, points in schedule.curves.items()
    }
    about = {
        "format_version": STUDY_VERSION,
        **{key: first.results[key] for key in ("data", "split", "clips")},
    }
    last = {row.system.label: row.means for row in rows}
    write_json(
        folder / "schedule.json", about | {"systems": last, "against_own_control": gains, "curves": curves}
    )
    _plot(curves, folder / "schedule.png")
    parts = [
        "# The whole schedule",
        "Each row is its last epoch, and nothing was chosen by these scores. Italics are the paper's.",
        score_table(rows, humans),
        score_table(rows, humans, columns=MAIN_COLUMNS),
        "What training adds to the MLE model under the same decoding, with 95% intervals:",
        control_table(gains),
        "![Scores by epoch](schedule.png)",
        example_tables(rows, clips),
    ]
    write_text(folder / "schedule.md", "\n\n".join(parts) + "\n")
    for row in rows[1:]:
        export_row(row, folder)
