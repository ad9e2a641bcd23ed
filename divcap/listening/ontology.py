"""How a model's classes are related, and from that, which sounds a hearing holds."""

from collections.abc import Collection, Sequence
from functools import cached_property

import torch
from torch import Tensor

from divcap.listening.hearing import Hearing
from divcap.listening.sounds import ScoredClass, Sounds


class Ontology:
    """A model's classes. Each argument has an entry for each class.

    Args:
        stems: The stems that name it.
        ancestors: (classes, depth): the places of its parent, its grandparent and so on. It is padded with
            the class's own place.
        frequencies: How often it is in the training clips, on any scale where the rarest have 1.
    """

    def __init__(
        self, names: Sequence[str], stems: Sequence[frozenset[str]], ancestors: Tensor, frequencies: Tensor
    ) -> None:
        self.names = list(names)
        self._stems = stems
        self._ancestors = ancestors.cpu()
        frequencies = frequencies.cpu()
        self._commonness = (frequencies / frequencies.median().clamp(min=1)).clamp(min=1).log()

    @cached_property
    def nameable(self) -> Tensor:
        """For each class, whether any word names it."""
        return torch.tensor([bool(stems) for stems in self._stems])

    def among(self, names: Collection[str]) -> Tensor:
        """For each class, whether it is one of these."""
        return torch.tensor([name in names for name in self.names])

    def below(self, names: Collection[str]) -> Tensor:
        """For each class, whether it or one of its ancestors is one of these."""
        marked = self.among(names)
        for _ in range(2):  # The deepest classes have more ancestors than the table has columns.
            marked = marked | marked[self._ancestors].any(dim=1)
        return marked

    def top_of(self, place: int) -> int:
        """The class at the top of its branch, which may be the class itself."""
        ancestors = [each for each in self._ancestors[place].tolist() if each != place]
        return self.top_of(ancestors[-1]) if ancestors else place

    def has_descendants(self, place: int) -> bool:
        return int((self._ancestors == place).any(dim=1).sum()) > 1  # Its own row is padded with it.

    def sounds(self, hearing: Hearing) -> Sounds:
        """Of one clip that a tagger heard."""
        places = hearing.classes.cpu()
        scores = hearing.scores.tolist()
        phases = hearing.phases.tolist()
        ancestors = self._ancestors[places].tolist()
        commonness = self._commonness[places].tolist()
        classes = []
        for rank, place in enumerate(places.tolist()):
            if rank == 0 or scores[rank] > 0:
                above = frozenset(ancestors[rank]) - {place}
                classes.append(ScoredClass(place, scores[rank], phases[rank], above, commonness[rank]))
        return Sounds(classes, self._stems)
