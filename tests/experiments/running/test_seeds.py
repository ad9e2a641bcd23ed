import csv
import json
import shutil
from statistics import fmean, stdev

import pytest

from divcap.cli.main import main
from experiments.running.planning import make_plan
from experiments.runs import open_run
from experiments.sweeps import local as sweep
from tests.support.stages import TINY, copy_pretrained, run_jobs_here, same_weights


@pytest.fixture(scope="module")
def swept(tiny_run, tmp_path_factory):
    """A sweep over two seeds, with its jobs in this process."""
    folder = copy_pretrained(tiny_run, tmp_path_factory.mktemp("sweep") / "run")
    shutil.copy(tiny_run / "config.yaml", folder)
    definition = folder.with_name("mine.yaml")
    definition.write_text(
        "method: grid\nparameters:\n  seed: {values: [0, 1]}\n"
        "  gan.model.reward_weights.fluency: {values: [0.5, 2]}\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep, "run_jobs", run_jobs_here)
        assert main(["sweep", TINY, f"--out={folder}", f"--sweep={definition}"]) == 0
    return folder


def test_each_seed_has_its_own_pretraining_and_each_parameter_a_column(swept):
    assert not same_weights(swept / "mle", swept / "variants/seed1/mle")
    with (swept / "sweep-mine.csv").open() as file:
        rows = [(row["seed"], row["gan.model.reward_weights.fluency"]) for row in csv.DictReader(file)]
    assert sorted(rows) == [(seed, weight) for seed in "01" for weight in ("", "0.5", "2")]


def test_an_agents_trial_finds_the_folder_of_its_seed(swept, tmp_path, monkeypatch):
    def root(seed, out):
        return make_plan(TINY, [("seed", seed)], out=out, trial=True).root

    assert (root(0, swept), root(1, swept), root(1, tmp_path)) == (swept, swept / "variants/seed1", tmp_path)
    monkeypatch.setenv("WANDB_SWEEP_ID", "abc")
    assert (root(0, tmp_path), root(1, tmp_path)) == (tmp_path, tmp_path / "variants/seed1")


def test_evaluate_gives_means_and_deviations_in_every_form(swept, tmp_path, capsys):
    outputs = [f"--out={tmp_path / 'table'}.{suffix}" for suffix in ("csv", "json", "md", "tex")]
    assert main(["evaluate", str(swept), *outputs]) == 0
    assert "±" in capsys.readouterr().out
    rows = json.loads((tmp_path / "table.json").read_text())
    assert [(row["seeds"], row.get("fluency")) for row in rows] == [(2, None), (2, None), (2, 0.5), (2, 2)]
    scores = [open_run(folder).scores["mbleu_4"] for folder in swept.glob("**/trials/*fluency2*")]
    assert (rows[3]["mbleu_4"], rows[3]["mbleu_4_std"]) == pytest.approx((fmean(scores), stdev(scores)))
    with (tmp_path / "table.csv").open(encoding="utf-8") as file:
        assert float(list(csv.DictReader(file))[3]["mbleu_4_std"]) == rows[3]["mbleu_4_std"]
    assert f"{fmean(scores):.3f} ± {stdev(scores):.3f}" in (tmp_path / "table.md").read_text(encoding="utf-8")
    latex = (tmp_path / "table.tex").read_text()
    assert latex.isascii() and r"$\sigma$=2" in latex and latex.partition("bottomrule")[0].count(r"\\") == 5
    assert main(["evaluate", str(swept), f"--out={swept / 'mle/results.json'}"]) == 1
