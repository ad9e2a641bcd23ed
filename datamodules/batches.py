"""Batches of clips, in an order that depends only on the seed and the batch's number."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, DistributedSampler

from datamodules.clips import Clip
from datamodules.inputs import CachedInputs, PreparedInputs
from divcap.models.generator import trim
from divcap.models.interfaces import pad_clips
from divcap.seeding import derive_seed
from divcap.text.vocabulary import Vocabulary

_BATCHES_SORTED_TOGETHER = 16
_FEWEST_COMPANIONS = 512
"""Sorting several batches together by length saves padding, but a clip then shares batches only with clips of
about its own length. Those are the semantic evaluator's only negatives, so at least this many must remain."""


@dataclass
class Batch:
    inputs: Tensor
    """(clips, time, ...), zero-padded."""
    lengths: Tensor
    captions: Tensor
    """(clips, captions per clip, tokens). An all-zero row fills a clip that has fewer."""
    clip_ids: Tensor
    digests: list[str]
    encoded: bool
    """Whether the inputs are already the encoder's frames."""
    filler: bool = False
    """Whether this is a repeated batch that only keeps the rank in step with the others. It is not scored."""
    styles: list[int] | None = None
    """Each clip's place among the model's styles."""

    def to(self, device: torch.device, non_blocking: bool = False) -> "Batch":
        names = ("inputs", "lengths", "captions", "clip_ids")
        moved = {name: getattr(self, name).to(device, non_blocking=non_blocking) for name in names}
        return replace(self, **moved)


class Request(NamedTuple):
    """What a sampler asks the data set for: one whole batch."""

    clips: list[int]
    captions: list[int] | None = None
    """One caption for each clip, by its row in the split's tokens. None asks for all of them."""
    filler: bool = False


def encode_captions(
    clips: Sequence[Clip], vocabulary: Vocabulary, max_tokens: int
) -> tuple[np.ndarray, np.ndarray]:
    """Every caption's tokens, shaped (captions, tokens), and its owner: the position of its clip."""
    tokens = vocabulary.encode([caption for clip in clips for caption in clip.captions], max_tokens)
    owners = np.repeat(np.arange(len(clips)), [len(clip.captions) for clip in clips])
    return tokens, owners


class BatchDataset(Dataset[Batch]):
    def __init__(
        self,
        inputs: PreparedInputs | CachedInputs,
        tokens: np.ndarray,
        owners: np.ndarray,
        *,
        styles: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        clips = len(inputs.lengths)
        self.inputs = inputs
        self.owners = owners
        self.weights = np.ones(clips) if weights is None else weights
        self._styles = styles
        self._tokens = torch.from_numpy(tokens)
        self._first_rows = np.searchsorted(owners, np.arange(clips + 1)).tolist()

    def _all_captions(self, clip: int) -> Tensor:
        return self._tokens[self._first_rows[clip] : self._first_rows[clip + 1]]

    def __getitem__(self, request: Request) -> Batch:
        if request.captions is None:
            captions, _ = pad_clips([self._all_captions(clip) for clip in request.clips])
        else:
            captions = self._tokens[request.captions][:, None]
        inputs, lengths = pad_clips([self.inputs[clip] for clip in request.clips])
        return Batch(
            inputs=inputs,
            lengths=lengths,
            captions=trim(captions),
            clip_ids=torch.tensor(request.clips),
            digests=[self.inputs.digests[clip] for clip in request.clips],
            encoded=self.inputs.encoded,
            filler=request.filler,
            styles=None if self._styles is None else self._styles[request.clips].tolist(),
        )


class TrainingOrder(DistributedSampler):
    """Shuffled batches, each of clips of similar length.

    An item is a (clip, caption) pair if `pairs` is set, and otherwise a clip. Each pass starts at the batch
    that `position()` gives, which is what makes resuming exact. It is a DistributedSampler only so that
    Lightning does not replace it.
    """

    def __init__(
        self,
        dataset: BatchDataset,
        *,
        pairs: bool,
        batch_size: int,
        seed: int,
        position: Callable[[], int] | None,
        rank: int = 0,
        ranks: int = 1,
    ) -> None:
        clips = len(dataset.inputs.lengths)
        self.rank = rank
        self.num_replicas = ranks
        self.seed = seed
        self._pairs = pairs
        self._position = position
        self._items_a_step = batch_size * ranks
        self._batches_sorted_together = np.clip(clips // _FEWEST_COMPANIONS, 1, _BATCHES_SORTED_TOGETHER)
        self._clip_of_item = dataset.owners if pairs else np.arange(clips)
        self._weights = dataset.weights[self._clip_of_item]
        self._lengths = dataset.inputs.lengths[self._clip_of_item]
        self._visits = max(1, round(self._weights.sum()))
        self._passes = itertools.count()
        self._epoch = lru_cache(maxsize=1)(self._plan_epoch)

    def __len__(self) -> int:
        return math.ceil(self._visits / self._items_a_step)

    def _plan_epoch(self, epoch: int) -> list[np.ndarray]:
        """The items of each step, for all ranks together."""
        random = np.random.default_rng(derive_seed(self.seed, "order", epoch))
        order = random.permutation(len(self._clip_of_item))
        if (self._weights != 1).any():
            # Evenly spaced draws visit each item as often as its weight says, to within one.
            ends = self._weights[order].cumsum()
            draws = (np.arange(self._visits) + 0.5) * ends[-1] / self._visits
            order = random.permutation(order[ends.searchsorted(draws)])

        # Repeat the first few items, so that every rank gets as many.
        order = np.resize(order, math.ceil(self._visits / self.num_replicas) * self.num_replicas)

        # Sort by length within each pool of batches, and then shuffle the batches.
        pools = np.arange(len(order)) // (self._items_a_step * self._batches_sorted_together)
        order = order[np.lexsort((self._lengths[order], pools))]
        batches = np.split(order, range(self._items_a_step, len(order), self._items_a_step))
        return [batches[index] for index in random.permutation(len(batches))]

    def __iter__(self) -> Iterator[Request]:
        start = self._position() if self._position else next(self._passes) * len(self)
        for number in range(start, start + len(self)):
            epoch, step = divmod(number, len(self))
            items = self._epoch(epoch)[step][self.rank :: self.num_replicas]
            yield Request(self._clip_of_item[items].tolist(), items.tolist() if self._pairs else None)


class EvaluationOrder(DistributedSampler):
    """Every clip once, in order of length. The batches are the same for any number of ranks, and are dealt
    out to the ranks in turn."""

    def __init__(self, dataset: BatchDataset, *, batch_size: int, rank: int = 0, ranks: int = 1) -> None:
        order = np.argsort(dataset.inputs.lengths, kind="stable").tolist()
        requests = [Request(order[start : start + batch_size]) for start in range(0, len(order), batch_size)]
        while len(requests) % ranks:
            requests.append(Request(order[:1], filler=True))
        self._requests = requests[rank::ranks]

    def __len__(self) -> int:
        return len(self._requests)

    def __iter__(self) -> Iterator[Request]:
        return iter(self._requests)
