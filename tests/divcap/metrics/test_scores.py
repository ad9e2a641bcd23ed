from statistics import mean

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from divcap.errors import DivcapError
from divcap.metrics import METRICS, copied_share, is_broken, score_captions, score_clips, score_humans
from divcap.metrics.display import format_table
from divcap.metrics.ngrams import Join
from tests.support.random_captions import random_clips


def coco(scorer, candidates, references, **options):
    own = {clip: [caption] for clip, caption in enumerate(candidates)}
    return scorer.compute_score(dict(enumerate(references)), own, **options)


def coco_bleu(candidates, references):
    return np.array(coco(Bleu(4), candidates, references, verbose=0)[0])


def plain_mbleu(predictions, slot, n):
    """pycocoevalcap's corpus BLEU of one slot. A blank is a copy, and a copy under n words scores 1."""
    sets = [own for own in predictions if len(own) > max(slot, 1)]
    candidates, references = [], []
    for own in sets:
        others = [caption or next(filter(None, own), "") for caption in own]
        caption = others.pop(slot)
        if caption not in others or len(caption.split()) >= n:
            candidates.append(caption)
            references.append(others)
    of_the_rest = coco_bleu(candidates, references)[n - 1] if candidates else 0
    return (len(sets) - len(candidates) + len(candidates) * of_the_rest) / len(sets)


def coco_scores(predictions, references):
    """Corpus scores and per-clip scores, with every n-gram counted by pycocoevalcap."""
    firsts = [captions[0] for captions in predictions]
    slots = range(max(map(len, predictions)))
    bleus, clip_bleus = coco(Bleu(4), firsts, references, verbose=0)
    # A missing slot is filled and then ignored, so that the idf is always the whole corpus's.
    by_slot = [coco(Cider(), [own[slot % len(own)] for own in predictions], references)[1] for slot in slots]
    ciders = [row[: len(own)] for row, own in zip(np.transpose(by_slot), predictions, strict=True)]
    clips = {"rouge_l": coco(Rouge(), firsts, references)[1], "cider_d": by_slot[0]}
    corpus = {f"bleu_{n}": value for n, value in enumerate(bleus, 1)}
    if len(slots) > 1:
        clips |= {"cider_d_mean": list(map(mean, ciders)), "cider_d_best": list(map(max, ciders))}
        for n in (1, 2, 3, 4):
            corpus[f"mbleu_{n}"] = mean(plain_mbleu(predictions, slot, n) for slot in slots)
    corpus |= {key: np.mean(values) for key, values in clips.items()}
    return corpus, clips | {f"bleu_{n}": values for n, values in enumerate(clip_bleus, 1)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("clips", "counts", "reference_counts", "lengths"),
    [
        pytest.param(20, (5, 5), (5, 5), (1, 14), id="five each"),
        pytest.param(20, (1, 1), (1, 1), (1, 14), id="one each"),
        pytest.param(20, (1, 6), (1, 7), (1, 14), id="unequal counts"),
        pytest.param(20, (2, 3), (1, 3), (0, 3), id="short and empty"),
        pytest.param(3, (2, 2), (2, 2), (60, 90), id="long"),
        pytest.param(1, (3, 3), (3, 3), (4, 14), id="one clip"),
    ],
)
def test_scores_equal_pycocoevalcap(seed, clips, counts, reference_counts, lengths):
    predictions = random_clips(seed, clips, counts, lengths)
    references = random_clips(seed + 100, clips, reference_counts, (max(1, lengths[0]), lengths[1]))
    corpus, per_clip = coco_scores(predictions, references)
    scores, clip_scores = score_captions(predictions, references), score_clips(predictions, references)
    assert {key: scores[key] for key in corpus} == pytest.approx(corpus, abs=1e-6)
    for key, values in per_clip.items():
        np.testing.assert_allclose(clip_scores[key], values, rtol=0, atol=1e-6, err_msg=key)


def test_a_clips_mbleu_is_the_mean_sentence_bleu_of_its_captions():
    predictions = random_clips(0, 12, (1, 4))
    found = score_clips(predictions, predictions)["mbleu_2"]
    assert 0 < np.isnan(found).sum() == sum(len(own) == 1 for own in predictions)
    for own, value in zip(predictions, found, strict=True):
        if len(own) > 1:
            each = [plain_mbleu([own], slot, 2) for slot in range(len(own))]
            assert value == pytest.approx(mean(each), abs=1e-6)


