import tracemalloc

import numpy as np
import pytest

from divcap.decoding.selection import consensus, select_set, wording_bonus
from divcap.text.cider import DocumentFrequencies, totals_against_others
from divcap.text.ngrams import pack_ngrams
from tests.support.tiny_models import tiny_model

POOL = [
    "heavy rain falls on a metal roof",
    "heavy rain falls on a metal roof",
    "heavy rain falls on a metal engine",
    "birds sing while an engine idles",
    "heavy rain falls on a",
]
MODEL = tiny_model()
CANDIDATES = MODEL.vocabulary.encode(POOL, 10)
QUALITY = np.array([1.0, 1.0, 0.95, 0.9, 1.1])
SOUND = np.array([True, True, True, True, False])


def test_the_odd_one_out_has_the_least_consensus():
    quality = consensus(CANDIDATES, MODEL.frequencies)
    assert (quality.argmax(), quality.argmin()) == (0, 3)


def test_without_diversity_quality_decides_and_copies_and_broken_captions_wait():
    assert select_set(CANDIDATES, QUALITY, SOUND, 3, 0.0) == [0, 2, 3]


def test_diversity_prefers_other_words_but_keeps_the_best_first():
    assert select_set(CANDIDATES, QUALITY, SOUND, 2, 1.0) == [0, 3]


def test_a_pool_of_copies_still_fills_the_set():
    assert len(select_set(CANDIDATES[:2], QUALITY[:2], SOUND[:2], 2, 0.5)) == 2


def test_rare_words_earn_more_only_when_diversity_is_asked_for():
    captions = MODEL.vocabulary.encode(["a", "a roof"], 10)
    frequencies = DocumentFrequencies.of(captions, np.arange(2))
    common, rare = wording_bonus(captions, frequencies, 0.5)
    assert rare > common == 0
    assert not wording_bonus(captions, frequencies, 0.0).any()


def test_saying_a_content_word_again_costs_and_a_common_one_does_not():
    training = MODEL.vocabulary.encode(["a roof", "a rain", "a birds"], 10)
    frequencies = DocumentFrequencies.of(training, np.arange(3))
    captions = MODEL.vocabulary.encode(["a roof", "a roof a", "roof a roof"], 10)
    once, common_twice, content_twice = wording_bonus(captions, frequencies, 0.5)
    assert once == common_twice > content_twice


def random_pool(size, seed):
    """Few words, so that there are copies, repeats and empty captions."""
    rng = np.random.default_rng(seed)
    return rng.integers(1, 5, (size, 9)) * (np.arange(9) < rng.integers(0, 9, (size, 1))), rng


def select_plainly(candidates, quality, sound, count, diversity):
    ngrams, picked = pack_ngrams(candidates)[:, 2:], []
    merit, penalty = quality - 1e4 * ~sound, 0.65 * 1.2 * diversity / (1.1 - diversity)
    for _ in range(count):
        repeated = (np.isin(ngrams, ngrams[picked]) & (ngrams != 0)).sum(axis=-1)
        shares = repeated / np.maximum((ngrams != 0).sum(axis=-1), 1)
        picked.append(int(np.argmax(merit - penalty * shares.mean(axis=-1))))
        merit = merit - 1e5 * (candidates == candidates[picked[-1]]).all(axis=1)
    return picked


@pytest.mark.parametrize("seed", range(5))
def test_selection_and_consensus_equal_their_plain_forms(seed):
    pool, rng = random_pool(60, seed)
    arguments = pool, rng.integers(0, 4, 60) / 4, rng.random(60) < 0.8, 70, seed / 4
    assert select_set(*arguments) == select_plainly(*arguments)
    frequencies = DocumentFrequencies.of(random_pool(50, seed + 1)[0], np.arange(50))
    np.testing.assert_allclose(
        totals_against_others(pool, frequencies) / 59, consensus(pool, frequencies), atol=1e-12
    )


def test_the_memory_of_consensus_grows_no_faster_than_the_pool():
    def peak(size):
        pool = random_pool(size, 0)[0]
        tracemalloc.start()
        try:
            consensus(pool, MODEL.frequencies)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) < 5 * peak(500)
