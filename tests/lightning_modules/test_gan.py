import itertools

import numpy as np
import pytest
import torch
from lightning.pytorch import Callback

from divcap import Captioner, Reward, register_reward
from divcap.cli.main import main
from divcap.errors import DivcapError
from divcap.models.generator import real_tokens
from divcap.models.storage import load_model
from experiments.runs import Run
from tests.support.first_gradients import FIXED_DRAWS
from tests.support.stages import Gradients, copy_pretrained, fit, make_stage, run, same_weights, weights


class Moves(Callback):
    """The names of the parameters that each optimizer step changed."""

    def __init__(self):
        self.before, self.moved = None, []

    def note(self, module):
        now = {name: each.detach().clone() for name, each in module.named_parameters()}
        if self.before:
            self.moved.append({name for name in now if not torch.equal(now[name], self.before[name])})
        self.before = now

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.note(module)

    def on_train_end(self, trainer, module):
        self.note(module)


def test_each_optimizer_moves_only_its_own_parameters(gan):
    moves = Moves()
    stage = fit(gan("--trainer.max_steps=2", "--model.weight_decay=0.1"), moves)
    assert len(moves.moved) == 4, "max_steps counts batches, and each has two steps"
    for critic, generator in zip(moves.moved[::2], moves.moved[1::2], strict=True):
        assert critic and all(name.startswith("rewards.parts.naturalness.") for name in critic)
        assert generator == {
            f"model.generator.{name}" for name, _ in stage.module.model.generator.named_parameters()
        }


def test_lambda_zero_is_plain_cider_training(gan):
    mixed = fit(gan("--lambda=0"))
    plain = fit(gan("--model.reward_weights={naturalness: null, semantic: null, cider: 1}"))
    assert not plain.module.rewards.critics
    assert same_weights(mixed.folder, plain.folder)
    assert not same_weights(mixed.folder, fit(gan("--lambda=0.1")).folder)


def test_the_logged_reward_is_equation_3(gan):
    curves = Run(fit(gan("--lambda=0.3")).folder.parent, {}).curves()
    n, s, c, total = (
        curves[f"reward/{name}/sample"][0][1] for name in ("naturalness", "semantic", "cider", "total")
    )
    assert total == pytest.approx(0.3 * (n + s) + 0.7 * c, abs=1e-6)


class Dials(Callback):
    def __init__(self, hparams):
        self.hparams = hparams

    def on_train_start(self, trainer, module):
        target = module.hparams if self.hparams else module
        target.sigma, target.lambda_ = 0.5, 0.3


@pytest.mark.parametrize("hparams", [False, True])
def test_a_callback_sets_lambda_and_sigma_as_the_options_do(gan, hparams):
    annealed, given = fit(gan(), Dials(hparams)), fit(gan("--sigma=0.5", "--lambda=0.3"))
    assert same_weights(annealed.folder, given.folder)
    assert load_model(annealed.folder / "model").decoding.sigma == 0.5
    assert (
        load_model(annealed.folder / "model").training_facts
        == load_model(given.folder / "model").training_facts
    )


def test_the_best_epoch_is_exported_with_the_sigma_that_it_had(gan):
    class Halve(Callback):
        def on_train_epoch_start(self, trainer, module):
            module.sigma = 0.5**trainer.current_epoch

        def on_validation_epoch_end(self, trainer, module):
            module.log("val/earliness", -float(trainer.current_epoch))

    settings = ["--gan.trainer.limit_val_batches=1", "--gan.trainer.max_epochs=2"]
    stage = fit(gan(*settings, "--gan.checkpoints={monitor: val/earliness, export: best}"), Halve())
    assert load_model(stage.folder / "model").decoding.sigma == 1


def test_lambda_is_refused_where_it_would_weigh_nothing(gan):
    with pytest.raises(DivcapError, match="sets all three weights"):
        gan("--recipe=semantic_only", "--lambda=0.5")


def test_sigma_zero_is_deterministic(gan):
    captioner = Captioner.load(
        fit(gan("--sigma=0", "--gan.model.decoding.skip_duplicates=false")).folder / "model"
    )
    sound = torch.rand(30_000, generator=torch.Generator().manual_seed(0))
    captions = [captioner.caption(sound, sample_rate=44_100, seed=seed) for seed in (0, 1)]
    assert len({*captions[0], *captions[1]}) == 1
    assert len(set(captioner.caption(sound, sample_rate=44_100, sigma=5))) > 1


