import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from divcap.cli.main import main
from lightning_modules.training import TrainingModule
from tests.support.crashes import TRAINED, assert_same_run, crash_at, run_through_crashes
from tests.support.stages import TINY, copy_pretrained, finish, run, same_weights, snapshot, start, wait_for


@pytest.mark.parametrize(
    ("seconds", "moments"),
    [
        (0, {("mle", 3), ("mle", 4), ("discriminator", 5), ("semantic", 6), ("gan", 7)}),
        (1000, {("mle", 7), ("gan", 1), ("gan", 7)}),
    ],
    ids=["saving every batch", "saving every epoch"],
)
def test_crashes_in_every_stage_change_nothing(tiny_run, tmp_path, monkeypatch, seconds, moments):
    crash_at(monkeypatch, moments)
    run_through_crashes(tmp_path / "run", len(moments), f"--checkpoints.every_seconds={seconds}")
    assert_same_run(tmp_path / "run", tiny_run)


def test_resuming_is_exact_with_accumulation_and_workers(tiny_run, tmp_path, monkeypatch):
    settings = ("--gan.trainer.accumulate_grad_batches=3", "--checkpoints.every_seconds=0")
    assert run(copy_pretrained(tiny_run, tmp_path / "calm"), *settings) == 0
    crash_at(monkeypatch, {("gan", 4), ("gan", 7)})
    run_through_crashes(copy_pretrained(tiny_run, tmp_path / "run"), 2, *settings, "--gan.data.num_workers=1")
    assert_same_run(tmp_path / "run", tmp_path / "calm")


def test_a_crash_between_the_last_step_and_the_export_changes_nothing(tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    for name in ("model", *(f"{stage}/model" for stage in TRAINED)):
        shutil.rmtree(folder / name)
    (folder / "results.json").unlink()
    assert run(folder) == 0
    assert_same_run(folder, tiny_run)


def test_sigkill_changes_nothing(tiny_run, tmp_path):
    folder = tmp_path / "run"
    for sign in ("run/mle/checkpoints/last.ckpt", "cache/frames-*/*.npy", "run/gan/checkpoints/last.ckpt"):
        process = start("run", TINY, f"--out={folder}", "--checkpoints.every_seconds=0")
        wait_for(lambda sign=sign: any(tmp_path.glob(sign)), process)
        process.kill()
        finish(process, -signal.SIGKILL)
    assert run(folder) == 0
    assert_same_run(folder, tiny_run)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_exits_non_zero(tiny_run, tmp_path, monkeypatch, capsys, number):
    folder, update = copy_pretrained(tiny_run, tmp_path / "run"), TrainingModule.update

    def signal_then_update(module, loss, index=0):
        if (module.batches_done, index) == (2, 0):
            os.kill(os.getpid(), number)
        update(module, loss, index)

    handler = signal.getsignal(number)
    with monkeypatch.context() as patched:
        patched.setattr(TrainingModule, "update", signal_then_update)
        assert run(folder) == 128 + number
    assert "stopped and saved at batch 3" in capsys.readouterr().err
    assert signal.getsignal(number) is handler
    assert run(folder) == 0
    assert_same_run(folder, tiny_run)


@pytest.mark.parametrize("victim", [".last.", ".weights.", ".results."])
def test_a_full_disk_leaves_nothing_half_written(tiny_run, tmp_path, monkeypatch, capsys, victim):
    folder, write = copy_pretrained(tiny_run, tmp_path / "run"), Path.write_bytes

    def write_half(path, content):
        if not path.name.startswith(victim):
            return write(path, content)
        write(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched:
        patched.setattr(Path, "write_bytes", write_half)
        assert run(folder) == 1
    assert "cannot write: No space left on device" in capsys.readouterr().err
    assert not list(folder.rglob("*partial*")) and not (folder / "results.json").exists()
    assert run(folder) == 0
    assert_same_run(folder, tiny_run)


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("--sigma=3", "model.sigma: 2.0 there, 3.0 now"),
        ("--seed=1", "seed_everything: 0 there, 1 now"),
        ("--model.decoder.dropout=0.3", "model.decoder.dropout: 0.1 there, 0.3 now"),
        ("--gan.model.reward_weights.fluency=1", "model.reward_weights.fluency: unset there, 1.0 now"),
        ("--data.scene_seed=1", "train clips: "),
        ("--diversity=0.5", 'model.decoding.method: unset there, "select" now'),
    ],
)
def test_other_settings_are_refused_by_name(tiny_run, tmp_path, capsys, setting, named):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    before = snapshot(folder)
    assert run(folder, setting) == 1
    assert named in capsys.readouterr().err
    assert snapshot(folder) == before


def test_paths_workers_and_logging_may_change(tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "moved")
    before = snapshot(folder)
    assert run(folder, "--data.num_workers=2", "--trainer.log_every_n_steps=7", "--wandb.project=other") == 0
    assert snapshot(folder) == before


def test_a_retrained_earlier_stage_is_noticed(tiny_run, tmp_path, capsys):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    shutil.rmtree(folder / "semantic")
    assert run(folder, "--semantic.model.width=4") == 1
    assert 'model.generator: "weights' in capsys.readouterr().err


def test_a_model_left_from_other_settings_is_not_passed_off_as_the_new_one(tiny_run, tmp_path, capsys):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    shutil.rmtree(folder / "gan")
    (folder / "results.json").unlink()
    assert run(folder, "--sigma=3") == 1
    assert "is not the model that was tested" in capsys.readouterr().err
    assert same_weights(folder, tiny_run)


def test_an_option_that_the_folder_predates_counts_as_its_default(tiny_run, tmp_path, capsys):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    stamp = json.loads((folder / "mle/settings.json").read_text())
    del stamp["settings"]["model.rarity_boost"]
    (folder / "mle/settings.json").write_text(json.dumps(stamp))
    assert run(folder) == 0
    assert run(folder, "--model.rarity_boost=0.1") == 1
    assert "model.rarity_boost: 0.0 there, 0.1 now" in capsys.readouterr().err


def test_a_folder_of_unknown_origin_is_left_alone(tmp_path, capsys):
    (tmp_path / "run/mle/model").mkdir(parents=True)
    assert run(tmp_path / "run") == 1
    assert "holds results but no settings.json" in capsys.readouterr().err


def test_a_damaged_checkpoint_is_named_and_kept(tiny_run, tmp_path, capsys):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    shutil.rmtree(folder / "gan" / "model")
    checkpoint = folder / "gan/checkpoints/last.ckpt"
    checkpoint.write_bytes(checkpoint.read_bytes()[:999])
    assert main(["run", TINY, f"--out={folder}"]) == 1
    assert f"{checkpoint}: damaged" in capsys.readouterr().err
    assert checkpoint.stat().st_size == 999


def test_two_runs_can_share_a_cache_and_the_pretraining(tiny_run, tmp_path):
    folder = tmp_path / "run"
    processes = [start("run", TINY, f"--out={folder}", "--trial", f"--sigma={sigma}") for sigma in (1, 2)]
    outputs = "".join(finish(process) for process in processes)
    assert outputs.count("mle epoch 1/2") == 1
    assert all(same_weights(folder / stage, tiny_run / stage) for stage in TRAINED[:3])
    assert same_weights(folder / "trials/sigma2.0-lambda1.0", tiny_run)
    assert not same_weights(folder / "trials/sigma1.0-lambda1.0", tiny_run)
