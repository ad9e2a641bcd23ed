"""Whether a system differs from a baseline by more than another choice of seeds and clips would explain."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from divcap.errors import DivcapError

Seed = TypeVar("Seed", bound=Hashable)

CONFIDENCE = 0.95
_ROUNDING = 1e-9
"""Two sums of the same values in another order can differ by this much, which is no difference."""


@dataclass(frozen=True)
class PairedDifference:
    """A system's score less a baseline's, with a 95% interval.

    With one seed the interval covers only the choice of clips, and with one value for each seed only the
    choice of seeds. With one of each it is unbounded.
    """

    difference: float
    low: float
    high: float
    seeds: int
    """How many pairs of seeds were compared."""
    clips: int

    @property
    def within_noise(self) -> bool:
        """Whether the interval holds zero."""
        return self.low <= _ROUNDING and self.high >= -_ROUNDING

    @property
    def has_interval(self) -> bool:
        return math.isfinite(self.low)

    @property
    def finding(self) -> str:
        if not self.has_interval:
            return "not known"
        if self.within_noise:
            return "within noise"
        return "higher" if self.difference > 0 else "lower"

    @property
    def verdict(self) -> str:
        """The finding, which says so if it rests on one seed."""
        return f"{self.finding}, on one seed" if self.seeds == 1 else self.finding


def paired_difference(
    system: Mapping[Seed, ArrayLike], baseline: Mapping[Seed, ArrayLike]
) -> PairedDifference:
    """Compare two systems' scores, seed with seed and clip with clip.

    Args:
        system: For each seed, a value for each clip, whose mean is the score: see `clip_values`. A score
            that has no value for each clip, such as a loss, is given as one number for each seed.
        baseline: The same, with the clips in the same order.
    """
    pairs = _pair_seeds(list(system), list(baseline))
    if not pairs:
        raise DivcapError("comparing two systems needs a seed of each")
    ours = [np.atleast_1d(np.asarray(system[seed], np.float64)) for seed, _ in pairs]
    theirs = [np.atleast_1d(np.asarray(baseline[seed], np.float64)) for _, seed in pairs]
    if len({len(values) for values in ours + theirs}) > 1:
        raise DivcapError("the two systems must be scored on the same clips")

    differences = np.array(ours) - np.array(theirs)
    seeds, clips = differences.shape
    mean = float(differences.mean())
    margin = _margin(differences)
    return PairedDifference(mean, mean - margin, mean + margin, seeds, clips)


def _pair_seeds(ours: list[Seed], theirs: list[Seed]) -> list[tuple[Seed, Seed]]:
    """Equal seeds go together. Runs of unequal seeds are independent, so any pairing of the rest is fair."""
    pairs = [(seed, seed) for seed in ours if seed in theirs]
    only_ours = [seed for seed in ours if seed not in theirs]
    only_theirs = [seed for seed in theirs if seed not in ours]
    return pairs + list(zip(only_ours, only_theirs, strict=False))


def _margin(differences: np.ndarray) -> float:
    """Half the interval for the mean of a (seeds, clips) table, whose rows and columns are both samples.

    The variances are those of a two-way analysis of variance with random effects.
    """
    seeds, clips = differences.shape
    if seeds == 1 and clips == 1:
        return math.inf
    if seeds == 1 or clips == 1:
        return _t_margin(_variance_of_mean(differences.ravel()), differences.size - 1)

    seed_means = differences.mean(axis=1)
    clip_means = differences.mean(axis=0)
    residuals = differences - seed_means[:, None] - clip_means[None, :] + differences.mean()
    residual_variance = float(np.sum(residuals**2)) / ((seeds - 1) * (clips - 1))
    from_seeds = _variance_of_mean(seed_means)
    # The residuals are part of the spread of both sets of means, and must be counted only once.
    from_clips = max(_variance_of_mean(clip_means) - residual_variance / differences.size, 0.0)
    variance = from_seeds + from_clips
    if variance == 0:
        return 0.0

    # Satterthwaite's degrees of freedom, for a sum of two estimated variances.
    freedom = 1 / ((from_seeds / variance) ** 2 / (seeds - 1) + (from_clips / variance) ** 2 / (clips - 1))
    # With two or three seeds that interval alone is too narrow, and holds the truth as seldom as 87% of the
    # time. So it is never allowed to be narrower than the plain t interval over the seeds.
    return max(_t_margin(variance, freedom), _t_margin(from_seeds, seeds - 1))


def _variance_of_mean(values: np.ndarray) -> float:
    return float(values.var(ddof=1)) / len(values)


def _t_margin(variance: float, freedom: float) -> float:
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(variance)
