"""What noise alone gives the MLE generator at a result's mBLEU-4, and which σ to decode it at next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

MOST_POINTS = 6
"""How many σ are tested at most, counting the control's. Each is a whole pass over the test split."""
LARGEST_SIGMA = 16.0

_SAME_MBLEU = 1e-6
_CLOSE_ENOUGH = 0.005
"""The most that the result's distances to its two neighbours, in mBLEU-4, may multiply to. The error of a
straight line between them grows with that product."""
_SLOPE = 1.7
"""On tagged Clotho, logit(mBLEU-4) falls by this for each unit of log σ. It only guides the search."""
_OVERSHOOT = 0.02
"""How far past the result's mBLEU-4 to aim, so that the next point lies on its other side."""
_SMALLEST_STEP = 0.05
"""In log σ."""


class Point(NamedTuple):
    sigma: float
    mbleu_4: float
    cider_d_mean: float


@dataclass(frozen=True)
class NoiseCurve:
    points: Sequence[Point]
    """In order of σ."""
    mbleu_4: float
    """The result's."""

    @property
    def bracket(self) -> tuple[Point, Point] | None:
        """The neighbours that the result lies between, or twice the point that it equals."""
        for point in self.points:
            if abs(point.mbleu_4 - self.mbleu_4) <= _SAME_MBLEU:
                return point, point
        for low, high in pairwise(self.points):
            low_is_below = low.mbleu_4 < self.mbleu_4
            high_is_below = high.mbleu_4 < self.mbleu_4
            if low_is_below != high_is_below:
                return low, high
        return None

    @property
    def cider_d_mean(self) -> float | None:
        """Interpolated, and never extrapolated. It is also None while a σ is still to be tried."""
        if self.bracket is None or self.next_sigma is not None:
            return None
        low, high = self.bracket
        return low.cider_d_mean + self._position(low, high) * (high.cider_d_mean - low.cider_d_mean)

    @property
    def next_sigma(self) -> float | None:
        """None once the result is bracketed closely, or no more can be tried."""
        if len(self.points) >= MOST_POINTS:
            return None
        if self.bracket is None:
            sigma = self._beyond_the_points()
        else:
            low, high = self.bracket
            if abs((low.mbleu_4 - self.mbleu_4) * (high.mbleu_4 - self.mbleu_4)) <= _CLOSE_ENOUGH:
                return None
            sigma = low.sigma + self._position(low, high) * (high.sigma - low.sigma)

        sigma = float(f"{min(sigma, LARGEST_SIGMA):.3g}")  # To three significant figures.
        was_tried = any(point.sigma == sigma for point in self.points)
        return None if was_tried else sigma

    def _position(self, low: Point, high: Point) -> float:
        """Where the result's mBLEU-4 lies between two points: 0 at `low`, and 1 at `high`."""
        if low is high:
            return 0.0
        return (low.mbleu_4 - self.mbleu_4) / (low.mbleu_4 - high.mbleu_4)

    def _beyond_the_points(self) -> float:
        """Aim a little past the result, then three times as far, and after two misses try the range's end."""
        needs_more_noise = self.points[0].mbleu_4 > self.mbleu_4
        misses = len(self.points) - 1
        if misses >= 2:
            return LARGEST_SIGMA if needs_more_noise else 0.0

        if needs_more_noise:
            nearest = self.points[-1]
            target = self.mbleu_4 - _OVERSHOOT
        else:
            nearest = self.points[0]
            target = self.mbleu_4 + _OVERSHOOT
        distance = abs(_logit(nearest.mbleu_4) - _logit(target))
        step = max(distance / _SLOPE, _SMALLEST_STEP) * 3**misses
        return nearest.sigma * math.exp(step if needs_more_noise else -step)


def _logit(share: float) -> float:
    share = min(max(share, 0.01), 0.99)
    return math.log(share / (1 - share))
