import numpy as np
import pytest

from callbacks.collapse_signs import (
    AdversarialSettings,
    broken_samples,
    fallen_validation,
    gamed_reward,
    low_entropy,
    one_sided_critic,
)

SETTINGS = AdversarialSettings(
    learning_rate=0.05, critic_learning_rate=0.003, reward_weights={"semantic": 1, "cider": 0}
)
START = {
    "entropy": 1.74,
    "length": 10.5,
    "repeated_bigram": 0.1,
    "dangling_end": 0.0,
    "reward/semantic/sample": 0.3,
    "reward/cider/sample": 0.3,
}


def test_entropy_near_zero_is_named_with_a_lower_rate_to_try():
    sign = low_entropy(START, START | {"entropy": 0.002}, SETTINGS)
    assert "from 1.74 to 0.002" in sign.seen and "--gan.model.learning_rate=0.0002" in sign.advice
    assert sign.spoils_model


@pytest.mark.parametrize(("start", "recent"), [(1.74, 0.3), (0.2, 0.05)])
def test_a_generator_that_grows_surer_or_was_always_sure_has_not_collapsed(start, recent):
    assert low_entropy({"entropy": start}, {"entropy": recent}, SETTINGS) is None


@pytest.mark.parametrize("change", [{"repeated_bigram": 0.95}, {"dangling_end": 0.9}, {"length": 2.0}])
def test_broken_samples_blame_the_weighted_reward_that_rose_or_else_the_rate(change):
    gamed = broken_samples(START, START | change | {"reward/semantic/sample": 0.6}, SETTINGS)
    assert "move --gan.model.reward_weights.semantic" in gamed.advice
    unweighted = broken_samples(START, START | change | {"reward/cider/sample": 0.6}, SETTINGS)
    assert "--gan.model.learning_rate" in unweighted.advice


def test_samples_that_are_a_little_worse_or_were_always_broken_are_no_sign():
    assert broken_samples(START, START | {"repeated_bigram": 0.4, "length": 7.0}, SETTINGS) is None
    assert broken_samples(START | {"dangling_end": 0.9}, START | {"dangling_end": 1.0}, SETTINGS) is None


def test_flaws_that_spread_while_the_reward_rises_are_a_warning():
    def sign(repeated, reward):
        now = START | {"repeated_bigram": repeated, "reward/semantic/sample": reward}
        return gamed_reward(START, now, SETTINGS)

    assert "The semantic reward went from 0.3 to 0.6" in sign(0.5, 0.6).advice
    assert not sign(0.5, 0.6).spoils_model
    assert sign(0.3, 0.6) is None and sign(0.5, 0.2) is None


def test_validation_must_fall_far_and_by_more_than_chance():
    first = np.random.default_rng(0).exponential(0.3, 200)
    assert "validation clips fell" in fallen_validation(first, first / 4, START, START, SETTINGS).seen
    assert fallen_validation(first, first * 0.7, START, START, SETTINGS) is None
    one_lucky_clip = [3.0] + [0.1] * 9
    assert fallen_validation(one_lucky_clip, [0.1] * 10, START, START, SETTINGS) is None


def test_a_one_sided_critic_is_a_warning_with_its_rate_to_try():
    always, never = (
        one_sided_critic("naturalness", 0.995, SETTINGS),
        one_sided_critic("naturalness", 0.5, SETTINGS),
    )
    assert "always wins" in always.seen and "critic_learning_rate=0.0003" in always.advice
    assert "never wins" in never.seen and "critic_learning_rate=0.05" in never.advice
    assert not always.spoils_model and not never.spoils_model
    assert one_sided_critic("naturalness", 0.75, SETTINGS) is None
