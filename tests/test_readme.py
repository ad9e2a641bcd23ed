"""The README's figures are those of the committed results."""

import json

import numpy as np
import pytest

from divcap.metrics import score_captions
from divcap.tables import read_captions, read_predictions
from tests.support.stages import ROOT

RESULTS = ROOT / "experiments/results"
STUDY = json.loads((RESULTS / "study.json").read_bytes())
SEEDS = {system["label"]: system["seeds"] for system in STUDY["systems"]} | {"humans": [STUDY["humans"]]}
ROWS = {
    "MLE, five beams": "MLE",
    "MLE, with the C-GAN's noise": "MLE, decoded as the C-GAN",
    "The paper's C-GAN, λ=1": "λ=1",
    "Trained modes, `RECIPE=modes`": "trained modes",
    "Selection, `RECIPE=best`": "best selection",
    "The human captions": "humans",
}
COLUMNS = ("cider_d_mean", "mbleu_4", "vocab_size", "flawed_share", "caption_quality_mean")
FILES = {"mle": "MLE", "cgan": "λ=1", "trained": "trained modes", "best": "best selection"}


@pytest.mark.parametrize("row", ROWS)
def test_a_row_is_the_mean_of_its_seeds(row):
    lines = (ROOT / "README.md").read_text(encoding="utf-8").splitlines()
    [cells] = [line.strip("| ").split(" | ") for line in lines if line.startswith(f"| {row} |")]
    for key, cell in zip(COLUMNS, cells[-len(COLUMNS) :], strict=True):
        mean = np.mean([scores[key] for scores in SEEDS[ROWS[row]]])
        assert float(cell) == round(mean, len(cell.partition(".")[2])), key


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