@pytest.mark.parametrize(("baseline", "temperature"), [("greedy", 1.0), ("other_draws", 0.7)])
def test_the_sampled_gradient_agrees_with_the_exact_one(tmp_path, baseline, temperature):

    for name in "abc":
        np.save(tmp_path / f"{name}.npy", np.random.default_rng(ord(name)).normal(size=(3, 4)))
    (tmp_path / "t.csv").write_text(
        "file_name,caption,split\na,rain falls,train\nb,wind,train\nc,rain,test\n"
    )
    settings = [
        f"--data.table={tmp_path / 't.csv'}",
        "--data.input=frames",
        "--data.validation_share=0",
        "--data.epoch_unit=clips",
    ]
    settings += [
        "--model.encoder={name: precomputed}",
        "--model.decoder={width: 8, heads: 2, feed_forward: 8}",
    ]
    settings += ["--model.max_tokens=3", "--trainer.max_epochs=1", "--model.frame_masking=false"]
    settings += ["--model.frame_dropout=0"]
    assert run(tmp_path / "run", *settings, "--pretrain-only", experiment="table") == 0
    settings += ["--sigma=0", "--lambda=0.5", "--model.draws=10000", "--model.critic_learning_rate=0"]
    settings += [
        "--gan.model.learning_rate=0",
        f"--model.baseline={baseline}",
        f"--model.temperature={temperature}",
    ]
    gradients = Gradients()
    stage = fit(make_stage("gan", tmp_path / "run", *settings, experiment="table"), gradients)

    module, generator = stage.module, stage.module.model.generator
    clips = module.encode(next(iter(stage.data.train_dataloader())))
    every = torch.tensor(list(itertools.product(range(4), repeat=3)))
    every = (every * real_tokens(every)).unique(dim=0).expand(2, -1, -1)
    memory = generator.join_without_noise(clips.frames, clips.padding, every.shape[1])
    probability = generator.likelihood(every, memory, temperature).log_probability.exp()
    assert torch.allclose(probability.sum(dim=1), torch.ones(2))
    (-(probability * module.rewards(clips, every)["total"]).sum(dim=1).mean()).backward()
    exact = torch.cat([each.grad.flatten() for each in generator.parameters()])
    sampled = torch.cat(
        [gradients.steps[1][f"model.generator.{name}"].flatten() for name, _ in generator.named_parameters()]
    )
    assert (sampled - exact).norm() < 0.1 * exact.norm()


def test_accumulated_gradients_equal_those_of_the_joined_batch(gan):
    found = []
    for settings in (
        ["--data.batch_size=16"],
        ["--data.batch_size=8", "--trainer.accumulate_grad_batches=2"],
    ):
        stage = gan(
            "--model.frame_masking=false",
            "--model.critic_learning_rate=0",
            *settings,
            "--gan.model.frame_dropout=0",
            FIXED_DRAWS,
        )
        found.append(Gradients())
        fit(stage, found[-1])
    assert len(found[1].steps) == 2
    torch.testing.assert_close(found[0].steps, found[1].steps, atol=1e-5, rtol=1e-4)


def test_the_trainers_clipping_reaches_both_optimizers(gan):
    stage, norms = gan("--trainer.gradient_clip_val=0.001", "--trainer.max_steps=1"), []
    clip = stage.module.on_before_optimizer_step

    def clip_and_measure(optimizer):
        clip(optimizer)
        norms.append(
            torch.cat([p.grad.flatten() for group in optimizer.param_groups for p in group["params"]])
            .norm()
            .item()
        )

    stage.module.on_before_optimizer_step = clip_and_measure
    fit(stage)
    assert norms == pytest.approx([0.001, 0.001], rel=1e-2)


def test_mixed_precision_gives_every_parameter_a_gradient(gan):
    gradients = Gradients()
    stage = fit(gan("--trainer.precision=bf16-mixed", "--trainer.max_steps=1"), gradients)
    trained = {name for name, each in stage.module.named_parameters() if each.requires_grad}
    assert {name for step in gradients.steps for name, each in step.items() if each.any()} == trained


