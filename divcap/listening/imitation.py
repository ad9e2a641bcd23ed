"""Makes labels look like a tagger's scores, which are all that a generator learns to read."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.listening.hearing import EARLY, LATE, SILENCE, THROUGHOUT, Hearing, Origin

_CONFUSIONS, _DEPTH = 20, 4
_STRAYS, _EXACT_SHARE = 2, 0.8
_LOUD = {"Speech": 1.6, "Music": 1.3}
"""A tagger is surest of these."""
_MURMURS = (
    *("Speech", "Music", "Animal", "Vehicle", "Inside, small room", "Inside, large room or hall"),
    *("Outside, rural or natural", "Outside, urban or manmade", "Wild animals"),
)
"""And it hears a little of these in anything."""


def _spread(like: Tensor, sigma: float) -> Tensor:
    return (sigma * torch.randn_like(like)).exp()


class Imitation(nn.Module):
    """Its tables are buffers, so that the later stages get them with the model."""

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        count = len(classes)
        self.ancestors = nn.Buffer(torch.arange(count)[:, None].repeat(1, _DEPTH))
        self.confusions = nn.Buffer(torch.zeros(count, _CONFUSIONS, dtype=torch.long))
        self.likeness = nn.Buffer(torch.zeros(count, _CONFUSIONS))
        self.commonness = nn.Buffer(torch.ones(count))
        self.loudness = nn.Buffer(torch.tensor([_LOUD.get(name, 1.0) for name in classes]), persistent=False)
        self._murmurs = [place for place, name in enumerate(classes) if name in _MURMURS]
        self._silence = [place for place, name in enumerate(classes) if name == SILENCE]

    def fit(
        self, ids: Mapping[str, int], parents: Mapping[str, str], counts: Tensor, vectors: Tensor | None
    ) -> None:
        """`counts` says in how many training clips each class is, and `vectors` which ones sound alike."""
        for name, place in ids.items():
            for depth in range(_DEPTH):
                if (name := parents.get(name, "")) in ids:
                    self.ancestors[place, depth] = ids[name]
        self.commonness.copy_((counts + 1) ** 0.35)
        self.commonness[self._silence] = 0
        if vectors is not None:
            unit = F.normalize(vectors, dim=1)
            cosines, nearest = (unit @ unit.T).fill_diagonal_(0).topk(min(_CONFUSIONS, len(unit)))
            # A tagger knows which classes are rare, and is slow to hear them in a common one.
            rarity = self.commonness[nearest] / self.commonness[: len(unit), None].clamp(min=1)
            self.confusions[: len(unit), : nearest.shape[1]] = nearest
            self.likeness[: len(unit), : nearest.shape[1]] = cosines.clamp(min=0) * rarity.clamp(max=1) ** 0.2

    def forward(self, labels: Hearing, slots: int, *, noisy: bool) -> Hearing:
        """The best `slots` classes that a tagger might give for each clip of a batch.

        A clip's clarity is drawn first. In a clear one the true classes score high and little else does. In a
        faint one they sink among those that sound like them and among strays, as on a field recording.
        Most clips with clear labels are exact: they have those classes and their ancestors, and no other.
        """
        ids, strengths, phases, origin = labels
        is_clear = origin != Origin.LABELS
        clarity = torch.rand_like(strengths[:, :1]) ** 0.8 if noisy else torch.ones_like(strengths[:, :1])
        exact = is_clear & (torch.rand_like(clarity) < _EXACT_SHARE) if noisy else is_clear
        clarity = torch.where(is_clear & ~exact, 0.55 + 0.45 * clarity, clarity)
        levels = strengths**0.8 * torch.where(exact, 1, self.loudness[ids]) * (0.12 + 1.3 * clarity**1.5)
        faintness = (1.2 - clarity) * ~exact
        if noisy:
            levels = levels * _spread(levels, 0.5).clamp(0.35, 2.5) ** torch.where(exact, 0.3, 1)
            levels = levels * torch.where(
                torch.rand_like(levels) > 0.6 + 0.3 * strengths + is_clear, 0.25, 1.0
            )
            strays = torch.multinomial(self.commonness.expand(len(ids), -1), _STRAYS, replacement=True)
            wrong = 0.05 * faintness * _spread(strays.float(), 0.7)
            ids, levels = torch.cat([ids, strays], dim=1), torch.cat([levels, wrong], dim=1)
            phases = F.pad(phases, (0, _STRAYS), value=THROUGHOUT)
        near = self.likeness[ids] ** (1.4 + 2.4 * clarity[..., None]) * ~exact[..., None]
        table = self._with_relatives(ids, levels, phases, near, noisy=noisy)
        scores = table.amax(dim=1)
        if noisy:
            murmurs = 0.05 * faintness * _spread(scores[:, self._murmurs], 1.0)
            scores[:, self._murmurs] = torch.maximum(scores[:, self._murmurs], murmurs)
        early, late = (table[:, phase] > 0.3 * scores for phase in (EARLY, LATE))
        silent = scores[:, self._silence].sum(dim=1, keepdim=True) > 0
        scores = torch.where(silent, (self.commonness == 0).float(), 1 - (-1.4 * scores).exp())
        phases = torch.where(early == late, THROUGHOUT, torch.where(early, EARLY, LATE))
        best, tagged = scores.topk(slots), torch.full_like(origin, Origin.TAGGER)
        return Hearing(best.indices, best.values, phases.gather(1, best.indices), tagged)

    def _with_relatives(
        self, ids: Tensor, levels: Tensor, phases: Tensor, near: Tensor, *, noisy: bool
    ) -> Tensor:
        """(clips, phases, classes). A class brings those that are `near` it, and each its ancestors."""
        heard = torch.cat([ids[..., None], self.confusions[ids]], dim=-1)
        if noisy:
            near = near * _spread(near, 0.85) * (torch.rand_like(near) < 0.5)
        levels = torch.cat([levels[..., None], levels[..., None].clamp(max=1) * near.clamp(max=2)], dim=-1)
        above = self.ancestors[heard]
        inherited = levels[..., None] * (above != heard[..., None])
        if noisy:
            inherited = inherited * _spread(inherited, 0.3) * (torch.rand_like(inherited) < 0.85)
        count = len(self.ancestors)
        places = torch.cat([heard, above.flatten(2)], dim=-1) + count * phases[..., None]
        values = torch.cat([levels, inherited.flatten(2)], dim=-1)
        table = values.new_zeros(len(ids), 3 * count)
        return table.scatter_reduce_(1, places.flatten(1), values.flatten(1), "amax").view(-1, 3, count)
