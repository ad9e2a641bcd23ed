import pytest
import torch
from torchmetrics import MetricCollection

from divcap.errors import DivcapError
from divcap.metrics import score_captions
from divcap.metrics.torch_metrics import (
    Bleu,
    CaptionScores,
    CiderD,
    Coverage,
    DistinctNgrams,
    MutualBleu,
    NovelShare,
    RetrievalAt10,
    RougeL,
    SelfBleu,
    VocabularySize,
)
from tests.support.random_captions import random_clips

PREDICTIONS = [*random_clips(0, 9, (1, 4)), ["café\n犬", ""]]
REFERENCES = [*random_clips(1, 9, (1, 5)), ["Café 犬"]]
WHOLE = score_captions(PREDICTIONS, REFERENCES)
KEYS = {
    Bleu: ["bleu_1", "bleu_2", "bleu_3", "bleu_4"],
    RougeL: ["rouge_l"],
    CiderD: ["cider_d", "cider_d_mean", "cider_d_best"],
    MutualBleu: ["mbleu_1", "mbleu_2", "mbleu_3", "mbleu_4"],
    DistinctNgrams: ["div_1", "div_2"],
    Coverage: ["coverage"],
    RetrievalAt10: ["retrieval_at_10"],
    SelfBleu: ["self_bleu", "self_bleu_all"],
    VocabularySize: ["vocab_size"],
    CaptionScores: list(WHOLE),
}


def floats(scores):
    return {key: value.item() for key, value in scores.items()}


def in_batches(metric):
    for start in range(0, len(PREDICTIONS), 4):
        metric.update(PREDICTIONS[start : start + 4], REFERENCES[start : start + 4])
    return floats(metric.compute())


@pytest.mark.parametrize("kind", KEYS)
def test_batches_score_as_one_corpus(kind):
    assert in_batches(kind()) == {key: WHOLE[key] for key in KEYS[kind]}


def test_a_collection_of_them():
    kinds = [kind for kind in KEYS if kind is not CaptionScores]
    scores = in_batches(MetricCollection([kind() for kind in kinds]))
    assert scores == {key: WHOLE[key] for kind in kinds for key in KEYS[kind]}


def test_the_novel_share_is_of_the_given_training_captions():
    training = [captions[0] for captions in PREDICTIONS[:4]]
    expected = score_captions(PREDICTIONS, REFERENCES, training_captions=training)
    assert 0 < expected["novel_share"] < 1
    assert in_batches(NovelShare(iter(training))) == {"novel_share": expected["novel_share"]}
    assert in_batches(CaptionScores(training_captions=training)) == expected
    with pytest.raises(DivcapError, match="CiderD does not use training captions"):
        CiderD(training_captions=training)


def test_low_precision_does_not_change_the_captions():
    assert in_batches(CaptionScores().set_dtype(torch.bfloat16)) == WHOLE


def test_calling_scores_the_batch_and_keeps_it_until_reset():
    metric = CaptionScores()
    metric(PREDICTIONS[:5], REFERENCES[:5])
    assert floats(metric(PREDICTIONS[5:], REFERENCES[5:])) == score_captions(PREDICTIONS[5:], REFERENCES[5:])
    assert floats(metric.compute()) == WHOLE
    metric.reset()
    assert in_batches(metric) == WHOLE


@pytest.mark.parametrize("own", [0, 3])
def test_the_captions_of_all_ranks_are_scored_together(own):
    other = CaptionScores()
    other.update(PREDICTIONS[own:], REFERENCES[own:])
    metric = CaptionScores(
        distributed_available_fn=lambda: True, dist_sync_fn=lambda state, group: [state, *other.text]
    )
    metric.update(PREDICTIONS[:own], REFERENCES[:own])
    assert floats(metric.compute()) == WHOLE


def test_only_accuracy_needs_references():
    metric = MutualBleu()
    metric.update(PREDICTIONS)
    assert metric.compute()["mbleu_4"].item() == WHOLE["mbleu_4"]
    with pytest.raises(DivcapError, match="CiderD needs references"):
        CiderD().update(PREDICTIONS)
    with pytest.raises(DivcapError, match="10 clips have predictions, but 9"):
        CiderD().update(PREDICTIONS, REFERENCES[1:])
