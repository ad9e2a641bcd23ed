"""Each figure in the published tables is that of its own row's committed captions."""

import json
from functools import cache
from itertools import product
from statistics import fmean

import pytest

from divcap.metrics import score_captions, score_humans, score_shuffled
from divcap.tables import read_captions, read_predictions
from experiments.report.published import read_published
from tests.support.stages import ROOT

RESULTS = ROOT / "experiments/results"
COLUMNS = {
    "Seeds": "seeds",
    "BLEU-4": "bleu_4",
    "CIDEr-D": "cider_d",
    "Mean CIDEr-D": "cider_d_mean",
    "Shuffled": "shuffled",
    "Coverage": "coverage",
    "Retrieval@10": "retrieval_at_10",
    "Vocabulary": "vocab_size",
    "mBLEU-4": "mbleu_4",
    "Div-1": "div_1",
    "Div-2": "div_2",
    "Self-BLEU": "self_bleu",
    "Duplicates": "duplicate_share",
    "Flawed": "flawed_share",
    "Quality": "caption_quality_mean",
    "Gain over noise": "gain_over_noise",
}
RECIPES = {
    "MLE, five beams": "mle",
    "MLE, decoded as the C-GAN": "control",
    "C-GAN": "cgan",
    "Trained modes": "trained",
    "Selection": "best",
}
PAPERS_ROWS = {
    "λ=1": "lambda_1.0",
    "λ=0.7": "lambda_0.7",
    "λ=0.5": "lambda_0.5",
    "λ=0.3": "lambda_0.3",
    "λ=0": "lambda_0.0",
    "discriminator alone": "naturalness_only",
    "semantic evaluator alone": "semantic_only",
}
FEATURES_ROWS = {"MLE, five beams": "mle", "C-GAN": "cgan", "Trained modes": "modes", "Selection": "best"}


def study(folder=""):
    return json.loads((RESULTS / folder / "study.json").read_bytes())


@cache
def references(table):
    clips = read_captions(table)
    return {clip.file_name: clip.captions for clip in clips if clip.split in (None, "", "test")}


@cache
def scores_of(path, table):
    predictions = read_predictions(path)
    assert predictions.keys() == references(table).keys()
    captions, humans = list(predictions.values()), [references(table)[name] for name in predictions]
    shuffled = score_shuffled(captions, humans).scores["cider_d_mean"]
    return score_captions(captions, humans) | {"shuffled": shuffled}


@pytest.fixture(scope="module")
def clotho(real_data):
    return real_data / "clotho/clotho_captions_evaluation.csv"


@pytest.fixture(scope="module")
def people(clotho):
    return score_humans(list(references(clotho).values()))


def tables_under(page, heading):
    """Each is a dictionary of rows by their first cell, and a row has its cells by their column's heading."""
    section = (ROOT / page).read_text(encoding="utf-8").split(f"# {heading}\n")[1].split("\n#")[0]
    tables = []
    for block in section.split("\n\n"):
        if block.startswith("|"):
            header, _, *rows = (
                [cell.strip(" *") for cell in line.split("|")[1:-1]] for line in block.splitlines()
            )
            tables.append({row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows})
    assert tables
    return tables


def written(key, value):
    if value is None:
        return "–"
    if key in ("seeds", "vocab_size"):
        return f"{value:.0f}"
    text = f"{value:+.3f}".replace("-", "−") if key == "gain_over_noise" else f"{value:.3f}"
    return text.replace("0.", ".", 1) if abs(value) < 1 else text


def assert_rows(table, expected, unchecked=()):
    for name, cells in table.items():
        checked = {column: cell for column, cell in cells.items() if column not in unchecked}
        wanted = {column: written(COLUMNS[column], expected[name].get(COLUMNS[column])) for column in checked}
        assert checked == wanted, name


def seeds_of(name):
    systems = {system["name"]: system for system in study()["systems"]}
    return systems["cgan"]["control"] if name == "control" else systems[name]["seeds"]


def means_of(name):
    seeds = seeds_of(name)
    keys = seeds[0].keys() & COLUMNS.values()
    return {key: fmean(seed[key] for seed in seeds) for key in keys} | {"seeds": len(seeds)}


def rows_of(folder, names, table):
    """Scores of the captions, and the gain over noise, which only the study could measure."""
    stored = {system["name"]: system["seeds"][0] for system in study(folder)["systems"]}
    rows = {}
    for row, name in names.items():
        scores = scores_of(RESULTS / folder / f"{name}.csv", table)
        assert scores == pytest.approx({key: stored[name][key] for key in scores}), name
        rows[row] = stored[name]
    return rows


