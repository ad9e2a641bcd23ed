"""Makes up what a tagger might hear in a random sound, so that a model can be exercised without audio."""

from collections.abc import Mapping

import torch
from torch import Tensor

from divcap.listening.hearing import CLICK, EARLY, LATE, SILENCE, THROUGHOUT, Hearing, Origin
from divcap.listening.imitation import Imitation

_MOST_SOUNDS = 3
_ANOTHER_SOUND_CHANCE = 0.35
_ORDER_CHANCE = 0.3
"""Of the clips with several sounds, this share has the first before the second."""
_CLEAR_CHANCE = 0.5
_MEASURED_CHANCE = 0.04
"""This share of clips is silence or a lone click, which the listener measures without the tagger."""


def simulate_hearings(imitation: Imitation, ids: Mapping[str, int], slots: int, count: int) -> list[Tensor]:
    """The rows of `count` hearings. `ids` gives each class's place. Like dropout, it draws from torch's
    default generator, which the caller seeds."""
    device = imitation.commonness.device
    tagged = imitation(_random_labels(imitation.commonness, count), slots, noisy=True)
    hearings = list(tagged.rows())
    measurable = [ids[name] for name in (SILENCE, CLICK) if name in ids]
    for clip, draw in enumerate(torch.rand(count).tolist()):
        if draw < _MEASURED_CHANCE:
            place = measurable[int(torch.randint(len(measurable), ()))]
            hearings[clip] = Hearing.of([(place, 1.0, THROUGHOUT)], Origin.LEVELS).rows().to(device)
    return hearings


def _random_labels(commonness: Tensor, count: int) -> Hearing:
    """One to three classes for each clip. Common classes are likelier, and every class gets its turn."""
    device = commonness.device
    classes = torch.multinomial(commonness.expand(count, -1), _MOST_SOUNDS, replacement=True)

    is_present = torch.rand(count, _MOST_SOUNDS, device=device) < _ANOTHER_SOUND_CHANCE
    is_present[:, 0] = True
    prominence = 0.5 + 0.5 * torch.rand(count, _MOST_SOUNDS, device=device)
    prominence[:, 0] = 1.0
    scores = torch.where(is_present, prominence, 0.0)

    has_order = is_present[:, 1] & (torch.rand(count, device=device) < _ORDER_CHANCE)
    phases = torch.full_like(classes, THROUGHOUT)
    phases[has_order, 0] = EARLY
    phases[has_order, 1] = LATE

    is_clear = torch.rand(count, 1, device=device) < _CLEAR_CHANCE
    origin = torch.where(is_clear, Origin.CLEAR_LABELS, Origin.LABELS)
    return Hearing(classes, scores, phases, origin)
