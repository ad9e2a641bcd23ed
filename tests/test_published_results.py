"""The published figures are those of the committed predictions."""

import json

import numpy as np
import pytest

from divcap.metrics import score_captions
from divcap.tables import read_captions, read_predictions
from tests.support.stages import ROOT

RESULTS = ROOT / "experiments/results"
STUDY = json.loads((RESULTS / "study.json").read_bytes())
SEEDS = {system["label"]: system["seeds"] for system in STUDY["systems"]}
FILES = {"mle": "MLE", "cgan": "λ=1", "trained": "trained modes", "best": "best selection"}
HEADLINE_SCORES = ("cider_d_mean", "mbleu_4", "vocab_size", "flawed_share")


@pytest.mark.parametrize("name", FILES)
def test_the_first_seeds_scores_are_those_of_its_captions(name, real_data):
    predictions = read_predictions(RESULTS / f"{name}.csv")
    clips = read_captions(real_data / "clotho/clotho_captions_evaluation.csv")
    scores = score_captions(
        [predictions[clip.file_name] for clip in clips],
        [clip.captions for clip in clips],
        only=["cider_d", "mbleu", "vocab_size"],
    )
    assert scores == pytest.approx({key: SEEDS[FILES[name]][0][key] for key in scores})


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
@pytest.mark.parametrize("name", FILES)
def test_a_page_has_a_row_with_the_means_of_each_systems_seeds(page, name):
    means = {key: np.mean([scores[key] for scores in SEEDS[FILES[name]]]) for key in HEADLINE_SCORES}
    cells = {f"{value:.0f}" if key == "vocab_size" else f"{value:.3f}"[1:] for key, value in means.items()}
    lines = (ROOT / page).read_text(encoding="utf-8").splitlines()
    assert any(cells <= set(line.strip("| ").split(" | ")) for line in lines), cells


@pytest.mark.parametrize("name", ["pretrained_mle", "pretrained_gan"])
def test_the_pretrained_decoders_row_has_the_scores_of_its_captions(name, real_data):
    predictions = read_predictions(RESULTS / f"{name}.csv")
    clips = read_captions(real_data / "clotho/clotho_captions_evaluation.csv")
    scores = score_captions(
        [predictions[clip.file_name] for clip in clips], [clip.captions for clip in clips]
    )
    cells = [f"{scores[key]:.3f}"[1:] for key in ("cider_d", "cider_d_mean", "mbleu_4")]
    row = " | ".join([*cells, f"{scores['vocab_size']:.0f}"])
    assert row in (ROOT / "docs/results.md").read_text(encoding="utf-8")
