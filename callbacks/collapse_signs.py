"""The signs that adversarial training has gone wrong. Each is a function of numbers that training logs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

LONG_WINDOW = 50
"""A slow drift is judged over this many batches, because one batch's values are noisy."""

# The entropy is near zero when it is under this many nats, and also under this share of its starting value.
# Without the second limit, a model whose entropy was always low would count as collapsed.
_LOWEST_ENTROPY = 0.1
_LOWEST_ENTROPY_SHARE = 0.1

# How far a flaw has spread among the sampled captions, from 0 (its starting rate) to 1 (every caption).
_FLAWED_WHEN_GAMED = 1 / 3
_FLAWED_WHEN_BROKEN = 0.75

# Sampled captions are also broken when their mean length is under this share of its starting value.
_SHORTEST_LENGTH_SHARE = 0.35

# A critic always wins above the first accuracy, and never wins below the second. Chance is 0.5.
_HIGHEST_ACCURACY = 0.98
_LOWEST_ACCURACY = 0.52

# Validation has fallen when its score is under this share of its first value. The fall must also exceed this
# many standard errors, so that the sampling noise of a small validation split is not taken for one.
_LOWEST_VALIDATION_SHARE = 0.5
_STANDARD_ERRORS = 3.0
_FEWEST_VALIDATION_CLIPS = 8

_DEFAULT_LEARNING_RATE = 2e-4
"""The rate in conf/gan.yaml, which is known to train soundly. The advice never suggests a higher one."""

_FLAWS = {"repeated_bigram": "repeat a pair of words", "dangling_end": "are empty or stop in mid-phrase"}

Means = Mapping[str, float]
"""The values that training steps return, averaged over some batches."""


@dataclass(frozen=True)
class Sign:
    kind: str
    seen: str
    advice: str
    """The likely cause, and the setting to try."""
    spoils_model: bool = True
    """A sign that spoils the model is reported as a collapse, and any other as a warning."""


@dataclass(frozen=True)
class AdversarialSettings:
    """The settings that the advice refers to."""

    learning_rate: float
    critic_learning_rate: float
    reward_weights: Mapping[str, float]


def low_entropy(start: Means, recent: Means, settings: AdversarialSettings) -> Sign | None:
    limit = min(_LOWEST_ENTROPY, _LOWEST_ENTROPY_SHARE * start["entropy"])
    if recent["entropy"] >= limit:
        return None
    seen = (
        f"The entropy fell from {start['entropy']:.2f} to {recent['entropy']:.3f}, "
        "so the generator no longer tries other words."
    )
    return Sign("entropy", seen, _advice_to_slow_down(settings))


def broken_samples(start: Means, recent: Means, settings: AdversarialSettings) -> Sign | None:
    faults = _risen_flaws(start, recent, _FLAWED_WHEN_BROKEN)
    if recent["length"] < _SHORTEST_LENGTH_SHARE * start["length"]:
        faults.append(f"their mean length fell from {start['length']:.1f} words to {recent['length']:.1f}")
    if not faults:
        return None
    seen = f"The sampled captions are broken: {', and '.join(faults)}."
    return Sign("samples", seen, _advice_on_worse_captions(start, recent, settings))


def gamed_reward(start: Means, long_window: Means, settings: AdversarialSettings) -> Sign | None:
    """The early form of broken samples: flaws have spread, and the reward has risen with them."""
    faults = _risen_flaws(start, long_window, _FLAWED_WHEN_GAMED)
    if not faults or _most_risen_reward(start, long_window, settings) is None:
        return None
    seen = f"The sampled captions are getting worse: {', and '.join(faults)}."
    return Sign("gamed", seen, _advice_on_worse_captions(start, long_window, settings), spoils_model=False)


