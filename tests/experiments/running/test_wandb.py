import os
import sys
from pathlib import Path

from callbacks.tracking import StageLogger, Tracker, WandbOptions
from experiments.runs import open_run, validation_scores
from experiments.sweeps.definition import SWEEPS, read_sweep
from tests.support.file_server import closed_port
from tests.support.stages import TINY, copy_pretrained, finish, run, same_weights, start
from tests.support.wandb_runs import KEY, new_user
from tests.support.wandb_server import read_run, sweep_server


def staged_sounds(home):
    """What W&B would upload with a table."""
    return [path for path in home.glob("artifacts/staging/*") if path.read_bytes().startswith(b"RIFF")]


def test_the_real_agent_runs_two_trials_of_the_shipped_sweep(tiny_run, tmp_path):
    folder = copy_pretrained(tiny_run, tmp_path / "run")
    points = [{"sigma": 0.5, "lambda": 0.5}, {"sigma": 2, "lambda": 1}]
    environment = {"DIVCAP_EXPERIMENT": TINY, "DIVCAP_OUT": str(folder), "WANDB_MODE": "offline"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (
        sweep_server((SWEEPS / "sigma_lambda.yaml").read_text(), points) as address,
        new_user(tmp_path, WANDB_BASE_URL=address, WANDB_API_KEY=KEY, WANDB_ERROR_REPORTING="false"),
    ):
        output = finish(start("agent", "--count=2", "team/divcap/s", program=("-m", "wandb"), **environment))
    assert "mle epoch" not in output
    for point in points:
        trial = folder / "trials" / f"sigma{point['sigma']:.1f}-lambda{point['lambda']:.1f}"
        logged = read_run(trial)
        assert {key: logged["config"][key] for key in point} == point
        assert logged["config"]["gan"]["model"]["sigma"] == point["sigma"]
        assert {key: logged["summary"][key] for key in open_run(trial).scores} == open_run(trial).scores
        ranked_by = read_sweep(SWEEPS / "sigma_lambda.yaml").metric.name
        assert logged["summary"][ranked_by] == validation_scores(trial)["val/coverage"]
        assert logged["axes"]["gan/*"] == "gan/batch"
        assert [row["gan/batch"] for row in logged["history"] if "gan/val/mbleu_4" in row] == [0, 4, 8]
        rewards = [row for row in logged["history"] if "gan/entropy" in row]
        assert [row["gan/batch"] for row in rewards] == [2, 4, 6, 8]
        expected = {
            f"gan/reward/{name}/{kind}"
            for name in ("naturalness", "semantic", "cider")
            for kind in ("sample", "baseline")
        }
        assert expected | {"gan/accuracy/naturalness"} <= rewards[0].keys()
        assert list(trial.glob("wandb/*/files/media/table/test/examples*"))
        assert not staged_sounds(tmp_path)
    assert same_weights(trial, tiny_run)


def test_an_outage_does_not_end_the_run_and_audio_is_logged_on_request(tiny_run, tmp_path, capsys):
    folder = copy_pretrained(tiny_run, tmp_path / "run")
    with closed_port() as address, new_user(tmp_path, WANDB_BASE_URL=address, WANDB_API_KEY=KEY):
        assert run(folder, "--wandb.timeout=2", "--examples.upload_audio=true") == 0
    output = capsys.readouterr().err
    assert "W&B cannot be reached" in output and "Traceback" not in output
    assert same_weights(folder, tiny_run)
    assert read_run(folder)["summary"]["cider_d"] == open_run(folder).scores["cider_d"]
    assert staged_sounds(tmp_path)


def test_a_failure_in_mid_run_is_told_once(tmp_path, monkeypatch, capsys):
    class Broken:
        def __getattr__(self, name):
            raise ConnectionError("the service died")

    monkeypatch.setattr("wandb.init", lambda **options: Broken())
    tracker = Tracker(WandbOptions(mode="offline"), tmp_path, "run", {})
    for batch in range(3):
        StageLogger(tracker, "gan").log_metrics({"loss": 1.0}, batch)
    tracker.finish(0)
    assert capsys.readouterr().err.count("W&B failed (the service died)") == 1
