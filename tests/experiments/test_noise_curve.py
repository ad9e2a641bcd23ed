import numpy as np
import pytest

from experiments.noise_curve import LARGEST_SIGMA, NoiseCurve, Point


def clotho(sigma):
    """Close to tagged Clotho's curve, which bends."""
    mbleu = 1 / (1 + 0.27 * sigma**1.66)
    return Point(sigma, mbleu, accuracy(mbleu))


def accuracy(mbleu):
    return 0.36 - 0.05 * (1 - mbleu) - 0.25 * (1 - mbleu) ** 2


def searched(decode, sigma, mbleu):
    curve = NoiseCurve([decode(sigma)], mbleu)
    while (sigma := curve.next_sigma) is not None:
        assert curve.cider_d_mean is None
        curve = NoiseCurve(sorted([*curve.points, decode(sigma)]), mbleu)
    return curve


@pytest.mark.parametrize("sigma", [0.5, 1.0, 2.0, 4.0])
def test_one_or_two_more_passes_find_the_true_curve(sigma):
    for mbleu in np.linspace(0.2, 0.98, 40):
        curve = searched(clotho, sigma, mbleu)
        assert len(curve.points) <= 3
        assert curve.cider_d_mean == pytest.approx(accuracy(mbleu), abs=0.0015)


@pytest.mark.parametrize("power", [0.3, 1, 5])
def test_a_result_within_reach_is_bracketed_on_a_curve_of_any_steepness(power):
    def decode(sigma):
        mbleu = 1 / (1 + sigma**power)
        return Point(sigma, mbleu, mbleu / 2)

    for mbleu in np.linspace(decode(LARGEST_SIGMA).mbleu_4, 1, 30):
        assert searched(decode, 2.0, mbleu).cider_d_mean == pytest.approx(mbleu / 2, abs=1e-6)


@pytest.mark.parametrize(("mbleu", "end"), [(0.1, LARGEST_SIGMA), (0.95, 0)])
def test_a_result_out_of_reach_is_not_extrapolated_to(mbleu, end):
    curve = searched(lambda sigma: Point(sigma, 0.9 - sigma / 100, 0.3), 2.0, mbleu)
    assert curve.cider_d_mean is None
    assert len(curve.points) <= 4 and end in [point.sigma for point in curve.points]


def test_a_control_with_the_results_mbleu_needs_no_other():
    curve = searched(clotho, 2.0, clotho(2.0).mbleu_4)
    assert (curve.points, curve.cider_d_mean) == ([clotho(2.0)], clotho(2.0).cider_d_mean)
