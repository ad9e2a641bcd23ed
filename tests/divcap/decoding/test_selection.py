import numpy as np

from divcap.decoding.selection import consensus, select_set, wording_bonus
from divcap.text.cider import DocumentFrequencies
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


def test_saying_a_telling_word_again_costs_and_a_common_one_does_not():
    training = MODEL.vocabulary.encode(["a roof", "a rain", "a birds"], 10)
    frequencies = DocumentFrequencies.of(training, np.arange(3))
    captions = MODEL.vocabulary.encode(["a roof", "a roof a", "roof a roof"], 10)
    once, common_twice, telling_twice = wording_bonus(captions, frequencies, 0.5)
    assert once == common_twice > telling_twice
