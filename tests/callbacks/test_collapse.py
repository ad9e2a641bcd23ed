"""A run whose adversarial stage collapses, from its console to its exit status."""

import contextlib
import io
import re
import shutil

import pytest
import torch
from lightning.pytorch import Callback

from callbacks import CollapseWatch
from callbacks.collapse_record import CollapseRecord, read_collapse
from divcap import Critic, Verdict, register_reward
from divcap.cli.main import main
from experiments.running.planning import make_plan
from tests.support.crashes import Crash, crash_at
from tests.support.stages import TINY, copy_pretrained, finish, fit, make_stage, run, same_weights, start
from tests.support.wandb_runs import new_user
from tests.support.wandb_server import read_run

UNVALIDATED = ("--gan.trainer.limit_val_batches=0", "--gan.trainer.num_sanity_val_steps=0")
TOO_FAST = ("--gan.model.learning_rate=0.2", "--gan.trainer.max_epochs=5", *UNVALIDATED)


@pytest.fixture(scope="module")
def collapsed(tiny_run, tmp_path_factory):
    """The run's folder, its exit status and what it printed."""
    home = tmp_path_factory.mktemp("collapsed")
    folder = copy_pretrained(tiny_run, home / "run")
    console = io.StringIO()
    with new_user(home), contextlib.redirect_stderr(console):
        status = run(folder, *TOO_FAST, "--wandb.mode=offline")
    return folder, status, console.getvalue()


@pytest.fixture
def pretrained(tiny_run, tmp_path):
    return copy_pretrained(tiny_run, tmp_path / "run")


def test_every_epoch_shows_each_reward_the_entropy_and_a_caption(collapsed):
    _, _, console = collapsed
    rewards = "  ".join(rf"reward/{name} \S+" for name in ("naturalness", "semantic", "cider", "total"))
    epochs = re.findall(rf'^gan epoch (\d)/5: {rewards}  entropy \S+ .*  "[a-z ]*"$', console, re.MULTILINE)
    assert epochs == list("12345")


def test_the_collapse_is_named_once_as_it_happens_and_reaches_wandb_and_the_card(collapsed):
    folder, _, console = collapsed
    as_it_ran, _, _ = console.partition("gan epoch 5/5: reward")
    assert len(re.findall(r"^gan epoch \d/5: Training has collapsed. The entropy", as_it_ran, re.M)) == 1
    text = read_collapse(folder / "gan").collapse
    assert "The entropy fell" in text and "--gan.model.learning_rate=0.0002" in text
    assert read_run(folder)["summary"]["gan/collapse"] == text
    assert "The entropy fell" in (folder / "gan/model/README.md").read_text()


def test_a_collapsed_model_is_scored_and_is_handed_over_only_on_request(collapsed, tmp_path, capsys):
    original, status, console = collapsed
    assert status == 3 and "--checkpoints.keep_collapsed=true" in console.splitlines()[-1]
    assert (original / "results.json").is_file() and not (original / "model").exists()

    folder = shutil.copytree(original.parent, tmp_path / "copy", symlinks=True) / "run"
    assert run(folder, *TOO_FAST) == 3
    assert main(["evaluate", str(folder)]) == 0
    assert not (folder / "model").exists()
    assert run(folder, *TOO_FAST, "--checkpoints.keep_collapsed=true") == 0
    assert "gan epoch" not in capsys.readouterr().err
    assert same_weights(folder, original / "gan")
    assert "The entropy fell" in (folder / "model/README.md").read_text()


def test_the_watch_changes_no_training(collapsed, pretrained):
    stage = make_stage("gan", pretrained, *TOO_FAST)
    stage.trainer.callbacks = [each for each in stage.trainer.callbacks if type(each) is not CollapseWatch]
    fit(stage)
    assert read_collapse(stage.folder) == CollapseRecord()
    assert same_weights(stage.folder, collapsed[0] / "gan")


