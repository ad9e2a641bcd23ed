import numpy as np
import pytest
import torch

from lightning_modules.clip_smoothing import ClipSmoothing

UNKNOWN = 200


def _shares(tokens, clips):
    """For each token of the first caption."""
    smoothing = ClipSmoothing(np.array(tokens), np.array(clips), UNKNOWN, 0.2)
    words, shares = smoothing(torch.tensor(tokens[0])[None, None], torch.tensor([0]))
    return [
        {word: share for word, share in zip(*token, strict=True) if share}
        for token in zip(words[0, 0].tolist(), shares[0, 0].tolist(), strict=True)
    ]


def test_content_words_share_with_the_clips_unsaid_words_by_count_and_rarity():
    others = [[1, 3, 0, 0, 0]] + [[1, 0, 0, 0, 0]] * 8
    common, first, second, unknown, end = _shares(
        [[1, 2, 3, UNKNOWN, 0], [2, 4, 0, 0, 0], *others], [0, *range(10)]
    )
    alone, shared = np.log(10), np.log(5)
    total = (3 * alone + shared) / 0.2
    assert first == pytest.approx({2: 2 * alone / total, 3: shared / total, 4: alone / total})
    assert second == pytest.approx({3: 0.2 * shared / (shared + alone), 4: 0.2 * alone / (shared + alone)})
    assert common == unknown == end == {}


def test_a_clip_of_many_words_keeps_the_heaviest():
    tokens = [list(range(1, 101)), [*range(61, 101), *[0] * 60], *[[101] + [0] * 99] * 9]
    assert _shares(tokens, [0, *range(10)])[0] == pytest.approx(dict.fromkeys(range(61, 101), 0.2 / 40))
