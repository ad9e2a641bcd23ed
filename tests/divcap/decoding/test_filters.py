from dataclasses import replace

import numpy as np
import pytest
import torch

from divcap.decoding.clips import ClipFrames
from divcap.decoding.filters import Prefixes, Steering
from divcap.decoding.methods import generate
from divcap.decoding.selection import named_strengths
from divcap.models.decoding_options import METHODS
from divcap.models.interfaces import Cue, Evidence
from divcap.text.flaws import before_repeat, repeats_ngram, repeats_stem
from divcap.text.vocabulary import EOS, Vocabulary
from tests.support.tiny_models import decoding, random_frames, tiny_model

VOCABULARY = Vocabulary.from_captions(
    ["a dog barks and dogs bark as rain falls", "woman female speaks talks"]
)
CUES = [[Cue(frozenset({"dog"}), 1.0), Cue(frozenset({"rain"}), 0.5), Cue(frozenset({"oboe"}), 0.9)], []]
CLIPS = ClipFrames(*random_frames((5, 2, 7)), ["first", "second", "third"])
each_method = pytest.mark.parametrize("method", METHODS)


@each_method
@pytest.mark.parametrize("option", ["block_repeats", "distinct"])
def test_every_method_can_be_kept_from_repeating_itself(method, option):
    model, options = tiny_model(), decoding(method, sigma=1, candidates=12, captions=2, set_size=1)
    bias = model.generator.output.bias.data
    bias[model.vocabulary.ids["dog"]] += 9
    # `select` refuses repeated stems after sampling, so some of its samples must end before one.
    bias[EOS] += 7 if (method, option) == ("select", "distinct") else -9

    def repeats(options):
        texts = [text for clip in generate(model, CLIPS, options, 0) for text in clip]
        tokens = model.vocabulary.encode(texts, 11)
        return (
            repeats_stem(tokens, model.vocabulary) if option == "distinct" else repeats_ngram(tokens, 3)
        ).any()

    assert repeats(options) and not repeats(replace(options, **{option: True}))


@each_method
def test_the_rarity_boost_is_a_change_of_the_output_bias(method):
    model, options = tiny_model(), decoding(method, sigma=1.0, candidates=12)

    def sets(boost):  # Only the beam searches rank with the boost.
        found = generate(model, CLIPS, replace(options, rarity_boost=boost), 0)
        return found if method in ("beam", "noise") else list(map(sorted, found))

    plain, boosted = sets(0), sets(3)
    rarity = model.frequencies.rarity(np.arange(model.vocabulary.output_size))
    model.generator.output.bias.data += 3 * torch.from_numpy(rarity)
    assert plain != boosted == sets(0)


@each_method
def test_every_method_steers_each_clip_to_its_own_cue(method):
    model, words = tiny_model(), ["roof", "man", "dog"]
    cues = [Evidence([Cue(frozenset({word}), 1.0)]) for word in words]
    plain, steered = (
        generate(
            model,
            replace(CLIPS, evidence=cues),
            decoding(method, steering=force, candidates=12, captions=1),
            0,
        )
        for force in (0, 50)
    )
    assert [clip[0].split()[0] for clip in steered] == words and plain != steered


@each_method
def test_no_method_says_what_its_clip_does_not_have(method):
    model, options = tiny_model(), decoding(method, candidates=12)
    model.generator.output.bias.data[model.vocabulary.ids["dog"]] += 9
    evidence = [Evidence(unheard=frozenset(stems)) for stems in (["dog"], [], ["dog", "oboe"])]
    sets = generate(model, replace(CLIPS, evidence=evidence), options, 0)
    assert ["dog" in " ".join(each).split() for each in sets] == [False, True, False]


def pushed(text):
    logits, words = torch.zeros(2, len(VOCABULARY)), torch.from_numpy(VOCABULARY.encode([text] * 2, 9))
    Steering(CUES, VOCABULARY, 2.0, "cpu").apply(logits, Prefixes(words[:, :-1], torch.arange(2)))
    assert not logits[1].any()
    return {place: value for place, value in enumerate(logits[0].tolist()) if value}


def test_a_cue_is_raised_until_it_is_named():
    ids = VOCABULARY.ids
    assert pushed("") == {ids["dog"]: 2, ids["dogs"]: 2, ids["rain"]: 1, EOS: -2}
    assert pushed("dogs") == {ids["rain"]: 1, EOS: -1}
    assert pushed("dogs and rain") == {}


def test_a_caption_earns_each_cue_once():
    captions = VOCABULARY.encode(["a dog and dogs", "rain and a dog", "a woman"], 9)
    named = [named_strengths(captions, cues, VOCABULARY).sum(axis=1).tolist() for cues in CUES]
    assert named == [[1, 1.5, 0], [0, 0, 0]]


def test_a_caption_is_cut_before_the_clause_that_repeats():
    cases = {
        "a dog barks as rain falls and dogs bark": "a dog barks as rain falls",
        "a woman speaks and a female talks": "a woman speaks",
        "a dog barks and rain falls": "a dog barks and rain falls",
        "dog dogs bark": "dog dogs bark",
    }
    cut = before_repeat(VOCABULARY.encode(list(cases), 12), VOCABULARY)
    assert [VOCABULARY.decode(row) for row in cut.tolist()] == list(cases.values())