@pytest.mark.parametrize(("name", "seed"), [*((name, 0) for name in RECIPES.values()), ("trained", 2)])
def test_a_seeds_stored_scores_are_those_of_its_captions(name, seed, clotho):
    scores = scores_of(RESULTS / (f"{name}-seed{seed}.csv" if seed else f"{name}.csv"), clotho)
    keys = ("cider_d", "cider_d_mean", "mbleu_4", "vocab_size", "duplicate_share")
    assert [scores[key] for key in keys] == pytest.approx([seeds_of(name)[seed][key] for key in keys])


def test_peoples_stored_scores_are_those_of_the_references(people):
    shared = people.keys() & study()["humans"].keys() - {"broken_share"}
    assert {"cider_d_mean", "mbleu_4", "vocab_size"} <= shared
    assert {key: people[key] for key in shared} == pytest.approx(
        {key: study()["humans"][key] for key in shared}
    )


def test_the_recipes_have_their_means_and_their_first_seeds_scores(clotho, people):
    means = {row: means_of(name) for row, name in RECIPES.items()} | {"People": study()["humans"]}
    firsts = {row: scores_of(RESULTS / f"{name}.csv", clotho) for row, name in RECIPES.items()}
    over_seeds, first_seed = tables_under("docs/results.md", "Which recipe to use")
    assert list(over_seeds) == list(first_seed) == [*RECIPES, "People"]
    assert_rows(over_seeds, means)
    assert_rows(first_seed, firsts | {"People": people})

    (headline,) = tables_under("README.md", "Past the paper")
    assert list(headline) == [*RECIPES, "People"]
    assert_rows(headline, firsts | {"People": people})


def test_each_seeds_gain_over_noise():
    (table,) = tables_under("docs/results.md", "What adversarial training adds")
    assert list(table) == ["C-GAN", "Trained modes"]
    for row, cells in table.items():
        gains = [seed["gain_over_noise"] for seed in seeds_of(RECIPES[row])]
        assert cells["Gain for each seed"] == ", ".join(written("gain_over_noise", gain) for gain in gains)
        assert float(cells["Mean"].replace("−", "-")) == pytest.approx(fmean(gains), abs=5e-4)


@pytest.mark.parametrize(
    ("page", "heading", "rows"),
    [("docs/results.md", "The paper's tables", 23), ("README.md", "The paper's method", 8)],
)
def test_the_papers_rows_stand_beside_ours(clotho, page, heading, rows):
    default_stage = {f"Ours: {row}, 4 epochs": name for row, name in PAPERS_ROWS.items()}
    whole_schedule = {f"Ours: {row}, 30 epochs": name for row, name in PAPERS_ROWS.items()}
    ours = rows_of("default", default_stage | {"Ours: MLE": "mle"}, clotho)
    ours |= rows_of("paper", whole_schedule, clotho)
    tables = tables_under(page, heading)
    assert sum(map(len, tables)) == rows
    for table in tables:
        assert_rows(table, ours | read_published())


def test_the_sweep_over_sigma_and_lambda(real_data):
    names = {"MLE, five beams": "mle"}
    for sigma, weight in product((1.0, 2.0, 3.0), (0.0, 0.5, 1.0)):
        names[f"σ={sigma:g}, λ={weight:g}"] = f"lambda{weight}-sigma{sigma}"
    (table,) = tables_under("docs/results.md", "Choosing σ and λ")
    assert list(table) == list(names)
    assert_rows(table, rows_of("sweep", names, real_data / "clotho/clotho_captions_validation.csv"))


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_the_rows_on_real_features(real_data, page):
    expected = rows_of("vggish", FEATURES_ROWS, real_data / "audioset-vggish/captions.csv")
    table = tables_under(page, "On real audio features")[0]
    assert list(table) == list(FEATURES_ROWS)
    assert_rows(table, expected)


def test_the_pretrained_decoders_rows(clotho):
    names = {"t5-small, MLE": "pretrained_mle", "t5-small, C-GAN": "pretrained_gan"}
    (table,) = tables_under("docs/results.md", "A pretrained decoder")
    expected = {row: scores_of(RESULTS / f"{name}.csv", clotho) for row, name in names.items()}
    assert_rows({row: table[row] for row in names}, expected, unchecked=("Flawed", "Quality", "Minutes"))
