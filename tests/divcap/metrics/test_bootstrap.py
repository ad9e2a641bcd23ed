from dataclasses import astuple

import numpy as np
import pytest

from divcap.errors import DivcapError
from divcap.metrics import score_captions, score_clips
from divcap.metrics.bootstrap import compare, compare_means
from tests.support.random_captions import random_clips

CLIPS = 12
OF_THE_WHOLE = ("cider", "coverage", "retrieval")
TRAINING = ["a", "dog", "rain", "wind"]
FIRST, SECOND, REFERENCES = (random_clips(seed, CLIPS, (1, 4)) for seed in range(3))


def test_intervals_equal_scoring_each_resample_afresh():
    def score(system, draw):
        scores = score_captions(
            [system[clip] for clip in draw], [REFERENCES[clip] for clip in draw], training_captions=TRAINING
        )
        # These depend on the other clips, and each clip keeps the value that it has in the whole corpus.
        whole = score_clips(system, REFERENCES)
        scores |= {key: whole[key][draw].mean() for key in whole if key.startswith(OF_THE_WHOLE)}
        return scores | {"diverse_cider": scores["cider_d_mean"] * (1 - scores["mbleu_4"])}

    random = np.random.default_rng(3)
    draws = [np.arange(CLIPS), *(random.integers(CLIPS, size=CLIPS) for _ in range(30))]
    pairs = [(score(FIRST, draw), score(SECOND, draw)) for draw in draws]
    found = compare(FIRST, SECOND, REFERENCES, resamples=30, seed=3, training_captions=iter(TRAINING))
    assert set(pairs[0][0]) - set(found) == {"vocab_size", "duplicate_share", "self_bleu_all"}
    assert found.pop("self_bleu").difference == pytest.approx(
        pairs[0][0]["self_bleu"] - pairs[0][1]["self_bleu"]
    )
    for key, interval in found.items():
        whole, *resampled = (first[key] - second[key] for first, second in pairs)
        assert astuple(interval) == pytest.approx((whole, *np.percentile(resampled, [2.5, 97.5]))), key


def test_the_interval_of_self_bleu_is_that_of_leaving_each_clip_out():
    """It is exact where the captions are equally long, and none has a word twice."""
    random = np.random.default_rng(0)
    systems = [[[" ".join(random.permutation(list("abcdefg"))[:5])] for _ in range(30)] for _ in range(2)]

    def score(clips):
        return score_captions(clips, clips, only=["self_bleu"])["self_bleu"]

    def pseudo_values(system):
        without = np.array([score(system[:clip] + system[clip + 1 :]) for clip in range(30)])
        return {"self_bleu": score(system) + 29 * (without.mean() - without)}

    expected = compare_means(*map(pseudo_values, systems))["self_bleu"]
    assert astuple(compare(*systems, systems[0])["self_bleu"]) == pytest.approx(astuple(expected))


def test_a_system_does_not_differ_from_itself():
    assert set(map(astuple, compare(FIRST, FIRST, REFERENCES).values())) == {(0, 0, 0)}


def test_only_the_seed_changes_the_draws():
    usual = compare(FIRST, SECOND, REFERENCES)["bleu_1"]
    assert compare(FIRST, SECOND, REFERENCES, seed=1)["bleu_1"] != usual
    assert compare(FIRST, SECOND, REFERENCES)["bleu_1"] == usual


def test_many_clips_are_resampled_in_pieces_with_the_same_draws():
    gains = np.random.default_rng(0).normal(size=4100)
    random = np.random.default_rng(0)
    means = [gains[random.integers(4100, size=4100)].mean() for _ in range(1000)]
    found = compare_means({"x": gains}, {"x": np.zeros(4100)})["x"]
    assert [found.low, found.high] == pytest.approx(np.percentile(means, [2.5, 97.5]))


def test_the_interval_of_a_mean_is_that_of_the_paired_differences():
    random = np.random.default_rng(0)
    difficulty, gain = random.normal(0, 10, 400), random.normal(0.5, 1, 400)
    interval = compare_means({"x": difficulty + gain}, {"x": difficulty}, resamples=4000)["x"]
    margin = 1.96 * gain.std() / np.sqrt(len(gain))
    assert astuple(interval) == pytest.approx(gain.mean() + np.array([0, -margin, margin]), abs=0.01)


def test_set_metrics_are_compared_only_when_both_systems_have_sets():
    found = compare(FIRST, [captions[:1] for captions in SECOND], REFERENCES)
    assert "cider_d" in found
    assert not {"mbleu_4", "div_1", "cider_d_mean"} & set(found)


def test_a_resample_without_a_set_is_passed_over():
    first, second = [["a dog", "a dog"], ["rain"]], [["a dog", "the cat"], ["rain"]]
    assert astuple(compare(first, second, [["a dog"], ["rain"]])["mbleu_1"]) == pytest.approx((1, 1, 1))


def test_bad_arguments():
    with pytest.raises(DivcapError, match="at least two clips"):
        compare(FIRST[:1], SECOND[:1], REFERENCES[:1])
    with pytest.raises(DivcapError, match="resamples must be positive"):
        compare(FIRST, SECOND, REFERENCES, resamples=0)
    with pytest.raises(DivcapError, match="same clips"):
        compare_means({"x": np.ones(3)}, {"x": np.ones(4)})