def test_each_human_is_scored_against_the_others():
    references = random_clips(0, 15, (3, 3))
    held_out = [
        ([own[i] for own in references], [own[:i] + own[i + 1 :] for own in references]) for i in range(3)
    ]
    scores = score_humans(references)
    assert scores["cider_d"] == pytest.approx(mean(coco(Cider(), *pair)[0] for pair in held_out), abs=1e-6)
    assert scores["bleu_4"] == pytest.approx(mean(coco_bleu(*pair)[3] for pair in held_out), abs=1e-6)
    assert "cider_d" not in score_humans([["rain"], ["wind"]])


def test_diverse_cider_is_zero_for_copies_and_for_sets_that_are_all_wrong():
    references = [
        ["a dog barks twice in the yard", "some animal growls at passing cars"],
        ["rain falls hard on the roof", "water drips from an old gutter"],
    ]
    copies, wrong = [[own[0]] * 2 for own in references], references[::-1]
    scores = [score_captions(each, references)["diverse_cider"] for each in (copies, wrong, references)]
    assert scores[:2] == pytest.approx([0, 0], abs=1e-6) and scores[2] > 1


def test_diverse_cider_is_the_product_for_a_corpus_a_clip_and_the_humans():
    predictions, references = random_clips(0, 10, (2, 4)), random_clips(1, 10)
    for scores in (
        score_captions(predictions, references),
        score_clips(predictions, references),
        score_humans(references),
    ):
        assert scores["diverse_cider"] == pytest.approx(scores["cider_d_mean"] * (1 - scores["mbleu_4"]))


@pytest.mark.parametrize("words", range(7))
@pytest.mark.parametrize("blanks", [0, 1, 4])
def test_copies_and_blanks_score_as_copies_at_any_length(words, blanks):
    caption = " ".join(["one", "small", "dog", "barks", "at", "night"][:words])
    references = [["one small dog barks"], ["rain falls"]]
    for own in ([caption] * (5 - blanks) + ["..."] * blanks, [""] * blanks + [caption] * (5 - blanks)):
        predictions = [own, ["rain"] * 5]
        for scores in (score_captions(predictions, references), score_clips(predictions, references)):
            for n in (1, 2, 3, 4):
                assert scores[f"mbleu_{n}"] == pytest.approx(1)
            assert scores["diverse_cider"] == pytest.approx(0, abs=1e-6)
        assert score_clips(predictions, references)["div_1"][0] == pytest.approx(0.2 if words else 0)


def test_short_copies_are_not_hidden_by_a_few_long_and_varied_sets():
    predictions = [["a dog barks"] * 2] * 9 + [["rain falls on the roof", "water drips from some gutter"]]
    assert score_captions(predictions, predictions)["mbleu_4"] == pytest.approx(0.9)


def test_the_counting_metrics_by_hand():
    predictions = [["A dog barks.", "a dog and"], ["a dog barks"], ["rain rain", ""]]
    scores = score_captions(predictions, [["x"]] * 3)
    # The blank counts as a copy of "rain rain".
    assert scores["div_1"] == pytest.approx(mean([4 / 6, 3 / 3, 1 / 4]))
    assert scores["div_2"] == pytest.approx(mean([3 / 6, 2 / 3, 1 / 4]))
    assert scores["vocab_size"] == 5
    assert scores["duplicate_share"] == pytest.approx(2 / 3)
    assert scores["broken_share"] == pytest.approx(2 / 5)
    assert scores["mean_length"] == pytest.approx(11 / 5)


@pytest.mark.parametrize(
    ("caption", "broken"),
    [("", True), ("rain falls into", True), ("a b c a b c", True), ("a b c a b", False), ("rain", False)],
)
def test_broken_captions(caption, broken):
    assert is_broken(caption.split()) is broken


@pytest.mark.parametrize(
    "caption",
    [
        "on birds steady on on on ticks on on",
        "on birds on steady on ticks",
        "the the dog barks",
        "a dog barks barks barks at night outside",
        "dog dog barks barks in some yard",
        "a dog a dog",
        "the rain the falls the roof",
        "birds of with steady the and ticks",
        "it is on",
    ],
)
def test_word_salad_is_broken(caption):
    assert score_captions([[caption]], [["rain"]])["broken_share"] == 1


