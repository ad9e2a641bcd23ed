import json
import shutil

import pytest

from divcap.cli.main import main
from divcap.metrics import score_captions
from divcap.tables import read_predictions
from experiments.running.planning import make_plan
from experiments.running.stage_cli import make_stage
from experiments.runs import open_run, result_options
from experiments.sweeps import local
from tests.support.stages import TINY, copy_pretrained, run_jobs_here

SWEEP = """
method: grid
settings: {gan.checkpoints.keep_epochs: [1]}
rows:
  lambda_1.0: {lambda: 1.0}
  untrained: {gan.trainer.max_epochs: 0}
"""


def study(folder, *flags):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "run_jobs", run_jobs_here)
        return main(["study", TINY, f"--out={folder}", f"--sweep={folder.with_name('rows.yaml')}", *flags])


@pytest.fixture(scope="module")
def studied(tiny_run, tmp_path_factory):
    folder = copy_pretrained(tiny_run, tmp_path_factory.mktemp("study") / "run")
    shutil.copy(tiny_run / "config.yaml", folder)
    folder.with_name("rows.yaml").write_text(SWEEP)
    assert study(folder, "--whole-schedule") == 0
    return folder


def test_each_rows_captions_give_its_figures(studied, tiny_run):
    figures = json.loads((studied / "study.json").read_bytes())
    systems = {system["name"]: system for system in figures["systems"]}
    assert list(systems) == ["mle", "lambda_1.0", "untrained"]
    assert (studied / "lambda_1.0.csv").read_bytes() == (tiny_run / "predictions.csv").read_bytes()

    clips = open_run(tiny_run).test_clips()
    for name, system in systems.items():
        captions = read_predictions(studied / f"{name}.csv")
        scores = score_captions(
            [captions[clip.file_name] for clip in clips], [clip.captions for clip in clips]
        )
        assert scores == pytest.approx({key: system["seeds"][0][key] for key in scores})

    trained = systems["lambda_1.0"]
    gain = trained["seeds"][0]["cider_d_mean"] - trained["control"][0]["cider_d_mean"]
    assert trained["against_control"]["cider_d_mean"]["difference"] == pytest.approx(gain)
    assert trained["seeds"][0]["gain_over_noise"] == open_run(tiny_run).gain_over_noise
    assert "control" not in systems["untrained"]


def test_the_page_has_the_papers_figures_and_the_plots(studied):
    page = (studied / "study.md").read_text(encoding="utf-8")
    assert "synthetic scenes" in page and "818" in page
    for name in ("mbleu_4", "vocab_size", "schedule"):
        assert (studied / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_a_rows_experiment_has_the_settings_that_made_it(studied, tiny_run):
    configs = make_plan(str(studied / "lambda_1.0.yaml")).configs
    usual = make_plan(TINY).configs
    for stage in ("mle", "gan"):
        assert result_options(make_stage(configs[stage]).config) == result_options(
            make_stage(usual[stage]).config
        )


def test_the_whole_schedule_is_scored_at_its_kept_epochs(studied, tiny_run):
    curves = json.loads((studied / "schedule.json").read_bytes())["curves"]
    by_epoch = {epoch: scores["div_2"] for epoch, scores in curves["lambda_1.0"].items()}
    assert list(curves) == ["lambda_1.0"] and list(by_epoch) == ["0", "1", "2"]
    assert by_epoch["0"] == open_run(tiny_run).control.scores["div_2"]
    assert by_epoch["2"] == open_run(tiny_run).scores["div_2"]
    assert len(set(by_epoch.values())) == 3


@pytest.mark.parametrize(("command", "name"), [("study", "study.md"), ("sweep", "sweep-rows.csv")])
def test_a_table_that_the_user_edited_is_replaced_only_by_force(studied, monkeypatch, capsys, command, name):
    monkeypatch.setattr(local, "run_jobs", lambda *_: {})  # Every trial is finished.
    arguments = [command, TINY, f"--out={studied}", f"--sweep={studied.with_name('rows.yaml')}"]
    assert main(arguments) == 0
    written = (studied / name).read_bytes()
    (studied / name).write_bytes(written + b"my notes\n")
    assert main(arguments) == 1
    assert name in capsys.readouterr().err and (studied / name).read_bytes().endswith(b"my notes\n")
    assert main([*arguments, "--force"]) == 0
    assert (studied / name).read_bytes() == written