def test_a_gradient_scaler_is_undone_before_clipping(gan):
    from lightning.pytorch.plugins import MixedPrecision

    found = []
    for scaler in (None, torch.amp.GradScaler("cpu", init_scale=256.0)):
        stage = gan("--trainer.precision=bf16-mixed", "--trainer.max_steps=1")
        assert isinstance(stage.trainer.precision_plugin, MixedPrecision)
        stage.trainer.precision_plugin.scaler = scaler
        found.append(Gradients())
        fit(stage, found[-1])
    torch.testing.assert_close(found[0].steps[0], found[1].steps[0])
    assert len(found[1].steps) == 2


@register_reward("turns_nan")
class TurnsNan(Reward):
    calls = 0

    def forward(self, batch, captions):
        self.calls += 1
        return torch.full(captions.shape[:2], torch.nan if self.calls > 4 else 0.0)


def test_a_function_of_the_text_trains_as_the_class_that_it_equals(gan):
    @register_reward("words_as_class")
    class Words(Reward):
        def forward(self, batch, captions):
            return (captions != 0).sum(dim=-1)

    @register_reward("words_as_function")
    def words(captions, references):
        return [len(caption.split()) for caption in captions]

    as_class = fit(gan("--model.reward_weights.words_as_class=1"))
    as_function = fit(gan("--model.reward_weights.words_as_function=1"))
    assert same_weights(as_class.folder, as_function.folder)


def test_a_non_finite_reward_stops_with_the_last_checkpoint_intact(gan):
    stage = gan("--model.reward_weights.turns_nan=1", "--checkpoints.every_seconds=0")
    with pytest.raises(DivcapError, match="the turns_nan reward is not finite at batch 2"):
        fit(stage)
    checkpoint = torch.load(stage.folder / "checkpoints" / "last.ckpt")
    assert checkpoint["batches_done"] == 2
    assert all(each.isfinite().all() for each in checkpoint["state_dict"].values())
    assert not (stage.folder / "model").exists()


@pytest.mark.parametrize("recipe", ["naturalness_only", "semantic_only", "cider_only", "modes"])
def test_a_recipe_trains_the_generator_and_nothing_that_is_frozen(gan, tiny_run, recipe):
    stage = fit(gan(f"--recipe={recipe}", "--trainer.max_steps=2"))
    before, after = weights(tiny_run / "semantic"), weights(stage.folder)
    assert {key.partition(".")[0] for key in before if not torch.equal(before[key], after[key])} == {
        "generator"
    }
    assert load_model(stage.folder / "model").decoding.method == "noise"


def test_the_best_recipe_selects_from_the_pretrained_generator(tiny_run, tmp_path):
    folder = copy_pretrained(tiny_run, tmp_path / "run")
    assert run(folder, "--recipe=best") == 0
    before, after = weights(tiny_run / "semantic"), weights(folder)
    assert all(torch.equal(before[key], after[key]) for key in before)
    model = load_model(folder / "model")
    assert (model.decoding.method, model.decoding.sigma) == ("select", 0)
    assert model.training_facts["method"] == "maximum likelihood"
    assert main(["report", str(folder)]) == 0
    # The recipe's options for `select` do not stand in the way of another method.
    assert main(["evaluate", str(folder), "--decoding={method: sample, block_repeats: true}"]) == 0


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("--lambda=1.5", "lambda_ is 1.5, and must be from 0 to 1"),
        ("--sigma=-1", "sigma is -1"),
        ("--sigma=.nan", "sigma is nan"),
        ("--gan.model.decoding.top_k=3", "model.decoding: the method noise has no option 'top_k'"),
        ("--gan.model.decoding.steering=1", "steering needs an encoder that gives cues"),
        ("--model.baseline=other_draws", "draws is 1, and must be at least 2"),
        ("--model.reward_weights.distinctness=1", "draws must be at least 2"),
        ("--model.reward_weights.nonesuch=1", "no reward is named 'nonesuch'"),
    ],
)
def test_bad_options_are_named(gan, setting, message):
    with pytest.raises(DivcapError, match=message):
        fit(gan(setting))
