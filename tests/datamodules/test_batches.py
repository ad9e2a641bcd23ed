from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from datamodules.batches import BatchDataset, EvaluationOrder, TrainingOrder

CLIPS = 101


@pytest.fixture
def dataset():
    random = np.random.default_rng(0)
    owners = np.repeat(np.arange(CLIPS), random.integers(1, 6, CLIPS))
    return BatchDataset(
        SimpleNamespace(lengths=random.integers(10, 100, CLIPS)), np.ones((len(owners), 3), int), owners
    )


def epoch(dataset, position=0, *, pairs=True, batch_size=8, **ranks):
    return list(
        TrainingOrder(dataset, pairs=pairs, batch_size=batch_size, seed=1, position=lambda: position, **ranks)
    )


def test_an_epoch_visits_every_pair_or_every_clip_once(dataset):
    assert sorted(caption for batch in epoch(dataset) for caption in batch.captions) == list(
        range(len(dataset.owners))
    )
    assert all(dataset.owners[batch.captions].tolist() == batch.clips for batch in epoch(dataset))
    assert sorted(clip for batch in epoch(dataset, pairs=False) for clip in batch.clips) == list(range(CLIPS))


def test_a_batch_holds_clips_of_similar_length(dataset):
    assert np.median([np.ptp(dataset.inputs.lengths[batch.clips]) for batch in epoch(dataset)]) < 10


def test_the_order_depends_only_on_the_position(dataset):
    first = epoch(dataset)
    second = epoch(dataset, len(first))
    assert first != second
    assert epoch(dataset, 5) == first[5:] + second[:5]


def test_ranks_get_equal_shards_of_the_joined_batch(dataset):
    shards = [epoch(dataset, pairs=False, batch_size=4, rank=rank, ranks=2) for rank in (0, 1)]
    assert [len(batch.clips) for batch in shards[0]] == [len(batch.clips) for batch in shards[1]]
    counts = Counter(clip for shard in shards for batch in shard for clip in batch.clips)
    assert len(counts) == CLIPS and counts.total() == CLIPS + 1


@pytest.mark.parametrize("ranks", [1, 2, 7])
def test_evaluation_counts_every_clip_once(dataset, ranks):
    shards = [list(EvaluationOrder(dataset, batch_size=40, rank=rank, ranks=ranks)) for rank in range(ranks)]
    assert len({len(shard) for shard in shards}) == 1
    assert sorted(
        clip for shard in shards for batch in shard if not batch.filler for clip in batch.clips
    ) == list(range(CLIPS))
