from dataclasses import replace

import numpy as np
import pytest
import torch

from divcap.decoding import rollout
from divcap.decoding.clips import ClipFrames
from divcap.decoding.methods import generate
from divcap.decoding.selection import gist, sample_candidates
from divcap.models.decoding_options import Select
from divcap.text.flaws import repeats_stem
from divcap.text.vocabulary import Vocabulary
from tests.support.tiny_models import DECODERS, random_frames, tiny_generator, tiny_model


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize(("sigma", "top_k"), [(0, 0), (2, 0), (0, 3)])
def test_the_tree_gives_the_samples_and_likelihoods_of_plain_decoding(decoder, sigma, top_k, monkeypatch):
    generator, rows = tiny_generator(decoder), []
    memory = generator.join(*random_frames([5, 3, 7, 4]), sigma * torch.randn(4, 20, 1, 4))
    uniforms = torch.rand(4, 20, generator.max_tokens)
    expected = rollout.sample(generator, memory, uniforms, temperature=0.8, min_p=0.05, top_k=top_k)
    step = generator.decoder.step
    monkeypatch.setattr(
        generator.decoder, "step", lambda tokens, cache: rows.append(len(tokens)) or step(tokens, cache)
    )
    options = Select(sigma=sigma, temperature=0.8, min_p=0.05, top_k=top_k)
    captions, likelihoods = sample_candidates(generator, memory, uniforms, options)
    assert torch.equal(captions, expected)
    torch.testing.assert_close(
        likelihoods, generator.likelihood(captions, memory).log_probability, atol=1e-4, rtol=0
    )
    assert rows[0] == (80 if sigma else 4)


def test_a_stem_said_twice_is_found():
    texts = [
        "a train is passing and it passes",
        "bells ring as a bell rings",
        "a dog and a cat",
        "it is as it is",
    ]
    vocabulary = Vocabulary.from_captions(texts)
    assert repeats_stem(vocabulary.encode(texts, 10), vocabulary).tolist() == [True, True, False, False]


def test_the_gist_is_what_most_candidates_name_in_any_order():
    model = tiny_model()
    texts = ["rain falls", "a dog barks", "dog barks rain falls", "birds sing"]
    assert np.argsort(gist(model.vocabulary.encode(texts, 9), model.vocabulary, model.frequencies))[
        [0, -1]
    ].tolist() == [3, 2]


def test_distinct_selection_draws_more_boldly_until_the_captions_differ():
    model, timid = tiny_model(), Select(candidates=10, temperature=1.0, min_p=0.9)
    clips = ClipFrames(*random_frames([5, 2]), ["first", "second"])
    assert min(len(set(captions)) for captions in generate(model, clips, timid, 0)) < 5
    assert [len(set(captions)) for captions in generate(model, clips, replace(timid, distinct=True), 0)] == [
        5,
        5,
    ]
