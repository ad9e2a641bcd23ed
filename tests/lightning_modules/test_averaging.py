"""Lightning's weight-averaging callbacks, in every stage."""

import pytest
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import EMAWeightAveraging, StochasticWeightAveraging, WeightAveraging

from divcap import Captioner, DivcapError
from divcap.models.weights import read_tensors
from tests.support.crashes import Crash, crash_at
from tests.support.stages import fit, make_stage, same_weights, weights

EMA = "{class_path: EMAWeightAveraging, init_args: {decay: 0.9}}"
SWA = (
    "{class_path: StochasticWeightAveraging, "
    "init_args: {swa_lrs: 0.001, swa_epoch_start: 2, annealing_epochs: 1}}"
)
BATCHES_IN_EPOCH = 4
KEPT_WEIGHTS = "epochs/3/weights.safetensors"


class History(Callback):
    """The weights after each batch and in the latest validation, and each batch's learning rate."""

    def __init__(self):
        self.states, self.rates, self.validated = [], [], None

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        self.states.append({key: value.clone() for key, value in module.state_dict().items()})
        self.rates.append(outputs["learning_rate"])

    def on_validation_batch_start(self, trainer, module, batch, index, dataloader_idx=0):
        self.validated = {key: value.clone() for key, value in module.state_dict().items()}

    def expected(self, callback, key):
        values = [state[key] for state in self.states]
        if callback == SWA:
            return torch.stack(values[2 * BATCHES_IN_EPOCH - 1 :: BATCHES_IN_EPOCH]).mean(dim=0)
        if callback == EMA:
            average = values[0]
            for value in values[1:]:
                average = 0.9 * average + 0.1 * value
            return average
        return torch.stack(values).mean(dim=0)


@pytest.fixture
def stage(tiny_run, tmp_path, shared_cache):
    """Makes a stage that starts from `tiny_run`'s models."""

    def make(name, callback, *settings, folder="run"):
        starts = {
            "mle": [f"--mle.model.init_from={tiny_run / 'mle/model'}", "--mle.model.freeze_encoder=true"],
            "gan": [
                f"--gan.model.generator={tiny_run / 'semantic/model'}",
                f"--gan.model.discriminator={tiny_run / 'discriminator/model'}",
            ],
        }
        start = starts.get(name, [f"--{name}.model.generator={tiny_run / 'mle/model'}"])
        own = [f"trainer.callbacks=[{callback}]", "trainer.max_epochs=3", "checkpoints.export=last"]
        own += ["trainer.check_val_every_n_epoch=3", "trainer.limit_val_batches=1"]
        own += ["trainer.num_sanity_val_steps=0"]
        options = [f"--{name}.{each}" for each in own]
        return make_stage(name, tmp_path / folder, shared_cache, *start, *options, *settings)

    return make


@pytest.mark.parametrize(
    ("name", "callback"),
    [
        ("mle", SWA),
        ("mle", EMA),
        ("discriminator", SWA),
        ("semantic", "{class_path: WeightAveraging}"),
        ("gan", SWA),
        ("gan", EMA),
    ],
)
def test_the_average_is_validated_stored_and_exported_and_frozen_parts_stay_exact(stage, name, callback):
    history = History()
    trained = fit(stage(name, callback, f"--{name}.checkpoints.keep_epochs=[3]"), history)
    assert len(history.states) == 3 * BATCHES_IN_EPOCH
    stored = torch.load(trained.folder / "checkpoints/best.ckpt")["state_dict"]
    prefix = "critic.discriminator." if name == "discriminator" else "model."
    exported = {prefix + key: value for key, value in weights(trained.folder).items()}
    kept = {prefix + key: value for key, value in read_tensors(trained.folder / KEPT_WEIGHTS).items()}
    first, last = history.states[0], history.states[-1]
    moved = {key for key in first if not torch.equal(first[key], last[key])}
    assert moved and not any(key.startswith("model.encoder.") for key in moved)
    for found in (history.validated, stored, exported, kept):
        for key, value in found.items():
            if key in moved:
                torch.testing.assert_close(value, history.expected(callback, key))
            elif "noise_weight" not in key:  # It is trained, and at z = 0 it stays where it is.
                assert torch.equal(value, first[key]), key
    assert Captioner.load(trained.folder / "checkpoints/last.ckpt").input_kind == "audio"


def test_swa_anneals_to_its_rate_and_averages_the_statistics_of_an_encoder_that_trains(stage):
    history = History()
    flat = ("--mle.model.schedule=constant", "--mle.model.warmup_epochs=0", "--mle.model.learning_rate=0.005")
    trained = fit(stage("mle", SWA, *flat, "--mle.model.freeze_encoder=false"), history)
    assert history.rates[::2] == pytest.approx([0.005, 0.005, 0.005, 0.003, 0.001, 0.001])
    key = "encoder.bn0.running_mean"
    torch.testing.assert_close(weights(trained.folder)[key], history.expected(SWA, f"model.{key}"))


@pytest.mark.parametrize("callback", [SWA, EMA])
def test_a_resumed_stage_has_the_same_average(stage, monkeypatch, callback):
    calm = fit(stage("gan", callback, folder="calm"))
    crash_at(monkeypatch, {("gan", 10)})
    with pytest.raises(Crash):
        fit(stage("gan", callback))
    assert same_weights(fit(stage("gan", callback)).folder, calm.folder)


@pytest.mark.parametrize(
    "make_callback",
    [
        WeightAveraging,
        lambda: StochasticWeightAveraging(0.001, swa_epoch_start=1),
        lambda: EMAWeightAveraging(update_starting_at_step=1000),
    ],
)
def test_a_stock_trainer_ends_with_the_average_or_if_none_was_taken_the_last_weights(stage, make_callback):
    parts, history, callback = stage("mle", ""), History(), make_callback()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(
        accelerator="cpu", max_epochs=2, limit_val_batches=0, callbacks=[callback, history], **quiet
    )
    trainer.fit(parts.module, datamodule=parts.data)
    averaged = {
        WeightAveraging: history.states,
        StochasticWeightAveraging: history.states[BATCHES_IN_EPOCH - 1 :: BATCHES_IN_EPOCH],
        EMAWeightAveraging: history.states[-1:],
    }[type(callback)]
    key = "model.generator.output.bias"
    expected = torch.stack([state[key] for state in averaged]).mean(dim=0)
    torch.testing.assert_close(parts.module.state_dict()[key], expected)


@pytest.mark.parametrize(
    ("callbacks", "settings", "message"),
    [
        (f"{SWA}, {EMA}", (), "only one callback can average"),
        (SWA, ("--gan.trainer.max_epochs=1",), "starts at epoch 2, and trainer.max_epochs is 1"),
    ],
)
def test_averaging_that_cannot_be_honoured_is_refused_before_training(stage, callbacks, settings, message):
    with pytest.raises(DivcapError, match=message):
        stage("gan", callbacks, *settings)
