"""Turns a clip's labels into simulated tagger scores, which are all that the generator learns to read.

It adds the labels' ancestors, the classes that sound like them, and noise. A class's *level* is its strength
before it is squashed into a score, and can be above 1.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.listening.hearing import EARLY, LATE, MUSIC, SILENCE, SPEECH, THROUGHOUT, Hearing, Origin

_CONFUSIONS_OF_A_CLASS = 20
_ANCESTORS_OF_A_CLASS = 4
_PHASES = 3
_STRAY_CLASSES = 2
_EXACT_SHARE = 0.8
_LOUDNESS = {SPEECH: 1.6, MUSIC: 1.3}
"""A tagger is surest of these."""
_HEARD_IN_ANYTHING = (
    SPEECH,
    MUSIC,
    "Animal",
    "Vehicle",
    "Inside, small room",
    "Inside, large room or hall",
    "Outside, rural or natural",
    "Outside, urban or manmade",
    "Wild animals",
)
"""A tagger gives these a small score in any clip."""


class _Quality(NamedTuple):
    """How well a tagger hears each clip. Each tensor is (clips, 1)."""

    has_clear_labels: Tensor
    is_exact: Tensor
    """The clip has its labels and their ancestors, and no other class."""
    clarity: Tensor
    """From 0 to 1. In a faint clip, the true classes score no better than wrong ones."""

    @property
    def wrong_level(self) -> Tensor:
        """The usual level of a class that is not there."""
        return 0.05 * torch.where(self.is_exact, 0, 1.2 - self.clarity)


def _random_factors(like: Tensor, sigma: float) -> Tensor:
    """Log-normal, with a median of 1."""
    return (sigma * torch.randn_like(like)).exp()


def _sometimes(values: Tensor, chance: float) -> Tensor:
    """Each value with that chance, and otherwise 0."""
    return torch.where(torch.rand_like(values) < chance, values, 0)


def _quality(labels: Hearing, *, noisy: bool) -> _Quality:
    has_clear_labels = labels.origin != Origin.LABELS
    clarity = torch.ones_like(labels.scores[:, :1])
    is_exact = has_clear_labels
    if noisy:
        clarity = torch.rand_like(clarity) ** 0.8
        is_exact = has_clear_labels & (torch.rand_like(clarity) < _EXACT_SHARE)
    clarity = torch.where(has_clear_labels & ~is_exact, 0.55 + 0.45 * clarity, clarity)
    return _Quality(has_clear_labels, is_exact, clarity)


class Imitation(nn.Module):
    """Its tables are buffers, so that the later stages get them with the model.

    Attributes:
        ancestors: For each class, its parent, its grandparent and so on, padded with the class itself.
        confusions: For each class, those that sound most like it.
        likeness: How readily a tagger hears each of those in it.
        commonness: How readily a tagger hears each class where it is not. It is 0 for silence.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        count = len(classes)
        self.ancestors = nn.Buffer(torch.arange(count)[:, None].repeat(1, _ANCESTORS_OF_A_CLASS))
        self.confusions = nn.Buffer(torch.zeros(count, _CONFUSIONS_OF_A_CLASS, dtype=torch.long))
        self.likeness = nn.Buffer(torch.zeros(count, _CONFUSIONS_OF_A_CLASS))
        self.commonness = nn.Buffer(torch.ones(count))
        loudness = torch.tensor([_LOUDNESS.get(name, 1.0) for name in classes])
        self.loudness = nn.Buffer(loudness, persistent=False)
        self._heard_in_anything = [place for place, name in enumerate(classes) if name in _HEARD_IN_ANYTHING]
        self._silence = [place for place, name in enumerate(classes) if name == SILENCE]

    def fit(
        self, ids: Mapping[str, int], parents: Mapping[str, str], counts: Tensor, vectors: Tensor | None
    ) -> None:
        """`counts` says in how many training clips each class is, and `vectors` which ones sound alike."""
        for name, place in ids.items():
            ancestor = name
            for depth in range(_ANCESTORS_OF_A_CLASS):
                ancestor = parents.get(ancestor, "")
                if ancestor in ids:
                    self.ancestors[place, depth] = ids[ancestor]
        self.commonness.copy_((counts + 1) ** 0.35)
        self.commonness[self._silence] = 0
        if vectors is None:
            return
        unit = F.normalize(vectors, dim=1)
        known = len(unit)
        kept = min(_CONFUSIONS_OF_A_CLASS, known)
        cosines, nearest = (unit @ unit.T).fill_diagonal_(0).topk(kept)
        # A tagger knows which classes are rare, and is slow to hear them in a common one.
        how_common = self.commonness[nearest] / self.commonness[:known, None].clamp(min=1)
        self.confusions[:known, :kept] = nearest
        self.likeness[:known, :kept] = cosines.clamp(min=0) * how_common.clamp(max=1) ** 0.2

    def forward(self, labels: Hearing, slots: int, *, noisy: bool) -> Hearing:
        """The best `slots` classes that a tagger might give for each clip of a batch. Unless it is `noisy`,
        every clip is perfectly clear and nothing is drawn at random."""
        quality = _quality(labels, noisy=noisy)
        ids = labels.classes
        levels = self._label_levels(labels, quality, noisy=noisy)
        phases = labels.phases
        if noisy:  # Add some classes that have nothing to do with the clip.
            strays = torch.multinomial(self.commonness.expand(len(ids), -1), _STRAY_CLASSES, replacement=True)
            ids = torch.cat([ids, strays], dim=1)
            levels = torch.cat([levels, quality.wrong_level * _random_factors(strays.float(), 0.7)], dim=1)
            phases = F.pad(phases, (0, _STRAY_CLASSES), value=THROUGHOUT)

        by_phase = self._with_relatives(ids, levels, phases, quality, noisy=noisy)
        levels = by_phase.amax(dim=1)
        if noisy:
            common = levels[:, self._heard_in_anything]
            levels[:, self._heard_in_anything] = common.maximum(
                quality.wrong_level * _random_factors(common, 1.0)
            )

        # A class is early or late if it has a good part of its level in that phase, and not in both.
        is_early = by_phase[:, EARLY] > 0.3 * levels
        is_late = by_phase[:, LATE] > 0.3 * levels
        phases = torch.where(is_early == is_late, THROUGHOUT, torch.where(is_early, EARLY, LATE))

        is_silent = levels[:, self._silence].sum(dim=1, keepdim=True) > 0
        only_silence = (self.commonness == 0).float()
        scores = torch.where(is_silent, only_silence, 1 - (-1.4 * levels).exp())
        best = scores.topk(slots)
        origin = torch.full_like(labels.origin, Origin.TAGGER)
        return Hearing(best.indices, best.values, phases.gather(1, best.indices), origin)

    def _label_levels(self, labels: Hearing, quality: _Quality, *, noisy: bool) -> Tensor:
        loudness = torch.where(quality.is_exact, 1, self.loudness[labels.classes])
        levels = labels.scores**0.8 * loudness * (0.12 + 1.3 * quality.clarity**1.5)
        if not noisy:
            return levels
        factors = _random_factors(levels, 0.5).clamp(0.35, 2.5)
        levels = levels * factors ** torch.where(quality.is_exact, 0.3, 1)
        # A tagger nearly misses some labels, above all the weak ones, but never those of a clear clip.
        is_nearly_missed = (torch.rand_like(levels) > 0.6 + 0.3 * labels.scores) & ~quality.has_clear_labels
        return torch.where(is_nearly_missed, 0.25 * levels, levels)

    def _with_relatives(
        self, ids: Tensor, levels: Tensor, phases: Tensor, quality: _Quality, *, noisy: bool
    ) -> Tensor:
        """Every class's level in each phase: (clips, phases, classes)."""
        # Each class brings those that sound like it, and brings more of them in a faint clip.
        shares = self.likeness[ids] ** (1.4 + 2.4 * quality.clarity[..., None])
        shares = torch.where(quality.is_exact[..., None], 0, shares)
        if noisy:
            shares = _sometimes(shares * _random_factors(shares, 0.85), 0.5)
        confused_levels = levels[..., None].clamp(max=1) * shares.clamp(max=2)
        heard = torch.cat([ids[..., None], self.confusions[ids]], dim=-1)
        heard_levels = torch.cat([levels[..., None], confused_levels], dim=-1)

        # Each of those brings its ancestors.
        ancestors = self.ancestors[heard]
        ancestor_levels = torch.where(ancestors == heard[..., None], 0, heard_levels[..., None])
        if noisy:
            ancestor_levels = _sometimes(ancestor_levels * _random_factors(ancestor_levels, 0.3), 0.85)

        # A class that was brought several times keeps its highest level.
        count = len(self.ancestors)
        places = torch.cat([heard, ancestors.flatten(2)], dim=-1) + count * phases[..., None]
        values = torch.cat([heard_levels, ancestor_levels.flatten(2)], dim=-1)
        table = values.new_zeros(len(ids), _PHASES * count)
        return table.scatter_reduce_(1, places.flatten(1), values.flatten(1), "amax").view(-1, _PHASES, count)
