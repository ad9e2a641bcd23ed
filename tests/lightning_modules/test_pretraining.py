import numpy as np
import pytest
import torch

from divcap.errors import DivcapError
from divcap.models.storage import load_model
from divcap.text.vocabulary import EOS
from experiments.runs import Run, open_run
from tests.support.stages import Gradients, copy_pretrained, fit, make_stage, run, weights


def test_weight_decay_spares_the_weights_that_read_z(mle):
    settings = ("--model.weight_decay=1", "--trainer.max_steps=2", "--trainer.limit_val_batches=0")
    moved = weights(fit(mle(*settings)).folder)
    still = weights(fit(mle(*settings, "--model.learning_rate=0")).folder)
    assert torch.equal(moved["generator.noise_weight"], still["generator.noise_weight"])
    assert not torch.equal(moved["generator.frame_weight"], still["generator.frame_weight"])
    assert not torch.equal(
        moved["encoder.conv_block1.conv1.weight"], still["encoder.conv_block1.conv1.weight"]
    )


def test_the_papers_schedule_falls_every_ten_epochs_from_the_end_of_the_warm_up(mle):
    settings = [
        "--model.schedule=steps",
        "--model.warmup_epochs=5",
        "--model.learning_rate=1e-3",
        "--model.freeze_encoder=true",
    ]
    settings += ["--trainer.max_epochs=26", "--data.batch_size=16", "--trainer.limit_val_batches=0"]
    stage = fit(mle(*settings))
    rates = [rate for _, rate in Run(stage.folder.parent, {}).curves("mle")["learning_rate"]]
    assert rates == pytest.approx([2e-4, 4e-4, 6e-4, 8e-4] + [1e-3] * 11 + [1e-4] * 10 + [1e-5])


@pytest.mark.parametrize("name", ["mle", "discriminator", "semantic"])
def test_training_lowers_the_loss(tiny_run, shared_cache, tmp_path, name):
    settings = [
        "--trainer.max_epochs=8",
        "--trainer.limit_val_batches=0",
        "--model.learning_rate=0.01",
        "--model.freeze_encoder=true",
    ]
    stage = make_stage(
        name,
        copy_pretrained(tiny_run, tmp_path / "run"),
        shared_cache,
        *settings,
        "--trainer.log_every_n_steps=4",
    )
    stage.move_to(tmp_path / "longer" / name)
    fit(stage)
    losses = [loss for _, loss in Run(tmp_path / "longer", {}).curves(name)["loss"]]
    assert losses[-1] < 0.95 * losses[0]


def test_a_gru_with_tied_embeddings_and_noise_per_step_goes_through_every_stage(shared_cache, tmp_path):
    settings = ["--model.decoder={name: gru, width: 8}", "--model.noise_per_step=true"]
    settings += ["--model.tie_embeddings=true", "--model.clip_smoothing=0.1", "--trainer.max_epochs=1"]
    assert (
        run(tmp_path / "run", shared_cache, *settings, "--data.epoch_unit=pairs", "--data.batch_size=40") == 0
    )
    stored = weights(tmp_path / "run")
    assert "generator.decoder.gru.weight_hh_l0" in stored and "generator.output.weight" not in stored
    assert open_run(tmp_path / "run").results["decoding"]["noise_per_step"] is True
    bias = stored["generator.output.bias"]
    assert bias[EOS] > bias.median() + 1, "the bias starts from the word counts"


def test_absent_pretrained_weights_are_an_error(tmp_path):
    stage = make_stage(
        "mle",
        tmp_path / "run",
        "--model.encoder.weights=panns",
        "--data.download=false",
        f"--data.root={tmp_path}",
    )
    with pytest.raises(DivcapError, match="Cnn10_mAP"):
        fit(stage)
    assert not (stage.folder / "model").exists()


def test_a_diverging_loss_stops_the_run(shared_cache, tmp_path, capsys):
    assert (
        run(tmp_path / "run", shared_cache, "--model.learning_rate=1e30", "--checkpoints.every_seconds=0")
        == 1
    )
    assert "is not finite at batch" in capsys.readouterr().err
    assert (tmp_path / "run/mle/checkpoints/last.ckpt").is_file()
    assert not (tmp_path / "run/mle/model").exists()


def test_the_rarity_boost_shifts_the_trained_logits_and_changes_nothing_else(mle):
    models = []
    for boost in (0, 0.5):
        settings = (f"--model.rarity_boost={boost}", "--trainer.limit_val_batches=0", "--trainer.max_steps=3")
        models.append(load_model(fit(mle(*settings)).folder / "model"))
    plain, boosted = (model.generator.output for model in models)
    rarity = torch.from_numpy(models[0].frequencies.rarity(np.arange(len(plain.bias)))).float()
    assert rarity.max() > 1 and rarity[EOS] == 0
    torch.testing.assert_close(boosted.bias, plain.bias + 0.5 * rarity, atol=1e-4, rtol=0)
    torch.testing.assert_close(boosted.weight, plain.weight, atol=1e-4, rtol=0)


def test_clip_smoothing_moves_targets_between_words_and_leaves_the_end_alone(mle):
    steps = []
    for share in (0, 0.5):
        settings = (
            f"--model.clip_smoothing={share}",
            "--trainer.limit_val_batches=0",
            "--trainer.max_steps=1",
        )
        fit(mle(*settings), gradients := Gradients())
        steps.append(gradients.steps[0]["model.generator.output.bias"])
    moved = steps[1] - steps[0]
    assert moved.abs().max() > 1e-3
    assert abs(moved[EOS]) < 1e-6
    assert abs(moved.sum()) < 1e-6