def fallen_validation(
    first_scores: Sequence[float],
    scores: Sequence[float],
    start: Means,
    recent: Means,
    settings: AdversarialSettings,
) -> Sign | None:
    """The scores are each validation clip's mean CIDEr-D, at the first validation and at this one."""
    if len(scores) < _FEWEST_VALIDATION_CLIPS or len(scores) != len(first_scores):
        return None
    before = np.mean(first_scores)
    now = np.mean(scores)
    standard_error = np.subtract(first_scores, scores).std(ddof=1) / math.sqrt(len(scores))
    if now >= _LOWEST_VALIDATION_SHARE * before or before - now <= _STANDARD_ERRORS * standard_error:
        return None
    seen = f"Mean CIDEr-D on the validation clips fell from {before:.3f} to {now:.3f}."
    return Sign("validation", seen, _advice_on_worse_captions(start, recent, settings))


def one_sided_critic(name: str, accuracy: float, settings: AdversarialSettings) -> Sign | None:
    """`accuracy` is the mean over the last `LONG_WINDOW` batches."""
    measured = f"its accuracy was {accuracy:.1%} over the last {LONG_WINDOW} batches"
    if accuracy >= _HIGHEST_ACCURACY:
        seen = f"The {name} critic always wins: {measured}, so it gives every sample the same low reward."
        advice = (
            "It probably learns too fast for the generator: "
            f"try --gan.model.critic_learning_rate={settings.critic_learning_rate / 10:g}, "
            "or fewer epochs of its pretraining."
        )
        return Sign(f"{name} always wins", seen, advice, spoils_model=False)
    if accuracy <= _LOWEST_ACCURACY:
        seen = f"The {name} critic never wins: {measured}, so its reward says nothing of the captions."
        faster = max(10 * settings.critic_learning_rate, settings.learning_rate)
        advice = (
            "It probably learns too slowly for the generator: "
            f"try --gan.model.critic_learning_rate={faster:g}, or more epochs of its pretraining."
        )
        return Sign(f"{name} never wins", seen, advice, spoils_model=False)
    return None


def describe_signs(signs: Sequence[Sign]) -> str:
    """What was seen, and then each different piece of advice."""
    sentences = [sign.seen for sign in signs]
    for sign in signs:
        if sign.advice not in sentences:
            sentences.append(sign.advice)
    return " ".join(sentences)


def _risen_flaws(start: Means, now: Means, least_share: float) -> list[str]:
    """A phrase for each flaw whose rate has gone at least `least_share` of the way from its start to 100%."""
    phrases = []
    for key, flaw in _FLAWS.items():
        if start[key] >= _FLAWED_WHEN_BROKEN:  # Training is not to blame for this flaw.
            continue
        newly_flawed = (now[key] - start[key]) / (1 - start[key])
        if newly_flawed >= least_share:
            phrases.append(f"{now[key]:.0%} {flaw} ({start[key]:.0%} at the start)")
    return phrases


def _most_risen_reward(start: Means, now: Means, settings: AdversarialSettings) -> str | None:
    """The reward that has added most to the total, or None if the total has not risen."""
    gains = {}
    for name, weight in settings.reward_weights.items():
        key = f"reward/{name}/sample"
        if key in start and key in now:
            gains[name] = weight * (now[key] - start[key])
    if sum(gains.values()) <= 0:
        return None
    return max(gains, key=lambda name: gains[name])


def _advice_to_slow_down(settings: AdversarialSettings) -> str:
    slower = min(settings.learning_rate / 10, _DEFAULT_LEARNING_RATE)
    return (
        "The learning rate is probably too high for this many steps: "
        f"try --gan.model.learning_rate={slower:g}, or fewer epochs."
    )


def _advice_on_worse_captions(start: Means, now: Means, settings: AdversarialSettings) -> str:
    """If the reward rose while the captions grew worse, it is being gamed."""
    gamed = _most_risen_reward(start, now, settings)
    if gamed is None:
        return _advice_to_slow_down(settings)
    key = f"reward/{gamed}/sample"
    return (
        f"The {gamed} reward went from {start[key]:.3g} to {now[key]:.3g} meanwhile, so it is probably "
        f"being gamed: move --gan.model.reward_weights.{gamed} towards 0, or add a reward that such captions "
        "lose, as in --gan.model.reward_weights.fluency=1."
    )
