"""What a second command does with a folder: reuse it, carry on, redo a part, or refuse."""

import io
import json
import logging
import shutil
import sys
from pathlib import Path

import pytest
import soundfile
from lightning.pytorch.accelerators import MPSAccelerator

from divcap.cli.main import main
from divcap.fingerprints import source_digest
from divcap.models.weights import read_checkpoint
from experiments.running.planning import make_plan
from experiments.runs import open_run
from tests.support.sounds import noise, write_sound
from tests.support.stages import TINY, copy_pretrained, fit, make_stage, run, same_weights, snapshot

MONITOR = "--trainer.callbacks=[{class_path: LearningRateMonitor}]"


@pytest.fixture
def finished(tiny_run, tmp_path):
    shutil.copytree(tiny_run.parent / "cache", tmp_path / "cache")
    return shutil.copytree(tiny_run, tmp_path / "run")


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Settings for a run on eight sounds."""
    monkeypatch.chdir(tmp_path)
    splits = ["train"] * 4 + ["validation"] + ["test"] * 3
    for number in range(8):
        write_sound(Path(f"{number}.wav"), noise(seed=number))
    Path("mine.csv").write_text(
        "file_name,caption,split\n"
        + "".join(f"{n}.wav,noise number {n},{split}\n" for n, split in enumerate(splits))
    )
    Path("mine.yaml").write_text(
        "based_on: table\ndata: {table: mine.csv}\ntrainer: {max_epochs: 2, accelerator: cpu}\n"
        "mle:\n  model:\n    encoder: {weights: random, width: 1}\n    max_tokens: 5\n"
        "    decoder: {width: 8, feed_forward: 8}\n"
    )
    return lambda *settings: run("run", "--pretrain-only", *settings, experiment="mine.yaml")


def test_a_run_shows_three_rows_and_a_watcher_retrains_nothing(finished, capsys):
    before = snapshot(finished)
    assert run(finished, MONITOR) == 0
    out, err = capsys.readouterr()
    assert snapshot(finished) == before
    assert err.count("already trained, and reused") == 4 and "not run: LearningRateMonitor" in err
    rows = [line.split("  ")[0] for line in out.splitlines() if line.startswith(("MLE", "C-GAN"))]
    assert rows == ["MLE; beams", "MLE; noise σ=2, no repeats (control)", "C-GAN, λ=1; noise σ=2, no repeats"]
    assert open_run(finished).control.results["decoding"] == open_run(finished).results["decoding"]
    assert make_plan(TINY, [("trainer.callbacks", ["LearningRateMonitor"])], trial=True).folder == (
        make_plan(TINY, trial=True).folder
    )


def test_a_callback_that_steers_is_refused_in_a_finished_run(finished, capsys):
    early_stopping = "--gan.trainer.callbacks=[{class_path: EarlyStopping, init_args: {monitor: loss}}]"
    assert run(finished, early_stopping) == 1
    assert "trainer.callbacks" in capsys.readouterr().err


def test_a_recipe_with_no_adversarial_step_is_not_called_a_gan(finished, capsys):
    assert run(finished, "--trial", "--recipe=best", "--model.decoding.candidates=10") == 0
    out = capsys.readouterr().out
    assert "MLE; selection 0.71" in out and "GAN" not in out and "(control)" not in out


def test_a_stage_trains_further_as_if_it_had_never_stopped_and_later_ones_start_again(
    finished, tiny_run, tmp_path
):
    longer = "--discriminator.trainer.max_epochs=3"
    assert run(finished, longer) == 0
    shutil.rmtree(copy_pretrained(tiny_run, tmp_path / "straight") / "discriminator")
    straight = fit(make_stage("discriminator", tmp_path / "straight", longer))
    assert same_weights(finished / "discriminator", straight.folder)
    assert same_weights(finished / "semantic", tiny_run / "semantic")
    for stage in ("discriminator", "gan", ""):
        assert not same_weights(finished / stage, tiny_run / stage)
        assert same_weights(finished / stage / "superseded/1", tiny_run / stage)
    assert run(finished) == 1


def test_fast_dev_run_leaves_nothing_and_the_profiler_reports(tiny_run, tmp_path, caplog, monkeypatch):
    shutil.copytree(tiny_run.parent / "cache", tmp_path / "cache")
    monkeypatch.setattr(logging.getLogger("lightning"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("lightning.pytorch"), "propagate", True)
    assert run(tmp_path / "run", "--trainer.fast_dev_run=true", "--mle.trainer.profiler=simple") == 0
    assert "FIT Profiler Report" in caplog.text
    assert not list((tmp_path / "run").iterdir())
    folder = f"--trainer.default_root_dir={tmp_path / 'run/mle'}"
    assert (
        main(["fit", f"--config={tiny_run / 'mle/config.yaml'}", folder, "--trainer.fast_dev_run=true"]) == 0
    )
    assert not snapshot(tmp_path / "run")


def test_an_edited_reward_is_refused_and_an_edited_metric_is_scored_again(finished, plugin, capsys):
    source = """
