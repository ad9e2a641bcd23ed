"""What a plugin or a callback asks of training is what happens."""

import pytest
import torch
from lightning.pytorch import Callback
from torch import nn

import divcap
from divcap.models.decoders.gru import GruDecoder
from divcap.models.interfaces import padding_mask
from experiments.runs import Run
from tests.support.stages import fit

SHORT = ("--trainer.max_steps=2", "--trainer.limit_val_batches=0", "--model.weight_decay=0.5")


@divcap.register_encoder("loudness")
class Loudness(divcap.Encoder):
    sample_rate, width = 8000, 4

    def __init__(self):
        super().__init__()
        self.fixed = nn.Sequential(nn.Linear(1, 4), nn.BatchNorm1d(4)).requires_grad_(False)
        self.free = nn.Linear(4, 4)

    def prepare(self, samples):
        return torch.stack([part.abs().mean() for part in samples.split(4000)])[:, None]

    def forward(self, inputs, lengths):
        frames = self.fixed(inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2])
        return self.free(frames), padding_mask(lengths, inputs.shape[1])


@divcap.register_encoder("louder")
class Louder(Loudness):
    def augment(self, inputs):
        return 50 * inputs


@divcap.register_decoder("fixed_words")
class FixedWords(GruDecoder):
    def __init__(self, vocabulary_size):
        super().__init__(vocabulary_size, width=8)
        self.embedding.requires_grad_(False)


@divcap.register_reward("length_critic")
class Length(divcap.Critic):
    def __init__(self, context, *, learns=True):
        super().__init__(context)
        self.fixed, self.free = nn.Linear(1, 2).requires_grad_(False), nn.Linear(2, 1).requires_grad_(learns)

    def forward(self, batch, captions):
        return self.free(self.fixed((captions != 0).sum(dim=-1, keepdim=True).float()))[..., 0]

    def loss(self, batch, sampled, greedy):
        return divcap.Verdict(self(batch, sampled).mean(), torch.tensor(0.5))


class Changes(Callback):
    def on_train_start(self, trainer, module):
        self.before = {key: value.clone() for key, value in module.state_dict().items()}

    def on_train_end(self, trainer, module):
        self.keys = {key for key, value in module.state_dict().items() if not value.equal(self.before[key])}

    def under(self, prefix):
        return {key.removeprefix(prefix) for key in self.keys if key.startswith(prefix)}


def test_weights_that_an_encoder_or_a_decoder_froze_stay_frozen(mle):
    parts = ("--model.encoder={name: loudness}", "--model.decoder={name: fixed_words}")
    fit(
        mle(*SHORT, *parts, "--model.tie_embeddings=true"),
        changes := Changes(),
    )
    assert changes.under("model.encoder.") == {"free.weight", "free.bias"}
    decoder = changes.under("model.generator.decoder.")
    assert decoder and "embedding.weight" not in decoder


def test_weights_that_a_critic_froze_stay_frozen(gan):
    settings = (*SHORT, "--model.reward_weights={length_critic: 1, naturalness: null}")
    with pytest.raises(divcap.DivcapError, match="trains length_critic, whose weights are all frozen"):
        fit(gan(*settings, "--model.reward_options.length_critic.learns=false"))
    fit(gan(*settings), changes := Changes())
    assert changes.under("rewards.parts.") == {"length_critic.free.weight", "length_critic.free.bias"}


def test_a_frozen_encoder_augments_in_training_alone(mle):
    peaks = {}

    class Peaks(Callback):
        def on_train_start(self, trainer, module):
            def note(encoder, arguments):
                peaks.setdefault(trainer.training, arguments[0].max())

            module.model.encoder.register_forward_pre_hook(note)

    settings = ("--model.encoder={name: louder}", "--model.freeze_encoder=true", "--trainer.max_steps=1")
    fit(mle(*settings), Peaks())
    assert peaks[False] < 1 < peaks[True]


def test_a_callback_s_change_to_the_learning_rate_lasts(mle):
    class Halve(Callback):
        def on_train_epoch_end(self, trainer, module):
            for group in trainer.optimizers[0].param_groups:
                group["lr"] /= 2

    settings = ("--model.schedule=constant", "--model.warmup_epochs=1", "--model.learning_rate=0.004")
    stage = fit(mle(*settings, "--trainer.limit_val_batches=0"), Halve())
    rates = [rate for _, rate in Run(stage.folder.parent, {}).curves("mle")["learning_rate"]]
    assert rates == pytest.approx([0.0015, 0.0035, 0.002, 0.002])