def test_a_resumed_run_records_the_same(collapsed, pretrained, monkeypatch):
    crash_at(monkeypatch, {("gan", 13)})
    with pytest.raises(Crash):
        fit(make_stage("gan", pretrained, *TOO_FAST))
    fit(make_stage("gan", pretrained, *TOO_FAST))
    assert read_collapse(pretrained / "gan") == read_collapse(collapsed[0] / "gan")

    shutil.rmtree(pretrained / "gan/model")  # As if it had been killed between its last batch and the export.
    fit(make_stage("gan", pretrained, *TOO_FAST))
    assert read_collapse(pretrained / "gan") == read_collapse(collapsed[0] / "gan")


def test_two_ranks_name_it_once_and_end_together(pretrained):
    settings = (*TOO_FAST, "--gan.trainer.devices=2", "--gan.data.batch_size=2")
    config = pretrained.parent / "gan.yaml"
    with config.open("w") as file, contextlib.redirect_stdout(file):
        assert main(["run", TINY, f"--out={pretrained}", *settings, "--print-config=gan"]) == 0
    console = finish(start("fit", f"--config={config}"), 3)
    assert console.count("Training has collapsed. The entropy fell") == 1
    assert "Device: CPU, 1 thread, in the first of 2 processes" in console


def test_a_best_epoch_from_before_the_collapse_is_a_sound_model(pretrained):
    class Earliness(Callback):
        def on_validation_epoch_end(self, trainer, module):
            module.log("val/earliness", -float(trainer.current_epoch))

    choice = ("--gan.trainer.limit_val_batches=1", "--gan.checkpoints={monitor: val/earliness, export: best}")
    stage = fit(make_stage("gan", pretrained, *TOO_FAST, *choice), Earliness())
    assert "collapse" in torch.load(stage.folder / "checkpoints/last.ckpt")["model"]["training"]
    assert read_collapse(stage.folder) == CollapseRecord()


@register_reward("infallible")
class Infallible(Critic):
    def __init__(self, context):
        super().__init__(context)
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def forward(self, batch, captions):
        return torch.zeros(captions.shape[:2])

    def loss(self, batch, sampled, greedy):
        return Verdict(self.weight.square(), torch.ones(()))


def test_a_critic_that_always_wins_is_a_warning_and_no_collapse(pretrained, capsys):
    rewards = "--gan.model.reward_weights={infallible: 1, naturalness: null, semantic: null, cider: null}"
    fit(make_stage("gan", pretrained, *UNVALIDATED, rewards, "--gan.trainer.max_epochs=15"))
    assert capsys.readouterr().err.count("Warning. The infallible critic always wins") == 1
    record = read_collapse(pretrained / "gan")
    assert record.collapse is None and "always wins" in record.warning


@register_reward("brevity_alone")
def brevity_alone(captions, references):
    return [-len(caption.split()) for caption in captions]


def test_a_reward_that_is_won_by_saying_nothing_is_named(pretrained):
    rewards = "--gan.model.reward_weights={brevity_alone: 1, naturalness: null, semantic: null, cider: null}"
    pace = ("--gan.trainer.max_epochs=8", "--gan.model.learning_rate=0.03")
    fit(make_stage("gan", pretrained, *UNVALIDATED, rewards, *pace))
    assert "--gan.model.reward_weights.brevity_alone towards 0" in read_collapse(pretrained / "gan").collapse


def test_a_healthy_run_records_nothing(tiny_run):
    assert read_collapse(tiny_run / "gan") == CollapseRecord()


@pytest.mark.parametrize(
    ("experiment", "recipe", "kept"),
    [
        ("tags", "naturalness_only", True),
        ("tags", "semantic_only", True),
        ("tags", "cider_only", True),
        ("paper", None, True),
        ("tags_full", None, True),
        ("tags", "modes", False),
        ("clotho", None, False),
    ],
)
def test_only_the_papers_ablations_and_schedules_keep_a_collapsed_model(tmp_path, experiment, recipe, kept):
    plan = make_plan(experiment, [("recipe", recipe)], out=tmp_path)
    assert plan.configs["gan"]["checkpoints"].get("keep_collapsed", False) == kept
