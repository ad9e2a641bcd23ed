from collections import Counter

import numpy as np
import pytest

from divcap.errors import DivcapError
from divcap.text.flaws import broken_captions
from divcap.text.ngrams import NgramCounts, shared_ngrams
from divcap.text.vocabulary import MAX_WORDS, Vocabulary
from divcap.text.words import stops_short_or_loops
from tests.support.tiny_models import random_captions


def test_words_are_ordered_by_frequency_after_the_known_ones():
    captions = ["Rain, rain and wind.", "wind <unk> rain"]
    assert Vocabulary.from_captions(captions).words == ["rain", "wind", "and"]
    assert Vocabulary.from_captions(captions, min_count=2, known=["dog", "wind"]).words == [
        "dog",
        "wind",
        "rain",
    ]


def test_encoding_marks_unknown_words_and_leaves_room_for_eos():
    vocabulary = Vocabulary(["rain", "falls"])
    tokens = vocabulary.encode(["Snow falls!", "rain " * 9, "..."], 4).tolist()
    assert tokens == [[3, 2, 0, 0], [1, 1, 1, 0], [0, 0, 0, 0]]
    assert [vocabulary.decode(row) for row in [*tokens, [1, 2]]] == [
        "<unk> falls",
        "rain rain rain",
        "",
        "rain falls",
    ]
    assert vocabulary.output_size <= vocabulary.unknown < vocabulary.start < len(vocabulary)


def test_too_many_words_to_pack_are_refused():
    with pytest.raises(DivcapError, match="min_word_count"):
        Vocabulary([str(number) for number in range(MAX_WORDS + 1)])


def test_ngram_counts_equal_a_counter():
    tokens = random_captions((30, 9), 2).numpy()
    entries = NgramCounts.of(tokens)
    for caption, row in enumerate(tokens.tolist()):
        row = row[: row.index(0) + 1]
        for order in range(4):
            expected = Counter(tuple(row[start : start + order + 1]) for start in range(len(row) - order))
            found = entries.count[(entries.caption == caption) & (entries.order == order)]
            assert sorted(found) == sorted(expected.values())


def test_shared_ngrams_look_only_within_the_clip():
    shares = shared_ngrams(np.array([[[1, 2, 3, 0], [1, 2, 4, 0]], [[1, 2, 3, 0], [5, 0, 0, 0]]]))
    np.testing.assert_allclose(shares[:, 0], [[3 / 4, 1 / 3, 0, 0], [1 / 4, 0, 0, 0]])


def test_broken_token_rows_are_those_that_stop_short_or_loop():
    vocabulary = Vocabulary(["rain", "and", "falls"])
    tokens = random_captions((200, 12), 3).numpy()
    tokens[0], tokens[1, :] = 0, 1
    expected = [stops_short_or_loops(vocabulary.decode(row).split()) for row in tokens.tolist()]
    assert 50 < sum(expected) < 150
    assert broken_captions(tokens, vocabulary).tolist() == expected
