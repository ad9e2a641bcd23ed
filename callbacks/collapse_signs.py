"""The signs that adversarial training has gone wrong. Each is a function of numbers that training logs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

# Entropy is near zero when it is under both limits. The second spares a model that began that sure.
_LOWEST_ENTROPY = 0.1
_LOWEST_ENTROPY_SHARE = 0.1
# Samples are broken when this share of those that were sound at the start have a flaw.
_NEWLY_FLAWED_SHARE = 0.75
_SHORTEST_LENGTH_SHARE = 0.35
# A critic is judged over this many batches, because one batch's accuracy is noisy.
CRITIC_BATCHES = 50
_HIGHEST_ACCURACY = 0.98
_LOWEST_ACCURACY = 0.52
# Validation has fallen when it is under this share of its start, by too much to be the chance of a few clips.
_LOWEST_VALIDATION_SHARE = 0.5
_STANDARD_ERRORS = 3.0
_FEWEST_VALIDATION_CLIPS = 8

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
    """If a reward rose while the samples broke, that reward is being gamed."""
    faults = []
    for key, flaw in _FLAWS.items():
        newly_flawed = recent[key] - start[key]
        # A model that began with most of its samples flawed had little to lose.
        if start[key] < _NEWLY_FLAWED_SHARE and newly_flawed >= _NEWLY_FLAWED_SHARE * (1 - start[key]):
            faults.append(f"{recent[key]:.0%} {flaw} ({start[key]:.0%} at the start)")
    if recent["length"] < _SHORTEST_LENGTH_SHARE * start["length"]:
        faults.append(f"their mean length fell from {start['length']:.1f} words to {recent['length']:.1f}")
    if not faults:
        return None
    seen = f"The sampled captions are broken: {', and '.join(faults)}."
    return Sign("samples", seen, _advice_on_worse_captions(start, recent, settings))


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
    before, now = np.mean(first_scores), np.mean(scores)
    standard_error = np.subtract(first_scores, scores).std(ddof=1) / math.sqrt(len(scores))
    if now >= _LOWEST_VALIDATION_SHARE * before or before - now <= _STANDARD_ERRORS * standard_error:
        return None
    seen = f"Mean CIDEr-D on the validation clips fell from {before:.3f} to {now:.3f}."
    return Sign("validation", seen, _advice_on_worse_captions(start, recent, settings))


def one_sided_critic(name: str, accuracy: float, settings: AdversarialSettings) -> Sign | None:
    """`accuracy` is the mean over the last `CRITIC_BATCHES` batches."""
    measured = f"its accuracy was {accuracy:.1%} over the last {CRITIC_BATCHES} batches"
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
    advice = dict.fromkeys(sign.advice for sign in signs)
    return " ".join([*(sign.seen for sign in signs), *advice])


def _advice_to_slow_down(settings: AdversarialSettings) -> str:
    return (
        "The learning rate is probably too high for this many steps: "
        f"try --gan.model.learning_rate={settings.learning_rate / 10:g}, or fewer epochs."
    )


def _advice_on_worse_captions(start: Means, recent: Means, settings: AdversarialSettings) -> str:
    gains = {}
    for name, weight in settings.reward_weights.items():
        key = f"reward/{name}/sample"
        if key in start and key in recent:
            gains[name] = weight * (recent[key] - start[key])
    if sum(gains.values()) <= 0:
        return _advice_to_slow_down(settings)
    gamed = max(gains, key=gains.__getitem__)
    key = f"reward/{gamed}/sample"
    return (
        f"The {gamed} reward went from {start[key]:.3g} to {recent[key]:.3g} meanwhile, so it is probably "
        f"being gamed: lower --gan.model.reward_weights.{gamed}, or add a reward that such captions lose, "
        "as in --gan.model.reward_weights.fluency=1."
    )
