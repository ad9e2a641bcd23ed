"""What noise alone gives the MLE generator at a result's mBLEU-4, and which σ to decode it at next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

MOST_POINTS = 6
"""With the control. Each is a whole pass over the test split."""
LARGEST_SIGMA = 16.0
_SAME = 1e-6
_CLOSE = 0.005
"""A straight line's error grows with the product of the distances to its two ends."""
_SLOPE = 1.7
"""On tagged Clotho, logit(mBLEU-4) falls by this for each unit of log σ. It only guides the search."""
_OVERSHOOT = 0.02


class Point(NamedTuple):
    sigma: float
    mbleu_4: float
    cider_d_mean: float


def _logit(share: float) -> float:
    share = min(max(share, 0.01), 0.99)
    return math.log(share / (1 - share))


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
            if abs(point.mbleu_4 - self.mbleu_4) <= _SAME:
                return point, point
        for low, high in pairwise(self.points):
            if (low.mbleu_4 < self.mbleu_4) != (high.mbleu_4 < self.mbleu_4):
                return low, high
        return None

    def _share(self, low: Point, high: Point) -> float:
        return 0.0 if low is high else (low.mbleu_4 - self.mbleu_4) / (low.mbleu_4 - high.mbleu_4)

    @property
    def cider_d_mean(self) -> float | None:
        """Interpolated, and never extrapolated. None too while a σ is still to be tried."""
        if self.bracket is None or self.next_sigma is not None:
            return None
        low, high = self.bracket
        return low.cider_d_mean + self._share(low, high) * (high.cider_d_mean - low.cider_d_mean)

    @property
    def next_sigma(self) -> float | None:
        """None once the result is bracketed closely, or no more can be tried."""
        if len(self.points) >= MOST_POINTS:
            return None
        if self.bracket is None:
            sigma = self._beyond_the_points()
        else:
            low, high = self.bracket
            if abs((low.mbleu_4 - self.mbleu_4) * (high.mbleu_4 - self.mbleu_4)) <= _CLOSE:
                return None
            sigma = low.sigma + self._share(low, high) * (high.sigma - low.sigma)
        sigma = float(f"{min(sigma, LARGEST_SIGMA):.3g}")
        return None if any(point.sigma == sigma for point in self.points) else sigma

    def _beyond_the_points(self) -> float:
        """Aim a little past the result, then further, and after two misses try the end of the range."""
        more_noise = self.points[0].mbleu_4 > self.mbleu_4
        if len(self.points) > 2:
            return LARGEST_SIGMA if more_noise else 0.0
        end, sign = (self.points[-1], 1) if more_noise else (self.points[0], -1)
        distance = abs(_logit(end.mbleu_4) - _logit(self.mbleu_4 - sign * _OVERSHOOT))
        return end.sigma * math.exp(sign * max(distance / _SLOPE, 0.05) * 3 ** (len(self.points) - 1))