@pytest.mark.parametrize(
    "caption",
    [
        "A man gives a speech to a crowd",
        "People shout and laugh and water falls and splashes",
        "An engine revs over and over",
        "A horn goes beep beep",
        "After a while a door shuts",
        "สุนัขเห่าเสียงดังอยู่นอกบ้านในขณะที่ฝนตกลงบนหลังคา",
    ],
)
def test_sentences_that_reuse_words_are_not_broken(caption):
    assert score_captions([[caption]], [["rain"]])["broken_share"] == 0


def test_copied_share():
    training = ["A dog barks.", "a <unk> hums"]
    assert copied_share([["a dog barks", "a dog"], ["a <unk> hums", "rain"]], training) == 0.25


def test_an_unknown_word_matches_nothing():
    unknown = score_captions(
        [["a <unk> barks", "a <unk> barks"], ["rain <unk>"]], [["a <unk> barks"], ["rain <unk>"]]
    )
    distinct = score_captions([["a p barks", "a q barks"], ["rain r"]], [["a s barks"], ["rain t"]])
    for key in ["bleu_1", "bleu_2", "rouge_l", "cider_d", "mbleu_1", "mbleu_2"]:
        assert unknown[key] == pytest.approx(distinct[key]), key
    assert unknown["bleu_1"] == pytest.approx(3 / 5)
    assert unknown["vocab_size"] == 3


@pytest.mark.parametrize("reference", ["rain falls", "..."])
def test_a_model_that_says_nothing_has_the_worst_of_every_score(reference):
    scores = score_captions([["", ""]] * 2, [[reference]] * 2)
    for key in [key for key in scores if key.startswith(("broken", "duplicate", "mbleu", "self_bleu"))]:
        assert scores.pop(key) == 1, key
    assert scores == pytest.approx(dict.fromkeys(scores, 0))


def test_set_metrics_are_absent_with_one_caption_a_clip():
    keys = score_captions(random_clips(0, 4, (1, 1)), random_clips(1, 4))
    assert not [key for key in keys if key.startswith(("mbleu", "div", "cider_d_"))]


def test_each_metric_alone_equals_its_part_of_the_whole():
    predictions, references = random_clips(0, 10, (1, 4)), random_clips(1, 10)
    parts = [score_captions(predictions, references, only=[metric]) for metric in METRICS]
    assert [item for part in parts for item in part.items()] == [
        *score_captions(predictions, references).items()
    ]


@pytest.mark.parametrize(
    ("predictions", "references", "only", "cause"),
    [
        ([], [], METRICS, "no predictions"),
        ([["a"]], [["a"], ["b"]], METRICS, "1 clips have predictions, but 2 have references"),
        (["a dog"], [["a"]], METRICS, "predictions of clip 1: expected a list"),
        ([["a"], ["b"]], [["a"], []], METRICS, "references of clip 2: expected a list"),
        ([["a"]], [["a"]], ["blue"], "unknown metrics 'blue'"),
    ],
)
def test_bad_arguments(predictions, references, only, cause):
    with pytest.raises(DivcapError, match=cause):
        score_captions(predictions, references, only=only)


def test_a_table_shows_an_absent_score_as_a_dash():
    rows = {"mle": {"cider_d": 0.39312, "vocab_size": 746}, "human": {"vocab_size": 3516}}
    assert format_table(rows, ["cider_d", "vocab_size"]).splitlines() == [
        "system  cider_d  vocab_size",
        "mle      0.3931         746",
        "human         -        3516",
    ]


def test_pairs_come_in_bounded_pieces_and_none_is_lost():
    keys, sorted_keys = np.arange(300) % 4, np.arange(200) // 70
    pieces = list(Join(sorted_keys, 4).pairs(keys, at_once=1000))
    assert max(len(i) for i, _ in pieces) <= 1070
    assert np.concatenate(pieces, axis=1).T.tolist() == np.argwhere(keys[:, None] == sorted_keys).tolist()


def test_a_clip_with_more_pairs_than_one_piece_holds():
    """Copies of the captions and of the references change no mean, and make over a million pairs."""
    predictions, references = random_clips(0, 2, (2, 2), (12, 14)), random_clips(1, 2, (2, 2), (12, 14))
    few = score_captions(predictions, references, only=["cider_d", "coverage"])
    many = score_captions(
        [captions * 170 for captions in predictions],
        [captions * 170 for captions in references],
        only=["cider_d", "coverage"],
    )
    assert few["coverage"] > 0
    assert many == pytest.approx(few)
