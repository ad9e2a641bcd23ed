import numpy as np
import pytest
from scipy.stats import ttest_rel

from divcap.errors import DivcapError
from divcap.metrics import score_captions, score_clips
from experiments.clip_values import clip_values
from experiments.paired import paired_difference

TRUTH = 0.1
TRIALS = 1000
CLIPS = 50


def share_that_hold_the_truth(seeds, seed_deviation, clip_deviation):
    """Seeds and clips are drawn anew in each trial. As with CIDEr-D, the clips' scores are skewed."""
    random = np.random.default_rng(seeds)
    held = 0
    for _ in range(TRIALS):
        shared = random.exponential(size=CLIPS) + random.normal(size=(seeds, 1))
        baseline = shared + random.exponential(0.2, (seeds, CLIPS))
        system = shared + random.exponential(0.2, (seeds, CLIPS)) + TRUTH
        system += random.normal(0, seed_deviation, (seeds, 1)) + random.normal(0, clip_deviation, CLIPS)
        found = paired_difference(dict(enumerate(system)), dict(enumerate(baseline)))
        held += found.low <= TRUTH <= found.high
    return held / TRIALS


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize(
    ("seed_deviation", "clip_deviation"),
    [(0, 0), (0.3, 0), (0, 1), (0.1, 0.3)],
    ids=["neither", "seeds", "clips", "both"],
)
def test_the_interval_holds_the_truth_about_95_times_in_100(seeds, seed_deviation, clip_deviation):
    # Two seeds say so little about their spread that the interval errs on the wide side.
    most = 0.985 if seeds == 2 else 0.97
    assert 0.93 <= share_that_hold_the_truth(seeds, seed_deviation, clip_deviation) <= most


def test_one_seed_is_a_paired_t_interval_over_clips_and_says_so():
    ours, theirs = np.random.default_rng(0).normal([[1], [0]], size=(2, 30))
    found = paired_difference({0: ours}, {0: theirs})
    assert (found.low, found.high) == pytest.approx(tuple(ttest_rel(ours, theirs).confidence_interval()))
    assert found.verdict == "higher, on one seed"


def test_seeds_are_paired_by_number_and_a_score_may_be_one_value_a_seed():
    found = paired_difference({0: 1.0, 1: 5.1, 2: 9.05, 3: 99.0}, {2: 10.0, 0: 2.0, 1: 6.0})
    expected = ttest_rel([1.0, 5.1, 9.05], [2.0, 6.0, 10.0]).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))
    assert (found.seeds, found.verdict) == (3, "lower")


def test_one_number_on_each_side_shows_nothing():
    found = paired_difference({0: 1.0}, {1: 0.0})
    assert found.within_noise and found.verdict == "not known, on one seed"


def test_a_gain_on_every_clip_is_within_noise_if_the_seeds_disagree():
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 500))
    system = dict(enumerate(noise + np.array([[0.3], [0.1], [-0.1]])))
    baseline = dict.fromkeys(system, np.zeros(500))
    assert paired_difference(system, baseline).verdict == "within noise"
    assert paired_difference(system, system).verdict == "within noise"


def test_scores_on_other_clips_are_refused():
    with pytest.raises(DivcapError, match="the same clips"):
        paired_difference({0: [1, 2]}, {0: [1, 2, 3]})


def test_clip_values_average_to_the_corpus_score():
    random = np.random.default_rng(0)
    words = random.choice(["a", "dog", "barks", "rain", "falls", "bell", "rings"], (2, 12, 3, 7))
    predictions, references = ([[" ".join(each) for each in clip] for clip in side] for side in words)
    values = clip_values(predictions, references, ["cider_d_mean", "mbleu_2", "vocab_size"])
    scores = score_captions(predictions, references)
    assert {key: each.mean() for key, each in values.items()} == pytest.approx(
        {key: scores[key] for key in ("cider_d_mean", "mbleu_2")}
    )
    assert values["cider_d_mean"] == pytest.approx(score_clips(predictions, references)["cider_d_mean"])
    without_first = score_captions(predictions[1:], references[1:])["mbleu_2"]
    without_last = score_captions(predictions[:-1], references[:-1])["mbleu_2"]
    assert values["mbleu_2"][0] - values["mbleu_2"][-1] == pytest.approx(11 * (without_last - without_first))
