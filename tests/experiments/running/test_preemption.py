"""What a scheduler and a W&B sweep see of a run that is sent SIGTERM."""

import os
import signal

import pytest
from lightning.pytorch import Callback, Trainer

from lightning_modules.training import TrainingModule
from tests.support.stages import TINY, finish, fit, make_stage, run, start
from tests.support.wandb_runs import KEY, new_user, run_server

PREEMPTED = [("preempting", True), ("exitcode", 143)]
QUICK = ("--pretrain-only", "--examples.clips=0", "--wandb.timeout=20")


@pytest.fixture
def server(tmp_path):
    """The runs that a logged-in user's W&B server has received."""
    with run_server() as (address, runs), new_user(tmp_path, WANDB_BASE_URL=address, WANDB_API_KEY=KEY):
        yield runs


def test_a_trial_stopped_while_the_cache_is_filled_fails_and_is_handed_back(server, tmp_path):
    probe = "--trainer.callbacks=[{class_path: tests.support.probes.SignalInCache}]"
    arguments = ("run", TINY, f"--out={tmp_path / 'run'}", "--model.freeze_encoder=true", probe, *QUICK)
    output = finish(start(*arguments, WANDB_SWEEP_ID="s", WANDB_RUN_ID="trial"), 143)
    assert "Run the same command to continue" in output and "Traceback" not in output
    assert not (tmp_path / "run/mle/model").exists()
    assert sorted(server["trial"].events) == sorted(PREEMPTED)


def test_a_requeued_job_continues_its_curves(server, tmp_path, monkeypatch):
    update = TrainingModule.update

    def signal_then_update(module, loss):
        if (module.stage, module.batches_done) == ("mle", 4):
            os.kill(os.getpid(), signal.SIGTERM)
        update(module, loss)

    monkeypatch.setattr(TrainingModule, "update", signal_then_update)
    assert run(tmp_path / "run", *QUICK) == 143
    assert run(tmp_path / "run", *QUICK, "--wandb.name=again") == 0
    (only,) = server.values()
    assert [row["mle/batch"] for row in only.history if "mle/loss" in row] == [2, 4, 6, 8]
    assert sorted(only.events[:2]) == sorted(PREEMPTED) and only.events[2:] == [("exitcode", 0)]
    assert not list(tmp_path.glob("run/wandb/unfinished*"))


def test_sigterm_never_reaches_lightning_and_is_not_lost_during_the_last_save(tmp_path, monkeypatch):
    received, seen, save = [], [], Trainer.save_checkpoint

    def ours(number, frame):
        received.append(number)

    class Last(Callback):
        def on_validation_end(self, trainer, module):
            monkeypatch.setattr(Trainer, "save_checkpoint", signal_then_save)

    def signal_then_save(trainer, path, **options):
        if path.name == "last.ckpt":
            os.kill(os.getpid(), signal.SIGTERM)
        save(trainer, path, **options)

    stage = make_stage(
        "mle", tmp_path / "run", "--trainer.max_epochs=1", "--trainer.check_val_every_n_epoch=2"
    )
    dataset = stage.data._dataset
    stage.data._dataset = lambda split: seen.append(signal.getsignal(signal.SIGTERM)) or dataset(split)
    earlier = signal.signal(signal.SIGTERM, ours)
    try:
        fit(stage, Last())
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert seen == [ours, ours] and received == [signal.SIGTERM]
