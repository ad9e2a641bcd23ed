"""The judge, with its real models."""

import numpy as np
import pytest

from benchmarks.judge import area_under_curve
from divcap.errors import DivcapError
from divcap.metrics import caption_quality, flaw_probabilities
from divcap.metrics.external.full import JUDGE_METRICS, score_full
from divcap.metrics.external.hub import HubModel
from divcap.metrics.external.sentences import SENTENCE_MODEL
from divcap.metrics.judge import reading
from flaws.labels import is_held_out, read_labels
from tests.support.hub_models import installed

SOUND = ["a bell chimes while people talk", "a train passes by and sounds its horn"]
FLAWED = ["a bell are chiming as a person is", "a train is passing by and a train passes by"]


@pytest.fixture(scope="module")
def judge():
    """Loaded once for all the tests."""
    networks = {}
    for model, loader in {
        SENTENCE_MODEL: "AutoModel",
        reading.LANGUAGE_MODEL: "AutoModelForCausalLM",
    }.items():
        installed(model)
        networks[model] = model.network(loader)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HubModel, "network", lambda model, loader=None: networks[model])
        yield networks[reading.LANGUAGE_MODEL]


def test_the_tree_equals_one_caption_at_a_time(judge):
    import torch

    sentences = [
        "A dog barks.",
        "A dog barks twice.",
        "A dog growls.",
        "Rain falls on a café.",
        ".",
        "A dog barks.",
    ]
    tokenizer, found = (
        reading.LANGUAGE_MODEL.load("AutoTokenizer"),
        dict(reading.read(sentences, nodes_at_once=16)),
    )
    assert found.keys() == set(sentences)
    opening = tokenizer(reading.OPENING)["input_ids"]
    for sentence, fast in found.items():
        own = tokenizer(sentence)["input_ids"]
        with torch.no_grad():
            plain = judge(torch.tensor([opening + own]), output_hidden_states=True)
        table = plain.logits[0, len(opening) - 1 : -1].log_softmax(dim=1)
        np.testing.assert_allclose(fast.log_probabilities, table[range(len(own)), own], atol=1e-3)
        np.testing.assert_allclose(fast.entropies, -(table.exp() * table).sum(dim=1), atol=1e-3)
        np.testing.assert_allclose(fast.states, plain.hidden_states[20][0, len(opening) :], atol=1e-2)


def test_it_finds_flaws_in_captions_of_clips_that_it_never_saw(judge):
    rows = [row for row in read_labels("judge") if is_held_out(row.clip)][::8]
    chances = flaw_probabilities([row.caption for row in rows])
    assert area_under_curve([row.flawed for row in rows], chances) > 0.85


def test_case_and_punctuation_do_not_count_and_odd_captions_get_a_chance(judge):
    plain, typed, empty, *odd = flaw_probabilities(
        [SOUND[0], "A bell chimes, while people talk!", "…", "犬" * 300]
    )
    assert (plain, empty) == (typed, 1)
    assert all(0 <= chance <= 1 for chance in odd)
    assert flaw_probabilities([]).shape == caption_quality([], []).shape == (0,)


def test_quality_needs_both_the_meaning_and_the_grammar(judge):
    references = ["A train goes by with its horn blowing.", "A passing train honks."]
    right, flawed, unrelated = caption_quality([SOUND[1], FLAWED[1], SOUND[0]], [references] * 3)
    assert right > max(flawed, unrelated) + 0.1


def test_the_full_scores_cover_every_caption_of_each_clip(judge):
    predictions, references = [[SOUND[0], FLAWED[0]], [FLAWED[1]]], [["A bell rings."], ["A train passes."]]
    captions = [SOUND[0], *FLAWED]
    chances, quality = flaw_probabilities(captions), caption_quality(captions, [references[0], *references])
    assert chances[0] < 0.5 < min(chances[1:])
    expected = [chances.mean(), quality[[0, 2]].mean(), (quality[:2].mean() + quality[2]) / 2]
    scores = score_full(predictions, references, only=JUDGE_METRICS).scores
    assert scores == pytest.approx(dict(zip(JUDGE_METRICS, expected, strict=True)), abs=1e-4)


@pytest.mark.parametrize(
    ("captions", "references", "cause"),
    [
        ("rain", [["rain"]], "a list of captions"),
        ([["rain"]], [["rain"]], "each of them a string"),
        (["rain"], ["rain"], "expected a list"),
        (["rain"], [[]], "expected a list"),
        (["rain", "wind"], [["rain"]], "one list for each caption"),
    ],
)
def test_arguments_of_the_wrong_shape_are_explained(captions, references, cause):
    with pytest.raises(DivcapError, match=cause):
        caption_quality(captions, references)
