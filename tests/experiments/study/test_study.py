import json

import numpy as np
import pytest

from divcap.cli.main import main
from divcap.tables import read_predictions
from experiments.study import judging, schedule
from experiments.study import plan as study_module
from experiments.study.plan import Study
from experiments.study.scores import curve_at
from experiments.study.tables import write_study
from experiments.sweeps.jobs import RunCommand
from tests.support.stages import TINY, copy_pretrained, run


@pytest.fixture
def stand_in_judge(monkeypatch):
    monkeypatch.setattr(judging, "unavailable_metrics", lambda only: {})
    monkeypatch.setattr(
        judging, "flaw_probabilities", lambda captions: np.array([" a " in each for each in captions], float)
    )
    monkeypatch.setattr(
        judging, "meanings", lambda captions, references: np.array(list(map(len, references)), float)
    )


def test_a_curve_is_interpolated_and_never_extended():
    points = [{"mbleu_4": 0.6, "cider_d_mean": 0.3}, {"mbleu_4": 0.2, "cider_d_mean": 0.1}]
    assert curve_at(points, 0.5) == pytest.approx(0.25)
    assert curve_at(points, 0.7) is None


def test_the_study_plans_every_row_once(tmp_path):
    study = Study(RunCommand("clotho"), tmp_path, range(3))
    assert {label for group, label in study.systems if group == "λ"} == {
        "λ=1",
        "λ=0.7",
        "λ=0.5",
        "λ=0.3",
        "λ=0",
    }
    assert {
        system.export: len(system.folders) for system in study.systems.values() if system.export
    } == dict.fromkeys(["mle", "cgan", "trained", "best"], 3)
    names = [job.name for job in study.jobs]
    assert len(set(names)) == len(names) and all(job.after in (None, *names) for job in study.jobs)
    assert all("--data.merge_splits=true" in job.arguments for job in study.jobs if job.arguments[0] == "run")


def test_a_small_study_writes_its_tables_and_configs_that_repeat_it(tmp_path, monkeypatch, stand_in_judge):
    monkeypatch.setattr(study_module, "LAMBDAS", (1.0, 0.0))
    monkeypatch.setattr(study_module, "SIGMAS", (study_module.SIGMA,))
    monkeypatch.setattr(study_module, "DIVERSITIES", (0.5,))
    for group, points in study_module.CONTROLS.items():
        monkeypatch.setitem(study_module.CONTROLS, group, dict(list(points.items())[:1]))
    study = Study(RunCommand(TINY, settings=("--trainer.max_steps=2",)), tmp_path, [0])
    assert [main(list(job.arguments)) for job in study.jobs] == [0] * len(study.jobs)
    write_study(study, tmp_path)
    monkeypatch.setattr(judging, "meanings", None)  # The second time, nothing is judged again.
    write_study(study, tmp_path)

    figures = json.loads((tmp_path / "study.json").read_text())
    assert len(figures["systems"]) == len(study.systems)
    assert all("copied_share" in system["seeds"][0] for system in figures["systems"])
    captions = [caption for each in read_predictions(tmp_path / "mle.csv").values() for caption in each]
    mle, humans = figures["systems"][0]["seeds"][0], figures["humans"]
    assert mle["flawed_share"] == pytest.approx(np.mean([" a " in caption for caption in captions]))
    # A person's caption has one reference fewer.
    references = [each["caption_quality_mean"] / (1 - each["flawed_share"] / 2) for each in (mle, humans)]
    assert references == pytest.approx([5, 4])
    interval = figures["against_mle"]["λ=1"]["cider_d_mean"]
    assert interval["low"] <= interval["difference"] <= interval["high"]
    assert "duplicate_share" in figures["against_own_control"]["λ=1"]
    page = (tmp_path / "study.md").read_text()
    assert "synthetic scenes" in page and "*paper, λ=1*" in page and "*818*" in page
    assert (tmp_path / "mbleu_4.png").read_bytes().startswith(b"\x89PNG")
    assert run(tmp_path / "again", experiment=tmp_path / "best.yaml") == 0
    assert (tmp_path / "again/predictions.csv").read_bytes() == (tmp_path / "best.csv").read_bytes()


def test_the_whole_schedule_is_scored_at_its_kept_epochs(tiny_run, tmp_path, monkeypatch, stand_in_judge):
    monkeypatch.setattr(schedule, "ROWS", dict(list(schedule.ROWS.items())[:2]))
    folder = copy_pretrained(tiny_run, tmp_path / "run")
    planned = schedule.Schedule(RunCommand(TINY, folder, settings=("--gan.checkpoints.keep_epochs=[1]",)))
    assert [main(list(job.arguments)) for job in planned.jobs] == [0] * 5
    schedule.write_schedule(planned, folder)
    figures = json.loads((folder / "schedule.json").read_text())
    curves, last = figures["curves"], figures["systems"]["λ=1"]
    gain = last["cider_d_mean"] - curves["λ=1"]["0"]["cider_d_mean"]
    assert figures["against_own_control"]["λ=1"]["cider_d_mean"]["difference"] == pytest.approx(gain)
    assert "flawed_share" in last
    assert list(curves["λ=0"]) == ["0", "1", "2"]
    assert curves["λ=0"]["0"] == curves["λ=1"]["0"] != curves["λ=1"]["1"] != curves["λ=1"]["2"]
    # Dropping the unpaid reward changes nothing.
    assert (folder / "full_lambda1.csv").read_bytes() == (tiny_run / "predictions.csv").read_bytes()
