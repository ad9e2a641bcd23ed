"""Figures on Clotho's evaluation split, from pycocoevalcap and from CoNeTTE's authors."""

import csv

import numpy as np
import pytest

from divcap.metrics import score_captions, score_clips, score_humans
from divcap.metrics.external.full import score_full, unavailable_metrics
from divcap.tables import read_captions, read_predictions


@pytest.fixture(scope="module")
def humans(real_data):
    clips = read_captions(real_data / "clotho/clotho_captions_evaluation.csv")
    return {clip.file_name: clip.captions for clip in clips}


@pytest.fixture(scope="module")
def conette(real_data, humans):
    predictions = read_predictions(real_data / "system-outputs/conette_evaluation.csv")
    return [predictions[name] for name in humans], list(humans.values())


@pytest.fixture(scope="module")
def published(real_data, humans):
    with (real_data / "system-outputs/conette_evaluation_scores.csv").open(encoding="utf-8") as file:
        rows = {row["file_name"]: row for row in csv.DictReader(file)}
    return lambda key: np.array([float(rows[name][key]) for name in humans])


def test_the_human_captions(humans):
    known = {"mbleu_4": 0.3211, "div_1": 0.5607, "div_2": 0.7239, "vocab_size": 3516}
    known |= {"broken_share": 0.0052, "cider_d": 0.9057}
    scores = score_humans(list(humans.values()))
    assert {key: round(scores[key], 4) for key in known} == known


def test_conette(conette):
    known = {"bleu_1": 0.605105, "bleu_4": 0.178849, "rouge_l": 0.396584, "cider_d": 0.481796}
    scores = score_captions(*conette)
    assert {key: scores[key] for key in known} == pytest.approx(known, abs=1e-6)


def test_conettes_published_clips(conette, published):
    scores = score_clips(*conette)
    # The published scores split "walkie-talkie", which is in one clip.
    for key in ("bleu_4", "rouge_l", "cider_d"):
        assert (abs(scores[key] - published(key)) > 1e-6).sum() <= 1, key


@pytest.mark.parametrize(("key", "known"), [("meteor", 0.1920), ("spice", 0.1376)])
def test_conette_with_java(conette, published, key, known):
    if cause := unavailable_metrics([key]).get(key):
        pytest.skip(f"{key} {cause}")
    full = score_full(*conette, only=[key])
    assert full.scores == {key: pytest.approx(known, abs=1e-4)}
    assert (abs(full.clips[key] - published(key)) > 1e-6).sum() <= 1
