from collections import Counter

import torch

from divcap.models.generator import real_tokens
from divcap.rewards.corruption import corrupt

WORDS = list(range(1, 9))


def flaw(words):
    if len(set(words)) < len(words):
        return "repeated"
    if words == WORDS[: len(words)] and 0 < len(words) < len(WORDS):
        return "cut off"
    return "shuffled" if sorted(words) == WORDS != words else "none"


def test_each_caption_gets_one_of_three_flaws_and_still_ends():
    torch.manual_seed(0)
    spoiled = corrupt(torch.tensor([*WORDS, 0, 0, 0]).expand(150, 2, -1)).flatten(0, 1)
    assert not spoiled[:, -1].any()
    assert not spoiled[~real_tokens(spoiled)].any()
    flaws = Counter(flaw(row[: row.index(0)]) for row in spoiled.tolist())
    assert set(flaws) == {"repeated", "cut off", "shuffled"}
    assert min(flaws.values()) > 75


def test_the_batch_s_longest_caption_is_spoiled_too():
    torch.manual_seed(0)
    spoiled = corrupt(torch.tensor([*WORDS, 0]).expand(300, -1))
    assert all(flaw(row[: row.index(0)]) != "none" for row in spoiled.tolist())


def test_empty_and_one_word_captions_gain_no_other_word():
    torch.manual_seed(0)
    spoiled = corrupt(torch.tensor([[0, 0, 0], [7, 0, 0]]).expand(50, -1, -1))
    assert not spoiled[:, 0].any()
    assert set(spoiled[:, 1].flatten().tolist()) == {0, 7}
