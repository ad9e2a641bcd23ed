"""Logit filters, which every method applies before it chooses a word.

To add one, give `Decoding` in `divcap/models/decoding_options.py` its option, and `filters_for` a line.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from divcap.decoding.clips import Writer
from divcap.models.decoding_options import Decoding
from divcap.models.interfaces import Cue, Evidence
from divcap.text.vocabulary import EOS, Vocabulary

_MOST_WORDS_FOR_A_CUE = 16


class Prefixes(NamedTuple):
    """The captions so far, one for each row of the logits."""

    words: Tensor
    """(rows, steps so far)"""
    clips: Tensor
    """(rows,): the clip that each row belongs to."""

    @classmethod
    def empty(cls, clips: int, rows: int, device: torch.device) -> "Prefixes":
        owners = torch.arange(rows, device=device) * clips // rows
        return cls(owners.new_empty(rows, 0), owners)

    def extended(self, parents: Tensor, latest: Tensor) -> "Prefixes":
        """The next step's prefixes. Row i is the present row `parents[i]`, followed by `latest[i]`."""
        return Prefixes(torch.cat([self.words[parents], latest[:, None]], dim=1), self.clips[parents])


class LogitFilter:
    bans = False
    """Whether the filter only sets logits to −∞. Beam search applies such a filter after its softmax, so that
    a banned word's probability is not passed on to the other words."""

    def apply(self, logits: Tensor, prefixes: Prefixes) -> None:
        """Change (rows, words) in place. Reading a tensor's value here would stall a GPU."""
        raise NotImplementedError


class NoRepeatedTrigram(LogitFilter):
    """Bans each word that has already followed the last two."""

    bans = True

    def apply(self, logits: Tensor, prefixes: Prefixes) -> None:
        words = prefixes.words
        if words.shape[1] < 3:
            return
        follows_last_two = (words[:, :-2] == words[:, -2:-1]) & (words[:, 1:-1] == words[:, -1:])
        logits.scatter_add_(1, words[:, 2:], torch.where(follows_last_two, -torch.inf, 0.0))


class NoRepeatedStem(LogitFilter):
    """Bans every form of a content word that the caption already has."""

    bans = True

    def __init__(self, vocabulary: Vocabulary, device: torch.device) -> None:
        self.relatives = torch.from_numpy(vocabulary.relatives).to(device)

    def apply(self, logits: Tensor, prefixes: Prefixes) -> None:
        said = self.relatives[prefixes.words].flatten(1)
        logits.scatter_add_(1, said, torch.where(said == EOS, 0.0, -torch.inf))


class NothingUnheard(LogitFilter):
    """Bans the words for sounds that the encoder has ruled out of a clip, as listed in `Evidence.unheard`."""

    bans = True

    def __init__(self, clips: Sequence[frozenset[str]], vocabulary: Vocabulary, device: torch.device) -> None:
        table = np.zeros((len(clips), vocabulary.output_size), np.float32)
        for row, stems in zip(table, clips, strict=True):
            row[vocabulary.ids_of(stems)] = -np.inf
        self.table = torch.from_numpy(table).to(device)

    def apply(self, logits: Tensor, prefixes: Prefixes) -> None:
        logits += self.table[prefixes.clips]


class RarityBoost(LogitFilter):
    """Adds `weight` times its inverse document frequency to each word's logit."""

    def __init__(self, model: Writer, weight: float, device: torch.device) -> None:
        rarity = model.frequencies.rarity(np.arange(model.vocabulary.output_size))
        self.boost = torch.from_numpy(weight * rarity).float().to(device)

    def apply(self, logits: Tensor, prefixes: Prefixes) -> None:
        logits += self.boost


class Steering(LogitFilter):
    """Raises the logits of the words for each cue that a caption has yet to name, and lowers the end token's
    logit while any cue is unnamed. Without this, a language model tends to omit what the encoder heard."""

    def __init__(
        self, clips: Sequence[Sequence[Cue]], vocabulary: Vocabulary, force: float, device: torch.device
    ) -> None:
        most_cues = max(1, max(len(cues) for cues in clips))
        words = np.full((len(clips), most_cues, _MOST_WORDS_FOR_A_CUE), EOS)
        strengths = np.zeros((len(clips), most_cues), np.float32)
        names = np.zeros((len(clips), len(vocabulary), most_cues), bool)
        for clip, cues in enumerate(clips):
            for place, cue in enumerate(cues):
                ids = sorted(vocabulary.ids_of(cue.stems))[:_MOST_WORDS_FOR_A_CUE]
                if ids:
                    words[clip, place, : len(ids)] = ids
                    strengths[clip, place] = cue.strength
                    names[clip, ids, place] = True
        self.force = force
        self.words = torch.from_numpy(words).to(device)  # (clips, cues, words), padded with <eos>.
        self.strengths = torch.from_numpy(strengths).to(device)  # (clips, cues)
        self.names = torch.from_numpy(names).to(
            device
        )  # (clips, vocabulary, cues): does the word name the cue?

    def apply(self, logits: Tensor, prefixes: Prefixes) -> None:
        is_named = self.names[prefixes.clips[:, None], prefixes.words].any(dim=1)
        forces = torch.where(is_named, 0.0, self.force * self.strengths[prefixes.clips])
        words = self.words[prefixes.clips]
        boosts = torch.where(words == EOS, 0.0, forces[..., None])
        logits.scatter_add_(1, words.flatten(1), boosts.flatten(1))
        logits[:, EOS] -= forces.amax(dim=1)


def filters_for(
    model: Writer, options: Decoding, evidence: Sequence[Evidence], device: torch.device
) -> list[LogitFilter]:
    """The filters of words that the options and the clips' evidence ask for."""
    filters: list[LogitFilter] = []
    if options.block_repeats:
        filters.append(NoRepeatedTrigram())
    if options.distinct:
        filters.append(NoRepeatedStem(model.vocabulary, device))
    if options.rarity_boost:
        filters.append(RarityBoost(model, options.rarity_boost, device))
    if evidence and options.steering:
        filters.append(Steering([each.cues for each in evidence], model.vocabulary, options.steering, device))
    if any(each.unheard for each in evidence):
        filters.append(NothingUnheard([each.unheard for each in evidence], model.vocabulary, device))
    return filters
