"""A row of a table: one system's scores for each of its seeds, and for each clip where that is possible."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

import numpy as np

from callbacks.collapse_record import CollapseRecord, read_collapse
from datamodules.clips import Clip
from divcap.metrics.bootstrap import compare_means
from divcap.metrics.scores import score_captions
from divcap.metrics.shuffling import deciding_key, is_gain, shuffle_among_clips
from experiments.clip_values import clip_values
from experiments.paired import PairedDifference, paired_difference
from experiments.records import Role
from experiments.runs import Run

SHUFFLED = "shuffled"
"""The mean CIDEr-D of a system's captions once each clip has been given another clip's."""

Scores = Mapping[str, float]
CaptionsByClip = dict[str, list[str]]

_CIDER_KEYS = ("cider_d", "cider_d_mean")
_SCORE_TOLERANCE = 1e-4
"""A recomputed score that is this near to the stored one looks the same in a table."""
_BEFORE_THE_RESULT = (Role.STARTING_MODEL, Role.BASELINE, Role.CONTROL)


@dataclass(frozen=True)
class SeedScores:
    """What one seed of a system scored."""

    scores: Scores
    clip_values: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each score that can be divided among the clips, a value for each clip."""
    ties_with_shuffled: bool = False
    """Whether the captions fail to beat, by more than noise, the same captions shuffled among the clips."""
    references_changed: bool = False
    """Whether the captions no longer earn the stored score on the references as they are now."""


@dataclass(frozen=True)
class TableRow:
    """A row holds a system's runs, a file of predictions, or scores that were given from elsewhere."""

    name: str
    seeds: Mapping[int | None, SeedScores]
    """By the seed's number. A file and given scores have one entry, under None."""
    runs: Sequence[Run] = ()
    """One run for each seed. It is empty for a file and for given scores."""
    captions: CaptionsByClip = field(default_factory=dict)
    """The first seed's captions. It is empty for given scores, such as a paper's or people's."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    is_named_by_user: bool = False

    @property
    def is_given(self) -> bool:
        return not self.runs and not self.captions

    @property
    def is_file(self) -> bool:
        return not self.runs and bool(self.captions)

    @property
    def is_result(self) -> bool:
        """Whether the row is a file or the final model of a run, and not an earlier model or a control."""
        if self.runs:
            return self.runs[0].tested_role not in _BEFORE_THE_RESULT
        return self.is_file

    @property
    def has_collapsed(self) -> bool:
        """Whether training collapsed in any seed."""
        return any(training_record(run).collapse for run in self.runs)

    @cached_property
    def means(self) -> dict[str, float]:
        return {key: fmean(values) for key, values in self._over_seeds().items()}

    @cached_property
    def deviations(self) -> dict[str, float]:
        """The sample standard deviation over the seeds. One seed has none."""
        if len(self.seeds) < 2:
            return {}
        over_seeds = self._over_seeds()
        return {key: stdev(values) for key, values in over_seeds.items() if np.isfinite(values).all()}

    def _over_seeds(self) -> dict[str, list[float]]:
        """The seeds' values of each score that every seed has."""
        seeds = [seed.scores for seed in self.seeds.values()]
        shared = [key for key in seeds[0] if all(key in scores for scores in seeds)]
        return {key: [scores[key] for scores in seeds] for key in shared}

    def within(self, data_set: str) -> "TableRow":
        """The row's scores on one of several data sets that it was tested on at once."""
        prefix = f"{data_set}/"
        seeds = {}
        for number, seed in self.seeds.items():
            keys = [key for key in seed.scores if key.startswith(prefix)]
            seeds[number] = SeedScores({key.removeprefix(prefix): seed.scores[key] for key in keys})
        return replace(self, seeds=seeds)

    def difference_from(self, baseline: "TableRow", key: str) -> PairedDifference | None:
        """This row's score `key` less the baseline's, or None if either row lacks that score."""
        if not self._has(key) or not baseline._has(key):
            return None
        every_seed = [*self.seeds.values(), *baseline.seeds.values()]
        by_clip = all(key in seed.clip_values for seed in every_seed)
        ours = self._values(key, by_clip=by_clip)
        theirs = baseline._values(key, by_clip=by_clip)
        # A file has no seeds to pair, so the same captions are set against each of the other's seeds.
        if self.is_file:
            ours = dict.fromkeys(theirs, ours[None])
        elif baseline.is_file:
            theirs = dict.fromkeys(ours, theirs[None])
        return paired_difference(ours, theirs)

    def _has(self, key: str) -> bool:
        return key in self.means and math.isfinite(self.means[key])

    def _values(self, key: str, *, by_clip: bool) -> dict[int | None, Any]:
        if by_clip:
            return {number: seed.clip_values[key] for number, seed in self.seeds.items()}
        return {number: seed.scores[key] for number, seed in self.seeds.items()}


def training_record(run: Run) -> CollapseRecord:
    """What went wrong in the adversarial stage that made the run's model, if there was one."""
    stage = run.stage_folders().get("gan")
    return CollapseRecord() if stage is None else read_collapse(stage)


def given_row(name: str, scores: Scores) -> TableRow:
    """Scores from elsewhere. They are shown, and compared with nothing."""
    return TableRow(name, {None: SeedScores(scores)})


def score_run(run: Run, clips: Sequence[Clip], keys: Collection[str]) -> SeedScores:
    """The run's stored scores, with the shuffled score and any of `keys` that it did not store."""
    stored = run.scores_and_gain
    has_every_clip = run.predictions.keys() == {clip.file_name for clip in clips}
    if len(clips) < 2 or not has_every_clip:
        return SeedScores(stored)
    measured = _measure(run.predictions, clips, keys)
    if abs(measured.scores["cider_d"] - stored.get("cider_d", np.inf)) > _SCORE_TOLERANCE:
        return SeedScores(stored, references_changed=True)
    not_stored = {key: value for key, value in measured.scores.items() if key not in stored}
    return replace(measured, scores=stored | not_stored)


def score_file(captions: CaptionsByClip, clips: Sequence[Clip], keys: Collection[str]) -> SeedScores:
    """Score captions that have no stored scores for these references."""
    predictions = [captions[clip.file_name] for clip in clips]
    scores = score_captions(predictions, [clip.captions for clip in clips])
    if len(clips) < 2:
        return SeedScores(scores)
    measured = _measure(captions, clips, keys)
    return replace(measured, scores=scores | {SHUFFLED: measured.scores[SHUFFLED]})


def _measure(captions: CaptionsByClip, clips: Sequence[Clip], keys: Collection[str]) -> SeedScores:
    """Compute `keys` for each clip, and compare the captions with themselves shuffled among the clips."""
    predictions = [captions[clip.file_name] for clip in clips]
    references = [clip.captions for clip in clips]
    values = clip_values(predictions, references, {*keys, *_CIDER_KEYS})
    scores = {key: float(each.mean()) for key, each in values.items()}

    # This is the verdict of `score_shuffled`, without the cost of the scores that do not decide it.
    cider = deciding_key(values)
    shuffled = clip_values(shuffle_among_clips(predictions), references, [cider])
    scores[SHUFFLED] = float(shuffled[cider].mean())
    lead = compare_means(values, shuffled)[cider]
    return SeedScores(scores, values, ties_with_shuffled=not is_gain(lead))
