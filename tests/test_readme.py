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
WHOLE_SCHEDULE = {
    "Both critics, λ=1": "full_lambda1",
    "CIDEr alone, λ=0": "full_lambda0",
    "The discriminator alone": "full_naturalness",
    "The semantic evaluator alone": "full_semantic",
    "λ=1, stronger discriminator": "full_stronger_discriminator",
}
WHOLE_COLUMNS = ("bleu_4", "cider_d_mean", "vocab_size", "mbleu_4", "div_1", "div_2")
JUDGED_COLUMNS = (*WHOLE_COLUMNS, "flawed_share", "caption_quality_mean")
REPEAT = {
    "The repeat's MLE, decoded alike": "MLE, decoded alike",
    "λ=1, repeated": "λ=1",
    "λ=1, stronger discriminator": "λ=1, stronger discriminator",
    "The semantic evaluator alone": "semantic only",
}


def only_row(page, start):
    lines = (ROOT / page).read_text(encoding="utf-8").splitlines()
    [cells] = [line.strip("| ").split(" | ") for line in lines if line.startswith(start)]
    return cells


def readme_row(label):
    return only_row("README.md", f"| {label} |")


def whole_schedule_row(label):
    """The row of figures, since the table of example captions has the same labels."""
    return only_row("docs/results.md", f"| {label} | .")


def assert_rounded(cells, keys, scores):
    for key, cell in zip(keys, cells, strict=True):
        assert float(cell) == round(scores[key], len(cell.partition(".")[2])), key


def scores_of(name, real_data, only):
    predictions = read_predictions(RESULTS / f"{name}.csv")
    clips = read_captions(real_data / "clotho/clotho_captions_evaluation.csv")
    return score_captions(
        [predictions[clip.file_name] for clip in clips], [clip.captions for clip in clips], only=only
    )


@pytest.mark.parametrize("row", ROWS)
def test_a_row_is_the_mean_of_its_seeds(row):
    means = {key: np.mean([scores[key] for scores in SEEDS[ROWS[row]]]) for key in COLUMNS}
    assert_rounded(readme_row(row)[-len(COLUMNS) :], COLUMNS, means)


@pytest.mark.parametrize("name", FILES)
def test_the_first_seeds_scores_are_those_of_its_captions(name, real_data):
    scores = scores_of(name, real_data, ["cider_d", "mbleu", "vocab_size"])
    assert scores == pytest.approx({key: SEEDS[FILES[name]][0][key] for key in scores})


@pytest.mark.parametrize("row", WHOLE_SCHEDULE)
def test_a_whole_schedule_row_is_that_of_its_captions(row, real_data):
    scores = scores_of(WHOLE_SCHEDULE[row], real_data, ["bleu", "cider_d", "mbleu", "vocab_size", "div"])
    assert_rounded(whole_schedule_row(row)[1:-2], WHOLE_COLUMNS, scores)


@pytest.mark.parametrize("row", REPEAT)
def test_a_row_of_the_repeat_is_that_of_its_stored_scores(row):
    systems = json.loads((RESULTS / "schedule_repeat.json").read_bytes())["systems"]
    assert_rounded(whole_schedule_row(row)[1:], JUDGED_COLUMNS, systems[REPEAT[row]])


def test_the_readme_repeats_the_whole_schedules_row():
    cells = dict(zip(JUDGED_COLUMNS, whole_schedule_row("Both critics, λ=1")[1:], strict=True))
    assert readme_row("The paper's C-GAN, whole schedule")[2:] == [cells[key] for key in COLUMNS]
