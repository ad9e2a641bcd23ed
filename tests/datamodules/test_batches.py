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


def one_caption_each(clips):
    lengths = np.random.default_rng(0).integers(10, 100, clips)
    return BatchDataset(SimpleNamespace(lengths=lengths), np.ones((clips, 3), int), np.arange(clips))


def test_in_a_large_data_set_a_batch_holds_clips_of_similar_length():
    large = one_caption_each(10_000)
    assert np.median([np.ptp(large.inputs.lengths[batch.clips]) for batch in epoch(large)]) < 10


def test_in_a_small_data_set_a_clip_meets_nearly_all_others():
    small, met = one_caption_each(300), np.zeros((300, 300), bool)
    for number in range(25):
        for batch in epoch(small, 10 * number, batch_size=32):
            met[np.ix_(batch.clips, batch.clips)] = True
    assert 265 < met.sum(axis=1).mean() - 1 < 299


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
