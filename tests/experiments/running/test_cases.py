"""The cases `last-steps-never-validated` and `wandb-none`, which share their table and sounds."""

import shutil
from pathlib import Path

import pytest
import torch

from divcap.cli.main import main
from experiments.config.overrides import parse_overrides
from experiments.runs import Run
from tests.support.stages import ROOT, fit, make_stage, run, weights

CASE = (
    *("--data.table=captions.csv", "--data.audio=sounds", "--model.encoder.weights=random"),
    *("--model.encoder.width=2", "--model.decoder.width=16", "--model.decoder.feed_forward=32"),
    *("--data.batch_size=4", "--wandb.mode=disabled"),
)


@pytest.fixture(autouse=True)
def case(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/cases/last-steps-never-validated", tmp_path / "case"))


@pytest.mark.parametrize(
    ("settings", "validated", "mode"),
    [
        (("--trainer.max_epochs=5", "--trainer.max_steps=15"), [8, 15], "max"),
        (("--trainer.max_epochs=5", "--trainer.max_steps=15"), [8, 15], "min"),
        (("--trainer.max_epochs=3", "--trainer.check_val_every_n_epoch=2"), [16, 24], "max"),
        (("--trainer.max_epochs=1", "--trainer.val_check_interval=3"), [3, 6, 8], "max"),
        (("--trainer.max_epochs=1",), [8], "max"),
    ],
)
def test_the_final_weights_are_validated_once_and_exported_if_best(plugin, settings, validated, mode):
    plugin("rising = iter(range(9))\ndivcap.register_metric('mine')(lambda *captions: next(rising))")
    choice = ("--model.metrics=[mine]", "--checkpoints.monitor=val/mine", f"--checkpoints.mode={mode}")
    shown = "--trainer.enable_progress_bar=true"
    fit(make_stage("mle", Path("run"), *CASE, *settings, *choice, shown, experiment="table"))
    assert [batch for batch, _ in Run(Path("run"), {}).curves("mle")["val/mine"]] == validated
    last = torch.load("run/mle/checkpoints/last.ckpt")["state_dict"]["model.generator.output.bias"]
    assert torch.equal(weights(Path("run/mle"))["generator.output.bias"], last) == (mode == "max")


def test_none_is_null(capsys):
    nones = ("--trainer.gradient_clip_val=None", "--model.init_from=None", "--recipe=None")
    settings = (*CASE, "--trainer.max_epochs=1", "--pretrain-only")
    assert run("run", *settings, *nones, experiment="table") == 0
    assert run("run", *settings, *(each.replace("None", "null") for each in nones), experiment="table") == 0
    assert main(["fit", "--config=run/mle/config.yaml", nones[0], "--model.init_from", "None"]) == 0
    assert capsys.readouterr().err.count("mle: already trained") == 2


def test_none_is_null_inside_a_value_and_a_word_in_quotes():
    texts = ["--a={'semantic': None, 'b': [None, 'None']}", "--b='None'", "--c=None.csv", "--d=None here"]
    values = [value for _, value in parse_overrides(texts)]
    assert values == [{"semantic": None, "b": [None, "None"]}, "None", "None.csv", "None here"]
