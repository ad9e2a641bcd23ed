"""Sentence similarity, with the real all-MiniLM-L6-v2."""

import numpy as np
import pytest

from divcap.metrics.external import sentences
from divcap.metrics.external.full import score_full, unavailable_metrics
from divcap.metrics.external.hub import HubModel
from tests.support.hub_models import installed

ONLY = ["sentence_similarity"]


@pytest.fixture(scope="module")
def model_folder():
    return installed(sentences.SENTENCE_MODEL)


def similarity(candidates, references):
    return score_full([[caption] for caption in candidates], references, only=ONLY).clips[ONLY[0]]


def test_meaning_counts_and_references_are_averaged(model_folder):
    dog, puppy, rain = "a dog barks loudly", "the puppy is yapping", "rain falls on a metal roof"
    same, near, far, both = similarity(["A dog barks loudly!"] * 4, [[dog], [puppy], [rain], [puppy, rain]])
    assert same == pytest.approx(1)
    assert far < near < same
    assert both == pytest.approx((near + far) / 2)


def test_padded_batches_under_autocast_equal_one_caption_at_a_time(model_folder):
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(model_folder), AutoModel.from_pretrained(model_folder)

    def embed(caption):
        return model(**tokenizer(caption, return_tensors="pt")).last_hidden_state[0].mean(0)

    candidates, reference = ["", "rain", "a man speaks while birds sing far away", "café 犬"], "water drips"
    plain = [torch.cosine_similarity(embed(own), embed(reference), dim=0).item() for own in candidates]
    with torch.autocast("cpu"):
        found = sentences.compare_states(
            candidates, [[reference]] * 4, sentences.sentence_cosine, batch_size=3, candidates_at_once=3
        )
    np.testing.assert_allclose(found, plain, atol=1e-5)


def test_scoring_never_downloads_the_model(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    assert "run `divcap install-metrics`" in unavailable_metrics(ONLY)[ONLY[0]]
    assert score_full([["rain"]], [["rain"]], only=ONLY).scores == {}
    assert not list(tmp_path.iterdir())


def test_damaged_weights_are_reported(model_folder, tmp_path, monkeypatch):
    for name in sentences.SENTENCE_MODEL.files:
        (tmp_path / name).write_bytes(b"cut" if "safetensors" in name else (model_folder / name).read_bytes())
    monkeypatch.setattr(HubModel, "find", lambda model: tmp_path)
    assert "cannot be loaded" in score_full([["rain"]], [["rain"]], only=ONLY).unavailable[ONLY[0]]
