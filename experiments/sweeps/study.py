"""A study is a sweep whose trials are published as rows. This works out the figures of `study.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from divcap.errors import DivcapError
from divcap.messages import tell_once
from divcap.metrics import score_captions, score_humans, score_shuffled
from divcap.metrics.external.full import score_full
from experiments.clip_values import clip_values
from experiments.config.settings import folder_name
from experiments.paired import paired_difference
from experiments.runs import GAIN, Run, open_run
from experiments.sweeps.local import Outcome
from experiments.sweeps.ranking import Setting, Trial

STUDY_VERSION = 3
SHUFFLED = "shuffled_cider_d_mean"
_COMPARED_WITH_CONTROL = ("cider_d_mean", "coverage", "retrieval_at_10", "mbleu_4")


@dataclass(frozen=True)
class StudyRow:
    name: str
    """Its files are called after it."""
    runs: list[Run]
    """One for each seed."""


@dataclass(frozen=True)
class StudyClips:
    """What every row is scored on."""

    names: list[str]
    references: list[Sequence[str]]
    training_captions: list[str]

    def captions_of(self, run: Run) -> list[list[str]]:
        if run.predictions.keys() != set(self.names):
            raise DivcapError(f"{run.folder}: was tested on other clips, and a study's rows must compare")
        return [run.predictions[name] for name in self.names]


def study_rows(outcome: Outcome) -> list[StudyRow]:
    """The MLE models, and then the trials in the grid's order. A setting's seeds make one row."""
    return [*_rows(list(outcome.baselines.values()), "mle"), *_rows(list(outcome.trials.values()), "")]


def clips_of(run: Run) -> StudyClips:
    clips = run.test_clips()
    training = [caption for clip in run.data().clips("train") for caption in clip.captions]
    return StudyClips([clip.file_name for clip in clips], [clip.captions for clip in clips], training)


def study_figures(rows: Sequence[StudyRow], clips: StudyClips, *, full: bool = False) -> dict[str, Any]:
    """With `full`, they include the metrics of `divcap score --full` that can run."""
    first = rows[0].runs[0]
    return {
        "format_version": STUDY_VERSION,
        **{key: first.results[key] for key in ("data", "split", "clips")},
        "humans": score_humans(clips.references, training_captions=clips.training_captions),
        "systems": [_row_figures(row, clips, full) for row in rows],
    }


def scores_of(run: Run, clips: StudyClips, *, full: bool = False) -> dict[str, float]:
    """The captions are scored afresh, so that `divcap score` on a row's file gives that row."""
    captions = clips.captions_of(run)
    scores = run.scores | score_captions(
        captions, clips.references, training_captions=clips.training_captions
    )
    if len(captions) > 1:
        shuffled = score_shuffled(captions, clips.references)
        scores[SHUFFLED] = shuffled.scores[shuffled.deciding_key]
    if run.gain_over_noise is not None:
        scores[GAIN] = run.gain_over_noise
    if full:
        found = score_full(captions, clips.references)
        for metric, cause in sorted(found.unavailable.items()):
            tell_once(f"{metric} is unavailable: {cause}")
        scores |= found.scores
    return scores


def _rows(trials: list[Trial], default_name: str) -> list[StudyRow]:
    seeds: dict[Setting, list[Trial]] = {}
    for trial in trials:
        seeds.setdefault(trial.setting, []).append(trial)
    rows: dict[str, StudyRow] = {}
    for group in seeds.values():
        own_name = group[0].row or default_name
        namesakes = [each[0] for each in seeds.values() if each[0].row == group[0].row]
        words = [own_name, folder_name(_sets_apart(group[0], namesakes))]
        name = "-".join(word for word in words if word) or "trial"
        if name in rows:
            name += f"-{len(rows) + 1}"
        rows[name] = StudyRow(name, [open_run(trial.folder) for trial in group])
    return list(rows.values())


def _sets_apart(trial: Trial, namesakes: Sequence[Trial]) -> Mapping[str, str]:
    return {
        key: text
        for key, text in trial.setting
        if any(other.parameters.get(key) != text for other in namesakes)
    }


def _row_figures(row: StudyRow, clips: StudyClips, full: bool) -> dict[str, Any]:
    figures: dict[str, Any] = {
        "name": row.name,
        "system": row.runs[0].system,
        "seeds": [{"seed": run.seed} | scores_of(run, clips, full=full) for run in row.runs],
    }
    controls = [run.control for run in row.runs if run.control not in (None, run)]
    if len(controls) == len(row.runs):
        own_controls = [control for control in controls if control is not None]
        figures["control"] = [{"seed": run.seed} | scores_of(run, clips) for run in own_controls]
        figures["against_control"] = _differences(row.runs, own_controls, clips)
    return figures


def _differences(runs: Sequence[Run], controls: Sequence[Run], clips: StudyClips) -> dict[str, Any]:
    """What the adversarial stage adds to the MLE model under the same decoding."""

    def by_seed(system: Sequence[Run]) -> dict[int | None, dict[str, Any]]:
        return {
            run.seed: clip_values(clips.captions_of(run), clips.references, _COMPARED_WITH_CONTROL)
            for run in system
        }

    ours = by_seed(runs)
    theirs = by_seed(controls)
    differences = {}
    for key in _COMPARED_WITH_CONTROL:
        if all(key in values for values in [*ours.values(), *theirs.values()]):
            found = paired_difference(
                {seed: values[key] for seed, values in ours.items()},
                {seed: values[key] for seed, values in theirs.items()},
            )
            differences[key] = {
                "difference": found.difference,
                "low": found.low,
                "high": found.high,
                "verdict": found.verdict,
            }
    return differences