@divcap.register_reward("mine")
class Mine(divcap.Reward):
    def forward(self, batch, captions):
        return (captions == {0}).sum(dim=-1)

@divcap.register_metric("mine")
def mine(predictions, references):
    return len(predictions) + {0}
"""
    settings = (
        "--trial",
        "--gan.model.reward_weights.mine=1",
        "--model.metrics=[mine]",
        "--gan.checkpoints.monitor=val/mine",
    )
    plugin(source.format(1))
    assert run(finished, *settings) == 0
    (trial,) = (finished / "trials").iterdir()
    assert open_run(trial).scores["mine"] == open_run(finished / "mle").scores["mine"] == 8
    assert open_run(trial).curves()["val/mine"][-1][1] == 6
    plugin(source.format(2))
    assert run(finished, *settings) == 1
    assert "reward mine: " in capsys.readouterr().err
    assert open_run(finished / "mle").scores["mine"] == 9


def test_an_edited_encoder_gets_new_frames(table, plugin):
    source = """
@divcap.register_encoder("mine")
class Mine(divcap.Encoder):
    width = 4
    def forward(self, inputs, lengths):
        return inputs[:, :8].view(-1, 2, 4) * {0}, torch.zeros(len(inputs), 2).bool()
"""
    for number in (1, 2):
        plugin(source.format(number))
        stage = make_stage("mle", Path(str(number)), "--model.encoder={name: mine}", experiment="mine.yaml")
        stage.trainer.validate(stage.module, datamodule=stage.data, verbose=False)
    assert len(list(Path("cache").glob("frames-*"))) == 2


def test_a_part_from_a_notebook_is_known_by_its_code():
    def made(number):
        names = {"__name__": "a_notebook"}
        exec(f"class Part:\n    def forward(self):\n        return {number}", names)
        return source_digest(names["Part"])

    assert made(1) == made(1) != made(2)


def test_no_setting_is_ignored(finished, tiny_run, capsys):
    assert main(["evaluate", str(finished), "--sigma=9"]) == 0
    assert open_run(finished / "evaluations/noise-sigma9").results["decoding"]["sigma"] == 9
    for setting in (
        "--lambda=0.5",
        "--gan.model.draws=2",
        "--model.learning_rate=1",
        "--trainer.max_epochs=9",
    ):
        assert main(["evaluate", str(finished), setting]) == 1
    plan = make_plan(TINY, [("gan.model.generator", tiny_run / "model")])
    assert plan.configs["gan"]["model"]["init_args"]["generator"] == str(tiny_run / "model")
    for setting in ("--test.model.generator=x", "--trainer.default_root_dir=x", "--gan.wandb.mode=offline"):
        assert run(finished, setting) == 1
    assert capsys.readouterr().err.count("divcap: ") == 7


def test_a_model_is_tested_on_a_second_data_set(finished, table):
    before = (finished / "results.json").read_bytes()
    Path("plain.csv").write_text("file_name,caption\n" + "".join(f"{n}.wav,noise {n}\n" for n in range(6)))
    assert main(["evaluate", str(finished), "--data.table=plain.csv", "-o", "both.json"]) == 0
    assert [row["tested_on"] for row in json.loads(Path("both.json").read_text())] == [
        "plain.csv, test split, 6 clips"
    ] * 2
    assert main(["evaluate", str(finished), "--data.table=mine.csv"]) == 0
    assert sorted(open_run(each).results["clips"] for each in (finished / "evaluations").iterdir()) == [3, 6]
    assert (finished / "results.json").read_bytes() == before


def test_a_later_test_leaves_out_the_sounds_that_the_model_was_trained_on(table, capsys):
    assert table() == 0
    for number in range(8):
        write_sound(Path(f"again{number}.flac"), noise(seed=number))
    for name, numbers in {"some.csv": range(2, 8), "seen.csv": range(4)}.items():
        Path(name).write_text("file_name,caption\n" + "".join(f"again{n},noise {n}\n" for n in numbers))
    assert main(["evaluate", "run/mle", "--data.table=some.csv"]) == 0
    assert "2 of 6 test clips are left out, because the model was trained on" in capsys.readouterr().err
    tested = open_run(next(Path("run/mle/evaluations").iterdir()))
    names = [f"again{number}" for number in range(4, 8)]
    assert list(tested.predictions) == [clip.file_name for clip in tested.test_clips()] == names
    assert main(["evaluate", "run/mle", "--data.table=seen.csv"]) == 1
    assert "no test clip is left" in capsys.readouterr().err


def test_every_split_is_checked_first_and_a_new_test_split_keeps_the_training(table, capsys):
    whole = Path("7.wav").read_bytes()
    Path("7.wav").write_bytes(whole[:1000])
    assert table() == 1
    assert "7.wav: the file is truncated" in capsys.readouterr().err and not Path("run/mle").exists()

    Path("7.wav").write_bytes(whole)
    assert table() == 0
    assert "CIDEr-D is always 0 on one validation clip" in capsys.readouterr().err
    last, best = (Path(f"run/mle/checkpoints/{name}.ckpt") for name in ("last", "best"))
    assert read_checkpoint(best)["batches_done"] == read_checkpoint(last)["batches_done"]

    Path("7.wav").unlink()
    assert table("--data.allow_missing=true") == 0
    assert capsys.readouterr().err.count("already trained") == 3
    assert open_run(Path("run/mle")).results["clips"] == 2

    samples, rate = soundfile.read("0.wav")
    samples[10] = 0.9
    soundfile.write("0.wav", samples, rate)
    assert table("--data.allow_missing=true") == 1
    assert "train clips" in capsys.readouterr().err


def test_a_clip_too_long_to_train_the_encoder_on_is_named_first(table, monkeypatch, capsys):
    write_sound(Path("2.wav"), noise(120, 2000), 2000)
    monkeypatch.setattr("datamodules.memory.available_bytes", lambda device: 50_000_000)
    assert table("--model.freeze_encoder=false", "--model.max_tokens=3") == 1
    err = capsys.readouterr().err
    assert "2.wav: lasts 120 s" in err and "--model.freeze_encoder=true" in err
    assert "max_tokens" in err


def test_a_damaged_last_checkpoint_gets_a_remedy_that_works(finished, tiny_run, capsys):
    shutil.rmtree(finished / "gan/model")
    (finished / "gan/checkpoints/last.ckpt").write_bytes(b"half")
    assert run(finished) == 1
    assert "delete it to train this stage from its start" in capsys.readouterr().err
    (finished / "gan/checkpoints/last.ckpt").unlink()
    assert run(finished) == 0
    assert same_weights(finished / "gan", tiny_run / "gan")


def test_apples_gpu_is_used_only_when_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(MPSAccelerator, "is_available", staticmethod(lambda: True))
    assert (
        make_stage("mle", tmp_path, "--trainer.accelerator=auto").trainer.strategy.root_device.type == "cpu"
    )


def test_a_users_file_that_our_package_hides_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("callbacks.py").write_text("class Mine: ...")
    assert run("run", "--trainer.callbacks=[{class_path: callbacks.Mine}]") == 1
    assert "callbacks.py is hidden by divcap's own `callbacks`: rename it" in capsys.readouterr().err


def test_a_shipped_config_is_found_by_its_file_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main(["fit", "--config", "gan.yaml", "--print_config"])
    assert "GANCaptionModule" in capsys.readouterr().out


def test_help_survives_a_windows_code_page(monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit, match="0"):
        main(["fit", "--help"])
    out.flush()
    assert b"--sigma" in out.buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("config.yaml", "run {tiny} --out=mine"),
        ("config.yaml", "fit --config=mle.yaml --trainer.default_root_dir=mine"),
        (
            "predictions.csv",
            "test --config=test.yaml --trainer.default_root_dir=mine --model.generator={run}/model",
        ),
        ("mle.csv", "study {tiny} --out=mine"),
        ("sweep-sigma_lambda.csv", "sweep {tiny} --out=mine"),
        ("table.md", "evaluate {run} -o mine/table.md"),
    ],
)
def test_a_users_own_file_is_not_replaced(finished, monkeypatch, capsys, name, command):
    monkeypatch.chdir(finished.parent)
    shutil.copy(finished / "mle/config.yaml", "mle.yaml")
    shutil.copy(finished / "test/config.yaml", "test.yaml")
    Path("mine").mkdir()
    (own := Path("mine", name)).write_text("my: words\n")
    assert main([each.format(tiny=TINY, run=finished) for each in command.split()]) == 1
    assert own.read_text() == "my: words\n" and str(own) in capsys.readouterr().err
