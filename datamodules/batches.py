"""Batches of clips, in an order that depends only on the seed and the batch's number."""

import itertools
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
"""Sorting n batches by length keeps a clip among the nth of the clips that are about as long. It must still
meet many, because they are the semantic evaluator's only negatives."""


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
    """The inputs are already the encoder's frames."""
    filler: bool = False
    """A repeat that keeps this rank in step with the others. It counts for nothing."""
    styles: list[int] | None = None
    """Each clip's place among the model's styles."""

    def to(self, device: torch.device, non_blocking: bool = False) -> "Batch":
        tensors = ("inputs", "lengths", "captions", "clip_ids")
        return replace(
            self, **{key: getattr(self, key).to(device, non_blocking=non_blocking) for key in tensors}
        )


class Request(NamedTuple):
    clips: list[int]
    captions: list[int] | None = None
    """One caption for each clip, by its row in the split's tokens. None asks for all of them."""
    filler: bool = False


def encode_captions(
    clips: Sequence[Clip], vocabulary: Vocabulary, max_tokens: int
) -> tuple[np.ndarray, np.ndarray]:
    """(captions, tokens), and each caption's clip."""
    tokens = vocabulary.encode([caption for clip in clips for caption in clip.captions], max_tokens)
    return tokens, np.repeat(np.arange(len(clips)), [len(clip.captions) for clip in clips])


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
        self.inputs, self.owners, self._styles = inputs, owners, styles
        self.weights = np.ones(len(inputs.lengths)) if weights is None else weights
        self._tokens = torch.from_numpy(tokens)
        self._bounds = np.searchsorted(owners, np.arange(len(inputs.lengths) + 1)).tolist()

    def __getitem__(self, request: Request) -> Batch:
        if request.captions is None:
            captions, _ = pad_clips(
                [self._tokens[self._bounds[i] : self._bounds[i + 1]] for i in request.clips]
            )
        else:
            captions = self._tokens[request.captions][:, None]
        inputs, lengths = pad_clips([self.inputs[clip] for clip in request.clips])
        digests = [self.inputs.digests[clip] for clip in request.clips]
        clip_ids = torch.tensor(request.clips)
        styles = None if self._styles is None else self._styles[request.clips].tolist()
        return Batch(
            inputs, lengths, trim(captions), clip_ids, digests, self.inputs.encoded, request.filler, styles
        )


class TrainingOrder(DistributedSampler):
    """Clips of similar length, shuffled. Each pass starts at `position()`, which is what makes resuming
    exact. As a DistributedSampler, it is left alone by Lightning."""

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
        self._pooled = np.clip(len(dataset.inputs.lengths) // _FEWEST_COMPANIONS, 1, _BATCHES_SORTED_TOGETHER)
        self.rank, self.num_replicas, self.seed = rank, ranks, seed
        self._pairs, self._position, self._joined_size = pairs, position, batch_size * ranks
        self._owners = dataset.owners if pairs else np.arange(len(dataset.inputs.lengths))
        self._weights = dataset.weights[self._owners]
        self._visits = max(1, round(self._weights.sum()))
        self._lengths = dataset.inputs.lengths[self._owners]
        self._passes = itertools.count()
        self._epoch = lru_cache(maxsize=1)(self._plan_epoch)

    def __len__(self) -> int:
        return -(-self._visits // self._joined_size)

    def _plan_epoch(self, epoch: int) -> list[np.ndarray]:
        random = np.random.default_rng(derive_seed(self.seed, "order", epoch))
        order, count = random.permutation(len(self._owners)), self._visits
        if (self._weights != 1).any():
            # Evenly spaced draws visit each as often as its weight, to within one.
            ends = self._weights[order].cumsum()
            order = random.permutation(order[ends.searchsorted((np.arange(count) + 0.5) * ends[-1] / count)])
        order = np.resize(order, count + -count % self.num_replicas)  # Equal shards.
        pools = np.arange(len(order)) // (self._joined_size * self._pooled)
        order = order[np.lexsort((self._lengths[order], pools))]
        batches = np.split(order, range(self._joined_size, len(order), self._joined_size))
        return [batches[index] for index in random.permutation(len(batches))]

    def __iter__(self) -> Iterator[Request]:
        start = self._position() if self._position else next(self._passes) * len(self)
        for number in range(start, start + len(self)):
            epoch, place = divmod(number, len(self))
            ours = self._epoch(epoch)[place][self.rank :: self.num_replicas]
            yield Request(self._owners[ours].tolist(), ours.tolist() if self._pairs else None)


class EvaluationOrder(DistributedSampler):
    """Every clip once, by length. The batches are the same for any number of ranks, and are dealt out."""

    def __init__(self, dataset: BatchDataset, *, batch_size: int, rank: int = 0, ranks: int = 1) -> None:
        order = np.argsort(dataset.inputs.lengths, kind="stable").tolist()
        requests = [Request(order[start : start + batch_size]) for start in range(0, len(order), batch_size)]
        requests += [Request(order[:1], filler=True)] * (-len(requests) % ranks)
        self._requests = requests[rank::ranks]

    def __len__(self) -> int:
        return len(self._requests)

    def __iter__(self) -> Iterator[Request]:
        return iter(self._requests)
