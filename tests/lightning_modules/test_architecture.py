"""`max_tokens`, and the architecture's options beside `init_from`."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from divcap.cli.main import main
from divcap.errors import DivcapError
from divcap.models.storage import load_model
from experiments.config.files import CONF, as_yaml, read_yaml
from experiments.config.stored import read_stage_config
from experiments.running.planning import make_plan
from experiments.running.stage_cli import make_stage as stage_from
from lightning_modules import MLECaptionModule
from tests.support.sounds import noise, write_sound
from tests.support.stages import fit, make_stage, snapshot

SMALL = ("--model.encoder={weights: random, width: 1}", "--model.decoder={width: 8, feed_forward: 8}")


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Makes the MLE stage of a table whose longest caption has so many words."""
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_sound(Path(f"{name}.wav"), noise(seed=ord(name)))

    def stage(words, *settings, experiment="table"):
        Path("t.csv").write_text(
            f"file_name,caption,split\na.wav,{'drip ' * words},train\nb.wav,rain,train\n"
        )
        data = ("--data.class_path=TableDataModule", "--data.table=t.csv", "--data.validation_share=0")
        settings = (*data, "--data.test_share=0", "--trainer.max_epochs=1", *settings)
        return make_stage("mle", Path("run"), *settings, experiment=experiment)

    return stage


def trained(stage):
    return load_model(fit(stage).folder / "model")


def as_an_earlier_release_recorded_it(**settings):
    path = Path("run/mle/settings.json")
    stored = json.loads(path.read_text())
    del stored["settings"]["architecture"]
    stored["settings"] |= {f"model.{key}": value for key, value in settings.items()}
    path.write_text(json.dumps(stored | {"format_version": 2}))


@pytest.mark.parametrize(
    ("words", "settings", "experiment", "tokens"),
    [
        (5, (), "table", 30),
        (45, (), "table", 46),
        (500, (), "table", 200),
        (45, ("--model.max_tokens=30",), "table", 30),
        (45, (), "clotho", 30),
        (45, ("--data.merge_splits=false",), "paper", 30),
    ],
)
def test_max_tokens_is_fitted_unless_given(table, capsys, words, settings, experiment, tokens):
    stage = table(words, *SMALL, *settings, experiment=experiment)
    assert trained(stage).generator.max_tokens == tokens
    assert stage.data.needs.max_tokens == tokens
    assert ("are cut" in capsys.readouterr().err) == (words >= tokens)


def test_cut_captions_are_not_passed_off_as_whole_but_an_earlier_release_s_run_is_finished(table):
    fit(table(45, *SMALL, "--model.max_tokens=30"))
    with pytest.raises(DivcapError, match="max_tokens: 30 there, 46 now"):
        fit(table(45, *SMALL))
    as_an_earlier_release_recorded_it()
    before = snapshot(Path("run"))
    fit(table(45, *SMALL))
    assert snapshot(Path("run")) == before


@pytest.mark.parametrize("experiment", ["table", "clotho", "demo", "tags"])
def test_the_shipped_architectures_yield_to_init_from(experiment):
    plan = make_plan(experiment, [("model.init_from", "x")])
    options = plan.configs["mle"]["model"]["init_args"]
    assert {options[key] for key in ("encoder", "decoder", "max_tokens", "tie_embeddings")} == {None}


def test_the_stage_file_alone_has_the_settings_of_clotho():
    alone = stage_from(read_stage_config(CONF / "mle.yaml")).module
    assert not alone.given
    assert alone.architecture == make_stage("mle", Path("run"), experiment="clotho").module.architecture


@pytest.mark.parametrize(
    ("words", "settings", "tokens"), [(5, (), 10), (45, (), 46), (5, ("--model.max_tokens=30",), 30)]
)
def test_init_from_honours_what_its_weights_allow(table, audio_model, words, settings, tokens):
    same = (
        "--model.encoder={weights: random, width: 2}",
        "--model.noise_width=64",
        "--model.decoder.heads=2",
    )
    tuning = (f"--model.init_from={audio_model}", "--model.decoder.dropout=0.35", "--model.learning_rate=0")
    old, new = load_model(audio_model), trained(table(words, *same, *tuning, *settings))
    changes = {"max_tokens": tokens, "decoder": old.architecture["decoder"] | {"dropout": 0.35}}
    assert new.architecture == old.architecture | changes
    assert torch.equal(new.generator.frame_weight, old.generator.frame_weight)


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("decoder={name: gru}", "decoder.name: transformer there, gru now"),
        ("decoder.heads=4", "decoder.heads: 2 there, 4 now"),
        ("encoder={name: yamnet}", "encoder.name: cnn10 there, yamnet now"),
        ("encoder.front_end=panns", "encoder.front_end: paper there, panns now"),
        ("encoder={weights: random, widht: 2}", "encoder.widht"),
        ("encoder.weights=other.pth", "encoder.weights: its own there, other.pth now"),
        ("noise_width=8", "noise_width: 64 there, 8 now"),
        ("tie_embeddings=true", "tie_embeddings: False there, True now"),
    ],
)
def test_init_from_refuses_what_its_weights_cannot_follow(table, audio_model, setting, named):
    torch.save({"model": {"bn0.weight": torch.zeros(64)}}, "other.pth")
    with pytest.raises(DivcapError, match=named):
        fit(table(5, f"--model.init_from={audio_model}", f"--model.{setting}"))


def test_an_earlier_release_s_fine_tuning_goes_on_without_the_options_that_it_ignored(table, audio_model):
    tuning = f"--model.init_from={audio_model}"
    fit(table(5, tuning))
    with pytest.raises(DivcapError, match="max_tokens"):
        fit(table(5, tuning, "--model.max_tokens=20"))
    decoder = {"name": "transformer", "width": 8}
    as_an_earlier_release_recorded_it(decoder=decoder, max_tokens=30, noise_width=64, tie_embeddings=False)
    before = snapshot(Path("run"))
    fit(table(5, tuning))
    assert snapshot(Path("run")) == before
    shutil.rmtree("run/mle/model")
    config = read_yaml(path := Path("run/mle/config.yaml"))
    config["model"]["init_args"]["decoder"] = decoder
    path.write_text(as_yaml(config))
    assert main(["fit", f"--config={path}"]) == 0
    assert load_model(Path("run/mle/model")).generator.decoder.width == 16


def test_a_checkpoint_s_architecture_cannot_be_replaced(tiny_run):
    with pytest.raises(DivcapError, match="fixes the model's max_tokens"):
        MLECaptionModule.load_from_checkpoint(tiny_run / "mle/checkpoints/last.ckpt", max_tokens=50)
