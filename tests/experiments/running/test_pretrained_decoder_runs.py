"""All four stages with a tiny language model of each kind."""

import pytest
import torch

from divcap import Captioner
from divcap.models.storage import load_model
from experiments.runs import open_run
from tests.support.crashes import assert_same_run, crash_at, run_through_crashes
from tests.support.language_models import save_language_model
from tests.support.stages import TINY, finish, fit, make_stage, run, start, weights

QUICK = ("--trainer.max_epochs=1", "--trainer.limit_val_batches=0", "--mle.model.freeze_encoder=true")
DECODER = "generator.decoder."


@pytest.fixture(scope="module")
def settings(tmp_path_factory, tiny_run):
    hub = tmp_path_factory.mktemp("hub")
    for kind in ("gpt2", "t5", "bart"):
        save_language_model(hub / kind, kind)

    def of(kind, train):
        decoder = f"{{name: huggingface, model: {hub / kind}, train: {train}}}"
        return (*QUICK, f"--data.cache_dir={tiny_run.parent / 'cache'}", f"--model.decoder={decoder}")

    return of


def untrained(folder, settings):
    stage = fit(make_stage("mle", folder, *settings, "--mle.model.learning_rate=0"))
    return stage.module.model.state_dict()


@pytest.mark.parametrize(
    ("kind", "train", "recipe"), [("gpt2", "lora", "modes"), ("t5", "frozen", "cider_only")]
)
def test_frozen_weights_stay_and_a_crashed_run_ends_the_same(
    settings, kind, train, recipe, tmp_path, monkeypatch
):
    given = (*settings(kind, train), f"--recipe={recipe}", "--gan.data.batch_size=4")
    assert run(tmp_path / "calm", *given) == 0
    assert all(open_run(tmp_path / "calm").predictions.values())
    before, after = untrained(tmp_path / "start", settings(kind, train)), weights(tmp_path / "calm")
    moved = {key for key in before if not torch.equal(before[key], after[key])}
    assert "generator.noise_weight" in moved
    assert {key for key in moved if key.startswith(DECODER)} == {key for key in before if ".lora_" in key}

    crash_at(monkeypatch, {("mle", 2), ("gan", 2)})
    run_through_crashes(tmp_path / "run", 2, *given, "--checkpoints.every_seconds=0")
    assert_same_run(tmp_path / "run", tmp_path / "calm")


def test_two_ranks_train_it_whole_and_the_model_captions_a_file(settings, tmp_path, tiny_run):
    probe = "--trainer.callbacks=[{class_path: tests.support.probes.RankRecord}]"
    given = (*settings("gpt2", "whole"), "--mle.model.clip_smoothing=0.2", "--trainer.devices=2", probe)
    finish(start("run", TINY, f"--out={tmp_path}", *given, "--mle.model.max_tokens=null"))
    for stage in ("mle", "gan"):
        assert (tmp_path / stage / "weights-0").read_text() == (tmp_path / stage / "weights-1").read_text()
    assert load_model(tmp_path / "model").generator.max_tokens > 30  # Fitted to pieces, and not to words.
    sound = torch.randn(16_000, generator=torch.Generator().manual_seed(0)).numpy() / 10
    assert len(Captioner.load(tmp_path / "model").caption(sound, sample_rate=16_000)) == 5


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((), {"generator.noise_weight": 1e-2, DECODER: 1e-3, "encoder.": 1e-2}),
        (
            ("--mle.model.decoder_learning_rate=0.005", "--mle.model.encoder_learning_rate=0.002"),
            {"generator.noise_weight": 1e-2, DECODER: 5e-3, "encoder.": 2e-3},
        ),
    ],
)
def test_each_part_learns_at_its_own_rate(settings, tmp_path, given, expected):
    flat = ("learning_rate=0.01", "schedule=constant", "warmup_epochs=0", "freeze_encoder=false")
    options = (*settings("gpt2", "whole"), *(f"--mle.model.{each}" for each in flat), *given)
    stage = fit(make_stage("mle", tmp_path, *options, "--mle.trainer.max_steps=1"))
    rates = {
        each: group["lr"] for group in stage.trainer.optimizers[0].param_groups for each in group["params"]
    }
    for prefix, rate in expected.items():
        [found] = {
            rates[each] for name, each in stage.module.model.named_parameters() if name.startswith(prefix)
        }
        assert found == pytest.approx(rate)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("decoder_learning_rate=0.1", "decoder_learning_rate is given, and the decoder is frozen"),
        ("rarity_boost=0.1", "rarity_boost needs a decoder that writes words"),
        ("tie_embeddings=false", "was pretrained with tie_embeddings true"),
    ],
)
def test_a_setting_that_it_cannot_honour_is_refused(settings, tmp_path, capsys, setting, message):
    assert run(tmp_path, *settings("gpt2", "frozen"), f"--mle.model.{setting}") == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("action", ["fit", "test"])
def test_a_bart_checkpoint_of_the_last_release_starts_captions_as_it_was_trained_to(
    settings, tmp_path, action
):
    fit(make_stage("mle", tmp_path, *settings("bart", "whole")))
    path = tmp_path / "mle/checkpoints/last.ckpt"
    checkpoint = torch.load(path)
    assert checkpoint["model"]["architecture"]["decoder"].pop("leading_end")
    torch.save(checkpoint, path)

    stage = make_stage("mle", tmp_path, *settings("bart", "whole"), "--mle.trainer.max_epochs=2")
    getattr(stage.trainer, action)(stage.module, datamodule=stage.data, ckpt_path=path)
    model = stage.module.model
    assert not model.generator.decoder.leading_end
    trained_further = not torch.equal(
        model.generator.join_bias, checkpoint["state_dict"]["model.generator.join_bias"]
    )
    assert trained_further == (action == "fit")
