from dataclasses import replace

import pytest
import torch

from divcap.decoding.clips import ClipFrames
from divcap.decoding.dials import dial_options
from divcap.decoding.methods import generate
from divcap.decoding.selection import consensus
from divcap.errors import DivcapError
from divcap.models.decoding_options import METHODS
from divcap.models.generator import real_tokens
from divcap.text.flaws import broken_captions
from tests.support.tiny_models import DECODERS, decoding, random_frames, tiny_model

LENGTHS = (5, 2, 7)
CLIPS = ClipFrames(*random_frames(LENGTHS), ["first", "second", "third"])
RENAMED = replace(CLIPS, digests=["a", "b", "c"])
each_method = pytest.mark.parametrize("method", METHODS)


@each_method
@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("per_step", [False, True])
def test_captions_do_not_depend_on_the_batch(method, decoder, per_step):
    model = tiny_model(decoder)
    options = decoding(
        method, captions=3, beam_size=2, sigma=2, noise_per_step=per_step, candidates=12, semantic_weight=1
    )
    together = generate(model, CLIPS, options, 0)
    assert [len(captions) for captions in together] == [3, 3, 3]
    assert len({tuple(captions) for captions in together}) > 1
    for number, length in enumerate(LENGTHS):
        clip = CLIPS[number : number + 1]
        alone = replace(clip, frames=clip.frames[:, :length], padding=clip.padding[:, :length])
        assert generate(model, alone, options, 0) == [together[number]]


def test_a_batch_too_large_to_decode_at_once_keeps_its_order():
    model, options = tiny_model(), decoding("sample", captions=300)
    last = generate(model, CLIPS[2:], options, 0)
    assert sorted(generate(model, CLIPS, options, 0)[2]) == sorted(last[0])


@pytest.mark.parametrize("method", ["noise", "greedy"])
def test_only_noise_makes_the_captions_differ(method):
    model, quiet = tiny_model(), decoding(method, sigma=0)
    captions = generate(model, CLIPS, quiet, 0)
    assert captions == generate(model, CLIPS, quiet, 1)
    assert all(len(set(clip)) == 1 for clip in captions)
    noisy = replace(quiet, sigma=10)
    assert generate(model, CLIPS, noisy, 0) != generate(model, CLIPS, noisy, 1)


def test_samples_follow_the_seed_and_the_content_and_not_the_global_state():
    model, options = tiny_model(), decoding("sample", sigma=1)
    captions = generate(model, CLIPS, options, 0)
    torch.manual_seed(99)
    assert generate(model, CLIPS, options, 0) == captions
    assert generate(model, CLIPS, options, 1) != captions
    assert generate(model, RENAMED, options, 0) != captions


@each_method
def test_only_words_are_generated(method):
    model = tiny_model()
    options = decoding(method, captions=25, beam_size=2, temperature=100, beam_penalty=100, sigma=5)
    words = {word for clip in generate(model, CLIPS, options, 0) for text in clip for word in text.split()}
    assert words and words <= set(model.vocabulary.words)


@pytest.mark.parametrize("method", ["beam", "sample", "diverse_beam"])
def test_the_likeliest_caption_per_token_comes_first(method):
    model = tiny_model()
    texts = generate(model, CLIPS, decoding(method, order="likelihood"), 0)[0]
    captions = torch.from_numpy(model.vocabulary.encode(texts, 11))[None, :, :10]
    memory = model.generator.join(CLIPS.frames[:1], CLIPS.padding[:1], torch.zeros(1, 5, 1, 4))
    scores = model.generator.likelihood(captions, memory).log_probability / real_tokens(captions).sum(dim=-1)
    assert (scores.diff() <= 1e-5).all()
    assert scores[0, 0] > scores[0, -1]


