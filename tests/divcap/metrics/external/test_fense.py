"""FENSE and SPIDEr-FL around tiny stand-ins for their published models."""

import hashlib
from functools import partial

import pytest
import torch

from divcap.cli.main import main
from divcap.metrics.external import fense, installing
from divcap.metrics.external.full import score_full, unavailable_metrics
from tests.support.fake_java import write_corenlp, write_java
from tests.support.file_server import serve_files
from tests.support.hub_models import tiny_bert

PREDICTIONS = [["A dog barks.", "rain"], ["rain falls and a", "rain falls"]]
REFERENCES = [["a dog barks", "a dog"], ["rain falls"]]


@pytest.fixture
def models(tmp_path, monkeypatch):
    """The detector's last output is .85 for the first clip's caption, and .95 for the second's."""
    monkeypatch.setenv("DIVCAP_CACHE", str(tmp_path / "cache"))
    tiny_bert(tmp_path / "hub", fense.FENSE_MODEL.name)
    tokenizer, network = tiny_bert(tmp_path / "hub", fense.DETECTOR_BASE.name)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))

    def states(caption):
        return network(**tokenizer(caption, return_tensors="pt")).last_hidden_state[0].detach()

    weight, firsts = (
        torch.zeros(6, 8),
        torch.stack([states(each)[0] for each in ("a dog barks", "rain falls and a")]),
    )
    weight[-1] = torch.linalg.pinv(firsts) @ torch.tensor([0.85, 0.95]).logit()
    stored = {f"encoder.{key}": value for key, value in network.state_dict().items()}
    stored |= {"clf.weight": weight, "clf.bias": torch.tensor([9.0] * 5 + [0])}
    stored["encoder.embeddings.position_ids"] = torch.arange(512)[None]
    fense.detector_path().parent.mkdir(parents=True)
    torch.save(
        {"model_type": "bert-base-uncased", "num_classes": 6, "state_dict": stored}, fense.detector_path()
    )
    return lambda own, other: torch.cosine_similarity(
        states(own).mean(0), states(other).mean(0), dim=0
    ).item()


def test_fense_is_the_similarity_and_a_tenth_of_it_where_an_error_is_likely(models):
    expected = [(1 + models("a dog barks", "a dog")) / 2, 0.1 * models("rain falls and a", "rain falls")]
    assert score_full(PREDICTIONS, REFERENCES, only=["fense"]).clips["fense"] == pytest.approx(
        expected, abs=1e-5
    )


def test_spider_fl_has_the_same_penalty(models, tmp_path, monkeypatch):
    monkeypatch.setenv("DIVCAP_JAVA", str(write_java(tmp_path / "bin")))
    write_corenlp()
    clips = score_full(PREDICTIONS, REFERENCES, only=["spider", "spider_fl"]).clips
    assert clips["spider"].all()
    assert clips["spider_fl"] == pytest.approx(clips["spider"] * [1, 0.1])


def test_the_detector_reads_the_text_that_its_authors_give_it(models, monkeypatch):
    import transformers

    read, kind = [], type(transformers.AutoTokenizer.from_pretrained(fense.DETECTOR_BASE.find()))
    tokenize = kind.__call__
    monkeypatch.setattr(
        kind, "__call__", lambda own, texts, **kw: read.append(texts) or tokenize(own, texts, **kw)
    )
    score_full([["A dog's high-pitched yap, and/or rain."]], [["rain"]], only=["fense"])
    assert read[-1] == ["a dogs highpitched yap andor rain"]


def test_a_damaged_detector_is_named(models):
    fense.detector_path().write_bytes(b"cut")
    full = score_full(PREDICTIONS, REFERENCES, only=["fense"])
    assert (full.scores, str(fense.detector_path()) in full.unavailable["fense"]) == ({}, True)


@pytest.mark.parametrize("genuine", [True, False])
def test_the_detector_is_installed_only_with_its_checksum(models, monkeypatch, genuine):
    content, name = fense.detector_path().read_bytes(), fense.detector_path().name
    fense.detector_path().unlink()
    assert "error detector" in unavailable_metrics(["fense"])["fense"]
    monkeypatch.setattr("divcap.metrics.external.hub.HubModel.install", lambda model: None)
    checksum = f"sha256:{hashlib.sha256(content).hexdigest()}"
    with serve_files({name: content if genuine else b"other"}) as server:
        from_the_server = partial(installing.install_detector, f"{server.url}/{name}", checksum)
        monkeypatch.setattr(installing, "install_detector", from_the_server)
        assert main(["install-metrics", "fense"]) == (0 if genuine else 1)
    assert fense.detector_path().exists() == genuine
