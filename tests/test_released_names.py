"""What programs written against a release may use."""

import inspect
import os
import re
import subprocess
from importlib import import_module

import pytest

from divcap.cli.main import COMMANDS, main
from experiments.config.settings import as_written
from experiments.config.stored import read_run_config
from experiments.running.stage_cli import make_stage
from tests.support.stages import ROOT

NAMES = {
    "divcap": "Captioner Critic Decoder DivcapError Encoder Memory Reward Verdict "
    "register_decoder register_encoder register_reward",
    "divcap.metrics": "METRICS copied_share is_broken score_captions score_clips score_humans",
    "divcap.metrics.torch_metrics": "Bleu RougeL CiderD MutualBleu DistinctNgrams VocabularySize "
    "CaptionScores",
    "experiments.report": "write_report",
    "lightning_modules": "MLECaptionModule DiscriminatorModule SemanticEvaluatorModule "
    "GANCaptionModule CaptioningModule",
    "datamodules": "ClothoDataModule SceneDataModule TableDataModule",
    "callbacks": "CaptionValidation Checkpoints ExampleCaptions PredictionWriter ValueLog",
}
FLAGS = {
    "caption": "--model --tags -n --seed --sigma --diversity --window --device --output --format --json",
    "score": "--references --json --overlap --split --per-clip --full --against",
    "run": "--out --data-root --recipe --pretrain-only --trial --report --print-config",
    "evaluate": "--data-root --decoding --full",
    "sweep": "--out --data-root --sweep --jobs",
    "study": "--out --data-root --seeds --jobs",
    "fit": "--config --seed --run --sigma --lambda --diversity --ckpt_path",
    "data": "--data-root --tags --splits --weights --weights-only --mirror",
    "check": "--audio --data-root --json",
    "report": "--out",
    "serve": "--model --port --device",
    "doctor": "--data-root --json",
    "install-metrics": "--check --maven",
}


@pytest.mark.parametrize("module", NAMES)
def test_imports(module):
    package = import_module(module)
    assert all(hasattr(package, name) for name in NAMES[module].split())
    assert set(NAMES[module].split()) <= set(getattr(package, "__all__", NAMES[module].split()))


def test_the_captioners_arguments():
    captioner = import_module("divcap").Captioner
    dials = {"n", "seed", "sigma", "diversity"}
    assert list(inspect.signature(captioner.load).parameters) == ["model", "device"]
    assert dials | {"source", "sample_rate"} <= inspect.signature(captioner.caption).parameters.keys()
    assert dials | {"path", "window"} <= inspect.signature(captioner.caption_windows).parameters.keys()


@pytest.mark.parametrize("command", FLAGS)
def test_commands_and_flags(command, capsys):
    assert {"validate", "test", "predict"} <= COMMANDS.keys()
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert set(FLAGS[command].split()) <= set(re.findall(r"-[\w-]+", capsys.readouterr().out))


@pytest.mark.parametrize(
    ("call", "command"),
    [
        ("pretrain EXPERIMENT=tags DATA=here", "run tags --data-root=here --out=runs/tags --pretrain-only"),
        (
            "gan SIGMA=2.0 LAMBDA=0.5 RECIPE=modes DEVICES=2 OUT=it's ARGS=--seed=1",
            "run clotho --data-root=data --out=it's --trial --sigma=2.0 --lambda=0.5 --recipe=modes "
            "--trainer.devices=2 --seed=1",
        ),
        ("demo", "run demo --data-root=data --out=runs/demo --report"),
        ("general", "run general --data-root=data --out=runs/general"),
        ("data EXPERIMENT=tags", "data --data-root=data --tags"),
        ("evaluate", "evaluate runs/clotho"),
        ("sweep SWEEP=mine JOBS=2", "sweep clotho --data-root=data --out=runs/clotho --sweep=mine --jobs=2"),
        ("study", "study clotho --data-root=data --out=runs/clotho-study --jobs=1"),
        ("doctor", "doctor --data-root=data"),
    ],
)
def test_make_runs_the_documented_command(call, command, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/divcap").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / "bin/divcap").chmod(0o755)
    make = ["make", "--silent", "--old-file=install", f"VENV={tmp_path}", *call.split()]
    given = subprocess.check_output(make, cwd=ROOT, text=True, env={"PATH": os.environ["PATH"]})
    assert given.splitlines() == command.split()


def test_every_key_and_class_path_of_a_stored_config_is_still_taken(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for stored in read_run_config(ROOT / "tests/samples/v1/run")["stages"].values():
        config, stored = as_written(make_stage(stored).config), as_written(stored)
        assert all(config[part].items() >= stored[part].items() for part in ("model", "data", "checkpoints"))