@pytest.mark.parametrize("method", ["noise", "greedy", "sample"])
def test_the_caption_that_agrees_most_with_the_others_comes_first(method):
    model, options = tiny_model(), decoding(method, sigma=3, captions=8)
    by_likelihood = generate(model, CLIPS, replace(options, order="likelihood"), 0)
    by_agreement = generate(model, CLIPS, options, 0)
    assert by_agreement != by_likelihood
    for ours, theirs in zip(by_agreement, by_likelihood, strict=True):
        assert sorted(ours) == sorted(theirs)
        tokens = model.vocabulary.encode(ours, 11)[:, :10]
        merit = consensus(tokens, model.frequencies) - 100 * broken_captions(tokens, model.vocabulary)
        assert (merit[:-1] >= merit[1:] - 1e-4).all()


@each_method
def test_one_caption_is_the_first_of_the_default_set(method):
    model, options = tiny_model(), decoding(method, sigma=3, candidates=12)
    firsts = [captions[:1] for captions in generate(model, CLIPS, options, 0)]
    assert generate(model, CLIPS, replace(options, captions=1), 0) == firsts
    larger = replace(options, captions=9)
    firsts = [captions[:1] for captions in generate(model, CLIPS, larger, 0)]
    assert generate(model, CLIPS, larger.changed(dial_options(larger, captions=1)), 0) == firsts


def test_each_clip_has_its_own_noise_unless_the_model_was_stored_without():
    model, options = tiny_model(), decoding("greedy", sigma=5)
    assert generate(model, CLIPS, options, 0) != generate(model, RENAMED, options, 0)
    stored = decoding("greedy", sigma=5, set_size=1, order="likelihood", noise_per_clip=False)
    assert generate(model, CLIPS, stored, 0) == generate(model, RENAMED, stored, 0)


def test_selection_says_when_it_lacks_the_evaluator():
    model = tiny_model()
    model.semantic = None
    with pytest.raises(DivcapError, match="semantic evaluator"):
        generate(model, CLIPS, decoding("select", candidates=10, semantic_weight=1), 0)


def test_selection_refuses_what_the_flaw_critic_finds(monkeypatch):
    def chances(tokens, vocabulary):
        return 0.9 * (tokens == vocabulary.ids[word]).any(axis=-1)

    def words(flaw_weight):
        options = decoding("select", captions=2, temperature=2.0, flaw_weight=flaw_weight)
        return " ".join(
            caption for clip in generate(tiny_model(), CLIPS, options, 0) for caption in clip
        ).split()

    word = words(0.0)[0]
    monkeypatch.setattr("divcap.decoding.selection.flaw_chances", chances)
    assert word not in words(1e-6)


def test_a_search_skips_the_captions_that_are_already_in_the_set():
    """Without noise the searches are all the same, so each must go one beam further."""
    model = tiny_model()
    beams = generate(model, CLIPS, decoding("beam"), 0)
    options = decoding("noise", sigma=0, order="likelihood", skip_duplicates=True)
    assert generate(model, CLIPS, options, 0) == beams


@pytest.mark.parametrize("sigma", [0, 3])
@pytest.mark.parametrize("beam_size", [1, 2])
def test_a_set_has_no_duplicates_however_few_the_beams(beam_size, sigma):
    model = tiny_model()
    options = decoding("noise", sigma=sigma, beam_size=beam_size, skip_duplicates=True)
    sets = generate(model, CLIPS, options, 0)
    assert [len(set(captions)) for captions in sets] == [5, 5, 5]
    plain = generate(model, CLIPS, replace(options, skip_duplicates=False), 0)
    if beam_size == 1:  # Each search's own caption stays, and only its copies are replaced.
        assert all(set(own) <= set(captions) for own, captions in zip(plain, sets, strict=True))


def test_beam_honours_a_size_below_the_number_of_captions():
    model = tiny_model()
    greedy = generate(model, CLIPS, decoding("greedy", captions=1), 0)
    wide = generate(model, CLIPS, decoding("beam", captions=1), 0)
    assert generate(model, CLIPS, decoding("beam", captions=1, beam_size=1), 0) == greedy != wide
    two = generate(model, CLIPS, decoding("beam", captions=2, set_size=2, beam_size=2), 0)
    five = generate(model, CLIPS, decoding("beam", beam_size=2), 0)
    assert [captions[:2] for captions in five] == two
    assert [len(set(captions)) for captions in five] == [5, 5, 5]
