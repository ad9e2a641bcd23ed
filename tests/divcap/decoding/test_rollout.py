from itertools import product

import pytest
import torch

from divcap.decoding import rollout
from divcap.decoding.beam import beam_search
from divcap.decoding.filters import NoRepeatedStem, NoRepeatedTrigram, Steering
from divcap.models.generator import real_tokens
from divcap.models.interfaces import Cue
from divcap.text.vocabulary import EOS, Vocabulary
from tests.support.tiny_models import (
    DECODERS,
    next_log_probabilities,
    random_frames,
    random_memory,
    tiny_generator,
)

each_decoder = pytest.mark.parametrize("name", DECODERS)


def uncached(generator, where, uniforms=None, temperature=1.0):
    caption = []
    while len(caption) < generator.max_tokens and EOS not in caption:
        chances = (next_log_probabilities(generator, *where, caption) / temperature).softmax(dim=0)
        word = chances.argmax() if uniforms is None else (chances.cumsum(0) <= uniforms[len(caption)]).sum()
        caption.append(int(word))
    return caption


@each_decoder
@pytest.mark.parametrize("per_step", [False, True])
@pytest.mark.parametrize(("words", "temperature"), [(9, 1.0), (300, 0.7)])
def test_cached_rollouts_equal_uncached_ones(name, per_step, words, temperature):
    generator = tiny_generator(name, words=words)
    generator.output.bias.data[EOS] += 0 if words < 10 else 4
    memory, uniforms = random_memory(generator, (5, 3, 7, 2), 3, per_step=per_step), torch.rand(4, 3, 8)
    sampled, greedy = rollout.sample_and_greedy(generator, memory, uniforms, temperature=temperature)
    assert torch.equal(sampled, rollout.sample(generator, memory, uniforms, temperature=temperature))
    assert torch.equal(greedy, rollout.greedy(generator, memory))
    assert len(real_tokens(sampled).sum(dim=-1).unique()) > 1
    for clip, slot in product(range(4), range(3)):
        for tokens, draws in ((sampled[clip, slot], uniforms[clip, slot]), (greedy[clip, slot], None)):
            expected = uncached(generator, (memory, clip, slot), draws, temperature)
            assert tokens.tolist() == expected + [EOS] * (len(tokens) - len(expected))


@each_decoder
@pytest.mark.parametrize("per_step", [False, True])
def test_the_gradient_pass_sees_the_distribution_that_was_sampled(name, per_step):
    generator = tiny_generator(name)
    memory, totals = random_memory(generator, captions=4, per_step=per_step), torch.zeros(12)
    running = torch.ones(12, dtype=torch.bool)

    def choose(logits, rows, step):
        log_probabilities = (logits / 0.8).log_softmax(dim=-1)
        words = log_probabilities.exp().multinomial(1)
        totals[rows] += log_probabilities.gather(1, words)[:, 0] * running[rows]
        running[rows] &= words[:, 0] != EOS
        return words[:, 0]

    captions = rollout.roll_out(generator, memory, choose)
    found = generator.likelihood(captions, memory, 0.8).log_probability
    torch.testing.assert_close(found.flatten(), totals, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("options", "kept"),
    [({}, 4), ({"top_k": 2}, 2), ({"top_p": 0.8}, 3), ({"top_k": 99}, 4), ({"min_p": 0.6}, 2)],
)
def test_samples_follow_the_kept_probabilities(options, kept):
    generator = tiny_generator("gru", words=3, max_tokens=1)
    chances = torch.tensor([0.4, 0.3, 0.2, 0.1])
    generator.output.load_state_dict({"weight": torch.zeros(4, 16), "bias": chances.log()})
    evenly = (torch.arange(1000).view(1, -1, 1) + 0.5) / 1000
    words = rollout.sample(generator, random_memory(generator, (2,), 1000), evenly, **options)
    shares = words.flatten().bincount() / 1000
    torch.testing.assert_close(shares, chances[:kept] / chances[:kept].sum(), atol=2e-3, rtol=0)


def test_diverse_beams_start_with_greedy_and_avoid_each_other():
    generator = tiny_generator()
    memory = random_memory(generator, captions=1).repeat(3)
    greedy, apart = rollout.greedy(generator, memory), rollout.diverse_beams(generator, memory, 100)
    assert torch.equal(rollout.diverse_beams(generator, memory, 0), greedy)
    assert torch.equal(apart[:, 0, : greedy.shape[-1]], greedy[:, 0])
    assert all(len(set(first_words)) == 3 for first_words in apart[..., 0].tolist())


@each_decoder
def test_off_the_cpu_no_loop_reads_a_value(name, monkeypatch):
    """Meta tensors have no values, so anything that would make a GPU wait for its host raises."""
    generator = tiny_generator(name, words=1500, max_tokens=4).to("meta")
    frames, padding = (each.to("meta") for each in random_frames([40, 3]))
    memory, uniforms = generator.join(frames, padding, torch.randn(2, 2, 1, 4)), torch.rand(2, 2, 4)
    with pytest.raises(RuntimeError, match="meta"):
        rollout.greedy(generator, memory)  # Trimming reads one length, after the loop.
    monkeypatch.setattr(rollout, "trim", lambda captions: captions)
    vocabulary, cues = Vocabulary(["dog", "dogs"]), [[Cue(frozenset({"dog"}), 1.0)], []]
    filters = [NoRepeatedTrigram(), NoRepeatedStem(vocabulary, "meta"), Steering(cues, vocabulary, 1, "meta")]
    results = [
        *rollout.sample_and_greedy(generator, memory, uniforms),
        rollout.greedy(generator, memory),
        rollout.sample(generator, memory, uniforms, filters, top_k=3, top_p=0.9),
        rollout.diverse_beams(generator, memory, 0.5),
        beam_search(generator, memory, 2, filters)[0][:, :, 0],
    ]
    assert all(tokens.shape == (2, 2, 4) for tokens in results)


@each_decoder
def test_bfloat16_decodes_and_learns(name):
    generator = tiny_generator(name)
    with torch.autocast("cpu", torch.bfloat16):
        memory = random_memory(generator)
        sampled, _ = rollout.sample_and_greedy(generator, memory, torch.rand(3, 2, 8))
        beams, scores = beam_search(generator, memory, 3)
        torch.clear_autocast_cache()  # As the adversarial stage does: these casts have no gradient.
        found = generator.likelihood(sampled, memory).log_probability
    found.sum().backward()
    assert all(weight.grad.isfinite().all() for weight in generator.parameters())
    memory = random_memory(generator)
    torch.testing.assert_close(found, generator.likelihood(sampled, memory).log_probability, atol=0.2, rtol=0)
    best = beams[:, :, 0]
    exact = generator.likelihood(best, memory).log_probability / real_tokens(best).sum(dim=-1)
    torch.testing.assert_close(scores[:, :, 0], exact, atol=0.05, rtol=0)


@pytest.mark.parametrize("sharpness", [0.1, 2.0, 8.0])
def test_a_nucleus_from_a_short_list_equals_one_from_a_full_sort(sharpness):
    rng = torch.Generator().manual_seed(0)
    logits, uniforms = sharpness * torch.randn(50, 2000, generator=rng), torch.rand(50, generator=rng)
    ranked, words = logits.softmax(dim=1).sort(descending=True)
    ends = (ranked * (ranked.cumsum(dim=1) - ranked < 0.3)).double().cumsum(dim=1)
    expected = words.gather(1, torch.searchsorted(ends, uniforms[:, None] * ends[:, -1:]))[:, 0]
    assert torch.equal(rollout.draw_words(logits, uniforms, 1.0, top_p=0.3), expected)
