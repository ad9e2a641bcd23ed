"""What an earlier release stored must still open. Never regenerate a sample: add one for each new version."""

import json
import shutil
from pathlib import Path

import pytest

from divcap import Captioner, DivcapError
from divcap.cli.main import main
from experiments.records import Role
from experiments.running.planning import make_plan
from experiments.runs import open_run, read_validation
from lightning_modules import GANCaptionModule
from tests.support.stages import run, same_weights, snapshot

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture(params=sorted(path.name for path in SAMPLES.iterdir()))
def sample(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / request.param, tmp_path / "sample"))
    return SAMPLES / request.param / "run"


def lasting_scores(sample):
    """Before version 4, copies of a caption under four words long did not count as copies. The samples'
    captions are that short, so their stored scores of variety are not today's."""
    scores = open_run(sample).scores
    if sample.parent.name in ("v1", "v2", "v3"):
        return {key: scores[key] for key in scores if not key.startswith(("mbleu", "div"))}
    return scores


def test_the_model_gives_the_stored_predictions(sample):
    captioner = Captioner.load(sample / "model")
    predictions = open_run(sample).predictions
    assert {name: captioner.caption(name) for name in predictions} == predictions


def test_the_predictions_give_the_stored_results(sample, capsys):
    assert main(["score", "run/predictions.csv", "--references=captions.csv", "--split=test", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    stored = lasting_scores(sample)
    stored.pop("novel_share", None)  # It needs the training captions.
    assert {key: scores[key] for key in stored} == pytest.approx(stored)


def test_the_run_folder_counts_as_finished(sample):
    before = snapshot(Path("run"))
    assert run("run", experiment="experiment.yaml") == 0
    after = snapshot(Path("run"))
    assert before.items() <= after.items()
    assert all("control" in path.parts for path in after.keys() - before.keys())
    assert main(["report", "run"]) == 0
    assert open_run(sample).curves()["reward/total/sample"]


def test_the_stored_config_evaluates_and_the_checkpoint_resumes(sample):
    Path("run/results.json").unlink()
    assert main(["evaluate", "run"]) == 0
    scores, stored = open_run(Path("run")).scores, lasting_scores(sample)
    assert {key: scores[key] for key in stored} == pytest.approx(stored)
    assert open_run(Path("run")).predictions == open_run(sample).predictions
    shutil.rmtree("run/gan/model")
    assert main(["fit", "--config=run/gan/config.yaml"]) == 0
    assert same_weights(Path("run/gan"), sample / "gan")


@pytest.mark.parametrize("name", ["results.json", "gan/settings.json"])
def test_a_newer_format_is_refused_by_name(sample, capsys, name):
    path = Path("run", name)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    assert (
        main(["evaluate", "run"] if name == "results.json" else ["fit", "--config=run/gan/config.yaml"]) == 1
    )
    assert f"{name}: has format version 99" in capsys.readouterr().err


def test_an_unfinished_version_1_run_continues_with_todays_method(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "v1", tmp_path / "sample"))
    for name in ("gan/model", "model", "test"):
        shutil.rmtree(Path("run", name))
    for name in ("results.json", "predictions.csv"):
        Path("run", name).unlink()
    assert run("run", experiment="experiment.yaml") == 0
    assert capsys.readouterr().err.count("continues from its weights with today's") == 1
    assert same_weights(Path("run/gan"), SAMPLES / "v1/run/gan")
    assert {"sigma": 1, "noise_per_clip": True}.items() <= open_run(Path("run")).results["decoding"].items()
    assert run("run", experiment="experiment.yaml") == 0
    assert run("run", "--sigma=3", experiment="experiment.yaml") == 1
    assert run("run", "--recipe=best", experiment="experiment.yaml") == 1

    trial = make_plan("experiment.yaml", out=Path("run"), trial=True).configs["gan"]
    assert trial["model"]["init_args"]["sigma"] == 2 and not trial["data"]["init_args"]["folder_splits"]


def test_a_version_1_test_keeps_the_decoding_that_its_recipe_had(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "v1", tmp_path / "sample"))
    decoding = {"method": "select", "diversity": 0.63}
    for path, old, new in (
        (Path("run/config.yaml"), "recipe: null", "recipe: best"),
        (Path("run/test/config.yaml"), "decoding: null", f"decoding: {json.dumps(decoding)}"),
    ):
        path.write_text(path.read_text().replace(old, new))
    begun, new = (
        make_plan("experiment.yaml", [("recipe", "best")], out=Path("run"), trial=trial).configs["test"]
        for trial in (False, True)
    )
    assert begun["model"]["init_args"]["decoding"] == decoding
    assert new["model"]["init_args"]["decoding"]["flaw_weight"] > 0


def test_a_checkpoint_opens_alone_or_says_what_does(sample):
    checkpoint = sample / "gan/checkpoints/last.ckpt"
    if sample.parent.name == "v1":
        with pytest.raises(DivcapError, match="name the stage's model/ folder"):
            GANCaptionModule.load_from_checkpoint(checkpoint)
    else:
        captions = GANCaptionModule.load_from_checkpoint(checkpoint).captioner().caption("200.wav")
        assert captions == Captioner.load(sample / "gan/model").caption("200.wav")


def test_a_trial_of_version_4_has_its_record_and_its_validation():
    run_folder = SAMPLES / "v4/run"
    trial = open_run(run_folder / "trials/sigma1.0-lambda1.0")
    assert (trial.role, trial.record.settings) == (Role.TRIAL, {"sigma": 1, "lambda": 1})
    assert trial.baseline.folder == run_folder / "mle"
    validation = read_validation(trial.folder)
    assert len(validation["clip_values"]["val/coverage"]) == validation["clips"]


def test_an_older_trial_is_found_by_its_name_and_validated_again(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "v3", tmp_path / "sample"))
    trial = Path("run/trials/sigma2.0-lambda1.0")
    for name in ("gan", "test", "control", "model"):
        shutil.copytree(Path("run", name), trial / name)
    for name in ("results.json", "predictions.csv"):
        shutil.copy(Path("run", name), trial)
    (trial / "config.yaml").write_text(
        Path("run/config.yaml").read_text().replace("pretrained: .", "pretrained: ../..")
    )
    old_validation = {"format_version": 1, "settings_hash": "0", "scores": {"val/diverse_cider": 0.5}}
    (trial / "test/validation.json").write_text(json.dumps(old_validation))
    assert open_run(trial).baseline.folder == Path("run/mle")
    assert read_validation(trial)["scores"] == old_validation["scores"]

    before = snapshot(trial / "gan")
    assert run("run", "--trial", experiment="experiment.yaml") == 0
    assert list(Path("run/trials").iterdir()) == [trial] and snapshot(trial / "gan") == before
    assert "val/coverage" in read_validation(trial)["clip_values"]


def test_an_older_run_with_the_users_own_callback_counts_as_finished(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "v3", tmp_path / "sample"))
    callbacks = "[{class_path: tests.support.probes.RankRecord}]"
    assert run("run", f"--gan.trainer.callbacks={callbacks}", experiment="experiment.yaml") == 1
    config = Path("run/gan/config.yaml")
    config.write_text(config.read_text().replace("callbacks: null", f"callbacks: {callbacks}"))
    capsys.readouterr()
    assert run("run", f"--gan.trainer.callbacks={callbacks}", experiment="experiment.yaml") == 0
    assert "gan: already trained" in capsys.readouterr().err
