"""Coverage, retrieval, Self-BLEU, the novel share, and the control for deafness."""

from statistics import mean

import numpy as np
import pytest

from divcap.errors import DivcapError
from divcap.metrics import score_captions, score_clips, score_humans, score_shuffled, shuffle_among_clips
from divcap.tables import read_captions, read_predictions
from tests.support import plain_scores
from tests.support.random_captions import random_clips
from tests.support.stages import ROOT

WORDS = ["a", "the", "and", "dog", "dogs", "barks", "barking", *(f"word{number}" for number in range(25))]


def varied_clips(seed, clips, counts, lengths=(1, 9)):
    """Over enough words that clips differ, and so few that some tie."""
    return random_clips(seed, clips, counts, lengths, WORDS)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("clips", "counts", "lengths"),
    [(25, (3, 3), (1, 9)), (30, (1, 1), (1, 9)), (25, (1, 4), (0, 2)), (2, (2, 5), (5, 30))],
)
def test_each_score_equals_its_plain_implementation(seed, clips, counts, lengths):
    predictions = varied_clips(seed, clips, counts, lengths)
    references = varied_clips(seed + 100, clips, counts, (1, lengths[1]))
    captions = [caption for own in predictions for caption in own]
    training = [caption.upper() + "." for caption in captions[::3]]
    expected = {
        "coverage": plain_scores.coverage(predictions, references),
        "retrieval_at_10": list(map(mean, plain_scores.retrieval_at_10(predictions, references))),
        "self_bleu": plain_scores.self_bleu([own[0] for own in predictions]),
    }
    scores = score_captions(predictions, references, training_captions=training)
    per_clip = score_clips(predictions, references, training_captions=training)
    for key, values in expected.items():
        assert per_clip[key] == pytest.approx(values), key
        assert scores[key] == pytest.approx(mean(values)), key

    old = {"", *captions[::3]}
    assert scores["novel_share"] == pytest.approx(mean(caption not in old for caption in captions))
    assert per_clip["novel_share"] == pytest.approx([mean(c not in old for c in own) for own in predictions])
    if counts != (1, 1):
        assert scores["self_bleu_all"] == pytest.approx(mean(plain_scores.self_bleu(captions)))


def test_retrieval_is_the_same_when_the_clips_take_several_blocks():
    """Copies of the captions change no clip's share, and make nearly two million cosines."""
    predictions, references = varied_clips(0, 150, (2, 2)), varied_clips(1, 150, (1, 2))
    expected = mean(map(mean, plain_scores.retrieval_at_10(predictions, references)))
    scores = score_captions([own * 40 for own in predictions], references, only=["retrieval_at_10"])
    assert 0 < expected == pytest.approx(scores["retrieval_at_10"])


def test_copies_add_nothing_to_coverage_and_one_caption_covers_as_its_cider():
    predictions, references = varied_clips(0, 20, (1, 1)), varied_clips(1, 20, (1, 5))
    alone = score_captions(predictions, references)
    assert alone["coverage"] == pytest.approx(alone["cider_d"])
    assert score_captions([own * 5 for own in predictions], references)["coverage"] == alone["coverage"]


@pytest.mark.parametrize(("alike", "expected"), [(10, 1), (11, 0)])
def test_ties_count_against_retrieval(alike, expected):
    references = [["a dog barks"]] * alike + [["rain falls"]]
    assert score_clips(references, references)["retrieval_at_10"].tolist() == [expected] * alike + [1]


@pytest.mark.parametrize("caption", ["", "the a and", "<unk>", "rain"])
def test_a_caption_with_nothing_of_its_clip_finds_nothing_even_among_few_clips(caption):
    references = [["the <unk> dog barks"], ["rain falls"]]
    assert score_clips([[caption], ["raining"]], references)["retrieval_at_10"].tolist() == [0, 1]


