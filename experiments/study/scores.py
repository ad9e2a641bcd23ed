"""The study's figures: means over seeds, the humans, intervals, and the controls' curves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.clips import Clip
from divcap.metrics import copied_share, score_clips, score_humans
from divcap.metrics.bootstrap import compare, compare_means
from experiments.runs import Run, open_run
from experiments.study.judging import judged
from experiments.study.plan import CONTROLS, System


@dataclass(frozen=True)
class Row:
    system: System
    runs: list[Run]
    seeds: list[dict[str, float]]

    @property
    def means(self) -> dict[str, float]:
        shared = [key for key in self.seeds[0] if all(key in scores for scores in self.seeds)]
        return {key: float(np.mean([scores[key] for scores in self.seeds])) for key in shared}


def finished_rows(systems: Iterable[System], training_captions: Sequence[str]) -> list[Row]:
    rows = []
    for system in systems:
        if runs := [open_run(folder) for folder in system.folders if (folder / "results.json").is_file()]:
            copied = [copied_share(list(run.predictions.values()), training_captions) for run in runs]
            rows.append(
                Row(
                    system,
                    runs,
                    [
                        run.scores_and_gain | {"copied_share": share}
                        for run, share in zip(runs, copied, strict=True)
                    ],
                )
            )
    return rows


def human_scores(clips: Sequence[Clip], training_captions: Sequence[str]) -> dict[str, float]:
    captions = [clip.captions for clip in clips]
    return score_humans(captions) | {"copied_share": copied_share(captions, training_captions)}


def curve_at(points: Iterable[Mapping[str, float]], mbleu: float) -> float | None:
    """A control's `cider_d_mean` at this `mbleu_4`, interpolated linearly. None outside the curve."""
    curve = sorted((point["mbleu_4"], point["cider_d_mean"]) for point in points if "mbleu_4" in point)
    if not curve or not curve[0][0] <= mbleu <= curve[-1][0]:
        return None
    return float(np.interp(mbleu, *np.array(curve).T))


def against_controls(row: Row, rows: Sequence[Row]) -> dict[str, float | None]:
    mbleu = row.means.get("mbleu_4", np.nan)
    return {
        group: curve_at((each.means for each in rows if each.system.group == group), mbleu)
        for group in CONTROLS
    }


def intervals(row: Row, baseline: Row, clips: Sequence[Clip]) -> dict[str, dict[str, Any]]:
    """The first seed's differences from the baseline, with paired bootstrap intervals over clips."""
    ours, theirs = ([each.runs[0].predictions[clip.file_name] for clip in clips] for each in (row, baseline))
    return {
        key: asdict(value) for key, value in compare(ours, theirs, [clip.captions for clip in clips]).items()
    }


def against_own_control(row: Row, clips: Sequence[Clip]) -> dict[str, dict[str, float]]:
    """What the adversarial stage adds to the MLE model under the same decoding: the mean over seeds of each
    difference and of its interval's ends. Whether a caption is a duplicate is settled on the whole split."""
    references, seeds = [clip.captions for clip in clips], []
    for run in row.runs:
        if run.control is None or run.control is run:
            return {}
        sides = [[each.predictions[clip.file_name] for clip in clips] for each in (run, run.control)]
        duplicates = [{"duplicate_share": score_clips(side, references)["duplicate_share"]} for side in sides]
        seeds.append(compare(sides[0], sides[1], references) | compare_means(duplicates[0], duplicates[1]))
    parts = ("difference", "low", "high")
    return {
        key: {part: float(np.mean([getattr(each[key], part) for each in seeds])) for part in parts}
        for key in seeds[0]
    }


def add_judgement(rows: Sequence[Row], humans: dict[str, float], clips: Sequence[Clip], folder: Path) -> None:
    references = [clip.captions for clip in clips]
    systems = [[run.predictions[clip.file_name] for clip in clips] for row in rows for run in row.runs]
    found = judged([references, *systems], references, folder / "judged.json")
    for scores, judgement in zip([humans, *(seed for row in rows for seed in row.seeds)], found, strict=True):
        scores |= judgement
