from itertools import product

import pytest
import torch

from divcap.decoding.beam import beam_search
from divcap.decoding.filters import NoRepeatedStem, NoRepeatedTrigram
from divcap.decoding.rollout import greedy
from divcap.models.generator import real_tokens, trim
from divcap.text.vocabulary import EOS, Vocabulary
from tests.support.language_models import model_of, save_language_model
from tests.support.tiny_models import DECODERS, next_log_probabilities, random_memory, tiny_generator


def assert_found(tokens, scores, expected):
    assert [row[real_tokens(row)].tolist() for row in tokens] == [caption for _, caption in expected]
    assert not tokens[~real_tokens(tokens)].any()
    assert scores.tolist() == pytest.approx([score for score, _ in expected], abs=1e-4)


def every_caption(generator, where, prefix=(), total=0.0):
    for word, gain in enumerate(next_log_probabilities(generator, *where, prefix).tolist()):
        caption = [*prefix, word]
        if word == EOS or len(caption) == generator.max_tokens:
            yield (total + gain) / len(caption), caption
        else:
            yield from every_caption(generator, where, caption, total + gain)


def one_hypothesis_at_a_time(generator, where, size, words_in=len):
    live, ended = [(0.0, [])], []
    while live and len(ended) < size:
        options = []
        for total, prefix in live:
            gains, tokens = next_log_probabilities(generator, *where, prefix).topk(size)
            for gain, token in zip(gains.tolist(), tokens.tolist(), strict=True):
                caption = [*prefix, token]
                options.append(((total + gain) / words_in(caption), total + gain, caption))
        live = []
        for score, total, caption in sorted(options, reverse=True)[:size]:
            if caption[-1] == EOS or len(caption) == generator.max_tokens:
                ended.append((score, caption))
            else:
                live.append((total, caption))
    return sorted(ended, reverse=True)[:size]


@pytest.mark.parametrize("name", DECODERS)
def test_a_wide_enough_beam_equals_exhaustive_search(name):
    generator = tiny_generator(name, words=2, max_tokens=4)
    memory = random_memory(generator, (5, 3), 2)
    tokens, scores = beam_search(generator, memory, 31)
    for clip, slot in product(range(2), range(2)):
        expected = sorted(every_caption(generator, (memory, clip, slot)), reverse=True)
        assert_found(tokens[clip, slot], scores[clip, slot], expected)


@pytest.mark.parametrize("per_step", [False, True])
@pytest.mark.parametrize("name", DECODERS)
@pytest.mark.parametrize("words", [6, 1500])
def test_batched_search_equals_one_hypothesis_at_a_time(name, words, per_step):
    generator = tiny_generator(name, words=words)
    generator.output.bias.data[EOS] += 0 if words < 10 else {"transformer": 5, "gru": 2}[name]
    memory = random_memory(generator, (5, 3, 7, 2), 2, per_step=per_step)
    tokens, scores = beam_search(generator, memory, 3)
    assert len(real_tokens(tokens).sum(dim=-1).unique()) > 2
    for clip, slot in product(range(4), range(2)):
        expected = one_hypothesis_at_a_time(generator, (memory, clip, slot), 3)
        assert_found(tokens[clip, slot], scores[clip, slot], expected)


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
def test_a_search_of_pieces_keeps_the_beams_that_are_best_per_word(kind, tmp_path):
    save_language_model(tmp_path, kind)
    generator = model_of(tmp_path, max_tokens=8).generator

    def words_in(caption):
        return max(1, sum(generator.pieces.begins_word[token] for token in caption))

    memory = random_memory(generator, (5, 3), 1)
    tokens, scores = beam_search(generator, memory, 3)
    for clip in range(2):
        expected = one_hypothesis_at_a_time(generator, (memory, clip, 0), 3, words_in)
        assert_found(tokens[clip, 0], scores[clip, 0], expected)


def test_one_beam_is_greedy():
    generator = tiny_generator()
    memory = random_memory(generator)
    assert torch.equal(trim(beam_search(generator, memory, 1)[0][:, :, 0]), greedy(generator, memory))


def test_more_beams_than_captions_repeat_the_best():
    generator = tiny_generator(words=1, max_tokens=2)
    tokens = beam_search(generator, random_memory(generator, (3,), 1), 5)[0][0, 0].tolist()
    assert sorted(tokens[:3]) == [[0, 0], [1, 0], [1, 1]]
    assert tokens[3:] == [tokens[0]] * 2


def test_blocking_repeats_equals_exhaustive_search_over_captions_that_have_none():
    generator = tiny_generator("transformer", words=2, max_tokens=6)
    generator.output.bias.data[1] += 4
    memory = random_memory(generator, (5,), 1)
    every = sorted(every_caption(generator, (memory, 0, 0)), reverse=True)
    allowed = [(score, c) for score, c in every if len(set(zip(c, c[1:], c[2:], strict=False))) >= len(c) - 2]
    assert allowed[0] != every[0]
    tokens, scores = beam_search(generator, memory, len(every), [NoRepeatedTrigram()])
    assert_found(tokens[0, 0, : len(allowed)], scores[0, 0, : len(allowed)], allowed)


def test_banning_relatives_equals_exhaustive_search_over_captions_that_have_none():
    generator = tiny_generator("transformer", words=3, max_tokens=4)
    generator.output.bias.data[1:3] += 4
    memory, stems = random_memory(generator, (5,), 1), {1: "bark", 2: "bark"}
    filters = [NoRepeatedStem(Vocabulary(["barks", "barking", "a"]), "cpu")]
    every = sorted(every_caption(generator, (memory, 0, 0)), reverse=True)
    allowed = [(score, caption) for score, caption in every if sum(word in stems for word in caption) < 2]
    assert allowed[0] != every[0]
    tokens, scores = beam_search(generator, memory, len(every), filters)
    assert_found(tokens[0, 0, : len(allowed)], scores[0, 0, : len(allowed)], allowed)