def test_people_are_scored_with_each_caption_held_out():
    references = varied_clips(0, 30, (3, 3))
    idf = plain_scores.ngram_idf(references)
    covered, found = [], []
    for slot in range(3):
        held_out = [[own[slot]] for own in references]
        others = [own[:slot] + own[slot + 1 :] for own in references]
        found += map(mean, plain_scores.retrieval_at_10(held_out, others))
        for [reference], captions in zip(held_out, others, strict=True):
            covered.append(max(plain_scores.cider_of_pair(caption, reference, idf) for caption in captions))
    scores = score_humans(references, training_captions=["rain"])
    assert scores["coverage"] == pytest.approx(mean(covered))
    assert scores["retrieval_at_10"] == pytest.approx(mean(found))
    assert scores["novel_share"] == 1


@pytest.mark.parametrize("training", ["a dog", [["a dog"]], []])
def test_training_captions_in_another_shape_are_refused(training):
    with pytest.raises(DivcapError, match="training captions must be one list"):
        score_captions([["a dog"]], [["a dog"]], training_captions=training)


@pytest.mark.parametrize("clips", [2, 3, 40])
def test_a_shuffle_is_seeded_and_leaves_no_clip_its_own(clips):
    sets = [[str(clip)] for clip in range(clips)]
    shuffles = [shuffle_among_clips(sets, seed=seed) for seed in range(10)]
    for shuffled in shuffles:
        assert sorted(shuffled) == sorted(sets)
        assert all(new != own for new, own in zip(shuffled, sets, strict=True))
    assert shuffle_among_clips(sets) == shuffles[0]
    assert clips == 2 or any(shuffled != shuffles[0] for shuffled in shuffles)


def test_a_single_clip_cannot_be_shuffled():
    with pytest.raises(DivcapError, match="at least two clips"):
        score_shuffled([["a dog"]], [["a dog"]])


def test_the_control_tells_a_model_that_listens_from_one_that_does_not():
    references = varied_clips(0, 16, (3, 3), (4, 9))
    listening = [own[:2] for own in references]
    control = score_shuffled(listening, references, seed=1)
    shuffled = score_clips(shuffle_among_clips(listening, seed=1), references)
    assert control.uses_audio
    for key in ("cider_d", "cider_d_mean", "coverage", "retrieval_at_10"):
        assert control.clip_scores[key] == pytest.approx(shuffled[key])
        assert control.scores[key] == pytest.approx(shuffled[key].mean())
        real = score_captions(listening, references)[key]
        assert control.gains[key].difference == pytest.approx(real - control.scores[key])

    assert not score_shuffled([references[0]] * 16, references).uses_audio
    assert not score_shuffled([references[0][:1]] * 16, references).uses_audio
    at_random = [
        score_shuffled(varied_clips(seed, 16, (2, 2)), references).uses_audio for seed in range(1, 21)
    ]
    assert sum(at_random) <= 2


@pytest.fixture(scope="module", params=["mle", "cgan", "trained", "best"])
def committed(request, real_data):
    clips = read_captions(real_data / "clotho/clotho_captions_evaluation.csv")
    predictions = read_predictions(ROOT / f"experiments/results/{request.param}.csv")
    return [predictions[clip.file_name] for clip in clips], [clip.captions for clip in clips]


def test_replacing_any_of_the_committed_captions_with_another_clips_lowers_coverage(committed):
    predictions, references = committed
    as_written = score_captions(predictions, references, only=["coverage"])["coverage"]
    for slots in ([0], [1], [2], [3], [4], [1, 2, 3, 4]):
        replaced = [list(own) for own in predictions]
        for slot in slots:
            for own, other in zip(replaced, shuffle_among_clips(predictions, seed=slot), strict=True):
                own[slot] = other[slot]
        assert score_captions(replaced, references, only=["coverage"])["coverage"] < as_written


def test_shuffling_the_committed_captions_takes_retrieval_to_chance(committed):
    control = score_shuffled(*committed)
    chance = 10 / len(committed[0])
    standard_error = np.sqrt(chance / len(committed[0]))
    assert control.scores["retrieval_at_10"] == pytest.approx(chance, abs=3 * standard_error)
    assert control.gains["retrieval_at_10"].low > 0.2
