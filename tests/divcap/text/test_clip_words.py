import numpy as np
import pytest

from divcap.text.clip_words import telling_words

UNKNOWN = 200


def _shares(tokens, clips):
    words, shares = telling_words(np.array(tokens), np.array(clips), UNKNOWN)
    return [
        {word: share for word, share in zip(*clip, strict=True) if share}
        for clip in zip(words.tolist(), shares.tolist(), strict=True)
    ]


def test_words_are_weighed_by_count_and_rarity():
    found = _shares([[1, 2, 3, 0], [1, 2, UNKNOWN, 0], [1, 3, 0, 0], [1, 0, 0, 0]], [0, 0, 1, 2])
    twice, shared = 2 * np.log(3), np.log(3 / 2)
    assert found[0] == pytest.approx({2: twice / (twice + shared), 3: shared / (twice + shared)})
    assert found[1:] == [{3: 1}, {}]


def test_a_clip_of_many_words_keeps_the_most_telling():
    found = _shares([range(1, 101), [*range(61, 101), *[0] * 60], [101] + [0] * 99], [0, 0, 1])
    assert found[0] == pytest.approx(dict.fromkeys(range(61, 101), 1 / 40))
