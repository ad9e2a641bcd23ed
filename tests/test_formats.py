"""What an earlier release stored must still open. Never regenerate a sample: add one for each new version."""

import json
import shutil
from pathlib import Path

import pytest

from divcap import Captioner
from divcap.cli.main import main
from experiments.running.planning import make_plan
from experiments.runs import open_run
from tests.support.stages import run, same_weights, snapshot

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture(params=sorted(path.name for path in SAMPLES.iterdir()))
def sample(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / request.param, tmp_path / "sample"))
    return SAMPLES / request.param / "run"


def test_the_model_gives_the_stored_predictions(sample):
    captioner = Captioner.load(sample / "model")
    predictions = open_run(sample).predictions
    assert {name: captioner.caption(name) for name in predictions} == predictions


def test_the_predictions_give_the_stored_results(sample, capsys):
    assert main(["score", "run/predictions.csv", "--references=captions.csv", "--split=test", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == pytest.approx(open_run(sample).scores)


def test_the_run_folder_counts_as_finished(sample):
    before = snapshot(Path("run"))
    assert run("run", experiment="experiment.yaml") == 0
    assert snapshot(Path("run")) == before
    assert main(["report", "run"]) == 0
    assert open_run(sample).curves()["reward/total/sample"]


def test_the_checkpoint_resumes_and_the_stored_config_evaluates(sample):
    shutil.rmtree("run/gan/model")
    assert main(["fit", "--config=run/gan/config.yaml"]) == 0
    assert same_weights(Path("run/gan"), sample / "gan")
    Path("run/results.json").unlink()
    assert main(["evaluate", "run"]) == 0
    assert open_run(Path("run")).scores == pytest.approx(open_run(sample).scores)


@pytest.mark.parametrize("name", ["results.json", "gan/settings.json"])
def test_a_newer_format_is_refused_by_name(sample, capsys, name):
    path = Path("run", name)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    assert run("run", experiment="experiment.yaml") == 1
    assert f"{name}: has format version 99" in capsys.readouterr().err


def test_a_run_of_the_first_release_finishes_as_it_began(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "v1", tmp_path / "sample"))
    for name in ("gan", "model", "test"):
        shutil.rmtree(Path("run", name))
    for name in ("results.json", "predictions.csv"):
        Path("run", name).unlink()
    assert run("run", experiment="experiment.yaml") == 0
    assert open_run(Path("run")).predictions == open_run(SAMPLES / "v1" / "run").predictions
    assert open_run(Path("run")).results["decoding"]["noise_per_clip"] is False
    assert run("run", experiment="experiment.yaml") == 0

    assert run("run", "--trial", "--sigma=3", experiment="experiment.yaml") == 0
    assert open_run(Path("run/trials/sigma3.0-lambda1.0")).results["decoding"]["noise_per_clip"] is True


def test_a_run_of_the_first_release_keeps_the_recipe_of_that_release(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "v1", tmp_path / "sample"))
    begun, new = (
        make_plan("experiment.yaml", [("recipe", "best")], out=Path("run"), trial=trial).configs["test"][
            "model"
        ]
        for trial in (False, True)
    )
    assert begun["decoding"] == {
        "method": "select",
        "diversity": 0.63,
        "temperature": 0.75,
        "candidates": 256,
    }
    assert new["decoding"]["flaw_weight"] > 0
